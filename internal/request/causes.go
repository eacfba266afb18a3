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
	return v1alpha1.Cause{Type: causeType, Since: metav1.NewTime(since), Ceiling: &metav1.Time{Time: since.Add(hold)}, Floor: v1alpha1.FloorOne}
}

// OwnEviction is the cause for an ingress pod on a node that offramp drains itself.
func OwnEviction(since, ceiling time.Time) v1alpha1.Cause {
	cause := Removal(v1alpha1.CauseEviction, since, ceiling.Sub(since))
	cause.Evictor = v1alpha1.EvictorOfframp
	return cause
}
