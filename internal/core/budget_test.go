package core_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/settings"
)

func TestTimeThatABudgetBlocksDoesNotUseUpTheHold(t *testing.T) {
	s, start := settings.Default(), time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	const hold, blockedAfter = 10 * time.Minute, 2 * time.Minute
	for name, test := range map[string]struct {
		reason   v1alpha1.Reason
		cause    v1alpha1.CauseType
		patience time.Duration
		// left is what remains of the hold after an hour of asking.
		left time.Duration
	}{
		"a drain":                           {v1alpha1.ReasonDisruptionBudget, v1alpha1.CauseEviction, hold, hold - blockedAfter},
		"one that waits for something else": {v1alpha1.ReasonAwaitingCapacity, v1alpha1.CauseEviction, hold, hold - time.Hour},
		"a remover that would give up":      {v1alpha1.ReasonDisruptionBudget, v1alpha1.CauseEviction, time.Minute, hold - time.Hour},
		"a pod that is terminating":         {v1alpha1.ReasonDisruptionBudget, v1alpha1.CauseTermination, hold, hold - time.Hour},
	} {
		d := &v1alpha1.Departure{Spec: v1alpha1.DepartureSpec{Causes: []v1alpha1.Cause{request.Removal(test.cause, start, hold)}}}
		d.Status.Claim = &v1alpha1.Claim{State: v1alpha1.ClaimBlocked, Moment: v1alpha1.Moment{At: metav1.NewMicroTime(start.Add(blockedAfter)), Reason: test.reason}}
		end := start.Add(time.Hour)
		for now := start.Add(blockedAfter); !now.After(end); now = now.Add(5 * time.Second) {
			if causes, due := gate.Postponed(d, request.Removal(v1alpha1.CauseEviction, now, test.patience), &s, now); due {
				d.Spec.Causes = causes
			}
		}
		if left := model.Deadline(d).Sub(end); left != test.left {
			t.Errorf("%s: %s is left", name, left)
		}
	}
}
