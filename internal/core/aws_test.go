package core_test

import (
	"strings"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

func TestASecurityGroupsLastNodeLeavesWithoutTheLabel(t *testing.T) {
	// n1 and n2 have the group "old" to themselves.
	known := model.SecurityGroups{Of: map[string][]string{
		"i-n1": {"all", "old"}, "i-n2": {"all", "old"}, "i-n3": {"all"}, "i-n4": {"all"}, "i-n5": {"all"},
	}}
	oneByOne := func(m *cluster) { m.drain("n2"); m.run(time.Minute); m.drain("n1") }
	for name, test := range map[string]struct {
		groups   model.SecurityGroups
		happens  func(*cluster)
		labelled int
	}{
		"another stays":         {known, func(m *cluster) { m.drain("n1") }, 1},
		"the other has left":    {known, oneByOne, 1},
		"both leave at once":    {known, func(m *cluster) { m.drain("n1", "n2") }, 1},
		"IAM denies the read":   {model.SecurityGroups{}, oneByOne, 2},
		"nothing is known yet":  {model.SecurityGroups{Unread: true}, oneByOne, 0},
		"only the label can do": {known, func(m *cluster) { m.balancers[0].writeErr = model.ErrDenied; oneByOne(m) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 5, 5, nlbCluster)
			m.securityGroups = test.groups
			test.happens(m)
			m.run(time.Minute)
			m.cloudSync()
			m.run(time.Minute)
			labelled := model.OneIf(m.nodes["n1"].Exclusion == model.Ours) + model.OneIf(m.nodes["n2"].Exclusion == model.Ours)
			if in := m.standing().In; labelled != test.labelled || len(in) > 0 {
				t.Errorf("%d have the label, and n1 is in %v", labelled, in)
			}
		})
	}
}

func TestACorrectedNLB(t *testing.T) {
	keeping := func(t *testing.T, seconds int32) *cluster {
		m := newModel(t, 3, 2, nlbLocal)
		m.balancers[0].ResetsUnhealthy, m.balancers[0].UnhealthyDrainingSeconds = false, seconds
		return m
	}
	t.Run("still holds a pod at the gate", func(t *testing.T) {
		m := keeping(t, 300)
		m.roll("p1")
		m.run(time.Minute)
		m.gateIsOpen("p1", false)
	})
	for seconds, want := range map[int32]v1alpha1.Verdict{300: v1alpha1.VerdictClean, 5: v1alpha1.VerdictAtRisk} {
		t.Run("gives a deleted pod the verdict "+string(want), func(t *testing.T) {
			m := keeping(t, seconds)
			m.startStopping("p1")
			m.run(3 * time.Minute)
			if status := m.of("p1").Status; status.Verdict != want {
				t.Errorf("it is %s: %+v", status.Verdict, status.Risk)
			}
		})
	}
}

func TestAVerdictSaysWhyABalancerIsNotCorrected(t *testing.T) {
	for _, s := range []shape{nlbLocal, clbLocal} {
		m := newModel(t, 3, 2, s)
		b := m.balancers[0]
		b.Correction = &v1alpha1.Correction{State: v1alpha1.CorrectionRefused, Message: "A policy refuses."}
		if s == clbLocal {
			b.DrainingSeconds = 0
		}
		m.startStopping("p1")
		m.run(10 * time.Second)
		if risk := m.of("p1").Status.Risk; risk == nil || !strings.Contains(risk.Message, "A policy refuses.") {
			t.Errorf("behind the %s, the risk is %+v", b.Kind, risk)
		}
	}
}

// Of five nodes, three have a pod. Were the NLB to fail open, it would send to the other two.
func TestARaisedFailOpenThreshold(t *testing.T) {
	for threshold, leaves := range map[v1alpha1.Threshold]bool{{Targets: 2}: true, {Targets: 3}: false, {Percent: 50}: true, {Percent: 51}: false} {
		m := newModel(t, 5, 3, nlbLocal)
		m.balancers[0].FailOpenBelow = threshold
		m.cordon("n1")
		if m.run(time.Minute); (len(m.standing().In) == 0) != leaves {
			t.Errorf("with %+v, a cordon leads to %+v", threshold, m.standing())
		}
	}
	for threshold, want := range map[v1alpha1.Threshold]bool{{Targets: 3}: true, {Targets: 4}: false} {
		m := newModel(t, 5, 3, nlbLocal)
		m.balancers[0].FailOpenBelow = threshold
		m.cordon("n5")
		m.run(time.Second)
		w := m.world(m.objects)
		r := route.To(w.ViewOf(m.of("n5")), m.balancers[0].BalancerRef)
		if _, idle := r.Idle(model.Member{Health: v1alpha1.HealthUnhealthy}, false); idle != want {
			t.Errorf("with %+v, a node that fails its check being idle is %t", threshold, idle)
		}
	}
}

func TestATargetInAShiftedZoneIsNoCapacity(t *testing.T) {
	m := newModel(t, 2, 2, nlbLocal)
	m.cordon("n1")
	w := m.world(m.objects)
	members := w.Readings[m.balancers[0].BalancerRef].Members
	for _, shifted := range []bool{false, true} {
		for target, member := range members {
			member.Shifted = shifted && target.ID == "i-n2"
			members[target] = member
		}
		if has := route.To(w.ViewOf(m.of("n1")), m.balancers[0].BalancerRef).HasCapacity(); has == shifted {
			t.Errorf("with shifted %t, having capacity is %t", shifted, has)
		}
	}
}
