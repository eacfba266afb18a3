package api_test

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// busy is a node in mid-drain behind two balancers, and two departures that are over.
func busy() *cluster {
	start := time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)
	at := func(seconds int) *metav1.MicroTime {
		return &metav1.MicroTime{Time: start.Add(time.Duration(seconds) * time.Second)}
	}
	c := &cluster{now: at(95).Time, report: view.Report{Removers: []view.Remover{
		{Name: "rollouts, scale-downs", Protected: true}, {Name: "kubectl drain, EKS upgrades, kured", Protected: true},
		{Name: "spot reclaims, maintenance", Note: "Set queue.url, or run the agent."},
	}}}
	node := v1alpha1.Departure{
		ObjectMeta: metav1.ObjectMeta{Name: "i-0a1b2c3d4e5f60718-1", CreationTimestamp: metav1.NewTime(start)},
		Spec: v1alpha1.DepartureSpec{Subject: v1alpha1.Subject{Kind: v1alpha1.SubjectNode, Name: "ip-10-0-1-17.ec2.internal", UID: "node"},
			Causes: []v1alpha1.Cause{{Type: v1alpha1.CauseEviction, Floor: v1alpha1.FloorOne, Since: metav1.NewTime(start)}}},
		Status: v1alpha1.DepartureStatus{
			Phase: v1alpha1.PhaseDraining, InstanceID: "i-9", Cause: v1alpha1.CauseEviction, Deadline: &metav1.Time{Time: at(600).Time},
			Message: "Waiting until 03:02:01Z for the NLB of ingress/public to stop sending new connections. Release is expected by 03:05:01Z.",
		},
	}
	for name, spec := range map[string]struct {
		kind             v1alpha1.BalancerKind
		settle, draining int
	}{"public": {v1alpha1.KindNLB, 120, 300}, "internal": {v1alpha1.KindCLB, 15, 60}} {
		ref := v1alpha1.BalancerRef{Kind: spec.kind, ID: name}
		b := v1alpha1.Balancer{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.BalancerSpec{
			BalancerRef: ref, TargetType: v1alpha1.TargetTypeInstance, DrainingSeconds: int32(spec.draining), //nolint:gosec // a small number
			Service: v1alpha1.ServiceRef{Namespace: "ingress", Name: name, TrafficPolicy: v1alpha1.PolicyLocal},
			Applied: v1alpha1.Applied{Settle: metav1.Duration{Duration: time.Duration(spec.settle) * time.Second}},
		}}
		b.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionObserved, Status: metav1.ConditionTrue}}
		for i := range 5 {
			b.Status.Members = append(b.Status.Members, v1alpha1.Member{Target: v1alpha1.Target{ID: fmt.Sprint("i-", i)}, Health: v1alpha1.HealthHealthy})
		}
		c.balancers = append(c.balancers, b)
		node.Status.Targets = append(node.Status.Targets, v1alpha1.TargetStatus{
			TargetRef: v1alpha1.TargetRef{Balancer: ref, Target: v1alpha1.Target{ID: "i-9"}}, State: v1alpha1.TargetDraining, Counted: true,
			DeregisteredAt: at(1), QuietAt: at(1 + spec.settle), DueAt: at(1 + spec.draining),
		})
	}
	over := func(subject v1alpha1.Subject, cause v1alpha1.CauseType, began, waited int, reason v1alpha1.Reason) v1alpha1.Departure {
		return v1alpha1.Departure{
			ObjectMeta: metav1.ObjectMeta{Name: subject.Name, CreationTimestamp: metav1.NewTime(at(began).Time)}, Spec: v1alpha1.DepartureSpec{Subject: subject},
			Status: v1alpha1.DepartureStatus{Phase: v1alpha1.PhaseDone, Cause: cause, Release: &v1alpha1.Moment{At: *at(began + waited), Reason: reason}},
		}
	}
	c.departures = []v1alpha1.Departure{
		node,
		over(v1alpha1.Subject{Kind: v1alpha1.SubjectPod, Namespace: "ingress", Name: "controller-7d9c6-x2k4q"}, v1alpha1.CauseRollout, -900, 134, v1alpha1.ReasonQuiet),
		over(v1alpha1.Subject{Kind: v1alpha1.SubjectNode, Name: "ip-10-0-2-40.ec2.internal"}, v1alpha1.CauseLifecycleHook, -4000, 303, v1alpha1.ReasonDrained),
	}
	c.departures[1].Status.Workload = "deployment/controller"
	return c
}
