package history

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// Pause is the longest time between two departures of one rollout: that in which a new pod becomes Ready.
const Pause = 2 * time.Minute

// Verdict returns a departure's verdict, if it has one yet, and the reason for AtRisk.
// One that finished with none stored, as before there were verdicts, is judged by its release.
func Verdict(d *v1alpha1.Departure) (v1alpha1.Verdict, *v1alpha1.Moment) {
	switch status := &d.Status; {
	case status.Verdict != "" || !d.Finished():
		return status.Verdict, status.Risk
	case status.Release != nil && status.Release.Reason.Forced():
		return v1alpha1.VerdictAtRisk, status.Release
	case status.Phase == v1alpha1.PhaseCancelled:
		return v1alpha1.VerdictCancelled, nil
	case status.Exposure != nil && status.FinishedAt != nil:
		return v1alpha1.VerdictAtRisk, &v1alpha1.Moment{
			At: *status.FinishedAt, Reason: status.Reason, Message: status.Message,
		}
	}
	return v1alpha1.VerdictClean, nil
}

// With returns a History that counts these departures too. It skips those that it has: their deletion may have failed.
func With(h v1alpha1.HistorySpec, oldestFirst []*v1alpha1.Departure, keptSince time.Time) v1alpha1.HistorySpec {
	counted := h.Through
	h.Summaries = slices.DeleteFunc(slices.Clone(h.Summaries), func(s v1alpha1.Summary) bool {
		return s.FinishedAt.Time.Before(keptSince)
	})
	for _, d := range oldestFirst {
		if counted.Before(d.Status.FinishedAt) {
			h.Summaries, h.Through = add(h.Summaries, summaryOf(d)), *d.Status.FinishedAt
		}
	}
	// No count is lost for lack of room.
	for len(h.Summaries) > v1alpha1.MaxSummaries {
		h.Summaries[1] = join(h.Summaries[0], h.Summaries[1])
		h.Summaries = h.Summaries[1:]
	}
	return h
}

func summaryOf(d *v1alpha1.Departure) v1alpha1.Summary {
	s := v1alpha1.Summary{
		Cause: d.Status.Cause, StartedAt: d.CreationTimestamp, FinishedAt: *model.Seconds(d.Status.FinishedAt.Time),
		Departures: 1,
	}
	switch verdict, risk := Verdict(d); verdict {
	case v1alpha1.VerdictAtRisk:
		s.AtRisk, s.Risk = 1, risk
	case v1alpha1.VerdictCancelled:
		s.Cancelled = 1
	default:
	}
	for _, receipt := range d.Status.Receipts() {
		s.ArrivedAfterStop = Sum(s.ArrivedAfterStop, receipt.ArrivedAfterStop)
	}
	return s
}

func add(summaries []v1alpha1.Summary, one v1alpha1.Summary) []v1alpha1.Summary {
	for i, s := range slices.Backward(summaries) {
		if s.Cause == one.Cause && !one.StartedAt.After(s.FinishedAt.Add(Pause)) {
			summaries[i] = join(s, one)
			return summaries
		}
	}
	return append(summaries, one)
}

func join(a, b v1alpha1.Summary) v1alpha1.Summary {
	if a.Cause != b.Cause {
		a.Cause = ""
	}
	return v1alpha1.Summary{
		Cause:      a.Cause,
		StartedAt:  metav1.NewTime(model.Earliest(a.StartedAt.Time, b.StartedAt.Time)),
		FinishedAt: metav1.NewTime(model.Latest(a.FinishedAt.Time, b.FinishedAt.Time)),
		Departures: a.Departures + b.Departures, AtRisk: a.AtRisk + b.AtRisk, Cancelled: a.Cancelled + b.Cancelled,
		Risk: cmp.Or(a.Risk, b.Risk), ArrivedAfterStop: Sum(a.ArrivedAfterStop, b.ArrivedAfterStop),
	}
}

// Sum is nil if nothing was counted.
func Sum(a, b *int32) *int32 {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}
