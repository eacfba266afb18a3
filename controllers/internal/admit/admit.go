// Package admit stores the claims. It has one queue key, so that each decision sees those before it.
package admit

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/observe"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/lb"
)

type reconciler struct {
	*observe.Observer
	monitor *lb.Monitor
}

// Setup adds the reconciler to the manager.
func Setup(mgr manager.Manager, observer *observe.Observer, monitor *lb.Monitor) error {
	return observer.Pods.Watch(builder.ControllerManagedBy(mgr), wake.Always()).Named("admit").WithOptions(wake.Options(1)).
		Watches(&v1alpha1.Departure{}, wake.Always()).
		Watches(&v1alpha1.Balancer{}, wake.Always()).
		Watches(&corev1.Service{}, wake.Always()).
		Watches(&corev1.ConfigMap{}, wake.Always()).
		Watches(&policyv1.PodDisruptionBudget{}, wake.Always()).
		Watches(&corev1.Node{}, wake.Always(), builder.WithPredicates(wake.NodeChanged())).
		WatchesRawSource(wake.OnReading(monitor, func(context.Context, v1alpha1.BalancerRef) []reconcile.Request { return wake.OneKey() })).
		Complete(&reconciler{observer, monitor})
}

func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	return wake.At(r.admit(ctx))
}

func (r *reconciler) admit(ctx context.Context) (time.Time, error) {
	if unfinished, err := r.Unfinished(ctx); err != nil || len(unfinished) == 0 {
		return time.Time{}, err
	}
	world, err := r.World(ctx)
	if err != nil {
		return time.Time{}, err
	}
	world.Read(r.monitor.Reading)
	admission := plan.Admit(world)

	// The cache is good enough to learn that there is nothing to do. A lease does
	// not stop an old leader's writes, so a change needs the stored claims.
	if len(admission.Changed) > 0 {
		if err := r.RefreshDepartures(ctx, &world); err != nil {
			return time.Time{}, err
		}
		// After the list: a claim that has ended must not be paired with a read from before it.
		world.Now = time.Now()
		world.Read(r.monitor.Reading)
		admission = plan.Admit(world)
	}
	for ref, at := range admission.Reads {
		r.monitor.ReadAt(ref, at)
	}
	for _, d := range admission.Changed {
		if err := r.Cached.Status().Update(ctx, &d); err != nil {
			return time.Time{}, fmt.Errorf("store the claim of %s: %w", d.Name, err)
		}
	}
	return admission.Wake, nil
}
