package request

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Cordon is the cause for a node that may yet stay. It holds nobody, so it has no ceiling.
func Cordon(since time.Time) v1alpha1.Cause {
	return v1alpha1.Cause{Type: v1alpha1.CauseCordon, Since: metav1.NewTime(since), Floor: v1alpha1.FloorHalf}
}

// Removal is a cause that really removes its subject, and whose remover waits for so long at most.
func Removal(causeType v1alpha1.CauseType, since time.Time, hold time.Duration) v1alpha1.Cause {
	return v1alpha1.Cause{Type: causeType, Since: metav1.NewTime(since), Ceiling: &metav1.Time{Time: since.Add(hold)},
		Floor: v1alpha1.FloorOne}
}

// Hint is the cause for a node that someone has chosen, but may not remove after all.
func Hint(causeType v1alpha1.CauseType, since time.Time) v1alpha1.Cause {
	return v1alpha1.Cause{Type: causeType, Since: metav1.NewTime(since), Floor: v1alpha1.FloorAll}
}

// OwnDrain is a removal of a node that nobody else drains.
func OwnDrain(causeType v1alpha1.CauseType, since, ceiling time.Time) v1alpha1.Cause {
	cause := Removal(causeType, since, ceiling.Sub(since))
	cause.Evictor = v1alpha1.EvictorOfframp
	return cause
}

// WithNode is the cause for an ingress pod whose eviction is to come, because its node is being removed.
func WithNode(since, ceiling time.Time) v1alpha1.Cause {
	cause := Removal(v1alpha1.CauseNodeRemoval, since, ceiling.Sub(since))
	cause.WithNode = true
	return cause
}

// Limit records when a removal's remover stops waiting, and ends its hold by then.
func Limit(cause *v1alpha1.Cause, at time.Time) {
	if cause.Limit == nil || at.Before(cause.Limit.Time) {
		cause.Limit = &metav1.Time{Time: at}
	}
	if at.Before(cause.Ceiling.Time) {
		cause.Ceiling.Time = at
	}
}
