package core_test

import (
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// Each test here is for a guard that a second one hides in most histories.

func TestAClaimIsCheckedAgainBeforeItsDeregistration(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(*cluster)
		calls     int
	}{
		"nothing has changed":    {func(*cluster) {}, 1},
		"the other pod has gone": {func(m *cluster) { delete(m.pods, "p2") }, 0},
		"the last read is old":   {func(m *cluster) { m.pass(time.Minute) }, 0},
	} {
		m := newModel(t, 2, 2, nlbLocal)
		m.drain("n1")
		m.confirmAll()
		test.meanwhile(m)
		m.cache = m.clone()
		if calls := m.decide(*m.of("n1")).Deregister; len(calls) != test.calls {
			t.Errorf("if %s, it deregisters %v", name, calls)
		}
	}
}

func TestATargetThatAppearsAfterTheClaimIsCheckedAgainstTheFloor(t *testing.T) {
	m := newModel(t, 2, 2, nlbLocal)
	sibling := m.addPod("n1")
	m.setReady(sibling, true)
	m.run(time.Minute)
	m.roll("p1")
	m.confirmAll()
	delete(m.pods, sibling)
	m.cache = m.clone()
	if claim := m.decide(*m.of("p1")).Status.Claim; claim.Reason != v1alpha1.ReasonTargetsChanged {
		t.Errorf("the claim is %+v", claim)
	}
}

func TestAPodWaitsForItsNodeToBeQuiet(t *testing.T) {
	m := newModel(t, 2, 2, nlbCluster)
	m.drain("n1")
	m.evict("p1")
	m.run(10 * time.Second)
	if status := m.of("p1").Status; status.Reason != v1alpha1.ReasonAwaitingNode {
		t.Errorf("the pod is %s: %s", status.Reason, status.Message)
	}
}

func TestOurOwnDrainEvictsWhatOtherNodesForwardToOnlyAtQuiet(t *testing.T) {
	for name, change := range map[string]func(*model.Pod){
		"a backend that is not protected": func(p *model.Pod) { p.OptedOut = true },
		"a DaemonSet's pod":               func(p *model.Pod) { p.DaemonSet, p.Hooked = "set", false },
	} {
		m := newModel(t, 2, 2, nlbCluster)
		m.changePod("p1", change)
		m.scaleIn("n1", time.Hour)
		m.run(time.Minute)
		early := m.pods["p1"].Terminating
		m.run(2 * time.Minute)
		if late := m.pods["p1"].Terminating; early || !late {
			t.Errorf("%s is evicted before quiet: %t, and after it: %t", name, early, late)
		}
	}
}
