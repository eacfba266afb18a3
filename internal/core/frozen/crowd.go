package frozen

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

const (
	// firstClaimWithin is counted from a creation time, which is cut to the second.
	firstClaimWithin = 2 * time.Second
	// claimTime is allowed for each other departure's claim.
	claimTime, longestYield = 100 * time.Millisecond, 10 * time.Second
)

// YieldsUntil returns until when a node's departure takes no step, or zero. While its claim is
// undecided, a step would only reword its status, and make the claim's write conflict.
func (w *World) YieldsUntil(d *v1alpha1.Departure) time.Time {
	status, causes, s := d.Status, standing(d), w.subject(d)
	if !w.undecided(d) || s.isPod || w.OnlyObserved(d) || !s.node.HardDeadline.IsZero() || Evicts(d) && !s.node.Tainted {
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
			until = latest(until, status.Claim.At.Time)
		}
		until = until.Add(min(time.Duration(len(w.Departures)-1)*claimTime, longestYield))
	}
	return earliest(until, Deadline(d))
}

func (w *World) undecided(d *v1alpha1.Departure) bool {
	return (d.Status.Claim == nil || d.Status.Claim.State == v1alpha1.ClaimProposed) && w.applies(d)
}

// patience lets nodes that leave together share their calls. With many balancers, those that came just
// after a call would wait for the budget to pay for a read and another write of each.
func (s *stepper) patience() model.BatchWindow {
	if s.isPod || len(s.Deregister) == 0 || s.doom().hard {
		return model.BatchWindow{}
	}
	round := time.Duration(float64(len(s.Deregister)) / s.Settings.AWS.CallsPerSecond * float64(time.Second))
	// The balancers are read after half of the longest wait, and must not go stale.
	round = min(round, s.Settings.AWS.MaxReadAge/3)
	p := model.BatchWindow{Longest: 4 * round}
	for i := range s.Departures {
		switch d := &s.Departures[i]; {
		case d.Name == s.departure.Name || d.Spec.Subject.Kind != v1alpha1.SubjectNode:
		case s.undecided(d):
			p.Lull = round
		case claimIs(d.Status.Claim, v1alpha1.ClaimConfirmed) && s.Now.Sub(d.Status.Claim.At.Time) < 2*round:
			p.Lull = max(p.Lull, round/4)
		}
	}
	pressed := func(t v1alpha1.TargetRef) bool {
		deadline := Deadline(s.departure)
		return !deadline.IsZero() && deadline.Sub(s.Now) <= p.Longest+s.timeToLeave(s.subject, s.balancer(t.Balancer))
	}
	if p.Lull == 0 || slices.ContainsFunc(s.Deregister, pressed) {
		return model.BatchWindow{}
	}
	return p
}
