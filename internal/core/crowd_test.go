package core_test

import (
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/claim"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/plan"
)

// admitAll is one round of admission, with nothing else running.
func (m *cluster) admitAll() {
	m.cache = m.clone()
	m.admit(len(m.departures))
	m.cache = m.clone()
}

// confirmAll takes the open departures as far as their claims.
func (m *cluster) confirmAll() {
	for _, b := range m.balancers {
		b.read(m.now)
	}
	m.admitAll()
	m.admitAll()
}

func (m *cluster) stepAll() {
	for i := range m.departures {
		m.cache = m.clone()
		m.reconcile(i, true)
	}
	m.cache = m.clone()
}

func TestWaitingForAReadIsNotStored(t *testing.T) {
	m := newModel(t, 4, 2, nlbCluster)
	m.pass(time.Minute)
	m.drain("n3")
	if m.admitAll(); m.of("n3").Status.Claim != nil {
		t.Fatalf("the claim is %+v before any read", m.of("n3").Status.Claim)
	}
	m.balancers[0].read(m.now)
	m.admitAll()
	m.pass(time.Minute)
	if m.admitAll(); m.of("n3").Status.Claim.State != v1alpha1.ClaimProposed {
		t.Fatalf("on an old read, the claim is %+v", m.of("n3").Status.Claim)
	}
	m.balancers[0].read(m.now)
	if m.admitAll(); m.of("n3").Status.Claim.State != v1alpha1.ClaimConfirmed {
		t.Fatalf("after the next read, the claim is %+v", m.of("n3").Status.Claim)
	}
}

func TestAReadUnderWayAnswersAClaim(t *testing.T) {
	m := newModel(t, 4, 2, nlbCluster)
	m.pass(time.Minute)
	m.drain("n3")
	began := m.now
	m.pass(time.Second)
	if asked := claim.Admit(m.world(m.objects)).Reads[m.balancers[0].BalancerRef]; asked.IsZero() || asked.After(began) {
		t.Fatalf("a read is asked for at %s, and the departure began at %s", asked, began)
	}
}

func TestOnlyAStepThatChangesNothingYieldsToTheClaim(t *testing.T) {
	crowd := func(m *cluster) { m.scaleIn("n2", time.Hour); m.scaleIn("n3", time.Hour); m.scaleIn("n4", time.Hour) }
	for name, test := range map[string]struct {
		act  func(*cluster)
		want time.Duration
	}{
		"a cordon's first":            {func(m *cluster) { m.cordon("n3") }, 2 * time.Second},
		"not a drain's first":         {func(m *cluster) { m.drain("n3") }, 0},
		"not once the claim is there": {func(m *cluster) { m.cordon("n3"); m.confirmAll() }, 0},
		"not before the taint":        {crowd, 0},
		"after it, in a crowd":        {func(m *cluster) { crowd(m); m.stepAll() }, 200 * time.Millisecond},
		"not alone":                   {func(m *cluster) { m.scaleIn("n3", time.Hour); m.stepAll() }, 0},
		"not under a hard deadline":   {func(m *cluster) { crowd(m); m.notice("n3", time.Hour); m.stepAll() }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 8, 1, nlbCluster)
			test.act(m)
			w := m.world(m.objects)
			if got := max(plan.YieldsUntil(&w, m.of("n3")).Sub(m.now), 0); got != test.want {
				t.Errorf("it yields for %s, not %s", got, test.want)
			}
		})
	}
}

func TestNodesThatLeaveTogetherWaitToShareTheirCalls(t *testing.T) {
	// The budget pays for a call to each of the two balancers in half a second.
	for name, test := range map[string]struct {
		act  func(*cluster)
		want model.BatchWindow
	}{
		"not alone": {func(m *cluster) { m.drain("n3"); m.confirmAll() }, model.BatchWindow{}},
		"a little, for one that has its claim": {
			func(m *cluster) { m.drain("n3", "n4"); m.confirmAll() }, model.BatchWindow{Lull: 125 * time.Millisecond, Longest: 2 * time.Second},
		},
		"longer, for one that has none yet": {
			func(m *cluster) { m.drain("n3"); m.confirmAll(); m.drain("n4"); m.cache = m.clone() }, model.BatchWindow{Lull: 500 * time.Millisecond, Longest: 2 * time.Second},
		},
		"not for one that left long ago": {func(m *cluster) { m.drain("n4"); m.run(time.Minute); m.drain("n3"); m.confirmAll() }, model.BatchWindow{}},
		"not with a hard deadline":       {func(m *cluster) { m.notice("n3", time.Hour); m.drain("n4"); m.confirmAll() }, model.BatchWindow{}},
		"not with a near deadline":       {func(m *cluster) { m.scaleIn("n3", time.Minute); m.drain("n4"); m.confirmAll() }, model.BatchWindow{}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 8, 1, nlbCluster, nlbCluster)
			test.act(m)
			if step := m.decide(*m.of("n3")); len(step.Deregister) != 2 || step.BatchWindow != test.want {
				t.Errorf("%d targets are deregistered with %+v, not 2 with %+v", len(step.Deregister), step.BatchWindow, test.want)
			}
		})
	}
}

func TestAnUncordonRecallsADeregistrationThatStillWaits(t *testing.T) {
	m := newModel(t, 4, 1, nlbCluster)
	m.cordon("n3")
	m.confirmAll()
	if m.stepAll(); len(m.balancers[0].queued) != 1 {
		t.Fatalf("%v is queued", m.balancers[0].queued)
	}
	m.uncordon("n3")
	m.stepAll()
	if m.stepAll(); len(m.balancers[0].queued) != 0 {
		t.Fatalf("%v is still queued", m.balancers[0].queued)
	}
	if m.run(5 * time.Second); !m.of("n3").Finished() || len(m.registered()) != 4 {
		t.Fatalf("the departure is %s, and %v are registered", m.of("n3").Status.Phase, m.registered())
	}
}
