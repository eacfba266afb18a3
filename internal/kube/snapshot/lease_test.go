package snapshot

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

func TestAStaleCacheDoesNotDeposeTheLeader(t *testing.T) {
	s := settings.Default()
	s.Namespace, s.LeaderElection.Enabled, s.LeaderElection.LeaseDuration = "offramp", true, time.Hour
	renewed := func(ago time.Duration) client.Client {
		return fake.NewClientBuilder().WithObjects(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: v1alpha1.LeaseName},
			Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: time.Now().Add(-ago)}},
		}).Build()
	}
	fresh, stale, none := renewed(2*time.Hour), renewed(4*time.Hour), fake.NewClientBuilder().Build()
	for name, c := range map[string]struct {
		cached, stored client.Client
		want           bool
	}{
		"a fresh cache needs no call": {fresh, nil, false},
		"the cache is behind":         {stale, fresh, false},
		"the lease is stale":          {stale, stale, true},
		"there is no lease":           {none, none, true},
	} {
		o := &Observer{Clock: clock.RealClock{}, Cached: c.cached, Uncached: c.stored, Settings: &s}
		if got := o.Leaderless(t.Context(), 3); got != c.want {
			t.Errorf("%s: leaderless is %t", name, got)
		}
	}
}
