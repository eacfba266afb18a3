// Package wake has what the reconcilers share about when to run.
package wake

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lb"
)

const (
	// maxBackoff stays well below every hold's ceiling.
	maxBackoff = 5 * time.Second

	delayPerRequest, longestDelay = 40 * time.Millisecond, 4 * time.Second
)

// Options returns the options for a controller with so many workers.
func Options(workers int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   time.Minute,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond,
			maxBackoff),
	}
}

// At is the result for a reconcile that must run again at a time; zero is never.
// Losing a race for an object is no fault, so a conflict only runs it again. It backs
// off, since a stale cache loses every race until it has caught up.
func At(at time.Time, err error) (reconcile.Result, error) {
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{Requeue: true}, nil //nolint:staticcheck // the only way to back off without logging an error
	case err != nil, at.IsZero():
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(at), time.Millisecond)}, nil
}

// OneKey is the queue key of a reconciler that looks at everything at once.
func OneKey() []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: "all"}}}
}

// Always maps every event to OneKey.
func Always() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return OneKey() })
}

// Queue is a reconciler's.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// OnChange calls a function with an object that has come or gone, and with both versions of one that has changed.
func OnChange(changed func(context.Context, client.Object, Queue)) handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q Queue) { changed(ctx, e.Object, q) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q Queue) { changed(ctx, e.Object, q) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q Queue) {
			changed(ctx, e.ObjectOld, q)
			changed(ctx, e.ObjectNew, q)
		},
	}
}

// Within is Always for work that can wait, so that one run answers many events.
func Within(delay time.Duration) handler.EventHandler {
	return OnChange(func(_ context.Context, _ client.Object, q Queue) { q.AddAfter(OneKey()[0], delay) })
}

// OnReading queues requests whenever a balancer has been read.
func OnReading(
	monitor *lb.Monitor, requests func(context.Context, v1alpha1.BalancerRef) []reconcile.Request,
) source.Source {
	return AfterReading(monitor, func(ctx context.Context, ref v1alpha1.BalancerRef) ([]reconcile.Request, time.Duration) {
		concerned := requests(ctx, ref)
		// Each read concerns every departure in the balancer. With many, one run answers several reads.
		return concerned, min(time.Duration(len(concerned)-1)*delayPerRequest, longestDelay)
	})
}

// AfterReading is OnReading with a delay of the caller's.
func AfterReading(
	monitor *lb.Monitor, requests func(context.Context, v1alpha1.BalancerRef) ([]reconcile.Request, time.Duration),
) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		monitor.Subscribe(func(ref v1alpha1.BalancerRef) {
			concerned, delay := requests(ctx, ref)
			for _, request := range concerned {
				queue.AddAfter(request, delay)
			}
		})
		return nil
	})
}

// NodeChanged skips the updates, such as heartbeats, that no decision depends on.
func NodeChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*corev1.Node), e.ObjectNew.(*corev1.Node)
		return !reflect.DeepEqual(before.Spec, after.Spec) || !maps.Equal(before.Labels, after.Labels) ||
			!maps.Equal(before.Annotations, after.Annotations) ||
			!before.DeletionTimestamp.Equal(after.DeletionTimestamp) ||
			!slices.EqualFunc(before.Status.Conditions, after.Status.Conditions, func(a, b corev1.NodeCondition) bool {
				return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason
			})
	}}
}
