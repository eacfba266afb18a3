package model

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

// IsNode reports whether a departure is a node's, and not a pod's.
func IsNode(d *v1alpha1.Departure) bool { return d.Spec.Subject.Kind == v1alpha1.SubjectNode }

// Causes returns those that count. Deleting a Departure withdraws them all.
func Causes(d *v1alpha1.Departure) []v1alpha1.Cause {
	if d.DeletionTimestamp != nil {
		return nil
	}
	return d.Spec.Causes
}

// Wanted reports whether anybody still wants the node or pod out.
func Wanted(d *v1alpha1.Departure) bool { return len(Causes(d)) > 0 }

// IsRemoval reports whether the node or pod is really being removed, and not just cordoned.
func IsRemoval(d *v1alpha1.Departure) bool {
	return slices.ContainsFunc(Causes(d), func(c v1alpha1.Cause) bool { return c.Floor == v1alpha1.FloorOne })
}

// OnlyHinted reports whether every cause is an early sign, which takes nothing out yet.
func OnlyHinted(d *v1alpha1.Departure) bool {
	return !slices.ContainsFunc(Causes(d), func(c v1alpha1.Cause) bool { return c.Floor != v1alpha1.FloorAll })
}

// GoesWithNode reports whether a pod's departure lasts for as long as its node is being removed.
func GoesWithNode(d *v1alpha1.Departure) bool {
	return slices.ContainsFunc(Causes(d), func(c v1alpha1.Cause) bool { return c.WithNode })
}

// DeletedByController reports whether a workload controller wants the pod gone, and sees to any replacement itself.
func DeletedByController(d *v1alpha1.Departure) bool {
	return slices.ContainsFunc(Causes(d), func(c v1alpha1.Cause) bool { return c.Controller != "" })
}

// Evicts reports whether offramp itself has to move the pods of the departure's node.
func Evicts(d *v1alpha1.Departure) bool {
	return IsNode(d) && slices.ContainsFunc(Causes(d), ByOfframp)
}

// ByOfframp reports whether a cause leaves the draining to offramp.
func ByOfframp(c v1alpha1.Cause) bool { return c.Evictor == v1alpha1.EvictorOfframp }

// ReleasedByHand stays true for as long as the departure lasts, so its cause cannot bring the hold back.
func ReleasedByHand(d *v1alpha1.Departure) bool { return v1alpha1.Releases(d.Annotations) }

// RemovalSince is when the first real removal began.
func RemovalSince(d *v1alpha1.Departure) (since time.Time) {
	for _, cause := range Causes(d) {
		if cause.Floor == v1alpha1.FloorOne {
			since = Earliest(since, cause.Since.Time)
		}
	}
	return since
}

// GateBy is when the first evictor would give up on the gate. Zero is never.
func GateBy(d *v1alpha1.Departure) (at time.Time) {
	for _, cause := range Causes(d) {
		if cause.GateBy != nil {
			at = Earliest(at, cause.GateBy.Time)
		}
	}
	return at
}

// FinishBy is how long past its deadline a node may be held for long jobs. Zero is not at all.
func FinishBy(d *v1alpha1.Departure, s *settings.Settings) (at time.Time) {
	for _, cause := range Causes(d) {
		if ByOfframp(cause) && cause.FinishBy != nil {
			at = Earliest(at, Earliest(cause.FinishBy.Time, cause.Since.Add(s.LongJobs.Limit)))
		}
	}
	return at
}

// Ceiling is that of one cause, after any extension. It is zero for a cause that has none.
func Ceiling(d *v1alpha1.Departure, cause v1alpha1.Cause) time.Time {
	switch extended := d.Spec.ExtendedUntil; {
	case cause.Ceiling == nil:
		return time.Time{}
	case extended == nil:
		return cause.Ceiling.Time
	case cause.Limit != nil:
		return Latest(cause.Ceiling.Time, Earliest(extended.Time, cause.Limit.Time))
	default:
		return Latest(cause.Ceiling.Time, extended.Time)
	}
}

// Limit is how far an extension can move the end of a departure's holds, and the cause that says so. Zero is any time.
func Limit(d *v1alpha1.Departure) (at time.Time, of v1alpha1.CauseType) {
	for _, cause := range Causes(d) {
		for _, limit := range []*metav1.Time{cause.Limit, cause.GateBy} {
			// Where offramp evicts, it does not matter when another evictor gives up.
			if limit != nil && (ByOfframp(cause) || !Evicts(d)) && (at.IsZero() || limit.Time.Before(at)) {
				at, of = limit.Time, cause.Type
			}
		}
	}
	return at, of
}

// Deadline is when the departure is released whatever has happened. It is zero for a bare cordon, which holds
// nobody. Where offramp evicts, another evictor's ceiling opens the gate for it, but does not cut our drain short.
func Deadline(d *v1alpha1.Departure) time.Time {
	var first, own time.Time
	for _, cause := range Causes(d) {
		first = Earliest(first, Ceiling(d, cause))
		if ByOfframp(cause) {
			own = Earliest(own, Ceiling(d, cause))
		}
	}
	if !own.IsZero() {
		return own
	}
	return first
}
