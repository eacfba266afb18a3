package webhook

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

// spareSuccessor refuses an eviction that is meant for an earlier pod of the same name.
func (h *Holds) spareSuccessor(
	ctx context.Context, pod *corev1.Pod, options *metav1.DeleteOptions,
) (gate.Answer, error) {
	earlier, err := h.EvictedBefore(ctx, pod)
	if earlier == nil || namedUID(options) == pod.UID {
		return pass, err
	}
	answer := func(node *corev1.Node) gate.Answer {
		now := h.Clock.Now()
		return gate.ForSuccessor(gate.Successor{
			Created: pod.CreationTimestamp.Time, Node: snapshot.Node(node, h.Settings, now),
			Earlier: earlier, EarlierNode: snapshot.Node(h.cachedNode(ctx, earlier.Status.NodeName), h.Settings, now),
		}, h.Settings.Holds.WithdrawAfter, now)
	}
	cached := h.cachedNode(ctx, pod.Spec.NodeName)
	if known := answer(cached); known.Open || pod.Spec.NodeName == "" {
		return known, nil
	}
	// A drain of the successor's own node would not ask again, so that must be ruled out.
	return h.begin(ctx, "successor/"+string(pod.UID), patience, h.recording(cached, ""),
		func(ctx context.Context) (gate.Answer, error) {
			node, err := h.storedNode(ctx, pod)
			return answer(node), err
		})
}
