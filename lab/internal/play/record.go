package play

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/stage"
	"github.com/offramp-dev/offramp/lab/internal/watch"
)

// record sees every version of every Departure. It tells what offramp does, and notices a deadline that moves.
type record struct {
	stage *stage.Stage

	mu    sync.Mutex
	moved error
}

func startRecord(ctx context.Context, st *stage.Stage) (*record, error) {
	r := &record{stage: st}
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
	r.moved = cmp.Or(r.moved, movedDeadline(before, after))
}

// Err names the first deadline that moved.
func (r *record) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.moved
}

func movedDeadline(before, after *v1alpha1.Departure) (err error) {
	compare := func(what string, was, is time.Time) {
		if err == nil && !was.Equal(is) {
			err = fmt.Errorf("%s of %s moved from %s to %s", what, after.Name, was.Format(time.StampMilli), is.Format(time.StampMilli))
		}
	}
	for _, cause := range before.Spec.Causes {
		if now := after.Cause(cause.Type); now != nil && cause.Ceiling != nil {
			compare("the ceiling", cause.Ceiling.Time, cmp.Or(now.Ceiling, &metav1.Time{}).Time)
		}
	}
	was, is := before.Status, after.Status
	// Only a change of the causes may change the deadline that they add up to.
	if was.Deadline != nil && is.Deadline != nil && was.ObservedGeneration == is.ObservedGeneration {
		compare("the deadline", was.Deadline.Time, is.Deadline.Time)
	}
	if was.Hook != nil && is.Hook != nil {
		compare("the hard deadline", was.Hook.HardDeadline.Time, is.Hook.HardDeadline.Time)
	}
	for _, old := range was.Targets {
		for _, t := range is.Targets {
			// A target that someone registered again starts over.
			if t.TargetRef == old.TargetRef && t.Returns == old.Returns && old.DeregisteredAt != nil && old.QuietAt != nil && t.QuietAt != nil {
				compare("the end of settle", old.QuietAt.Time, t.QuietAt.Time)
			}
		}
	}
	return err
}
