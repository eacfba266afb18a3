package core_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

func TestGateSaysWhatItWaitsForAndOpensByItself(t *testing.T) {
	m := newModel(t, 3, 2, nlbCluster)
	m.drain("n1")
	m.run(slack)
	d := m.of("n1")
	cause := *d.Cause(v1alpha1.CauseEviction)
	want := gate.Answer{Departure: "00-n1", Node: "n1", Message: "Waiting for new connections to stop; done at about 12:15:01Z."}
	if diff := cmp.Diff(want, gate.For(d, cause, cause.Since.Add(slack))); diff != "" {
		t.Errorf("at the start (-want +got)\n%s", diff)
	}
	want.Message = "Waiting for new connections to stop, until 12:20:00Z at the latest."
	if diff := cmp.Diff(want, gate.For(d, cause, cause.Ceiling.Add(-time.Second))); diff != "" {
		t.Errorf("before the ceiling (-want +got)\n%s", diff)
	}
	if !gate.For(d, cause, cause.Ceiling.Time).Open {
		t.Error("the gate is shut at the ceiling")
	}

	t.Log("An extension keeps it shut, but not past the remover's limit.")
	d.Spec.ExtendedUntil = new(*cause.Ceiling)
	d.Spec.ExtendedUntil.Time = cause.Ceiling.Add(time.Hour)
	if gate.For(d, cause, cause.Ceiling.Add(59*time.Minute)).Open || !gate.For(d, cause, cause.Ceiling.Add(time.Hour)).Open {
		t.Error("the gate does not open at the end of the extension")
	}
	limit := *cause.Ceiling
	limit.Time = limit.Add(time.Minute)
	d.Cause(cause.Type).Limit = &limit
	if gate.For(d, cause, limit.Add(-time.Second)).Open || !gate.For(d, cause, limit.Time).Open {
		t.Error("the gate does not open at the limit")
	}
}

func TestGateHoldsOnlyAPodThatServesATarget(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*model.Snapshot, *model.Pod)
		holds  bool
	}{
		"a Ready pod":              {func(*model.Snapshot, *model.Pod) {}, true},
		"an unready pod":           {func(_ *model.Snapshot, p *model.Pod) { p.Ready = false }, false},
		"a terminating pod":        {func(_ *model.Snapshot, p *model.Pod) { p.Terminating = true }, false},
		"a pod behind no balancer": {func(_ *model.Snapshot, p *model.Pod) { p.Behind = nil }, false},
		"a pod that is opted out":  {func(_ *model.Snapshot, p *model.Pod) { p.OptedOut = true }, false},
		"an address that is not on EC2": {func(w *model.Snapshot, _ *model.Pod) {
			w.Nodes["n1"], w.Balancers[0].TargetType = model.Node{Name: "n1"}, v1alpha1.TargetTypeIP
		}, true},
		"a pod that is not on EC2": {func(w *model.Snapshot, _ *model.Pod) { w.Nodes["n1"] = model.Node{Name: "n1"} }, false},
		"a pod of an unfound Service": {func(w *model.Snapshot, _ *model.Pod) {
			w.Unfound, w.Balancers = []model.Balancer{standIn(w.Balancers[0].Service, v1alpha1.KindNLB)}, nil
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 2, 2, nlbLocal)
			w, pod := m.world(m.objects), m.pods["p1"]
			test.change(&w, &pod)
			if holds := gate.Holds(&w, pod); holds != test.holds {
				t.Fatalf("Holds is %t", holds)
			}
		})
	}
}

func TestLatchTakesOnlyAsManyPodsAsMustGo(t *testing.T) {
	m := newModel(t, 3, 3, nlbLocal)
	m.roll("p1")
	w := m.world(m.objects)
	for _, test := range []struct {
		victim, controller types.UID
		mustGo             int
		taken              bool
	}{{"p1", "replicaset", 1, true}, {"p2", "replicaset", 1, false}, {"p2", "replicaset", 2, true}, {"p2", "another", 1, true}} {
		if answer := gate.Latch(&w, test.victim, test.controller, test.mustGo); answer.Open != test.taken {
			t.Errorf("%+v: the answer is %+v", test, answer)
		}
	}
}

func TestStopHookWaitsOnlyDuringATermination(t *testing.T) {
	m := newModel(t, 2, 2, nlbLocal)
	expect := func(when string, uid types.UID, want bool) {
		t.Helper()
		if w := m.world(m.objects); gate.MayStop(&w, uid) != want {
			t.Errorf("%s, MayStop is %t", when, !want)
		}
	}
	expect("for an unknown pod", "unknown", true)
	expect("at a liveness restart", "p1", true)
	m.changePod("p1", func(p *model.Pod) { p.Terminating, p.TerminatingSince = true, m.now })
	expect("before the departure exists", "p1", false)
	m.startStopping("p1")
	m.run(slack)
	expect("while it settles", "p1", false)
	m.pass(m.settings.StopHook.Cap)
	expect("at the ceiling, with no leader", "p1", true)
}

// checked gives every balancer a health check that takes a minute to fail.
func checked(w model.Snapshot) model.Snapshot {
	for i := range w.Balancers {
		w.Balancers[i].UnhealthyAfterSeconds = 60
	}
	return w
}

func TestHookWaitsAreThoseOfThePodsOwnBalancers(t *testing.T) {
	const lag, check = 3 * time.Second, time.Minute
	settle := settings.Default().Settle
	for name, test := range map[string]struct {
		shapes []shape
		want   gate.HookWaits
	}{
		"Cluster needs only kube-proxy":          {[]shape{nlbCluster}, gate.HookWaits{Fallback: settle.NLB + lag, Sleep: lag}},
		"an address needs no health check":       {[]shape{albIP}, gate.HookWaits{Fallback: settle.ALB + lag, Sleep: settle.ALB + lag}},
		"the slowest direct balancer":            {[]shape{clbLocal, albIP}, gate.HookWaits{Fallback: check + settle.CLB + lag, Sleep: settle.ALB + lag}},
		"not where terminating cuts connections": {[]shape{nlbLocal}, gate.HookWaits{Fallback: check + settle.NLB + lag, Sleep: lag}},
	} {
		m := newModel(t, 1, 1, test.shapes...)
		w := checked(m.world(m.objects))
		if got := gate.HookWaitsOf(&w, m.pods["p1"]); got != test.want {
			t.Errorf("%s: %+v", name, got)
		}
		if w.Balancers = w.Balancers[1:]; gate.HookWaitsOf(&w, m.pods["p1"]).Fallback != settle.Longest() {
			t.Errorf("%s: a balancer that is not found yet gets %+v", name, gate.HookWaitsOf(&w, m.pods["p1"]))
		}
	}
}

func TestWithNoLeaderAPodWaitsOnlyWhileThatHelps(t *testing.T) {
	const lag, check = 3 * time.Second, time.Minute
	settle := settings.Default().Settle
	for name, test := range map[string]struct {
		shape  shape
		change func(pod, other *model.Pod)
		wait   time.Duration
	}{
		"for the health check and its own settle": {clbLocal, func(_, _ *model.Pod) {}, lag + check + settle.CLB},
		"for the owner to remove its address":     {albIP, func(_, _ *model.Pod) {}, lag + settle.ALB},
		"for kube-proxy under Cluster":            {nlbCluster, func(_, _ *model.Pod) {}, lag},
		"for kube-proxy beside a sibling":         {nlbLocal, func(pod, other *model.Pod) { other.NodeName = pod.NodeName }, lag},
		"while its replacement starts":            {clbLocal, func(_, other *model.Pod) { other.Ready = false }, lag + check + settle.CLB},
		"not once it is unready":                  {clbLocal, func(pod, _ *model.Pod) { pod.Ready = false }, 0},
		"not as the last pod":                     {clbLocal, func(_, other *model.Pod) { other.Terminating = true }, 0},
		"not for a replacement with no room":      {clbLocal, func(_, other *model.Pod) { other.Ready, other.Trouble = false, "is unschedulable" }, 0},
	} {
		m := newModel(t, 2, 2, test.shape)
		w := checked(m.world(m.objects))
		pod, other, began := w.Pods["p1"], w.Pods["p2"], w.Now
		pod.Terminating, pod.TerminatingSince = true, began
		test.change(&pod, &other)
		w.Pods = map[types.UID]model.Pod{"p1": pod, "p2": other}
		for !gate.MayStopWithoutLeader(&w, "p1") && w.Now.Sub(began) < time.Hour {
			w.Now = w.Now.Add(time.Second)
		}
		if waited := w.Now.Sub(began); waited != test.wait {
			t.Errorf("%s: it waits %s, not %s", name, waited, test.wait)
		}
	}
}

func TestWithNoLeaderAPodKeepsTheQuietThatWasStored(t *testing.T) {
	m := newModel(t, 2, 2, clbLocal)
	m.startStopping("p1")
	m.run(slack)
	w, quietAt := checked(m.world(m.objects)), m.of("p1").Status.Targets[0].QuietAt.Time
	for now, want := range map[time.Time]bool{quietAt.Add(-time.Second): false, quietAt: true} {
		if w.Now = now; gate.MayStopWithoutLeader(&w, "p1") != want {
			t.Errorf("%s before quiet, MayStopUnled is %t", quietAt.Sub(now), !want)
		}
	}
}

func TestRolloutHoldEndsBeforeTheProgressDeadline(t *testing.T) {
	for progressDeadline, want := range map[time.Duration]time.Duration{0: 8 * time.Minute, time.Hour: 8 * time.Minute, 100 * time.Second: 80 * time.Second} {
		if got := gate.RolloutHold(8*time.Minute, progressDeadline); got != want {
			t.Errorf("under a progress deadline of %s the hold is %s, not %s", progressDeadline, got, want)
		}
	}
}
