package frozen

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// standing returns the causes that count. Deleting a Departure withdraws them all.
func standing(d *v1alpha1.Departure) []v1alpha1.Cause {
	if d.DeletionTimestamp != nil {
		return nil
	}
	return d.Spec.Causes
}

func wanted(d *v1alpha1.Departure) bool { return len(standing(d)) > 0 }

// removal reports whether the subject is really being removed, and not just cordoned.
func removal(d *v1alpha1.Departure) bool {
	return slices.ContainsFunc(standing(d), func(c v1alpha1.Cause) bool { return c.Floor == v1alpha1.FloorOne })
}

// hinted reports whether no cause asks for more than a hold that is ready.
func hinted(d *v1alpha1.Departure) bool {
	return !slices.ContainsFunc(standing(d), func(c v1alpha1.Cause) bool { return c.Floor != v1alpha1.FloorAll })
}

func withNode(c v1alpha1.Cause) bool { return c.WithNode }

// gateBy is when the first remover would give up on the gate. Zero is never.
func gateBy(d *v1alpha1.Departure) (at time.Time) {
	for _, cause := range standing(d) {
		if cause.GateBy != nil {
			at = earliest(at, cause.GateBy.Time)
		}
	}
	return at
}

// removalSince is when the first real removal began.
func removalSince(d *v1alpha1.Departure) (since time.Time) {
	for _, cause := range standing(d) {
		if cause.Floor == v1alpha1.FloorOne {
			since = earliest(since, cause.Since.Time)
		}
	}
	return since
}

// deleted reports whether a workload controller wants the pod gone, and sees to any replacement itself.
func deleted(d *v1alpha1.Departure) bool {
	return slices.ContainsFunc(standing(d), func(c v1alpha1.Cause) bool { return c.Controller != "" })
}

// Evicts reports whether offramp has to move the pods of the departure's node.
func Evicts(d *v1alpha1.Departure) bool {
	return d.Spec.Subject.Kind == v1alpha1.SubjectNode && slices.ContainsFunc(standing(d), byOfframp)
}

func byOfframp(c v1alpha1.Cause) bool { return c.Evictor == v1alpha1.EvictorOfframp }

// Deadline is when the departure is released whatever has happened. It is zero
// for a bare cordon, which holds nobody. Where offramp evicts, another remover's
// ceiling opens the gate for that remover but must not cut our own drain short.
func Deadline(d *v1alpha1.Departure) time.Time {
	var first, own time.Time
	for _, cause := range standing(d) {
		if cause.Ceiling == nil {
			continue
		}
		first = earliest(first, cause.Ceiling.Time)
		if byOfframp(cause) {
			own = earliest(own, cause.Ceiling.Time)
		}
	}
	if !own.IsZero() {
		return own
	}
	return first
}

func reached(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

// claimIs reports whether there is a claim, in one of the given states.
func claimIs(claim *v1alpha1.Claim, states ...v1alpha1.ClaimState) bool {
	return claim != nil && slices.Contains(states, claim.State)
}
