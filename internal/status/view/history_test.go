package view_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/view"
)

var midnight = time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return midnight.Add(time.Duration(n) * time.Minute) }

// night has two rollouts of one Deployment in a row, a long drain that took a pod, a cordon, and an older rollout.
func night() view.Snapshot {
	s := view.Snapshot{Now: minute(600)}
	add := func(node string, cause v1alpha1.CauseType, set string, from, to int) *v1alpha1.Departure {
		d := v1alpha1.Departure{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("d", len(s.Departures)), CreationTimestamp: metav1.NewTime(minute(from)), Labels: map[string]string{v1alpha1.ControllerLabel: set}},
			Spec:       v1alpha1.DepartureSpec{Subject: v1alpha1.Subject{Kind: v1alpha1.SubjectPod, Namespace: "shop", Name: fmt.Sprint("cart-", len(s.Departures))}},
			Status: v1alpha1.DepartureStatus{
				Phase: v1alpha1.PhaseDone, Cause: cause, NodeName: node, Workload: "deployment/cart", Verdict: v1alpha1.VerdictClean,
				Release: &v1alpha1.Moment{At: metav1.NewMicroTime(minute(to))},
				Targets: []v1alpha1.TargetStatus{{Receipt: v1alpha1.Receipt{ArrivedAfterStop: new(int32(1))}}},
			},
		}
		s.Departures = append(s.Departures, d)
		return &s.Departures[len(s.Departures)-1]
	}
	ofNode := func(d *v1alpha1.Departure, floor v1alpha1.FloorClass) {
		d.Spec = v1alpha1.DepartureSpec{Subject: v1alpha1.Subject{Kind: v1alpha1.SubjectNode, Name: d.Status.NodeName}, Causes: []v1alpha1.Cause{{Floor: floor}}}
		d.Status.Phase, d.Status.Workload = v1alpha1.PhaseReleased, ""
	}
	add("node-1", v1alpha1.CauseRollout, "first", 100, 101)
	add("node-2", v1alpha1.CauseRollout, "first", 102, 103)
	risky := add("node-1", v1alpha1.CauseRollout, "second", 103, 104)
	risky.Status.Verdict, risky.Status.Risk = v1alpha1.VerdictAtRisk, &v1alpha1.Moment{Reason: v1alpha1.ReasonLastTarget}
	ofNode(add("node-1", v1alpha1.CauseEviction, "", 60, 200), v1alpha1.FloorOne)
	add("node-1", v1alpha1.CauseEviction, "", 190, 195)
	ofNode(add("node-3", v1alpha1.CauseCordon, "", 300, 305), v1alpha1.FloorHalf)
	s.Histories = []v1alpha1.History{{Spec: v1alpha1.HistorySpec{Namespace: "bank", Workload: "deployment/ledger", Summaries: []v1alpha1.Summary{
		{Cause: v1alpha1.CauseRollout, StartedAt: metav1.NewTime(minute(0)), FinishedAt: metav1.NewTime(minute(5)), Departures: 40},
	}}}}
	return s
}

func TestHistoryHasALineForEachDrainOrRollout(t *testing.T) {
	const drain, second, first, older = "node/node-1 Clean 2h20m 1", "shop/deployment/cart AtRisk 1m 1", "shop/deployment/cart Clean 3m 2", "bank/deployment/ledger Clean 5m 40"
	for filter, want := range map[view.Filter][]string{
		{}:                              {drain, second, first, older},
		{Namespace: "shop"}:             {drain, second, first},
		{Workload: "deployment/ledger"}: {older},
		{Since: minute(104)}:            {drain, second},
		{Search: "CART atrisk"}:         {second},
		{Search: "node-2"}:              {first},
		{Namespace: "other"}:            nil,
	} {
		var got []string
		for from, more := "", true; more; {
			page, err := night().History(filter, from, 2)
			for _, e := range page.Items {
				got = append(got, fmt.Sprint(e.Name, " ", e.Verdict, " ", e.Duration, " ", e.Pods))
			}
			if from, more = page.Continue, page.Continue != ""; err != nil || page.Totals.Entries != len(want) {
				t.Fatalf("%+v: the totals are %+v (%v)", filter, page.Totals, err)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%+v (-want +got)\n%s", filter, diff)
		}
	}
	all, _ := night().History(view.Filter{}, "", 0)
	if diff := cmp.Diff(view.Totals{Entries: 4, Clean: 3, AtRisk: 1, Pods: 44, ArrivedAfterStop: new(int32(5))}, all.Totals); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestWhatPeopleType(t *testing.T) {
	for text, want := range map[string]time.Time{
		"": {}, "90m": minute(-90), " 2d ": minute(-2880), "2030-01-02": midnight, "2030-01-02T02:00:00+01:00": minute(60),
	} {
		if got, err := view.ParseSince(text, midnight); err != nil || !got.Equal(want) {
			t.Errorf("since %q gives %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"12", "-1h", "d", "yesterday"} {
		if got, err := view.ParseSince(text, midnight); err == nil {
			t.Errorf("since %q gives %s", text, got)
		}
	}
	for text, want := range map[string]string{
		"deploy/cart": "deployment/cart", "Deployments.apps/cart": "deployment/cart", "sts/db": "statefulset/db", "ds/proxy": "daemonset/proxy",
		"rollout/a.b": "rollout/a.b", "cart": "", "shop/deployment/cart": "", "deployment/": "",
	} {
		if got, err := view.ParseWorkload(text); got != want || (err != nil) != (want == "") {
			t.Errorf("the workload %q gives %q, %v", text, got, err)
		}
	}
}
