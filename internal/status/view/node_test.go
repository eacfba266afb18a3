package view

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/history"
)

func TestANodeIsSafeOnlyWithoutTargetPodsAndHolds(t *testing.T) {
	ref := v1alpha1.BalancerRef{Kind: v1alpha1.KindNLB, ID: "group"}
	drained := v1alpha1.Departure{
		Spec: v1alpha1.DepartureSpec{Subject: v1alpha1.Subject{Kind: v1alpha1.SubjectNode, UID: "n1"}, Causes: []v1alpha1.Cause{{Floor: v1alpha1.FloorHalf}}},
		Status: v1alpha1.DepartureStatus{
			Release: &v1alpha1.Moment{}, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionDrained, Status: metav1.ConditionTrue}},
			Targets: []v1alpha1.TargetStatus{{TargetRef: v1alpha1.TargetRef{Balancer: ref, Target: v1alpha1.Target{ID: "10.0.0.9"}}, State: v1alpha1.TargetDrained}},
		},
	}
	held := v1alpha1.Departure{
		Spec:   v1alpha1.DepartureSpec{Subject: v1alpha1.Subject{Kind: v1alpha1.SubjectPod, Name: "web"}, Causes: []v1alpha1.Cause{{Floor: v1alpha1.FloorOne}}},
		Status: v1alpha1.DepartureStatus{NodeName: "n1"},
	}
	for name, test := range map[string]struct {
		instance string
		pod      v1alpha1.TargetPod
		others   []v1alpha1.Departure
		// unsafe is a part of the message, or empty if the node is safe.
		unsafe string
	}{
		"a target on another node":   {"i-1", v1alpha1.TargetPod{Name: "web", NodeName: "n2", Address: "10.0.0.1"}, nil, ""},
		"a target on this one":       {"i-1", v1alpha1.TargetPod{Name: "web", NodeName: "n1", Address: "10.0.0.1"}, nil, "is an ip target"},
		"on one that is no instance": {"", v1alpha1.TargetPod{Name: "web", NodeName: "n1", Address: "10.0.0.1"}, nil, "is an ip target"},
		"one that drained with it":   {"i-1", v1alpha1.TargetPod{Name: "daemon", NodeName: "n1", Address: "10.0.0.9"}, nil, ""},
		"a held pod":                 {"i-1", v1alpha1.TargetPod{}, []v1alpha1.Departure{held}, "still holds"},
	} {
		s := Snapshot{Departures: append(test.others, drained), Balancers: []v1alpha1.Balancer{{
			Spec: v1alpha1.BalancerSpec{BalancerRef: ref}, Status: v1alpha1.BalancerStatus{Pods: []v1alpha1.TargetPod{test.pod}},
		}}}
		if got := s.OfNode(NodeIdentity{Name: "n1", UID: "n1", InstanceID: test.instance}); got.SafeToTerminate != (test.unsafe == "") || !strings.Contains(got.Message, test.unsafe) {
			t.Errorf("%s: safe is %t: %s", name, got.SafeToTerminate, got.Message)
		}
	}
}

func TestAFinishedDepartureWithNoStoredVerdictHasOne(t *testing.T) {
	finished := &metav1.MicroTime{Time: time.Unix(1, 0)}
	for want, status := range map[v1alpha1.Verdict]v1alpha1.DepartureStatus{
		v1alpha1.VerdictClean:     {Phase: v1alpha1.PhaseDone, FinishedAt: finished, Release: &v1alpha1.Moment{Reason: v1alpha1.ReasonDrained}},
		v1alpha1.VerdictAtRisk:    {Phase: v1alpha1.PhaseDone, FinishedAt: finished, Release: &v1alpha1.Moment{Reason: v1alpha1.ReasonLastTarget}},
		v1alpha1.VerdictCancelled: {Phase: v1alpha1.PhaseCancelled, FinishedAt: finished},
		"":                        {Phase: v1alpha1.PhaseDraining},
	} {
		if got, risk := history.Verdict(&v1alpha1.Departure{Status: status}); got != want || (risk != nil) != (want == v1alpha1.VerdictAtRisk) {
			t.Errorf("got %q and %v in place of %q", got, risk, want)
		}
	}
}
