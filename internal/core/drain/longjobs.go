package drain

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// deadlineIn is the node's end for the pods of a namespace. It is later for one that is allowed long jobs.
func (d drain) deadlineIn(namespace string) model.NodeDeadline {
	end := d.NodeDeadline()
	if !end.At.IsZero() && !end.Hard && d.Settings.LongJobs.Allows(namespace) {
		end.At = d.lastEnd()
	}
	return end
}

// lastEnd is when the node goes, even with a long job on it.
func (d drain) lastEnd() time.Time {
	latest := model.Latest(model.Deadline(d.Departure), model.FinishBy(d.Departure, d.Settings))
	return model.Earliest(latest, d.Node.HardDeadline)
}

// letsFinish goes by the records, so that a failed listing does not count as a job that has finished.
func (d drain) letsFinish(records []v1alpha1.PodRecord) bool {
	return !d.Reached(d.lastEnd()) && slices.ContainsFunc(records, func(record v1alpha1.PodRecord) bool {
		// One that outlasts its grace period is stuck, and not at work.
		stuck := record.ToldToStopAt != nil && d.Reached(graceEnd(&record).Add(exitMargin))
		return record.EndedAt == nil && !stuck && d.Settings.LongJobs.Allows(record.Namespace)
	})
}

// ProtectUntil is until when an instance is to be protected from scale-in, given when its long jobs began. Each
// counts for no longer than the limit, or one that hangs would keep its instance for good.
func ProtectUntil(began []time.Time, limit time.Duration) (until time.Time) {
	for _, at := range began {
		until = model.Latest(until, at.Add(limit))
	}
	return until
}
