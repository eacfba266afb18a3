package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

// cordon never refuses. kubectl drain lists the node's pods as soon as its
// cordon returns, so the placeholder has to be made before that.
func (h *Holds) cordon(ctx context.Context, req admission.Request) (gate.Answer, error) {
	var before, after corev1.Node
	if err := errors.Join(json.Unmarshal(req.OldObject.Raw, &before), json.Unmarshal(req.Object.Raw, &after)); err != nil {
		return pass, fmt.Errorf("read the Node: %w", err)
	}
	node := snapshot.Node(&after, h.Settings, h.Clock.Now())
	attempt, err := h.attempt(ctx, req, nil)
	if err != nil || attempt.Exempt() || before.Spec.Unschedulable || !node.Cordoned || node.InstanceID == "" ||
		!h.Settings.EnforcesNodes() {
		return pass, err
	}
	snap, err := h.Snapshot(ctx, snapshot.OfNode(node.Name))
	if err != nil {
		return pass, err
	}
	needed := gate.NeedsPlaceholder(snap.View(), node)
	if h.leaderless(ctx) {
		err = errNoLeader
	} else {
		// The errand goes on if the cordon cannot wait for it: a drain may come later.
		_, err = h.errands.await(ctx, "cordon/"+string(req.UID), answerTimeout,
			func(ctx context.Context) (gate.Answer, error) {
				d, err := h.Departures.Renew(ctx, request.Node(node.Name, node.UID, node.InstanceID), request.Cordon(h.Clock.Now()))
				if err != nil || d.Status.Release != nil || !needed {
					return gate.Answer{}, err
				}
				// The gate makes up for a refusal, and the leader tells of it.
				if err := h.Placeholders.Hold(ctx, d, &after); !placeholder.Refused(err) {
					return gate.Answer{}, err
				}
				return gate.Answer{}, nil
			})
	}
	// The leader records a cordon that was missed, so only a missing placeholder is a loss.
	if !needed {
		return pass, nil
	}
	return pass, err
}
