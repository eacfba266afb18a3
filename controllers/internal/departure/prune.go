package departure

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/core/plan"
)

func (r *Reconciler) prune(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var list v1alpha1.DepartureList
	if err := r.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, fmt.Errorf("list departures: %w", err)
	}
	surplus, next := plan.Prune(list.Items, r.Settings.History, r.Clock.Now())
	for _, d := range surplus {
		if err := client.IgnoreNotFound(r.Cached.Delete(ctx, d.DeepCopy(), client.Preconditions{UID: &d.UID})); err != nil {
			return wake.At(next, fmt.Errorf("prune %s: %w", d.Name, err))
		}
	}
	return wake.At(next, nil)
}
