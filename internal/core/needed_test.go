package core_test

import (
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

func TestANeededTargetIsNeverKeptOut(t *testing.T) {
	const moment, checks = 5 * time.Second, time.Minute
	failOpen := func(m *cluster) {
		for name := range m.nodes {
			m.broken[name] = true
		}
		m.run(checks)
	}
	tell(t, map[string]story{
		"a cordoned node stays in while its pod, the only one, is not Ready": {
			2, 1, []shape{clbLocal},
			func(m *cluster) { m.cordon("n1"); m.run(moment); m.setReady("p1", false); m.run(2 * checks) },
			[]string{"n1", "n2"}, reasons{"n1": v1alpha1.ReasonFloorReached},
		},
		"a cordon takes nothing from a balancer that fails open": {
			2, 2, []shape{nlbCluster},
			func(m *cluster) { failOpen(m); m.cordon("n1", "n2"); m.run(checks) },
			[]string{"n1", "n2"}, reasons{"n1": v1alpha1.ReasonFloorReached, "n2": v1alpha1.ReasonFloorReached},
		},
		"drains take all but the last": {
			2, 2, []shape{nlbCluster},
			func(m *cluster) { failOpen(m); m.drain("n1"); m.run(6 * time.Minute); m.drain("n2"); m.run(checks) },
			[]string{"n2"}, reasons{"n1": v1alpha1.ReasonDrained, "n2": v1alpha1.ReasonLastTarget},
		},
		"a Classic balancer keeps a drained node's Ready pod, since no other is known to work": {
			2, 2, []shape{clbCluster},
			func(m *cluster) { failOpen(m); m.drain("n1"); m.run(checks) },
			[]string{"n1", "n2"}, reasons{"n1": v1alpha1.ReasonLastTarget},
		},
		"a terminating pod takes nothing from it": {
			2, 2, []shape{nlbLocal},
			func(m *cluster) { failOpen(m); m.startStopping("p1"); m.run(checks) },
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonAwaitingCapacity},
		},
		"nor does a drain, while only a terminating pod answers": {
			1, 1, []shape{nlbLocal},
			func(m *cluster) { m.startStopping("p1"); m.run(checks); m.drain("n1"); m.run(moment) },
			[]string{"n1"}, reasons{"n1": v1alpha1.ReasonLastTarget},
		},
		"a notice leaves it its last target to the end": {
			1, 1, []shape{nlbCluster},
			func(m *cluster) { failOpen(m); m.notice("n1", 2*time.Minute); m.run(checks) },
			[]string{"n1"}, reasons{"n1": v1alpha1.ReasonAwaitingCapacity},
		},
		"a node that the floor gave way to comes back if the others are lost": {
			2, 2, []shape{nlbLocal},
			func(m *cluster) {
				m.minAvailable = 2
				m.notice("n1", 2*time.Minute)
				m.run(moment)
				m.broken["n2"] = true
				m.run(checks)
			},
			[]string{"n1", "n2"}, reasons{"n1": v1alpha1.ReasonAwaitingCapacity},
		},
		"a node that was unhealthy at its cordon comes back once it could serve": {
			3, 2, []shape{clbLocal},
			func(m *cluster) {
				m.setReady("p1", false)
				m.run(checks)
				m.cordon("n1")
				m.run(6 * time.Minute)
				m.setReady("p1", true)
				m.setReady("p2", false)
				m.run(checks)
			},
			[]string{"n1", "n2", "n3"}, reasons{"n1": v1alpha1.ReasonFloorReached},
		},
		"a drained node comes back as the last resort": {
			2, 2, []shape{nlbLocal},
			func(m *cluster) { m.drain("n1"); m.run(6 * time.Minute); m.setReady("p2", false); m.run(checks) },
			[]string{"n1", "n2"}, reasons{},
		},
		"also if its pod was not Ready at the drain, and the other target only fails its check": {
			2, 2, []shape{clbLocal},
			func(m *cluster) {
				m.broken["n2"] = true
				m.setReady("p1", false)
				m.run(checks)
				m.drain("n1")
				m.run(6 * time.Minute)
				m.setReady("p1", true)
				m.run(checks)
			},
			[]string{"n1", "n2"}, reasons{},
		},
		"or seems about to pass it": {
			2, 2, []shape{clbLocal},
			func(m *cluster) {
				m.broken["n2"] = true
				m.setReady("p1", false)
				m.run(checks)
				m.drain("n1")
				m.run(6 * time.Minute)
				m.setReady("p2", false)
				m.setReady("p2", true)
				m.setReady("p1", true)
				m.run(checks)
			},
			[]string{"n1", "n2"}, reasons{},
		},
		"it does not for the sake of half": {
			4, 4, []shape{nlbLocal},
			func(m *cluster) {
				m.drain("n1")
				m.run(6 * time.Minute)
				m.setReady("p2", false)
				m.setReady("p3", false)
				m.run(checks)
			},
			[]string{"n2", "n3", "n4"}, reasons{"n1": v1alpha1.ReasonDrained},
		},
	})
}

func TestANodeThatIsCertainToGoLeavesBeforeOneThatIsOnlyDrained(t *testing.T) {
	const drained, healthy = 6 * time.Minute, time.Minute
	tell(t, map[string]story{
		"a drain that begins with a scale-in waits for it": {
			2, 2, []shape{nlbLocal},
			func(m *cluster) { m.drain("n2"); m.scaleIn("n1", time.Hour); m.run(5 * time.Second) },
			[]string{"n2"}, reasons{"n1": v1alpha1.ReasonSettling, "n2": v1alpha1.ReasonAwaitingCapacity},
		},
		"a node that was drained long ago is put back, and takes over": {
			2, 2, []shape{nlbLocal},
			func(m *cluster) { m.drain("n2"); m.run(2 * drained); m.scaleIn("n1", time.Hour); m.run(healthy) },
			[]string{"n2"}, reasons{"n1": v1alpha1.ReasonSettling},
		},
		"a cordon does not count on a node that Karpenter has chosen": {
			2, 2, []shape{nlbLocal},
			func(m *cluster) {
				m.changeNode("n1", func(n *model.Node) { n.Chosen = true })
				m.addCause(v1alpha1.SubjectNode, "n1", request.Hint(v1alpha1.CauseKarpenter, m.now))
				m.cordon("n2")
				m.run(healthy)
			},
			[]string{"n1", "n2"}, reasons{"n2": v1alpha1.ReasonFloorReached},
		},
		"a cordoned node whose pod is starting is put back before the last one is given up": {
			2, 2, []shape{clbLocal},
			func(m *cluster) {
				m.cordon("n1")
				m.run(drained)
				delete(m.pods, "p1")
				m.addPod("n1")
				m.scaleIn("n2", time.Hour)
				m.balancers[0].read(m.now)
				m.run(healthy)
			},
			[]string{"n1", "n2"}, reasons{"n2": v1alpha1.ReasonAwaitingCapacity},
		},
		"not while another node stays": {
			3, 3, []shape{nlbLocal},
			func(m *cluster) { m.drain("n2"); m.run(drained); m.scaleIn("n1", time.Hour); m.run(healthy) },
			[]string{"n3"}, reasons{"n1": v1alpha1.ReasonSettling, "n2": v1alpha1.ReasonDrained},
		},
	})
}
