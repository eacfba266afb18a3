package snapshot

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Leaderless reports whether nobody has led for so many leases, or that cannot be told.
func (o *Observer) Leaderless(ctx context.Context, leases int) bool {
	// After an outage of the API server, the cache can be minutes behind a leader that is well.
	return o.LeaseLapsed(ctx, leases) && o.lapsedIn(ctx, o.Uncached, leases)
}

// LeaseLapsed is the cache's word on that.
func (o *Observer) LeaseLapsed(ctx context.Context, leases int) bool {
	return o.Settings.LeaderElection.Enabled && o.lapsedIn(ctx, o.Cached, leases)
}

func (o *Observer) lapsedIn(ctx context.Context, from client.Reader, leases int) bool {
	return o.Clock.Since(o.LastLed(ctx, from)) > time.Duration(leases)*o.Settings.LeaderElection.LeaseDuration
}

// LastLed is when the lease was last renewed. It is zero if there is none, or it cannot be read.
func (o *Observer) LastLed(ctx context.Context, from client.Reader) time.Time {
	var lease coordinationv1.Lease
	if from.Get(ctx, client.ObjectKey{Namespace: o.Settings.Namespace, Name: v1alpha1.LeaseName}, &lease) != nil ||
		lease.Spec.RenewTime == nil {
		return time.Time{}
	}
	return lease.Spec.RenewTime.Time
}
