package core_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/claim"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

// reasons says what each subject's latest departure waits for, or how it ended.
type reasons map[string]v1alpha1.Reason

// story is something that happens to a model, and how things stand afterwards.
type story struct {
	nodes, pods int
	shapes      []shape
	happens     func(m *cluster)
	registered  []string
	reasons     reasons
}

func tell(t *testing.T, stories map[string]story) {
	t.Helper()
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, s.nodes, s.pods, s.shapes...)
			s.happens(m)
			found := reasons{}
			for subject := range s.reasons {
				found[subject] = m.of(subject).Status.Reason
			}
			if diff := cmp.Diff(s.reasons, found) + cmp.Diff(s.registered, m.registered()); diff != "" {
				t.Fatalf("(-want +got)\n%s", diff)
			}
			excluded := map[string]bool{}
			for name, node := range m.nodes {
				excluded[name] = node.Exclusion == model.Theirs
			}
			m.checkAllUndone(excluded)
		})
	}
}

func TestFloor(t *testing.T) {
	const moment, long = 5 * time.Second, 9 * time.Minute
	tell(t, map[string]story{
		"a target that is about to pass its check stays in the count once it is claimed": {
			3, 2, []shape{clbLocal},
			func(m *cluster) {
				m.setReady(m.addPod("n3"), true)
				m.cordon("n1", "n2")
				m.pass(time.Second)
				m.cordon("n3")
				m.run(moment)
			},
			[]string{"n1", "n2"}, reasons{"n1": v1alpha1.ReasonFloorReached, "n2": v1alpha1.ReasonFloorReached},
		},
		"cordoning every node leaves half, however long it lasts": {
			4, 2, []shape{nlbCluster},
			func(m *cluster) { m.cordon("n1", "n2", "n3", "n4"); m.run(long) },
			[]string{"n3", "n4"}, reasons{"n1": v1alpha1.ReasonDrained, "n3": v1alpha1.ReasonFloorReached, "n4": v1alpha1.ReasonFloorReached},
		},
		"under Local only the nodes with a pod count": {
			4, 2, []shape{nlbLocal},
			func(m *cluster) { m.cordon("n1", "n2"); m.run(long) },
			[]string{"n2", "n3", "n4"}, reasons{"n2": v1alpha1.ReasonFloorReached},
		},
		"an unhealthy target can always go": {
			3, 1, []shape{nlbLocal},
			func(m *cluster) { m.cordon("n1", "n2", "n3"); m.run(moment) },
			[]string{"n1"}, reasons{"n1": v1alpha1.ReasonFloorReached, "n2": v1alpha1.ReasonDrained, "n3": v1alpha1.ReasonDrained},
		},
		"a node that is on its way back stays in the total": {
			4, 1, []shape{nlbCluster},
			func(m *cluster) {
				m.cordon("n1", "n2")
				m.run(moment)
				m.uncordon("n1")
				m.run(moment)
				m.drain("n1")
				m.cordon("n3")
				m.run(long)
			},
			[]string{"n3", "n4"}, reasons{"n3": v1alpha1.ReasonFloorReached},
		},
		"real removals take at most half at once": {
			4, 1, []shape{nlbCluster},
			func(m *cluster) { m.drain("n1", "n2", "n3"); m.run(moment) },
			[]string{"n3", "n4"}, reasons{"n1": v1alpha1.ReasonSettling, "n3": v1alpha1.ReasonAwaitingTurn},
		},
		"real removals go on in turn until one is left": {
			4, 1, []shape{nlbCluster},
			func(m *cluster) { m.drain("n1", "n2", "n3"); m.run(long) },
			[]string{"n4"}, reasons{"n3": v1alpha1.ReasonConnectionDraining},
		},
		"the only target is let go, and stays registered": {
			1, 1, []shape{nlbCluster},
			func(m *cluster) { m.drain("n1"); m.run(moment) },
			[]string{"n1"}, reasons{"n1": v1alpha1.ReasonLastTarget},
		},
		"the last target waits for a pod that is starting": {
			2, 1, []shape{nlbLocal},
			func(m *cluster) { m.addPod("n2"); m.drain("n1"); m.run(time.Minute) },
			[]string{"n1", "n2"}, reasons{"n1": v1alpha1.ReasonAwaitingCapacity},
		},
		"the last target serves up to a hard deadline": {
			2, 1, []shape{nlbLocal},
			func(m *cluster) { m.addPod("n2"); m.notice("n1", 2*time.Minute); m.run(2*time.Minute - time.Second) },
			[]string{"n1", "n2"}, reasons{"n1": v1alpha1.ReasonAwaitingCapacity},
		},
		"a hard deadline takes more than half": {
			4, 4, []shape{nlbLocal},
			func(m *cluster) {
				for _, node := range []string{"n1", "n2", "n3"} {
					m.notice(node, 2*time.Minute)
				}
				m.run(slack)
			},
			[]string{"n4"}, reasons{"n3": v1alpha1.ReasonSettling},
		},
		"a cordoned node is put back when the floor breaks": {
			2, 1, []shape{nlbCluster},
			func(m *cluster) { m.cordon("n1"); m.run(long); m.broken["n2"] = true; m.run(2 * time.Minute) },
			[]string{"n1", "n2"}, reasons{"n1": v1alpha1.ReasonFloorReached},
		},
		"but not while its pod's departure keeps it out": {
			2, 2, []shape{clbHost},
			func(m *cluster) {
				m.evict("p1")
				m.drain("n2")
				m.setReady(m.addPod("n1"), true)
				m.cordon("n1")
				m.run(moment)
			},
			[]string{"n2"}, reasons{"n1": v1alpha1.ReasonSettling},
		},
		"with on-drain a cordon does nothing": {
			3, 1, []shape{nlbCluster},
			func(m *cluster) {
				for _, node := range []string{"n1", "n2"} {
					m.changeNode(node, func(n *model.Node) { n.CordonMode = settings.CordonOnDrain })
				}
				m.cordon("n1")
				m.drain("n2")
				m.run(moment)
			},
			[]string{"n1", "n3"}, reasons{"n1": v1alpha1.ReasonAwaitingDrain, "n2": v1alpha1.ReasonSettling},
		},
		"with Classic draining off a cordon does nothing": {
			3, 1, []shape{clbCluster},
			func(m *cluster) { m.balancers[0].DrainingSeconds = 0; m.cordon("n1"); m.drain("n2"); m.run(moment) },
			[]string{"n1", "n3"}, reasons{"n1": v1alpha1.ReasonDrainingOff, "n2": v1alpha1.ReasonSettling},
		},
		"a balancer that cannot be read blocks a node": {
			3, 1, []shape{nlbCluster},
			func(m *cluster) {
				m.balancers[0].readErr = errThrottled
				m.pass(time.Second)
				m.drain("n1")
				m.run(moment)
			},
			[]string{"n1", "n2", "n3"}, reasons{"n1": v1alpha1.ReasonBalancerUnreadable},
		},
	})
}

// A lease does not stop an old leader, which may have granted a claim that the new one has not seen.
func TestTwoLeadersCannotBothConfirm(t *testing.T) {
	m := newModel(t, 2, 1, nlbCluster)
	m.cordon("n1", "n2")
	for i := range m.departures {
		alone := m.world(m.objects)
		alone.Departures = slices.Clone(m.departures[i : i+1])
		m.departures[i] = claim.Admit(alone).Changed[0]
		if state := m.departures[i].Status.Claim.State; state != v1alpha1.ClaimProposed {
			t.Fatalf("the claim is %s, not proposed", state)
		}
	}
	m.run(time.Minute)
	if registered := m.registered(); len(registered) != 1 {
		t.Fatalf("%v are registered, not one of the two", registered)
	}
}

func TestEveryCordonIsPutBackWhenTheOthersDie(t *testing.T) {
	for _, between := range []time.Duration{0, 5 * time.Minute} {
		m := newModel(t, 4, 2, nlbCluster)
		m.cordon("n1", "n2")
		m.run(10 * time.Minute)
		m.terminate("n3")
		m.run(between)
		m.terminate("n4")
		m.run(10 * time.Minute)
		if got := m.registered(); !slices.Contains(got, "n1") || !slices.Contains(got, "n2") {
			t.Errorf("with %s between the deaths, %v are registered", between, got)
		}
	}
}
