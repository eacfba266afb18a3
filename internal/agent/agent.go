// Package agent copies the notices in an instance's metadata to its Node, and changes nothing else.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
)

const (
	// rewriteInterval repairs an annotation that someone removed. The agent may not read Nodes.
	rewriteInterval = 5 * time.Minute
	callTimeout     = 5 * time.Second
)

// kinds are in order of urgency.
var kinds = []notice.Kind{notice.KindSpot, notice.KindMaintenance, notice.KindRebalance}

// Agent watches one instance.
type Agent struct {
	Metadata *notice.Metadata
	Kube     metadata.Interface
	Node     string
	Interval time.Duration
	Log      logr.Logger
	// KeepTrying is for a DaemonSet: one pod that crashes, on a node with no metadata, would fail its whole rollout.
	KeepTrying bool

	instanceID string
	// seen keeps a kind's notices through a failed read.
	seen      map[notice.Kind][]notice.Notice
	written   notice.Notices
	writtenAt time.Time
}

// Run goes on until ctx ends. It returns an error only if the agent cannot begin, and is not to keep trying.
func (a *Agent) Run(ctx context.Context) error {
	if err := a.identify(ctx); err != nil || a.instanceID == "" {
		return err
	}
	a.seen = map[notice.Kind][]notice.Notice{}
	a.Log.Info("Watching", "node", a.Node, "instance", a.instanceID)
	var complaint string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := errors.Join(a.read(ctx), a.write(ctx))
		if err != nil && ctx.Err() == nil && err.Error() != complaint {
			a.Log.Error(err, "Cannot pass every notice on")
		}
		complaint = fmt.Sprint(err)
	}, a.Interval)

	// The annotation also says that the node is watched. A notice must outlast the agent, which a drain may stop.
	if len(a.written.Notices) == 0 {
		if err := a.annotate(context.WithoutCancel(ctx), nil); err != nil {
			a.Log.Info("The annotation stays", "cause", err.Error())
		}
	}
	return nil
}

// identify leaves instanceID empty if ctx ends first.
func (a *Agent) identify(ctx context.Context) error {
	for pause := a.Interval; ; pause = min(2*pause, rewriteInterval) {
		id, err := a.Metadata.InstanceID(ctx)
		if err == nil {
			a.instanceID = id
			return nil
		}
		err = fmt.Errorf("%w; run the agent on EC2, with hostNetwork or a metadata hop limit of 2", err)
		if !a.KeepTrying {
			return err
		}
		if pause == a.Interval {
			a.Log.Error(err, "Cannot read the metadata, and will keep trying")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (a *Agent) read(ctx context.Context) (faults error) {
	for _, kind := range kinds {
		notices, err := a.Metadata.Notices(ctx, kind)
		if faults = errors.Join(faults, err); err == nil {
			a.seen[kind] = notices
		}
	}
	return faults
}

func (a *Agent) write(ctx context.Context) error {
	// An agent that has just started must not wipe out a notice that it could not read.
	if _, read := a.seen[notice.KindSpot]; !read {
		return nil
	}
	notices := notice.Notices{InstanceID: a.instanceID}
	for _, kind := range kinds {
		for _, notice := range a.seen[kind] {
			notices = notices.With(notice)
		}
	}
	text := notices.String()
	news := text != a.written.String()
	if !news && time.Since(a.writtenAt) < rewriteInterval {
		return nil
	}
	if err := a.annotate(ctx, &text); err != nil {
		return err
	}
	if a.written, a.writtenAt = notices, time.Now(); news {
		a.Log.Info("Annotated the Node", "notices", text)
	}
	return nil
}

// annotate removes the annotation if value is nil.
func (a *Agent) annotate(ctx context.Context, value *string) error {
	quoted, err := json.Marshal(value)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, v1alpha1.NoticesAnnotation, quoted)
	nodes := a.Kube.Resource(schema.GroupVersionResource{Version: "v1", Resource: "nodes"})
	if _, err := nodes.Patch(ctx, a.Node, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("annotate node %s: %w", a.Node, err)
	}
	return nil
}
