package frozen

import (
	"fmt"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

// finishBy is how long past its deadline a node may be held for pods of the allowed namespaces. Zero is not at all.
func finishBy(d *v1alpha1.Departure, s *settings.Settings) (at time.Time) {
	for _, cause := range standing(d) {
		if byOfframp(cause) && cause.FinishBy != nil {
			at = earliest(at, earliest(cause.FinishBy.Time, cause.Since.Add(s.LongJobs.Limit)))
		}
	}
	return at
}

// doomIn is the end for the pods of a namespace.
func (s *stepper) doomIn(namespace string) doom {
	doom := s.doom()
	if !doom.at.IsZero() && !doom.hard && s.Settings.LongJobs.Allows(namespace) {
		doom.at = s.lastEnd()
	}
	return doom
}

// lastEnd is when the node goes, even with a long job on it.
func (s *stepper) lastEnd() time.Time {
	return earliest(latest(Deadline(s.departure), finishBy(s.departure, s.Settings)), s.node.HardDeadline)
}

// letsFinish reports whether a pod keeps the node past its deadline. It goes by the
// records, so that a failed listing does not count as a job that has finished.
func (s *stepper) letsFinish() bool {
	s.wakeAt(s.lastEnd())
	return !reached(s.lastEnd(), s.Now) && slices.ContainsFunc(s.Status.Pods, func(record v1alpha1.PodRecord) bool {
		// One that outlasts its grace period is stuck, and not at work.
		stuck := record.ToldToStopAt != nil && reached(graceEnd(&record).Add(exitMargin), s.Now)
		return record.EndedAt == nil && !stuck && s.Settings.LongJobs.Allows(record.Namespace)
	})
}

// JobGate answers someone's eviction of a long job from the node of a departure. A
// drainer that shares our lifecycle hook's scale-in can be quicker than our poll, so
// it is also held for a moment after a cordon.
func JobGate(d *v1alpha1.Departure, s *settings.Settings, now time.Time) Answer {
	var cordoned time.Time
	for _, cause := range standing(d) {
		if cause.Floor == v1alpha1.FloorHalf {
			cordoned = latest(cordoned, cause.Since.Time)
		}
	}
	switch end := finishBy(d, s); {
	case !d.Open(), releasedByHand(d):
	case now.Before(end) && (d.Status.Release == nil || d.Status.Hook == nil):
		return Answer{Departure: d.Name, Message: fmt.Sprintf("offramp holds node %s so that this pod can finish (departure %s). The hold ends by %s.", d.Spec.Subject.Name, d.Name, clock(end))}
	case end.IsZero() && now.Before(cordoned.Add(s.AutoScaling.PollInterval+s.Holds.CauseGrace)):
		return Answer{Departure: d.Name, Message: fmt.Sprintf("offramp is finding out whether Auto Scaling is terminating node %s. If so, this pod may finish first.", d.Spec.Subject.Name)}
	}
	return Answer{Open: true}
}

// RestoredGrace is the grace period for a pod that is to be let finish, where an eviction asks for less than the pod's own.
// A request for none is someone's decision to force it.
func RestoredGrace(asked, own, limit time.Duration) time.Duration {
	if asked <= 0 {
		return asked
	}
	return max(asked, min(own, limit))
}

// ProtectUntil is until when an instance is to be protected from scale-in, given when its long jobs began.
// Each counts for no longer than the limit, or one that hangs would keep its instance for good.
func ProtectUntil(began []time.Time, limit time.Duration) (until time.Time) {
	for _, at := range began {
		until = latest(until, at.Add(limit))
	}
	return until
}
