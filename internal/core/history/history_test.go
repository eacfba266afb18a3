package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

var monday = time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC)

// finished is a node's if it has no workload.
func finished(workload string, at time.Time, verdict v1alpha1.Verdict) v1alpha1.Departure {
	d := v1alpha1.Departure{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(workload, "@", at.Sub(monday)), CreationTimestamp: metav1.NewTime(at.Add(-time.Minute))},
		Spec:       v1alpha1.DepartureSpec{Subject: v1alpha1.Subject{Kind: v1alpha1.SubjectPod, Namespace: "shop"}},
		Status: v1alpha1.DepartureStatus{
			Phase: v1alpha1.PhaseDone, Cause: v1alpha1.CauseRollout, Workload: workload, Verdict: verdict, FinishedAt: &metav1.MicroTime{Time: at},
		},
	}
	if workload == "" {
		d.Spec.Subject = v1alpha1.Subject{Kind: v1alpha1.SubjectNode}
	}
	return d
}

func TestNodesGoWhenTheyAreTooOldOrTooMany(t *testing.T) {
	all, now := []v1alpha1.Departure{{}}, monday.Add(4*time.Hour)
	for _, hour := range []time.Duration{1, 3, 2} {
		all = append(all, finished("", monday.Add(hour*time.Hour), v1alpha1.VerdictClean))
	}
	for name, test := range map[string]struct {
		limits settings.History
		gone   []string
		next   time.Duration
	}{
		"within the limits": {settings.History{MaxAge: 4 * time.Hour, MaxCount: 3}, nil, time.Hour},
		"too old":           {settings.History{MaxAge: 2 * time.Hour, MaxCount: 3}, []string{"@1h0m0s", "@2h0m0s"}, time.Hour},
		"too many":          {settings.History{MaxAge: 4 * time.Hour, MaxCount: 2}, []string{"@1h0m0s"}, time.Hour},
	} {
		p := Prune(all, test.limits, now)
		var gone []string
		for _, d := range p.Delete {
			gone = append(gone, d.Name)
		}
		if diff := cmp.Diff(test.gone, gone) + cmp.Diff(test.next, p.Next.Sub(now)); diff != "" || len(p.SumUp) > 0 {
			t.Errorf("%s (-want +got)\n%s", name, diff)
		}
	}
}

// 100 applications of 10 pods roll out twice a day. Some deletions fail, and are tried again.
func TestAWeekOfRolloutsIsCountedOnceAndCrowdsNoNodeOut(t *testing.T) {
	const applications, replicas, rounds = 100, 10, 14
	limits, random := settings.Default().History, rand.New(rand.NewPCG(1, 2)) //nolint:gosec // a seeded test
	kept, histories := []v1alpha1.Departure{finished("", monday, v1alpha1.VerdictClean)}, map[Key]v1alpha1.HistorySpec{}
	var writes, atRisk int32
	for i := range applications * rounds {
		now := monday.Add(time.Duration(i+1) * 7 * time.Minute)
		for n := range replicas {
			verdict := v1alpha1.VerdictClean
			if random.IntN(50) == 0 {
				verdict, atRisk = v1alpha1.VerdictAtRisk, atRisk+1
			}
			kept = append(kept, finished(fmt.Sprint("deployment/", i%applications), now.Add(time.Duration(n-replicas)*time.Second), verdict))
		}
		if len(kept) <= limits.MaxCount {
			continue
		}
		gone := map[string]bool{}
		for key, departures := range Prune(kept, limits, now).SumUp {
			histories[key], writes = With(histories[key], departures, now.Add(-limits.MaxAge)), writes+1
			for _, d := range departures {
				gone[d.Name] = i == applications*rounds-1 || random.IntN(100) > 0
			}
		}
		kept = slices.DeleteFunc(kept, func(d v1alpha1.Departure) bool { return gone[d.Name] })
	}
	if len(kept) > limits.MaxCount+1 || kept[0].Spec.Subject.Kind != v1alpha1.SubjectNode || writes > 2*applications*rounds {
		t.Errorf("%d departures are kept, the first of them %s, after %d writes", len(kept), kept[0].Name, writes)
	}
	for i := range kept[1:] {
		d := &kept[i+1]
		histories[KeyOf(d)] = With(histories[KeyOf(d)], []*v1alpha1.Departure{d}, monday)
	}
	for key, h := range histories {
		for _, s := range h.Summaries {
			if atRisk -= s.AtRisk; s.Departures != replicas || len(h.Summaries) != rounds {
				t.Fatalf("%v has %d rollouts, one of them %+v", key, len(h.Summaries), s)
			}
		}
	}
	if len(histories) != applications || atRisk != 0 {
		t.Errorf("there are %d histories, and %d risks are not in them", len(histories), atRisk)
	}
}

func TestAFullHistoryLosesNoCount(t *testing.T) {
	var all []*v1alpha1.Departure
	for i := range 2 * v1alpha1.MaxSummaries {
		all = append(all, new(finished("deployment/a", monday.Add(time.Duration(i)*10*time.Minute), v1alpha1.VerdictAtRisk)))
	}
	h := With(v1alpha1.HistorySpec{}, all, monday)
	if first := h.Summaries[0]; len(h.Summaries) != v1alpha1.MaxSummaries || first.AtRisk != v1alpha1.MaxSummaries+1 {
		t.Errorf("it has %d summaries, the first of them %+v", len(h.Summaries), first)
	}
}
