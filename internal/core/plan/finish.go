package plan

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// This file stops a pod whose gate has opened, in the place of a remover that will not ask again.

// deletesItself is for a DaemonSet's pod, and for an isolated one. A DaemonSet names another pod at each try, and may
// never come back to this one. An isolated pod has left its controller's selector.
func deletesItself(v *model.View, held hold) bool {
	forgotten := func(c v1alpha1.Cause) bool {
		return c.Controller != "" && (c.Controller == v.Pod.DaemonSet || !v.Pod.IsolatedAt.IsZero())
	}
	return held.gateOpenedAt != nil && v.Present && !v.Pod.Terminating && !v.Pod.OptedOut &&
		slices.ContainsFunc(model.Causes(v.Departure), forgotten)
}

// finishEviction is for an evictor that takes a refusal as final until its next round, as the Vertical Pod Autoscaler
// and the descheduler do. Without offramp it would have had the pod. A drain asks again by itself, or was given up.
func finishEviction(v *model.View, held hold) ([]drain.Eviction, model.Checks) {
	cause := v.Departure.Cause(v1alpha1.CauseEviction)
	if cause == nil || held.gateOpenedAt == nil || !model.Wanted(v.Departure) || !v.Present || v.Pod.Terminating ||
		v.Pod.OptedOut || v.Node.TakesNoPods() || v.Paused() {
		return nil, nil
	}
	if due := held.gateOpenedAt.Add(v.Settings.Holds.WithdrawAfter / 3); !v.Reached(due) {
		return nil, model.Checks{model.At(due)}
	}
	pod := drain.Pod{Namespace: v.Pod.Namespace, Name: v.Pod.Name, UID: v.Pod.UID}
	// Its budget may refuse.
	return []drain.Eviction{{Pod: pod, Within: time.Duration(cause.GraceSeconds) * time.Second}},
		model.Checks{model.At(v.Poll())}
}
