package core_test

import (
	"slices"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

func (m *cluster) changePods(change func(*model.Pod)) {
	for uid := range m.pods {
		m.changePod(uid, change)
	}
}

func (m *cluster) passes(pod string, cause v1alpha1.CauseType) bool {
	d := m.of(pod)
	return gate.For(d, *d.Cause(cause), m.now).Open
}

func TestAnEvictorThatAsksOnceGetsItsPod(t *testing.T) {
	for name, drained := range map[string]bool{"on an open node": false, "but a drain that was given up does not": true} {
		m := newModel(t, 3, 2, clbLocal)
		if drained {
			m.cordon("n1")
		}
		m.evict("p1")
		if m.run(time.Minute); m.pods["p1"].Terminating == drained {
			t.Errorf("%s: %s", name, m.of("p1").Status.Message)
		}
	}
}

func TestTheGateHoldsUntilQuietWhereTheStopHookCannot(t *testing.T) {
	for name, change := range map[string]func(*cluster){
		"a sidecar": func(m *cluster) {
			m.changePods(func(p *model.Pod) { p.HasSidecar = true })
			m.evict("p1")
		},
		"a short grace period, even once the gate has opened for another evictor": func(m *cluster) {
			m.evict("p1")
			if m.run(3 * time.Second); !m.passes("p1", v1alpha1.CauseEviction) {
				t.Fatal("the gate does not open early for a pod with a stop hook")
			}
			m.changeOpen("p1", func(d *v1alpha1.Departure) { d.Spec.Causes[0].GraceSeconds = 5 })
		},
	} {
		m := newModel(t, 3, 2, clbLocal)
		m.changePods(func(p *model.Pod) { p.Hooked = true })
		change(m)
		if m.run(11 * time.Second); m.passes("p1", v1alpha1.CauseEviction) || m.pods["p1"].Terminating {
			t.Errorf("%s: the gate is open before quiet", name)
		}
		if m.run(8 * time.Second); !m.passes("p1", v1alpha1.CauseEviction) {
			t.Errorf("%s: the gate is shut after quiet", name)
		}
	}
}

func TestAPodWithNoStopHookLeavesItsServiceFirst(t *testing.T) {
	m := newModel(t, 3, 2, clbCluster)
	m.changePods(func(p *model.Pod) { p.Hooked, p.StopsAtOnce = false, true })
	m.roll("p1")
	m.run(4 * time.Second)
	isolatedAt := m.pods["p1"].IsolatedAt
	m.run(time.Minute)
	if pod := m.pods["p1"]; pod.TerminatingSince.Sub(isolatedAt) != m.settings.StopHook.KubeProxyLag || !pod.IsolatedAt.IsZero() {
		t.Fatalf("the pod was isolated at %s, and is %+v", isolatedAt, pod)
	}
}

func TestAnIsolatedPodComesBackWhenItsSiblingFails(t *testing.T) {
	m := newModel(t, 3, 2, clbCluster)
	m.changePods(func(p *model.Pod) { p.Hooked, p.StopsAtOnce = false, true })
	m.roll("p1")
	if m.run(4 * time.Second); m.pods["p1"].IsolatedAt.IsZero() {
		t.Fatal("the pod is not isolated")
	}
	m.setReady("p2", false)
	if m.run(time.Second); !m.pods["p1"].IsolatedAt.IsZero() || m.pods["p1"].Terminating {
		t.Fatal("the last pod is out of its Service")
	}
}

func TestARefusedIsolationHoldsAPodOnlyBriefly(t *testing.T) {
	m := newModel(t, 3, 2, clbCluster)
	m.refusesIsolation = true
	m.changePods(func(p *model.Pod) { p.Hooked, p.StopsAtOnce = false, true })
	m.roll("p1")
	if m.run(15 * time.Second); !m.passes("p1", v1alpha1.CauseRollout) {
		t.Fatal(m.of("p1").Status.Message)
	}
}

func TestADrainMovesADaemonSetsPodUnderCluster(t *testing.T) {
	m := newModel(t, 2, 2, clbCluster)
	m.changePods(func(p *model.Pod) { p.DaemonSet = "ingress" })
	m.drain("n1")
	if m.run(9 * time.Minute); !m.pods["p1"].Terminating || !m.nodes["n1"].Tainted || m.of("n1").Status.Release != nil {
		t.Fatalf("the drain does not wait for the pod to stop: %s", m.of("n1").Status.Message)
	}
	delete(m.pods, "p1")
	if m.run(time.Second); m.of("n1").Status.Release == nil || !m.nodes["n1"].Tainted {
		t.Fatalf("the node is held, or would get the pod again: %s", m.of("n1").Status.Message)
	}
	m.setReady("p2", false)
	if m.run(time.Second); m.nodes["n1"].Tainted {
		t.Fatal("no pod serves, and the drained node may not start one")
	}
}

func TestADaemonSetsPodUnderLocalStopsBeforeItsConnectionsAreCut(t *testing.T) {
	for name, c := range map[string]struct {
		shape  shape
		pods   int
		remove func(*cluster)
		stops  bool
	}{
		"a scale-in":                        {nlbLocal, 2, func(m *cluster) { m.scaleIn("n1", time.Hour) }, true},
		"the last pod":                      {nlbLocal, 1, func(m *cluster) { m.scaleIn("n1", time.Hour) }, false},
		"a drain":                           {nlbLocal, 2, func(m *cluster) { m.drain("n1") }, false},
		"a drain behind a Classic balancer": {clbLocal, 2, func(m *cluster) { m.drain("n1") }, true},
		"a cordon behind one":               {clbLocal, 2, func(m *cluster) { m.cordon("n1") }, false},
		"the last pod behind one":           {clbLocal, 1, func(m *cluster) { m.drain("n1") }, false},
	} {
		m := newModel(t, 2, c.pods, c.shape)
		m.changePods(func(p *model.Pod) { p.DaemonSet = "ingress" })
		c.remove(m)
		m.run(4 * time.Minute)
		pod, runs := m.pods["p1"]
		asked := slices.ContainsFunc(m.departures, func(d v1alpha1.Departure) bool { return d.Spec.Subject.Name == "p1" })
		if asked != c.stops || c.stops && runs && !pod.Terminating {
			t.Errorf("%s: the pod should stop: %t. %s", name, c.stops, m.of("n1").Status.Message)
		}
	}
}

func TestADrainLeavesADaemonSetsPodThatIsNeeded(t *testing.T) {
	for name, change := range map[string]func(*cluster){
		"the last":             func(m *cluster) { m.setReady("p2", false) },
		"one its budget keeps": func(m *cluster) { m.minAvailable = 2 },
	} {
		m := newModel(t, 2, 2, clbCluster)
		m.changePods(func(p *model.Pod) { p.DaemonSet = "ingress" })
		change(m)
		m.drain("n1")
		if m.run(6 * time.Minute); m.pods["p1"].Terminating || m.of("n1").Status.Release == nil {
			t.Errorf("%s: %s", name, m.of("n1").Status.Message)
		}
	}
}

func TestOurOwnDrainEnds(t *testing.T) {
	for name, happens := range map[string]func(*cluster){
		"with a pod that tolerates every taint, and comes back": func(m *cluster) {
			m.addWorker("first", "n3", time.Minute).Tolerant = true
			m.scaleIn("n3", time.Hour)
			m.run(5 * time.Second)
			m.workers[0].replacedAt = m.now.Add(-readyAfter)
			again := m.addWorker("again", "n3", time.Minute)
			again.Tolerant = true
			if m.run(5 * time.Second); again.Terminating {
				m.t.Fatalf("the pod that came back is evicted too")
			}
		},
		"on a dead node": func(m *cluster) {
			m.addWorker("stuck", "n3", time.Hour).exitsAfter = 0
			m.changeNode("n3", func(n *model.Node) { n.NotReadySince = m.now })
			m.scaleIn("n3", time.Hour)
		},
	} {
		m := newModel(t, 3, 2, clbCluster)
		happens(m)
		if m.run(drainingTime + time.Minute); m.nodes["n3"].Name != "" {
			t.Errorf("%s: %s", name, m.of("n3").Status.Message)
		}
	}
}

func TestADeletedNodesHookIsNotCompletedByItsDeparture(t *testing.T) {
	m := newModel(t, 3, 2, nlbCluster)
	m.scaleIn("n3", time.Hour)
	m.run(5 * time.Second)
	delete(m.nodes, "n3")
	if m.run(time.Second); m.of("n3").Status.Hook.CompletedAt != nil || !m.of("n3").Finished() {
		t.Fatalf("the hook is %+v: %s", m.of("n3").Status.Hook, m.of("n3").Status.Message)
	}
}

func TestAPodsNodeStaysInAnNLBThatKeepsItsConnections(t *testing.T) {
	for corrected, want := range map[bool]v1alpha1.Verdict{true: v1alpha1.VerdictClean, false: v1alpha1.VerdictAtRisk} {
		m := newModel(t, 3, 2, nlbLocal)
		m.balancers[0].ResetsUnhealthy = !corrected
		m.roll("p1")
		for m.run(time.Second); m.of("p1").Status.GateOpenedAt == nil; {
			m.run(time.Second)
		}
		m.startStopping("p1")
		m.run(checkTime + m.settings.Settle.NLB + slack)
		if stayed := len(m.registered()) == 3; stayed != corrected || m.of("p1").Status.Reason != v1alpha1.ReasonQuiet {
			t.Errorf("corrected is %t, %v are registered, and: %s", corrected, m.registered(), m.of("p1").Status.Message)
		}
		delete(m.pods, "p1")
		if m.run(drainingTime); m.of("p1").Status.Verdict != want {
			t.Errorf("corrected is %t, and the risk is %+v", corrected, m.of("p1").Status.Risk)
		}
	}
}

func TestAPodIsNotIsolatedPastItsBudget(t *testing.T) {
	m := newModel(t, 3, 3, clbCluster)
	m.minAvailable = 2
	m.changePods(func(p *model.Pod) { p.Hooked, p.StopsAtOnce = false, true })
	m.evict("p1")
	m.run(time.Second)
	m.setReady("p2", false)
	if m.run(time.Minute); !m.pods["p1"].IsolatedAt.IsZero() || m.passes("p1", v1alpha1.CauseEviction) {
		t.Fatal(m.of("p1").Status.Message)
	}
}

func TestADrainDoesNotWaitForADaemonSetsPodOnADeadNode(t *testing.T) {
	m := newModel(t, 3, 3, clbCluster)
	m.changePods(func(p *model.Pod) { p.DaemonSet = "ingress" })
	m.changeNode("n1", func(n *model.Node) { n.NotReadySince = m.now })
	m.drain("n1")
	if m.run(drainingTime + time.Minute); m.of("n1").Status.Release == nil {
		t.Fatal(m.of("n1").Status.Message)
	}
}

func TestAPodDoesNotHandOverToANodeThatKarpenterHasChosen(t *testing.T) {
	for name, c := range map[string]struct {
		shape shape
		pods  int
		waits bool
	}{
		"if nothing else serves":           {clbLocal, 2, true},
		"beside a third pod":               {clbLocal, 3, false},
		"where the node is not the target": {nlbIP, 2, false},
	} {
		m := newModel(t, 3, c.pods, c.shape)
		m.settings.Holds.Rollout = 40 * time.Second
		m.changeNode("n1", func(n *model.Node) { n.Chosen = true })
		m.addCause(v1alpha1.SubjectNode, "n1", request.Hint(v1alpha1.CauseKarpenter, m.now))
		m.roll("p2")
		if m.run(slack); (m.of("p2").Status.Reason == v1alpha1.ReasonAwaitingTurn) != c.waits {
			t.Errorf("%s: the pod should wait: %t. %s", name, c.waits, m.of("p2").Status.Message)
		}
	}
}

func TestADrainsRetryDoesNotEvictThePodsSuccessor(t *testing.T) {
	const retriesWithin = 30 * time.Second
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		change func(*gate.Successor)
		gone   bool
	}{
		"a retry":                             {func(*gate.Successor) {}, true},
		"a drain of the successor's node":     {func(s *gate.Successor) { s.Node.Cordoned = true }, false},
		"the earlier drain was called off":    {func(s *gate.Successor) { s.EarlierNode.Cordoned = false }, false},
		"the successor is older than a retry": {func(s *gate.Successor) { s.Created = now.Add(-retriesWithin) }, false},
		"the earlier pod went long ago": {
			func(s *gate.Successor) { s.Earlier.Status.FinishedAt = model.Stamp(now.Add(-retriesWithin)) }, false,
		},
	} {
		s := gate.Successor{Created: now.Add(-time.Second), Earlier: &v1alpha1.Departure{}, EarlierNode: model.Node{Cordoned: true}}
		c.change(&s)
		if answer := gate.ForSuccessor(s, retriesWithin, now); answer.Gone != c.gone || answer.Open == c.gone {
			t.Errorf("%s: %+v", name, answer)
		}
	}
}

func TestADrainedDaemonSetNodeTakesOverFromOneThatIsScaledIn(t *testing.T) {
	for name, shape := range map[string]shape{"Classic": clbLocal, "NLB": nlbLocal} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 2, 2, shape)
			daemons(m)
			// With no stop hook, p2 is still held at the gate when the scale-in comes.
			unhooked(m)
			m.drain("n2")
			m.run(3 * time.Second)
			m.scaleIn("n1", time.Hour)
			m.balancers[0].read(m.now)
			// The claims are decided before the pod's cause is withdrawn.
			m.admit(len(m.departures))
			if m.admit(len(m.departures)); m.of("n2").Status.PutBackAt == nil {
				t.Fatalf("the drained node is not put back at once: %s", m.of("n2").Status.Message)
			}
			m.run(8 * time.Minute)
			if !m.pods["p2"].Serves() || !m.pods["p1"].Terminating {
				t.Errorf("p2 should take over from p1: %s", m.of("n1").Status.Message)
			}
			if d := m.open("p2"); d != nil {
				t.Errorf("the pod that stays still has a departure: %s", d.Status.Message)
			}
		})
	}
}
