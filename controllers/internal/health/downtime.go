package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/status/metrics"
)

// takeoverLeases is how soon after its start a replica leads, if no other does.
const takeoverLeases = 3

// Downtime tells of the requests that passed while offramp was down, as far as they have left a trace.
// It looks once, on a new leader.
type Downtime struct {
	*snapshot.Observer
	Events  notify.Events
	Metrics *metrics.Metrics
	// Started is when this replica did, and LastLed what the lease said then. That is zero at a first install.
	Started, LastLed time.Time
}

// Start is part of manager.Runnable.
func (a *Downtime) Start(ctx context.Context) error {
	// A replica that has long been following was not down, and an earlier leader has told of the time before.
	if a.LastLed.IsZero() || a.Clock.Since(a.Started) > takeoverLeases*a.Settings.LeaderElection.LeaseDuration {
		return nil
	}
	t, err := a.read(ctx)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot tell what passed while offramp was down")
		return nil
	}
	why := fmt.Errorf("offramp was not called, and no replica had led since %s", a.LastLed.UTC().Format(time.RFC3339))
	for _, m := range t.missed() {
		a.Metrics.Unchecked(m.request, metrics.Down, &m.subject)
		a.Events.PassedUnchecked(&m.subject, string(m.request), why)
	}
	return nil
}

func (a *Downtime) read(ctx context.Context) (t traces, err error) {
	if t.snap, err = a.Snapshot(ctx, snapshot.Everything); err != nil {
		return t, err
	}
	t.pods = a.Pods.All()
	var nodes corev1.NodeList
	var departures v1alpha1.DepartureList
	for _, list := range []client.ObjectList{&nodes, &departures} {
		if err := a.Cached.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return t, fmt.Errorf("read the cache: %w", err)
		}
	}
	// The API server rounds most times down.
	t.since, t.nodes, t.departures = a.LastLed.Truncate(time.Second), nodes.Items, departures.Items
	return t, nil
}

// traces is the cluster as a new leader finds it. The reconcilers may already have begun to catch up.
type traces struct {
	since      time.Time
	snap       model.Snapshot
	pods       []*corev1.Pod
	nodes      []corev1.Node
	departures []v1alpha1.Departure
}

type miss struct {
	request metrics.Request
	subject corev1.ObjectReference
}

func (t traces) missed() (found []miss) {
	add := func(request metrics.Request, kind v1alpha1.SubjectKind, namespace, name string, uid types.UID) {
		// A pause lets everything but a creation pass on purpose.
		if !slices.ContainsFunc(found, func(m miss) bool { return m.subject.UID == uid && m.request == request }) &&
			(request == metrics.Creation || t.snap.PausedUntil.Before(t.since)) {
			found = append(found, miss{
				request, corev1.ObjectReference{APIVersion: "v1", Kind: string(kind), Namespace: namespace, Name: name, UID: uid},
			})
		}
	}
	for _, pod := range t.pods {
		for _, request := range t.missedOf(pod) {
			add(request, v1alpha1.SubjectPod, pod.Namespace, pod.Name, pod.UID)
		}
	}
	for i := range t.departures {
		if request, lost := t.lostHold(&t.departures[i]); lost {
			subject := t.departures[i].Spec.Subject
			add(request, subject.Kind, subject.Namespace, subject.Name, subject.UID)
		}
	}
	for i := range t.nodes {
		if node := &t.nodes[i]; t.cordonedUnseen(node) {
			add(metrics.Cordon, v1alpha1.SubjectNode, "", node.Name, node.UID)
		}
	}
	return found
}

func evicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
	})
}

// letGo reports whether an earlier leader had opened the gate for a pod.
func (t traces) letGo(pod types.UID) bool {
	return slices.ContainsFunc(t.departures, func(d v1alpha1.Departure) bool {
		return d.Spec.Subject.UID == pod && d.Status.GateOpenedAt != nil && d.Status.GateOpenedAt.Time.Before(t.snap.Now)
	})
}

// lostHold reports whether a pod that was held at the gate has been stopped.
func (t traces) lostHold(d *v1alpha1.Departure) (request metrics.Request, lost bool) {
	pod, running := t.snap.Pods[d.Spec.Subject.UID]
	switch release := d.Status.Release; {
	case d.Spec.Subject.Kind != v1alpha1.SubjectPod, running &&
		!pod.Terminating, t.letGo(d.Spec.Subject.UID), release != nil && release.At.Time.Before(t.since):
		return "", false
	case d.Cause(v1alpha1.CauseEviction) != nil:
		return metrics.Eviction, true
	}
	return metrics.Deletion, d.Cause(v1alpha1.CauseRollout) != nil
}

// cordonedUnseen goes by the taint that follows a cordon. The webhook would have recorded its cause before that.
func (t traces) cordonedUnseen(node *corev1.Node) bool {
	i := slices.IndexFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeUnschedulable
	})
	if i < 0 || !t.snap.Settings.EnforcesNodes() || !gate.NeedsPlaceholder(t.snap.View(), t.snap.Nodes[node.Name]) {
		return false
	}
	at := node.Spec.Taints[i].TimeAdded
	return at != nil && !at.Time.Before(t.since) && !slices.ContainsFunc(t.departures, func(d v1alpha1.Departure) bool {
		cause := d.Cause(v1alpha1.CauseCordon)
		return d.Spec.Subject.UID == node.UID && d.Open() && cause != nil && !cause.Since.After(at.Time)
	})
}

// missedOf returns the requests about a pod that no webhook has seen.
func (t traces) missedOf(pod *corev1.Pod) (requests []metrics.Request) {
	reduced := t.snap.Pods[pod.UID]
	if !gate.Guards(&t.snap, reduced) {
		return nil
	}
	proxy, _ := t.snap.Settings.Proxy(pod.Labels, pod.Annotations)
	if !pod.CreationTimestamp.Time.Before(t.since) && stophook.Fits(pod, proxy) && !stophook.Waits(pod, proxy) {
		requests = append(requests, metrics.Creation)
	}
	if reduced.Terminating && !reduced.TerminatingSince.Before(t.since) && evicted(pod) && !t.letGo(pod.UID) {
		requests = append(requests, metrics.Eviction)
	}
	return requests
}
