package balancer

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/core/evidence"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

// lags copies those on a departure's receipts to its balancers, where they outlast the departure.
type lags struct{ *snapshot.Observer }

func (r lags) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	d := &v1alpha1.Departure{}
	if err := r.Cached.Get(ctx, request.NamespacedName, d, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	seen := evidence.LagsOf(d)
	if len(seen) == 0 {
		return reconcile.Result{}, nil
	}
	var list v1alpha1.BalancerList
	err := r.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy)
	for _, b := range list.Items {
		latest := evidence.Latest(b.Status.Lags, seen[b.Spec.BalancerRef])
		if !equality.Semantic.DeepEqual(latest, b.Status.Lags) {
			b.Status.Lags = latest
			err = errors.Join(err, client.IgnoreNotFound(r.Cached.Status().Update(ctx, b.DeepCopy())))
		}
	}
	return wake.At(time.Time{}, err)
}
