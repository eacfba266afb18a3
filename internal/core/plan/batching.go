package plan

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/claim"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// This file saves writes and AWS calls when many nodes leave together.

const (
	// firstClaimWithin is counted from a creation time, which is cut to the second.
	firstClaimWithin = 2 * time.Second
	// claimTime is allowed for each other departure's claim.
	claimTime, longestYield = 100 * time.Millisecond, 10 * time.Second
)

// YieldsUntil returns until when a node's departure takes no step, or zero. While its claim is undecided, a step
// would only reword its status, and make the claim's write conflict.
func YieldsUntil(s *model.Snapshot, d *v1alpha1.Departure) time.Time {
	status, causes, node := &d.Status, model.Causes(d), s.Nodes[d.Spec.Subject.Name]
	if !undecided(s.View(), d) || s.OnlyObserved(d) || !node.HardDeadline.IsZero() || model.Evicts(d) && !node.Tainted {
		return time.Time{}
	}
	var until time.Time
	switch {
	// The webhook has made a cordon's placeholder. Any other cause may have a mark to set first.
	case status.PhaseSince == nil && len(causes) == 1 && causes[0].Type == v1alpha1.CauseCordon:
		until = d.CreationTimestamp.Add(firstClaimWithin)
	case status.PhaseSince == nil, status.ObservedGeneration != d.Generation:
		return time.Time{}
	default:
		if until = status.PhaseSince.Time; status.Claim != nil {
			until = model.Latest(until, status.Claim.At.Time)
		}
		until = until.Add(min(time.Duration(len(s.Departures)-1)*claimTime, longestYield))
	}
	return model.Earliest(until, model.Deadline(d))
}

// undecided reports whether a node asks for a claim, and has had no answer.
func undecided(v *model.View, d *v1alpha1.Departure) bool {
	return model.IsNode(d) && (d.Status.Claim == nil || d.Status.Claim.Is(v1alpha1.ClaimProposed)) &&
		claim.Asks(v.As(d, v1alpha1.FloorOne))
}

// batchWindow lets nodes that leave together share their calls. With many balancers, those that came just after a
// call would wait for the call budget to pay for a read and another write of each.
func batchWindow(v *model.View, deregister []v1alpha1.TargetRef) model.BatchWindow {
	if len(deregister) == 0 || v.NodeDeadline().Hard {
		return model.BatchWindow{}
	}
	round := time.Duration(float64(len(deregister)) / v.Settings.AWS.CallsPerSecond * float64(time.Second))
	// The balancers are read after half of the longest wait, and must not go stale.
	round = min(round, v.Settings.AWS.MaxReadAge/3)
	window := model.BatchWindow{Longest: 4 * round}
	for i := range v.Departures {
		switch d := &v.Departures[i]; {
		case d.Name == v.Departure.Name || !model.IsNode(d):
		case undecided(v, d):
			window.Lull = round
		case d.Status.Claim.Is(v1alpha1.ClaimConfirmed) && v.Now.Sub(d.Status.Claim.At.Time) < 2*round:
			window.Lull = max(window.Lull, round/4)
		}
	}
	deadline := model.Deadline(v.Departure)
	pressed := func(t v1alpha1.TargetRef) bool {
		return !deadline.IsZero() && deadline.Sub(v.Now) <= window.Longest+route.To(v, t.Balancer).TimeToLeave()
	}
	if window.Lull == 0 || slices.ContainsFunc(deregister, pressed) {
		return model.BatchWindow{}
	}
	return window
}
