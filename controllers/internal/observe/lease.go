package observe

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Leaderless reports whether nobody has led for so many leases, or that cannot be told.
func (o *Observer) Leaderless(ctx context.Context, leases int) bool {
	election := o.Settings.LeaderElection
	stale := func(from client.Reader) bool {
		var lease coordinationv1.Lease
		err := from.Get(ctx, client.ObjectKey{Namespace: o.Settings.Namespace, Name: v1alpha1.LeaseName}, &lease)
		return err != nil || lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) > time.Duration(leases)*election.LeaseDuration
	}
	// After an outage of the API server, the cache can be minutes behind a leader that is well.
	return election.Enabled && stale(o.Cached) && stale(o.Uncached)
}
