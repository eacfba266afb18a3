package core_test

import (
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

func TestVerdicts(t *testing.T) {
	const moment, drained = 5 * time.Second, 6 * time.Minute
	for name, test := range map[string]struct {
		shape   shape
		happens func(m *cluster)
		subject string
		verdict v1alpha1.Verdict
		risk    v1alpha1.Reason
	}{
		"a cordon that is undone": {
			nlbCluster, func(m *cluster) { m.cordon("n3"); m.run(drained); m.uncordon("n3") }, "n3", v1alpha1.VerdictCancelled, "",
		},
		"one whose pod still had connections when a Classic balancer's draining ended": {
			clbLocal, func(m *cluster) { m.cordon("n1"); m.run(drained); m.uncordon("n1") }, "n1", v1alpha1.VerdictAtRisk, v1alpha1.ReasonDrainingTimedOut,
		},
		"an NLB cuts none then": {
			nlbLocal, func(m *cluster) { m.cordon("n1"); m.run(drained); m.uncordon("n1") }, "n1", v1alpha1.VerdictCancelled, "",
		},
		"a drain that is given up": {
			nlbCluster, func(m *cluster) { m.drain("n3"); m.run(moment); m.uncordon("n3") }, "n3", v1alpha1.VerdictCancelled, "",
		},
		"one that had stopped a pod": {
			nlbCluster, func(m *cluster) { m.drain("n1"); m.startStopping("p1"); m.run(moment); m.uncordon("n1") }, "n1", v1alpha1.VerdictClean, "",
		},
		"one that had completed": {
			nlbCluster, func(m *cluster) { m.drain("n3"); m.run(drained); m.uncordon("n3") }, "n3", v1alpha1.VerdictClean, "",
		},
		"a node that goes too soon": {
			nlbCluster, func(m *cluster) { m.cordon("n3"); m.run(moment); m.terminate("n3") }, "n3", v1alpha1.VerdictAtRisk, v1alpha1.ReasonSubjectGone,
		},
		"a pause, though it ends and the node stays": {
			nlbCluster, func(m *cluster) {
				m.drain("n3")
				m.pausedUntil = m.now.Add(moment)
				m.run(drained)
				m.uncordon("n3")
			}, "n3", v1alpha1.VerdictAtRisk, v1alpha1.ReasonPaused,
		},
		"a balancer that someone else empties": {
			nlbLocal, func(m *cluster) {
				m.drain("n3")
				m.run(moment)
				m.broken["n1"], m.broken["n2"] = true, true
				m.run(time.Minute)
				clear(m.broken)
				m.run(drained)
				m.uncordon("n3")
			}, "n3", v1alpha1.VerdictAtRisk, v1alpha1.ReasonNoHealthyTarget,
		},
		"one with ip targets whose pods fail, of which the drained node runs one": {
			nlbIP, func(m *cluster) {
				m.drain("n1")
				m.setReady("p1", false)
				m.setReady("p2", false)
				m.run(moment)
				m.uncordon("n1")
			}, "n1", v1alpha1.VerdictAtRisk, v1alpha1.ReasonNoHealthyTarget,
		},
		"another node that has lost its pod, and still passes for healthy": {
			nlbLocal, func(m *cluster) {
				m.drain("n3")
				delete(m.pods, "p2")
				m.run(drained)
				m.uncordon("n3")
			}, "n3", v1alpha1.VerdictAtRisk, v1alpha1.ReasonTargetFailed,
		},
		"one whose last pods go between two looks": {
			nlbLocal, func(m *cluster) {
				m.drain("n3")
				m.run(moment)
				clear(m.pods)
				m.run(drained)
				m.uncordon("n3")
			}, "n3", v1alpha1.VerdictAtRisk, v1alpha1.ReasonNoHealthyTarget,
		},
		"one that is emptied in observe mode": {
			nlbLocal, func(m *cluster) {
				m.settings.Mode = settings.ModeObserve
				m.cordon("n3")
				m.balancers[0].wrongCheck = true
				m.run(time.Minute)
				m.uncordon("n3")
			}, "n3", v1alpha1.VerdictAtRisk, v1alpha1.ReasonNoHealthyTarget,
		},
		"a pod that loses its sibling after its claim": {
			nlbCluster, func(m *cluster) {
				m.evict("p1")
				m.run(time.Second)
				delete(m.pods, "p2")
				m.run(20 * time.Second)
				delete(m.pods, "p1")
			}, "p1", v1alpha1.VerdictAtRisk, v1alpha1.ReasonLastTarget,
		},
		"or after its release": {
			nlbCluster, func(m *cluster) {
				m.startStopping("p1")
				m.run(moment)
				m.startStopping("p2")
				m.run(moment)
				clear(m.pods)
			}, "p1", v1alpha1.VerdictAtRisk, v1alpha1.ReasonLastTarget,
		},
		"another pod that fails meanwhile": {
			nlbLocal, func(m *cluster) {
				m.drain("n3")
				m.changePod("p1", func(p *model.Pod) { p.Ready, p.FailedAt = false, m.now })
				m.run(drained)
				m.uncordon("n3")
			}, "n3", v1alpha1.VerdictAtRisk, v1alpha1.ReasonTargetFailed,
		},
		"a drained node that goes with a pod which other nodes forward to": {
			nlbCluster, func(m *cluster) {
				m.drain("n1")
				m.run(drained)
				delete(m.nodes, "n1")
			}, "n1", v1alpha1.VerdictAtRisk, v1alpha1.ReasonStoppedEarly,
		},
		"draining that is off": {
			clbCluster, func(m *cluster) {
				m.balancers[0].DrainingSeconds = 0
				m.drain("n3")
				m.run(time.Minute)
				m.terminate("n3")
			},
			"n3", v1alpha1.VerdictAtRisk, v1alpha1.ReasonDrainingOff,
		},
		"draining that ends before settle": {
			clbLocal, func(m *cluster) {
				m.balancers[0].DrainingSeconds = 5
				m.startStopping("p1")
				m.run(time.Minute)
				delete(m.pods, "p1")
			},
			"p1", v1alpha1.VerdictAtRisk, v1alpha1.ReasonDrainingTimedOut,
		},
		"draining that just outlasts settle": {
			clbLocal, func(m *cluster) {
				m.balancers[0].DrainingSeconds = 20
				m.startStopping("p1")
				m.run(time.Minute)
				delete(m.pods, "p1")
			},
			"p1", v1alpha1.VerdictClean, "",
		},
		"draining that times out while no replica leads": {
			clbLocal, func(m *cluster) {
				m.balancers[0].DrainingSeconds = 30
				m.startStopping("p1")
				m.run(slack)
				m.pass(time.Minute)
				m.crash()
				m.run(time.Minute)
				delete(m.pods, "p1")
			},
			"p1", v1alpha1.VerdictAtRisk, v1alpha1.ReasonDrainingTimedOut,
		},
		"the same for a cordon": {
			clbLocal, func(m *cluster) {
				m.cordon("n1")
				m.run(slack)
				m.pass(drained)
				m.crash()
				m.run(time.Minute)
				m.uncordon("n1")
			},
			"n1", v1alpha1.VerdictAtRisk, v1alpha1.ReasonDrainingTimedOut,
		},
		"a new leader that comes before the timeout": {
			clbLocal, func(m *cluster) {
				m.startStopping("p1")
				m.run(slack)
				m.pass(20 * time.Second)
				m.crash()
				m.run(drained)
				delete(m.pods, "p1")
			},
			"p1", v1alpha1.VerdictClean, "",
		},
		"or after draining was seen to end early": {
			clbLocal, func(m *cluster) {
				m.cordon("n1")
				m.run(slack)
				// The last connection closes.
				m.balancers[0].targets["i-n1"].since = m.now.Add(-drainingTime)
				m.run(time.Minute)
				m.pass(drained)
				m.crash()
				m.run(time.Minute)
				m.uncordon("n1")
			},
			"n1", v1alpha1.VerdictCancelled, "",
		},
		"a pod that waits in its stop hook": {
			clbLocal, func(m *cluster) { m.startStopping("p1"); m.run(time.Minute); delete(m.pods, "p1") }, "p1", v1alpha1.VerdictClean, "",
		},
		"one whose check fails while it waits for a replacement, so that the NLB resets its connections": {
			nlbLocal, func(m *cluster) {
				m.startStopping("p1")
				m.setReady("p2", false)
				m.run(moment)
				m.setReady("p2", true)
				m.run(drained)
				delete(m.pods, "p1")
			}, "p1", v1alpha1.VerdictAtRisk, v1alpha1.ReasonStoppedEarly,
		},
		"one that turns unready there": {
			clbLocal, func(m *cluster) {
				m.startStopping("p1")
				m.run(moment)
				m.setReady("p1", false)
				m.run(time.Minute)
				delete(m.pods, "p1")
			}, "p1", v1alpha1.VerdictAtRisk, v1alpha1.ReasonStoppedEarly,
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 3, 2, test.shape)
			test.happens(m)
			m.run(2 * drained)
			d := m.of(test.subject)
			var risk v1alpha1.Reason
			if d.Status.Risk != nil {
				risk = d.Status.Risk.Reason
			}
			if !d.Finished() || d.Status.Verdict != test.verdict || risk != test.risk {
				t.Errorf("it is %s with the verdict %q and the risk %q", d.Status.Phase, d.Status.Verdict, risk)
			}
		})
	}
}

func TestAGapThatNoLeaderSawIsARisk(t *testing.T) {
	for name, c := range map[string]struct {
		// ahead is how long the other pod has been Ready when the leader dies.
		ahead time.Duration
		want  v1alpha1.Verdict
	}{
		"the other pod has only just started": {0, v1alpha1.VerdictAtRisk},
		"the other pod was healthy before":    {5 * time.Minute, v1alpha1.VerdictClean},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 2, 1, clbLocal)
			b := m.balancers[0]
			m.setReady(m.addPod("n2"), true)
			m.run(c.ahead)
			b.publish()
			m.drain("n1")
			m.changeNode("n1", func(n *model.Node) { n.Exclusion = model.Theirs })
			m.cloudSync()
			m.pass(2 * time.Minute)
			m.crash()
			m.run(5 * time.Minute)
			if got := m.of("n1").Status; got.Verdict != c.want {
				t.Fatalf("the verdict is %s (%+v), and should be %s", got.Verdict, got.Risk, c.want)
			}
		})
	}
}
