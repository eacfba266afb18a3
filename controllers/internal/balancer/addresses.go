package balancer

import (
	"context"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/aws/instances"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

// maxAddresses is as in the CRD.
const maxAddresses = 100

// addresses stores those of each balancer whose traffic a witness can tell only by its source.
type addresses struct {
	*snapshot.Observer
	aws instances.Client
	// known is by load balancer, and has an entry for each that has been asked for. It is good until due.
	known map[string][]string
	due   time.Time
}

// SetupEvidence adds what a witness needs of the balancers, and what it learns of them, to the manager.
func SetupEvidence(mgr manager.Manager, observer *snapshot.Observer, aws instances.Client) error {
	if !observer.Settings.Witness {
		return nil
	}
	return errors.Join(
		builder.ControllerManagedBy(mgr).Named("addresses").WithOptions(wake.Options(1)).
			Watches(&v1alpha1.Balancer{}, wake.Always(), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Complete(&addresses{Observer: observer, aws: aws}),
		builder.ControllerManagedBy(mgr).Named("lags").WithOptions(wake.Options(1)).
			For(&v1alpha1.Departure{}).Complete(lags{observer}),
	)
}

func (r *addresses) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var list v1alpha1.BalancerList
	if err := r.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	balancers := slices.DeleteFunc(list.Items, func(b v1alpha1.Balancer) bool { return !route.NeedsAddresses(b.Spec) })
	if len(balancers) == 0 {
		return reconcile.Result{}, nil
	}
	r.read(ctx, balancers)
	var err error
	for _, b := range balancers {
		found := r.known[b.Spec.Traffic.LoadBalancer]
		if found = found[:min(len(found), maxAddresses)]; len(found) > 0 && !slices.Equal(found, b.Status.Addresses) {
			b.Status.Addresses = found
			err = errors.Join(err, client.IgnoreNotFound(r.Cached.Status().Update(ctx, b.DeepCopy())))
		}
	}
	return wake.At(r.due, err)
}

// read asks again after a while, or for a new load balancer. The stored addresses stand through a failure.
func (r *addresses) read(ctx context.Context, balancers []v1alpha1.Balancer) {
	var names []string
	due := !r.Clock.Now().Before(r.due)
	for i := range balancers {
		name := balancers[i].Spec.Traffic.LoadBalancer
		_, asked := r.known[name]
		names, due = append(names, name), due || !asked
	}
	if !due {
		return
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	found, err := r.aws.BalancerAddresses(ctx, names)
	wait := r.Settings.AWS.DiscoveryInterval
	// The doctor tells of a denial.
	if err != nil && !instances.Denied(err) {
		log.FromContext(ctx).Error(err, "Cannot read the load balancers' addresses")
	}
	r.known = map[string][]string{}
	for _, name := range names {
		// A new load balancer gets its interfaces late.
		if r.known[name] = found[name]; len(found[name]) == 0 && !instances.Denied(err) {
			wait = min(wait, maxRetry)
		}
	}
	r.due = r.Clock.Now().Add(wait)
}
