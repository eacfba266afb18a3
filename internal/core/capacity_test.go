package core_test

import (
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

func TestCapacity(t *testing.T) {
	tell(t, map[string]story{
		"a healthy replacement counts only once it is warm": {
			2, 1, []shape{nlbLocal},
			func(m *cluster) {
				m.settings.WarmUp = time.Minute
				m.setReady(m.addPod("n2"), true)
				m.roll("p1")
				m.run(time.Minute - slack)
				m.says("p1", "p2 is warming up until 12:11:00Z")
				m.run(2 * slack)
			},
			[]string{"n2"}, reasons{"p1": v1alpha1.ReasonSettling},
		},
		"so too under Cluster": {
			2, 1, []shape{nlbCluster},
			func(m *cluster) { m.setReady(m.addPod("n2"), true); m.roll("p1"); m.run(slack) },
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonAwaitingCapacity},
		},
		"a rollout does not outrun its replacements' health checks": {
			6, 3, []shape{clbLocal},
			func(m *cluster) {
				m.roll("p1")
				m.run(clbSettle + slack)
				m.setReady(m.addPod("n4"), true)
				m.roll("p2")
				m.run(checkTime - slack)
				m.says("p2", "Waiting for more capacity")
				m.run(2 * slack)
			},
			[]string{"n3", "n4", "n5", "n6"}, reasons{"p2": v1alpha1.ReasonSettling},
		},
		"a preference gives way in time to leave in good order": {
			3, 2, []shape{nlbLocal},
			func(m *cluster) {
				m.balancers[0].Floor = settings.Floor{Targets: 2}
				m.addPod("n3")
				m.roll("p1")
				m.run(5 * time.Minute)
				m.says("p1", "a removal waits for 2")
				m.run(time.Minute + nlbSettle - 15*time.Second)
			},
			[]string{"n2", "n3"}, reasons{"p1": v1alpha1.ReasonQuiet},
		},
		"a stuck replacement is named at the deadline": {
			2, 1, []shape{nlbLocal},
			func(m *cluster) {
				m.changePod(m.addPod(""), func(p *model.Pod) { p.Trouble = "is unschedulable" })
				m.roll("p1")
				m.run(m.settings.Holds.Rollout + slack)
				m.says("p1", "Pod p2 is unschedulable.")
			},
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonDeadlineReached},
		},
	})
}

func TestZones(t *testing.T) {
	tell(t, map[string]story{
		"a zone's last pod waits for the one that is starting there": {
			3, 2, []shape{nlbLocal},
			func(m *cluster) {
				m.inZones("a", "b", "a")
				m.addPod("n3")
				m.roll("p1")
				m.run(time.Minute)
				m.says("p1", "replacement in a")
			},
			[]string{"n1", "n2", "n3"}, reasons{"p1": v1alpha1.ReasonAwaitingCapacity},
		},
		"if none is, it goes, and waits for DNS too": {
			3, 2, []shape{clbLocal},
			func(m *cluster) {
				m.inZones("a", "b", "b")
				unhooked(m)
				m.addPod("n3")
				m.roll("p1")
				m.run(clbSettle + dnsTTL + slack)
				m.gateIsOpen("p1", false)
				m.run(pastGrace)
			},
			[]string{"n2", "n3"}, reasons{"p1": v1alpha1.ReasonQuiet},
		},
		"a cordon leaves each zone a target": {
			4, 1, []shape{nlbCluster},
			func(m *cluster) { m.inZones("a", "a", "b", "b"); m.cordon("n1", "n2"); m.run(slack) },
			[]string{"n2", "n3", "n4"}, reasons{"n2": v1alpha1.ReasonFloorReached},
		},
		"with cross-zone on, zones do not matter": {
			4, 1, []shape{nlbCluster},
			func(m *cluster) {
				m.inZones("a", "a", "b", "b")
				m.balancers[0].CrossZoneOff = false
				m.cordon("n1", "n2")
				m.run(slack)
			},
			[]string{"n3", "n4"}, reasons{"n2": v1alpha1.ReasonSettling},
		},
	})
}

func TestBudgets(t *testing.T) {
	tell(t, map[string]story{
		"of two drains, the second stays in service": {
			5, 4, []shape{nlbLocal},
			func(m *cluster) {
				m.minAvailable = 3
				m.drain("n1", "n2")
				m.evict("p1")
				m.evict("p2")
				m.run(time.Minute)
			},
			[]string{"n2", "n3", "n4", "n5"}, reasons{"p1": v1alpha1.ReasonSettling, "n2": v1alpha1.ReasonDisruptionBudget, "p2": v1alpha1.ReasonDisruptionBudget},
		},
		"until the first pod's replacement is Ready": {
			5, 4, []shape{nlbLocal},
			func(m *cluster) {
				m.minAvailable = 3
				m.drain("n1", "n2")
				m.run(nlbSettle + slack)
				m.startStopping("p1")
				m.run(time.Minute)
				m.says("n2", "ingress/budget")
				m.setReady(m.addPod("n5"), true)
				m.run(time.Minute)
			},
			[]string{"n3", "n4", "n5"}, reasons{"n2": v1alpha1.ReasonSettling},
		},
		"a bare cordon gives its share to a drain": {
			4, 4, []shape{nlbLocal},
			func(m *cluster) {
				m.minAvailable = 3
				m.cordon("n1")
				m.run(time.Minute)
				m.drain("n2")
				m.run(time.Minute)
			},
			[]string{"n1", "n3", "n4"}, reasons{"n1": v1alpha1.ReasonDisruptionBudget, "n2": v1alpha1.ReasonSettling},
		},
		"a rollout asks no budget, but uses it up": {
			4, 4, []shape{nlbLocal},
			func(m *cluster) {
				m.minAvailable = 4
				m.roll("p1")
				m.run(slack)
				m.minAvailable = 3
				m.evict("p2")
				m.run(slack)
			},
			[]string{"n2", "n3", "n4"}, reasons{"p1": v1alpha1.ReasonSettling, "p2": v1alpha1.ReasonDisruptionBudget},
		},
		"under Cluster a node leaves its pods in service": {
			4, 2, []shape{nlbCluster},
			func(m *cluster) { m.minAvailable = 2; m.drain("n1"); m.evict("p1"); m.run(slack) },
			[]string{"n2", "n3", "n4"}, reasons{"p1": v1alpha1.ReasonDisruptionBudget},
		},
	})
}

// Whether p4 prefers to wait depends on whether p3 has a proposal, and the other way round.
func TestTwoRemovalsDoNotUndoEachOthersProposals(t *testing.T) {
	m := newModel(t, 4, 4, nlbCluster, clbLocal)
	for uid := range m.pods {
		m.changePod(uid, func(p *model.Pod) { p.Hooked, p.Replaceable = false, true })
	}
	m.cordon("n1")
	m.cordon("n3")
	m.admit(2)
	m.admit(2)
	m.stepAll()
	for _, b := range m.balancers {
		b.flush(m.now)
	}
	m.evict("p4")
	m.run(3 * time.Second)
	m.pass(time.Minute)
	m.drain("n2")
	m.pass(time.Minute)
	m.evict("p3")
	for _, b := range m.balancers {
		b.read(m.now)
	}
	m.runIn(30*time.Second, 10*time.Second)
	if claim := m.of("p4").Status.Claim; claim.State != v1alpha1.ClaimConfirmed {
		t.Errorf("the claim of p4 is %s: %s", claim.State, claim.Message)
	}
}

func TestALastPodWaitsForTheRoomThatAnotherIsMaking(t *testing.T) {
	m := newModel(t, 2, 2, clbCluster)
	m.roll("p1")
	m.run(time.Minute)
	pending := m.addPod("")
	m.changePod(pending, func(p *model.Pod) { p.Trouble, p.LacksRoom = "is unschedulable", true })
	m.startStopping("p1")
	m.roll("p2")
	m.run(time.Minute)
	m.says("p2", "to stop, so that its replacement can start")

	// The scheduler has yet to try again.
	delete(m.pods, "p1")
	m.run(2 * time.Second)
	m.gateIsOpen("p2", false)
	m.run(5 * time.Second)
	m.gateIsOpen("p2", true)
}

func TestAHoldSaysFromItsStartThatItIsHeadingForAnOutage(t *testing.T) {
	m := newModel(t, 2, 1, nlbLocal)
	stuck := m.addPod("")
	m.changePod(stuck, func(p *model.Pod) { p.Trouble, p.Scheduler = "is unschedulable", "0/2 nodes are available." })
	m.roll("p1")
	m.run(slack)
	status := m.of("p1").Status
	if status.Outage == nil || !status.Outage.At.Equal(status.Deadline) || status.Replacement.Scheduler != "0/2 nodes are available." {
		t.Fatalf("the outage is %+v, and the replacement %+v", status.Outage, status.Replacement)
	}

	m.addPod("n2")
	m.run(slack)
	if outage := m.of("p1").Status.Outage; outage != nil {
		t.Errorf("beside a pod that is starting, the outage is %+v", outage)
	}
}

func TestALastPodWaitsForAStatefulSetsPodThatMovesToAnotherNode(t *testing.T) {
	m := newModel(t, 3, 2, nlbLocal)
	m.changePods(func(p *model.Pod) { p.Stateful = true })
	m.changeNode("n1", func(n *model.Node) { n.Chosen, n.Deleting, n.Exclusion = true, true, model.Theirs })
	m.cloudSync()
	m.roll("p2")
	m.run(time.Minute)
	m.says("p2", "p1 to stop, so that its replacement can start")
	m.gateIsOpen("p2", false)
}
