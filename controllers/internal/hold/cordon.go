package hold

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/controllers/internal/observe"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/internal/request"
)

// cordon never refuses. kubectl drain lists the node's pods as soon as its
// cordon returns, so the placeholder has to be made before that.
func (h *Holds) cordon(ctx context.Context, req admission.Request) (plan.Answer, error) {
	var before, after corev1.Node
	if err := errors.Join(json.Unmarshal(req.OldObject.Raw, &before), json.Unmarshal(req.Object.Raw, &after)); err != nil {
		return pass, fmt.Errorf("read the Node: %w", err)
	}
	node := observe.Node(&after, h.Settings, time.Now())
	if before.Spec.Unschedulable || !node.Cordoned || node.InstanceID == "" || !h.Settings.EnforcesNodes() || h.attempt(ctx, req, nil).Exempt() {
		return pass, nil
	}
	world, err := h.World(ctx)
	if err != nil {
		return pass, err
	}
	d, err := h.Desk.Renew(ctx, request.Node(node.Name, node.UID, node.InstanceID), request.Cordon(time.Now()))
	if err != nil || d.Status.Release != nil || !world.NeedsPlaceholder(node) {
		return pass, err
	}
	return pass, h.Placeholders.Hold(ctx, d, &after)
}
