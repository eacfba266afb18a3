package core_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/claim"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// standing is how things stand for n1.
type standing struct {
	// In has the balancers in which it is registered.
	In       []string
	Labelled bool
	Reason   v1alpha1.Reason
}

func (m *cluster) standing() (s standing) {
	for _, b := range m.balancers {
		if b.targets["i-n1"].health.Registered() {
			s.In = append(s.In, b.ID)
		}
	}
	s.Labelled, s.Reason = m.nodes["n1"].Exclusion == model.Ours, m.of("n1").Status.Reason
	return s
}

func TestABalancersTroubleConcernsItAlone(t *testing.T) {
	const moment, long = 5 * time.Second, 9 * time.Minute
	lost := func(m *cluster, kind v1alpha1.BalancerKind, deleted bool) {
		m.unfound = []model.Balancer{standIn(v1alpha1.ServiceRef{Name: "lost"}, kind)}
		m.unfound[0].Deleted = deleted
	}
	second, both := []string{"web2"}, []shape{nlbCluster, nlbLocal}
	for name, test := range map[string]struct {
		shapes  []shape
		happens func(m *cluster)
		want    standing
	}{
		"a cordon stays only where the floor needs it": {
			both, func(m *cluster) { m.cordon("n1"); m.run(long) }, standing{second, false, v1alpha1.ReasonFloorReached},
		},
		"a last target stays, and the node drains from the other balancer first": {
			both, func(m *cluster) { m.drain("n1"); m.run(time.Minute) }, standing{second, false, v1alpha1.ReasonSettling},
		},
		"and is then released as a last target": {
			both, func(m *cluster) { m.drain("n1"); m.run(long) }, standing{second, false, v1alpha1.ReasonLastTarget},
		},
		"a node with no label is deregistered again when its owner registers it": {
			both,
			func(m *cluster) { m.drain("n1"); m.run(time.Minute); m.cloudSync(); m.run(moment) },
			standing{second, false, v1alpha1.ReasonSettling},
		},
		"a node leaves one balancer while it waits for capacity in another": {
			both,
			func(m *cluster) { m.addPod("n2"); m.drain("n1"); m.run(long) },
			standing{second, false, v1alpha1.ReasonAwaitingCapacity},
		},
		"and leaves that too, with the label, once the capacity has come": {
			both,
			func(m *cluster) {
				pod := m.addPod("n2")
				m.drain("n1")
				m.run(time.Minute)
				m.setReady(pod, true)
				m.run(time.Minute)
			},
			standing{nil, true, v1alpha1.ReasonSettling},
		},
		"a last target serves up to a hard deadline": {
			both,
			func(m *cluster) { m.addPod("n2"); m.notice("n1", 2*time.Minute); m.run(2*time.Minute - time.Second) },
			standing{second, false, v1alpha1.ReasonAwaitingCapacity},
		},
		"a balancer that cannot be read": {
			[]shape{nlbCluster, clbCluster},
			func(m *cluster) {
				m.balancers[1].readErr = errThrottled
				m.pass(time.Second)
				m.drain("n1")
				m.run(moment)
			},
			standing{second, false, v1alpha1.ReasonBalancerUnreadable},
		},
		"a cordon sets no label while a balancer is not found": {
			[]shape{nlbCluster},
			func(m *cluster) { lost(m, v1alpha1.KindNLB, false); m.cordon("n1"); m.run(long) },
			standing{nil, false, v1alpha1.ReasonBalancerNotFound},
		},
		"a drain leaves an NLB that is not found by the label": {
			[]shape{clbCluster},
			func(m *cluster) {
				lost(m, v1alpha1.KindNLB, false)
				m.balancers[0].DrainingSeconds = 1
				m.drain("n1")
				m.run(m.settings.Settle.NLB - time.Second)
				if m.of("n1").Status.Release != nil {
					m.t.Fatalf("n1 was released before the NLB's settle had passed")
				}
				m.run(2 * time.Second)
				if m.of("n1").Status.Verdict != v1alpha1.VerdictAtRisk {
					m.t.Fatalf("n1 was not released, as AtRisk, after the NLB's settle")
				}
			},
			standing{nil, true, v1alpha1.ReasonBalancerNotFound},
		},
		"a Classic balancer that is not found holds a drain for its settle, and gets no label": {
			[]shape{clbCluster},
			func(m *cluster) {
				lost(m, v1alpha1.KindCLB, false)
				m.balancers[0].DrainingSeconds = 1
				m.drain("n1")
				if m.run(m.settings.Settle.For(v1alpha1.KindCLB) + moment); m.of("n1").Status.Release == nil {
					m.t.Fatalf("n1 is still held")
				}
			},
			standing{nil, false, v1alpha1.ReasonBalancerNotFound},
		},
		"the last pod of a Local Service that is not found keeps the label off a node that is about to go": {
			[]shape{nlbCluster, clbLocal},
			func(m *cluster) {
				m.balancers[1].unfound = true
				m.notice("n1", 2*time.Minute)
				m.run(time.Minute)
				m.balancers[1].unfound = false
			},
			standing{second, false, v1alpha1.ReasonSettling},
		},
		"the label comes off for a Local Service that is not found": {
			[]shape{nlbCluster},
			func(m *cluster) {
				m.cordon("n1")
				m.run(moment)
				m.unfound = []model.Balancer{standIn(v1alpha1.ServiceRef{Name: "new", UID: "new", TrafficPolicy: v1alpha1.PolicyLocal}, v1alpha1.KindNLB)}
				m.changePod("p1", func(p *model.Pod) { p.Behind = append(p.Behind, "new") })
				m.run(time.Minute)
			},
			standing{nil, false, v1alpha1.ReasonBalancerNotFound},
		},
		"a Service whose balancer was deleted holds nothing": {
			[]shape{nlbCluster},
			func(m *cluster) { lost(m, v1alpha1.KindNLB, true); m.drain("n1"); m.run(long) },
			standing{nil, true, v1alpha1.ReasonDrained},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 3, 1, test.shapes...)
			test.happens(m)
			if diff := cmp.Diff(test.want, m.standing()); diff != "" {
				t.Fatalf("(-want +got)\n%s", diff)
			}
			m.checkAllUndone(nil)
		})
	}
}

func TestANodeThatWaitsForItsTurnGetsNoOtherBalancer(t *testing.T) {
	m := newModel(t, 4, 2, nlbCluster, nlbLocal)
	m.drain("n2")
	m.run(time.Second)
	m.drain("n1")
	m.run(5 * time.Second)
	if got := m.standing(); len(got.In) != 2 {
		t.Fatalf("n1 waits for n2, and stands so: %+v", got)
	}
}

// Another leader may be granting the same balancer to another node.
func TestABalancerThatAClaimGainsLaterIsProposedFirst(t *testing.T) {
	m := newModel(t, 2, 1, nlbCluster, nlbCluster)
	m.balancers[1].readErr = errThrottled
	m.pass(time.Second)
	m.drain("n1")
	m.run(5 * time.Second)
	m.balancers[1].readErr = nil
	for _, b := range m.balancers {
		b.read(m.now)
	}
	status := claim.Admit(m.world(m.objects)).Changed[0].Status
	if len(status.Targets) != 1 || len(status.Balancers) != 1 || status.Balancers[0].State != v1alpha1.ClaimProposed {
		t.Fatalf("the claim has the targets %+v, and leaves out %+v", status.Targets, status.Balancers)
	}
}

// Two leaders, each of which could read only one balancer, have each let a node leave that one.
func TestOfTwoClaimsThatWaitForEachOtherOneIsPutBack(t *testing.T) {
	m := newModel(t, 2, 1, nlbCluster, nlbCluster)
	m.drain("n1", "n2")
	m.pass(time.Second)
	for i := range m.departures {
		m.balancers[i].readErr, m.balancers[1-i].readErr = nil, errThrottled
		for _, b := range m.balancers {
			b.forget()
			b.read(m.now)
		}
		for range 2 {
			alone := m.world(m.objects)
			alone.Departures = slices.Clone(m.departures[i : i+1])
			m.departures[i] = claim.Admit(alone).Changed[0]
		}
		if status := m.departures[i].Status; !confirmed(status.Claim) || len(status.Balancers) != 1 {
			t.Fatalf("the claim is not on one balancer: %+v", status)
		}
	}
	m.balancers[0].readErr = nil
	m.run(time.Minute)
	if got := m.standing(); m.deadlocked() || len(got.In) > 0 {
		t.Fatalf("n1 is the more urgent, and stands so: %+v", got)
	}
}

func TestABalancerThatIsDeletedInMidDrainHoldsNothing(t *testing.T) {
	m := newModel(t, 3, 1, nlbCluster)
	m.drain("n1")
	m.run(5 * time.Second)
	b := m.balancers[0]
	b.reading = model.Reading{At: m.now, Missing: true}
	for _, target := range b.targets {
		target.health, target.unread = v1alpha1.HealthGone, true
	}
	if m.settle(); m.of("n1").Status.Release == nil {
		t.Fatalf("n1 is still held: %s", m.of("n1").Status.Message)
	}
}

func TestAnEmptyNodeWithNoLabelStaysInAnNLBUnderLocal(t *testing.T) {
	m := newModel(t, 3, 2, nlbLocal)
	m.unfound = []model.Balancer{standIn(v1alpha1.ServiceRef{Name: "lost"}, v1alpha1.KindCLB)}
	m.drain("n3")
	if m.run(3 * time.Minute); len(m.registered()) != 3 || m.of("n3").Status.Release == nil {
		t.Fatalf("%v are registered, and: %s", m.registered(), m.of("n3").Status.Message)
	}
}

func TestTheLastPodOfAServiceThatIsNotFoundWaitsForItsReplacement(t *testing.T) {
	m := newModel(t, 2, 1, clbLocal)
	m.balancers[0].unfound = true
	m.addPod("n2")
	m.roll("p1")
	if m.run(time.Minute); m.of("p1").Status.Reason != v1alpha1.ReasonAwaitingCapacity {
		t.Fatal(m.of("p1").Status.Message)
	}
}

func TestAPodHandsOverThoughAnotherOfItsServicesIsNotFound(t *testing.T) {
	m := newModel(t, 3, 2, clbCluster, clbCluster)
	m.balancers[1].unfound = true
	m.changePods(func(p *model.Pod) { p.Hooked, p.StopsAtOnce = false, true })
	m.roll("p1")
	if m.run(time.Minute); m.of("p1").Status.IsolatedAt == nil {
		t.Fatal(m.of("p1").Status.Message)
	}
}
