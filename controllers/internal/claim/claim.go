// Package claim stores the claims. It has one queue key, so that each decision sees those before it.
package claim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/core/claim"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/lb"
)

type reconciler struct {
	*snapshot.Observer
	monitor interface {
		Reading(v1alpha1.BalancerRef) model.Reading
		ReadAll(model.Reads)
	}
}

// podsWait lets one decision answer all the changes of a batch of pods.
const podsWait = 50 * time.Millisecond

// Setup adds the reconciler to the manager.
func Setup(mgr manager.Manager, observer *snapshot.Observer, monitor *lb.Monitor) error {
	return observer.Pods.Watch(builder.ControllerManagedBy(mgr), wake.Within(podsWait)).
		Named("admit").WithOptions(wake.Options(1)).
		Watches(&v1alpha1.Departure{}, wake.Always()).
		Watches(&v1alpha1.Balancer{}, wake.Within(podsWait)).
		Watches(&corev1.Service{}, wake.Always()).
		Watches(&corev1.ConfigMap{}, wake.Always()).
		Watches(&policyv1.PodDisruptionBudget{}, wake.Always()).
		Watches(&corev1.Node{}, wake.Always(), builder.WithPredicates(wake.NodeChanged())).
		WatchesRawSource(
			wake.OnReading(monitor, func(context.Context, v1alpha1.BalancerRef) []reconcile.Request { return wake.OneKey() })).
		Complete(&reconciler{observer, monitor})
}

func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	return wake.At(r.admit(ctx))
}

func (r *reconciler) admit(ctx context.Context) (time.Time, error) {
	unfinished, err := r.Unfinished(ctx)
	if err != nil || len(unfinished) == 0 {
		return time.Time{}, err
	}
	snap, err := r.Snapshot(ctx, snapshot.OfDepartures(unfinished...))
	if err != nil {
		return time.Time{}, err
	}
	// The cache is good enough to learn that there is nothing to do, which a proposal never leaves.
	var admission claim.Admission
	changes := slices.ContainsFunc(snap.Departures, func(d v1alpha1.Departure) bool {
		return model.ProgressOf(&d).First(v1alpha1.ClaimProposed) != nil
	})
	if !changes {
		snap.Read(r.monitor.Reading)
		admission = claim.Admit(snap)
		changes = len(admission.Changed) > 0
	}
	// A lease does not stop an old leader's writes, so a change needs the stored claims.
	if changes {
		if err := r.RefreshDepartures(ctx, &snap); err != nil {
			return time.Time{}, err
		}
		// After the list: a claim that has ended must not be paired with a read from before it.
		snap.Now = r.Clock.Now()
		snap.Read(r.monitor.Reading)
		admission = claim.Admit(snap)
	}
	r.monitor.ReadAll(admission.Reads)
	var storing errgroup.Group
	storing.SetLimit(batchesAtOnce)
	for _, batch := range admission.Batches() {
		storing.Go(func() error { return r.storeAll(ctx, snap.Departures, batch) })
	}
	return admission.Wake, storing.Wait()
}

const batchesAtOnce = 8

func (r *reconciler) storeAll(ctx context.Context, stored, decided []v1alpha1.Departure) error {
	for _, d := range decided {
		before := &stored[slices.IndexFunc(stored, func(old v1alpha1.Departure) bool { return old.Name == d.Name })]
		if err := r.store(ctx, before, &d); err != nil {
			return fmt.Errorf("store the claim of %s: %w", d.Name, err)
		}
	}
	return nil
}

// store gets past a write that has only reworded a waiting departure.
// Starting over for each would never get through a hundred.
func (r *reconciler) store(ctx context.Context, before, decided *v1alpha1.Departure) error {
	conflict := r.Cached.Status().Update(ctx, decided)
	if !apierrors.IsConflict(conflict) {
		return conflict
	}
	current := &v1alpha1.Departure{}
	if err := r.Uncached.Get(ctx, client.ObjectKeyFromObject(before), current); err != nil {
		return cmp.Or(client.IgnoreNotFound(err), conflict)
	}
	grounds := func(d *v1alpha1.Departure) v1alpha1.Departure {
		s := d.Status
		return v1alpha1.Departure{
			ObjectMeta: metav1.ObjectMeta{
				UID: d.UID, Generation: d.Generation, Finalizers: d.Finalizers, Annotations: d.Annotations,
			},
			Status: v1alpha1.DepartureStatus{Claim: s.Claim, Balancers: s.Balancers, Targets: s.Targets, Release: s.Release,
				GateOpenedAt: s.GateOpenedAt, Turn: s.Turn, FinishedAt: s.FinishedAt},
		}
	}
	if !equality.Semantic.DeepEqual(grounds(before), grounds(current)) {
		return conflict
	}
	claim.Copy(&current.Status, &decided.Status)
	return r.Cached.Status().Update(ctx, current)
}
