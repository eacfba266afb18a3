package departure

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/core/history"
	"github.com/offramp-dev/offramp/internal/core/model"
)

func (r *Reconciler) setupPruning(mgr manager.Manager) error {
	finished := predicate.NewPredicateFuncs(func(o client.Object) bool { return o.(*v1alpha1.Departure).Finished() })
	return builder.ControllerManagedBy(mgr).Named("prune").WithOptions(wake.Options(1)).
		Watches(&v1alpha1.Departure{}, wake.Within(time.Second), builder.WithPredicates(finished)).
		Watches(&v1alpha1.History{}, wake.Within(time.Second)).
		Complete(reconcile.Func(r.prune))
}

func (r *Reconciler) prune(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var list v1alpha1.DepartureList
	if err := r.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, fmt.Errorf("list departures: %w", err)
	}
	pruning := history.Prune(list.Items, r.Settings.History, r.Clock.Now())
	next, faults := r.pruneHistories(ctx)
	for key, departures := range pruning.SumUp {
		err := r.sumUp(ctx, key, departures)
		if faults = errors.Join(faults, err); err == nil {
			pruning.Delete = append(pruning.Delete, departures...)
		}
	}
	for _, d := range pruning.Delete {
		if err := r.deleteRecord(ctx, d.DeepCopy()); err != nil {
			return reconcile.Result{}, err
		}
	}
	return wake.At(model.Earliest(pruning.Next, next), faults)
}

func (r *Reconciler) sumUp(ctx context.Context, key history.Key, departures []*v1alpha1.Departure) error {
	h := &v1alpha1.History{
		ObjectMeta: metav1.ObjectMeta{Name: key.Name()},
		Spec:       v1alpha1.HistorySpec{Namespace: key.Namespace, Workload: key.Workload},
	}
	err := client.IgnoreNotFound(r.Uncached.Get(ctx, client.ObjectKeyFromObject(h), h))
	switch h.Spec = history.With(h.Spec, departures, r.Clock.Now().Add(-r.Settings.History.MaxAge)); {
	case err != nil:
	case h.UID == "":
		err = r.Cached.Create(ctx, h)
	default:
		err = r.Cached.Update(ctx, h)
	}
	if err != nil {
		return fmt.Errorf("store the history of %s in %s: %w", key.Workload, key.Namespace, err)
	}
	return nil
}

// pruneHistories deletes those that have nothing young enough, and returns when the next one will be so.
func (r *Reconciler) pruneHistories(ctx context.Context) (next time.Time, err error) {
	var list v1alpha1.HistoryList
	if err := r.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return next, fmt.Errorf("list histories: %w", err)
	}
	for i := range list.Items {
		if expiry := list.Items[i].Spec.Through.Add(r.Settings.History.MaxAge); model.Reached(expiry, r.Clock.Now()) {
			err = errors.Join(err, r.deleteRecord(ctx, list.Items[i].DeepCopy()))
		} else {
			next = model.Earliest(next, expiry)
		}
	}
	return next, err
}

// deleteRecord spares one that has changed since the cache saw it.
func (r *Reconciler) deleteRecord(ctx context.Context, record client.Object) error {
	err := r.Cached.Delete(ctx, record, client.Preconditions{ResourceVersion: new(record.GetResourceVersion())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("prune %s: %w", record.GetName(), err)
	}
	return nil
}
