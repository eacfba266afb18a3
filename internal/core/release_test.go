package core_test

import (
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

const (
	nlbSettle, clbSettle = 120 * time.Second, 15 * time.Second
	warmUp               = 10 * time.Second
	// slack covers the reads before and after a wait.
	slack = 5 * time.Second
)

func TestReleaseComesWhenDueAndNoLater(t *testing.T) {
	drain, roll := func(m *cluster) { m.drain("n1") }, func(m *cluster) { m.roll("p1") }
	for name, test := range map[string]struct {
		shapes  []shape
		subject string
		begin   func(*cluster)
		after   time.Duration
		reason  v1alpha1.Reason
	}{
		"a node at drained":            {[]shape{nlbCluster}, "n1", drain, drainingTime, v1alpha1.ReasonDrained},
		"a pod at quiet":               {[]shape{nlbLocal}, "p1", roll, nlbSettle, v1alpha1.ReasonQuiet},
		"a pod by its balancer's kind": {[]shape{clbLocal}, "p1", roll, clbSettle, v1alpha1.ReasonQuiet},
		"the slowest balancer decides": {[]shape{clbLocal, nlbLocal}, "p1", roll, nlbSettle, v1alpha1.ReasonQuiet},
		"a pod under Cluster at once":  {[]shape{nlbCluster}, "p1", roll, 0, v1alpha1.ReasonSiblingServes},
		"an idle Local node at once":   {[]shape{nlbLocal}, "n3", func(m *cluster) { m.drain("n3") }, 0, v1alpha1.ReasonDrained},
		"a node after settle, if draining is shorter": {[]shape{nlbCluster}, "n1", func(m *cluster) {
			m.balancers[0].DrainingSeconds = 5
			drain(m)
		}, nlbSettle, v1alpha1.ReasonDrained},
		"a node at quiet, if so set": {[]shape{nlbCluster}, "n1", func(m *cluster) {
			m.settings.ReleaseAt.Node = settings.Quiet
			m.balancers[0].DrainingSeconds = 3600
			drain(m)
		}, nlbSettle, v1alpha1.ReasonQuiet},
		"a pod with a sibling on its node, once that is warm": {[]shape{nlbLocal}, "p1", func(m *cluster) {
			m.setReady(m.addPod("n1"), true)
			roll(m)
		}, warmUp, v1alpha1.ReasonSiblingServes},
		"two pods that leave one node, at quiet": {[]shape{nlbLocal}, "p1", func(m *cluster) {
			sibling := m.addPod("n1")
			m.setReady(sibling, true)
			m.roll(sibling)
			roll(m)
		}, nlbSettle, v1alpha1.ReasonQuiet},
		"a pod on a drained node at once, even under a new leader": {[]shape{nlbLocal}, "p1", func(m *cluster) {
			m.cordon("n1")
			m.run(drainingTime + slack)
			m.crash()
			roll(m)
		}, 0, v1alpha1.ReasonQuiet},
		"a failed read never means drained": {[]shape{nlbCluster}, "n1", func(m *cluster) {
			drain(m)
			m.run(slack)
			m.balancers[0].readErr = errThrottled
		}, 10*time.Minute - slack, v1alpha1.ReasonDeadlineReached},
		"a new leader keeps the clock": {[]shape{nlbLocal}, "p1", func(m *cluster) {
			roll(m)
			m.run(time.Minute)
			m.crash()
		}, nlbSettle - time.Minute, v1alpha1.ReasonQuiet},
		"a node that someone registers again starts over": {[]shape{nlbLocal}, "p1", func(m *cluster) {
			roll(m)
			m.run(time.Minute)
			m.cloudSync()
		}, nlbSettle, v1alpha1.ReasonQuiet},
		"a pod waits for its failing check if AWS refuses": {[]shape{nlbLocal}, "p1", func(m *cluster) {
			m.balancers[0].writeErr = model.ErrCredentials
			roll(m)
			m.run(slack)
			if m.of("p1").Status.GateOpenedAt == nil {
				m.t.Fatalf("the gate is shut, so the health check can never fail")
			}
			m.startStopping("p1")
		}, checkTime + nlbSettle, v1alpha1.ReasonQuiet},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 3, 2, test.shapes...)
			test.begin(m)
			began := m.now
			m.run(test.after + slack)
			release := m.of(test.subject).Status.Release
			if release == nil {
				t.Fatalf("it is still held: %s", m.of(test.subject).Status.Message)
			}
			if waited := release.At.Sub(began); waited < test.after || release.Reason != test.reason {
				t.Fatalf("released for %s after %s; want %s after %s", release.Reason, waited, test.reason, test.after)
			}
		})
	}
}

func TestGateOpensEarlyOnlyWhereTerminatingCutsNothing(t *testing.T) {
	for name, test := range map[string]struct {
		shape        shape
		hooked, open bool
	}{
		"Classic, with the stop hook":       {clbLocal, true, true},
		"Classic, without it":               {clbLocal, false, false},
		"an NLB that resets failing checks": {nlbLocal, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 2, 2, test.shape)
			m.changePod("p1", func(p *model.Pod) { p.Hooked = test.hooked })
			m.roll("p1")
			m.run(slack)
			d := m.of("p1")
			if answer := gate.For(d, d.Spec.Causes[0], m.now); answer.Open != test.open || d.Status.Release != nil {
				t.Fatalf("the answer is %+v, and the release %v", answer, d.Status.Release)
			}
		})
	}
}

func TestUndo(t *testing.T) {
	all := []string{"n1", "n2", "n3"}
	tell(t, map[string]story{
		"an uncordon puts the node back": {
			3, 2, []shape{nlbCluster},
			func(m *cluster) { m.cordon("n1"); m.run(time.Minute); m.uncordon("n1"); m.run(slack) },
			all, reasons{"n1": v1alpha1.ReasonCancelled},
		},
		"a Classic balancer takes it back only once it has drained": {
			3, 2, []shape{clbCluster},
			func(m *cluster) { m.cordon("n1"); m.run(time.Minute); m.uncordon("n1"); m.run(time.Minute) },
			[]string{"n2", "n3"}, reasons{"n1": v1alpha1.ReasonRestoring},
		},
		"a stopped pod's node comes back once it has drained": {
			3, 2, []shape{nlbLocal},
			func(m *cluster) { m.roll("p1"); m.run(nlbSettle + slack); delete(m.pods, "p1"); m.run(drainingTime) },
			all, reasons{"p1": v1alpha1.ReasonDone},
		},
		"a pod's node comes back as soon as a sibling is Ready there": {
			3, 2, []shape{nlbLocal},
			func(m *cluster) { m.roll("p1"); m.run(slack); m.setReady(m.addPod("n1"), true); m.run(slack) },
			all, reasons{"p1": v1alpha1.ReasonSiblingServes},
		},
		"a pod's node stays out while it is leaving itself": {
			3, 2, []shape{nlbLocal},
			func(m *cluster) {
				m.roll("p1")
				m.cordon("n1")
				m.run(nlbSettle + slack)
				delete(m.pods, "p1")
				m.run(drainingTime)
			},
			[]string{"n2", "n3"}, reasons{"p1": v1alpha1.ReasonDone, "n1": v1alpha1.ReasonDrained},
		},
		"a node that someone else has excluded stays out": {
			3, 2, []shape{nlbCluster},
			func(m *cluster) {
				m.cordon("n1")
				m.run(slack)
				m.changeNode("n1", func(n *model.Node) { n.Exclusion = model.Theirs })
				m.uncordon("n1")
				m.run(slack)
			},
			[]string{"n2", "n3"}, reasons{"n1": v1alpha1.ReasonCancelled},
		},
		"a deleted departure undoes its changes": {
			3, 2, []shape{nlbLocal},
			func(m *cluster) { m.scaleIn("n1", time.Hour); m.run(slack); m.deleteDeparture("n1"); m.run(slack) },
			all, reasons{"n1": v1alpha1.ReasonCancelled},
		},
	})
}

func TestScaleInEvictsTheIngressAtQuietAndCompletesAtDrained(t *testing.T) {
	m := newModel(t, 3, 2, nlbLocal)
	m.scaleIn("n1", time.Hour)
	m.run(nlbSettle - slack)
	if node := m.nodes["n1"]; !node.Tainted || node.Cordoned || m.pods["p1"].Terminating {
		t.Fatalf("before quiet, the node is %+v and its pod %+v", node, m.pods["p1"])
	}
	m.run(2 * slack)
	if !m.pods["p1"].Terminating {
		t.Fatal("the pod was not evicted at quiet")
	}
	m.run(drainingTime)
	if m.hooks["n1"] == nil {
		t.Fatal("the hook was completed with a pod still running")
	}
	delete(m.pods, "p1")
	m.run(slack)
	if status := m.of("n1").Status; status.Phase != v1alpha1.PhaseDone || status.Hook.CompletedAt == nil {
		t.Fatalf("it ends as %s, with the hook %+v", status.Phase, status.Hook)
	}
}

func TestScaleInEvictsTheLeaderLast(t *testing.T) {
	m := newModel(t, 3, 2, nlbCluster)
	m.self = m.addPod("n1")
	m.scaleIn("n1", time.Hour)
	m.run(drainingTime + slack)
	if m.pods[m.self].Terminating {
		t.Fatal("the leader was evicted with another pod still running")
	}
	delete(m.pods, "p1")
	m.run(slack)
	if !m.pods[m.self].Terminating {
		t.Fatal("the leader was not evicted")
	}
}
