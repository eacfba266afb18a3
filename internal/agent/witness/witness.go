// Package witness reports the traffic of a node's departing targets, as the node's Witness resources ask.
// It draws no conclusion: the rules are in the core. With no Witness it counts nothing, and writes nothing.
package witness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

const (
	// Young is the age up to which a connection's data may be a health check's.
	Young = time.Second

	resource       = "witnesses"
	readInterval   = 250 * time.Millisecond
	censusInterval = time.Second
	// censusRest keeps the census of a large table to a share of one core: it is followed by so many times its length.
	censusRest  = 15
	callTimeout = 5 * time.Second
)

// Reporter serves one node.
type Reporter struct {
	Config *rest.Config
	Node   string
	Source Source
	Log    logr.Logger

	kube     *rest.RESTClient
	served   map[types.UID]*served
	censusAt time.Time
}

// Run goes on until ctx ends. It returns an error only if it cannot begin.
func (r *Reporter) Run(ctx context.Context) error {
	changed := make(chan struct{}, 1)
	store, err := r.watch(ctx, changed)
	if err != nil {
		return err
	}
	r.served = map[types.UID]*served{}
	defer r.follow(nil)
	for {
		var tick <-chan time.Time
		if len(r.served) > 0 {
			tick = time.After(readInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-tick:
		}
		var asked []*v1alpha1.Witness
		for _, item := range store.List() {
			asked = append(asked, item.(*v1alpha1.Witness))
		}
		r.follow(asked)
		r.census()
		for _, s := range r.served {
			r.report(ctx, s)
		}
	}
}

// watch tells of a Witness that comes or goes. Any other change is seen at the next reading.
func (r *Reporter) watch(ctx context.Context, changed chan<- struct{}) (_ cache.Store, err error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(r.Config)
	config.APIPath, config.GroupVersion, config.ContentType = "/apis", &v1alpha1.GroupVersion, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	if r.kube, err = rest.RESTClientFor(config); err != nil {
		return nil, err
	}
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &v1alpha1.Witness{},
		ListerWatcher: cache.NewFilteredListWatchFromClient(r.kube, resource, "", func(options *metav1.ListOptions) {
			options.LabelSelector = v1alpha1.WitnessNodeLabel + "=" + v1alpha1.WitnessNode(r.Node)
		}),
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify},
	})
	go informer.RunWithContext(ctx)
	return store, nil
}

// follow counts for these Witnesses, and for no others.
func (r *Reporter) follow(asked []*v1alpha1.Witness) {
	before := r.served
	r.served = make(map[types.UID]*served, len(asked))
	for _, w := range asked {
		s := before[w.UID]
		if delete(before, w.UID); s == nil {
			s = &served{name: w.Name}
			r.Log.Info("Watching the traffic", "departure", w.Name, "targets", len(w.Spec.Watches))
		}
		s.follow(r.Source, w.Spec.Watches, time.Now())
		r.served[w.UID] = s
	}
	for _, s := range before {
		if err := s.keepOnly(nil); err != nil {
			r.Log.Error(err, "Cannot remove the counters", "departure", s.name)
		}
	}
}

// census counts the open connections of every watch that wants it, in one pass.
func (r *Reporter) census() {
	began := time.Now()
	var wanting []*watched
	var flows []Flow
	for _, s := range r.served {
		for _, w := range s.watched {
			if w.wantsCensus(began) {
				wanting, flows = append(wanting, w), append(flows, w.flow)
			}
		}
	}
	if len(flows) == 0 || began.Before(r.censusAt) {
		return
	}
	all, err := r.Source.Census(flows)
	if r.censusAt = began.Add(max(censusInterval, censusRest*time.Since(began))); err != nil {
		r.Log.Error(err, "Cannot count the open connections")
		r.censusAt = began.Add(v1alpha1.ReportInterval)
		return
	}
	for i, w := range wanting {
		w.count(began, all[i])
	}
}

func (r *Reporter) report(ctx context.Context, s *served) {
	now := time.Now()
	status := s.read(now)
	if !s.worthWriting(status, now) {
		return
	}
	if status.Problem != "" && status.Problem != s.written.Problem {
		r.Log.Error(errors.New(status.Problem), "Cannot watch the traffic, so timers apply", "departure", s.name)
	}
	text, err := json.Marshal(status)
	if s.triedAt = now; err == nil {
		err = r.kube.Patch(types.JSONPatchType).Resource(resource).Name(s.name).SubResource("status").Timeout(callTimeout).
			Body(fmt.Appendf(nil, `[{"op": "add", "path": "/status", "value": %s}]`, text)).Do(ctx).Error()
	}
	if s.failed = err != nil; !s.failed {
		s.written = status
	} else if ctx.Err() == nil && !apierrors.IsNotFound(err) {
		r.Log.Error(err, "Cannot report", "departure", s.name)
	}
}
