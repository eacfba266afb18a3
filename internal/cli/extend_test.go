package cli

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

func TestAnExtensionMovesADrainsHoldsTogetherAsFarAsTheRemoverWaits(t *testing.T) {
	start := time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)
	held := func(kind v1alpha1.SubjectKind, name, node string, limit time.Duration) v1alpha1.Departure {
		cause := request.Removal(v1alpha1.CauseEviction, start, 10*time.Minute)
		if limit > 0 {
			request.Limit(&cause, start.Add(limit))
		}
		return v1alpha1.Departure{
			ObjectMeta: metav1.ObjectMeta{Name: "of-" + name}, Status: v1alpha1.DepartureStatus{NodeName: node},
			Spec: v1alpha1.DepartureSpec{Subject: v1alpha1.Subject{Kind: kind, Name: name}, Causes: []v1alpha1.Cause{cause}},
		}
	}
	all := []v1alpha1.Departure{
		held(v1alpha1.SubjectNode, "drained", "drained", 0), held(v1alpha1.SubjectPod, "a", "drained", 0), held(v1alpha1.SubjectPod, "b", "drained", 0),
		held(v1alpha1.SubjectPod, "c", "staying", 0), held(v1alpha1.SubjectPod, "d", "staying", 0),
		held(v1alpha1.SubjectNode, "managed", "managed", 14*time.Minute), held(v1alpha1.SubjectPod, "e", "managed", 0),
		held(v1alpha1.SubjectNode, "spot", "spot", 90*time.Second),
	}
	for name, want := range map[string]struct {
		holds int
		gain  time.Duration
	}{"drained": {3, 30 * time.Minute}, "a": {3, 30 * time.Minute}, "c": {1, 30 * time.Minute}, "e": {2, 4 * time.Minute}, "spot": {1, 0}} {
		holds := holdsOf(all, name)
		if e := extensionOf(holds, 30*time.Minute); len(holds) != want.holds || e.until.Sub(e.from) != want.gain {
			t.Errorf("%s: %d holds gain %s", name, len(holds), e.until.Sub(e.from))
		}
	}
}
