package play

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

func TestADropDuringACleanDepartureNeedsAnAdmission(t *testing.T) {
	zero := time.Now()
	at := func(second int) time.Time { return zero.Add(time.Duration(second) * time.Second) }
	departure := func(verdict v1alpha1.Verdict, from, to int) *v1alpha1.Departure {
		d := &v1alpha1.Departure{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(at(from))}, Status: v1alpha1.DepartureStatus{Verdict: verdict}}
		if to > 0 {
			d.Status.FinishedAt = &metav1.MicroTime{Time: at(to)}
		}
		return d
	}
	type all = []*v1alpha1.Departure
	clean := departure(v1alpha1.VerdictClean, 10, 20)
	for name, test := range map[string]struct {
		departures all
		dropAt     int
		fails      bool
	}{
		"during it":                     {all{clean}, 15, true},
		"just after it":                 {all{clean}, 21, true},
		"before it":                     {all{clean}, 9, false},
		"long after it":                 {all{clean}, 23, false},
		"while it is still open":        {all{departure(v1alpha1.VerdictClean, 10, 0)}, 100, true},
		"beside one that is AtRisk":     {all{clean, departure(v1alpha1.VerdictAtRisk, 5, 12)}, 15, false},
		"beside one that is Cancelled":  {all{departure(v1alpha1.VerdictCancelled, 10, 20), clean}, 15, true},
		"during a Cancelled one, alone": {all{clean, departure(v1alpha1.VerdictCancelled, 30, 40)}, 35, false},
		"with no departure":             {nil, 15, false},
	} {
		if err := falselyClean(test.departures, []traffic.Drop{{Began: at(test.dropAt)}}); (err != nil) != test.fails {
			t.Errorf("a drop %s gives %v", name, err)
		}
	}
}
