package webhook

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/kube/remover"
)

// postpone gives back the time for which a disruption budget has blocked these subjects' departures. It is
// done at each eviction, and not by the leader, so that a hold still ends once nobody asks any more.
func (h *Holds) postpone(ctx context.Context, node *corev1.Node, evictor string, subjects ...types.UID) {
	limit := remover.Eviction(node, evictor, h.Settings, h.Clock.Now())
	for _, subject := range subjects {
		open, _ := h.Departures.Open(ctx, subject)
		for i := range open {
			if _, due := gate.Postponed(&open[i], limit, h.Settings, h.Clock.Now()); !due {
				continue
			}
			key := client.ObjectKeyFromObject(&open[i])
			_, _ = h.errands.await(ctx, "postpone/"+key.Name, 0, func(ctx context.Context) (gate.Answer, error) {
				d := &v1alpha1.Departure{}
				if err := h.Uncached.Get(ctx, key, d); err != nil {
					return gate.Answer{}, client.IgnoreNotFound(err)
				}
				causes, due := gate.Postponed(d, limit, h.Settings, h.Clock.Now())
				if !due {
					return gate.Answer{}, nil
				}
				d.Spec.Causes = causes
				return gate.Answer{}, client.IgnoreNotFound(h.Cached.Update(ctx, d))
			})
		}
	}
}
