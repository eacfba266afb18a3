package play

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
	"github.com/offramp-dev/offramp/lab/internal/stage"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
	"github.com/offramp-dev/offramp/lab/internal/watch"
)

// record sees every version of every Departure. It tells what offramp does, and holds it to its deadlines and verdicts.
type record struct {
	stage *stage.Stage

	mu    sync.Mutex
	moved error
	// followed keeps a departure that has been deleted, too.
	followed map[types.UID]*followed
}

type followed struct {
	latest    *v1alpha1.Departure
	deadlines deadlines
}

func startRecord(ctx context.Context, st *stage.Stage) (*record, error) {
	r := &record{stage: st, followed: map[types.UID]*followed{}}
	if !st.HasCRDs() {
		return r, nil
	}
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list := &v1alpha1.DepartureList{}
			return list, st.Kube.List(ctx, list, &client.ListOptions{Raw: &options})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			return st.Kube.Watch(ctx, &v1alpha1.DepartureList{}, &client.ListOptions{Raw: &options})
		},
	}, &v1alpha1.Departure{}, 0)
	if err := watch.Changes(informer, r.changed); err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return nil, context.Cause(ctx)
	}
	return r, nil
}

func (r *record) changed(before, after *v1alpha1.Departure) {
	if after == nil {
		return
	}
	before = cmp.Or(before, &v1alpha1.Departure{})
	for _, moment := range after.Status.Timeline {
		if !slices.ContainsFunc(before.Status.Timeline, func(m v1alpha1.Moment) bool { return m.Reason == moment.Reason && m.At.Equal(&moment.At) }) {
			r.stage.Tell("offramp, %s: %s", after.Spec.Subject.Name, moment.Message)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	f := cmp.Or(r.followed[after.UID], &followed{deadlines: deadlines{deleted: r.deleted}})
	r.followed[after.UID], f.latest = f, after
	r.moved = cmp.Or(r.moved, f.deadlines.check(before, after, time.Now()))
}

func (r *record) deleted(balancer v1alpha1.BalancerRef) bool {
	_, isGroup := r.stage.Cloud.TargetGroupWithARN(balancer.ID)
	return !isGroup && !slices.ContainsFunc(r.stage.Cloud.DescribeClassic(), func(b model.BalancerInfo) bool { return b.Name() == balancer.ID })
}

// departures has the last version of each.
func (r *record) departures() (all []*v1alpha1.Departure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.followed {
		all = append(all, f.latest)
	}
	slices.SortFunc(all, func(a, b *v1alpha1.Departure) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// judge names the first deadline that moved, and a verdict that the drops belie.
func (r *record) judge(drops []traffic.Drop) error {
	departures := r.departures()
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.moved, falselyClean(departures, drops))
}
