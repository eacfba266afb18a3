package core_test

import (
	"testing"
	"time"

	"github.com/offramp-dev/offramp/internal/core/model"
)

// uncordonedBeforeACrash has a node that is still registered, and keeps our label because its leader died.
func uncordonedBeforeACrash(t *testing.T, balancer shape) *cluster {
	m := newModel(t, 4, 1, balancer)
	m.cordon("n3")
	m.confirmAll()
	m.stepAll()
	m.uncordon("n3")
	m.cache = m.clone()
	m.reconcile(0, false)
	m.pass(time.Second)
	m.balancers[0].read(m.now)
	return m
}

func TestAReadMadeUnderOurLabelDoesNotShowANodeBack(t *testing.T) {
	for name, balancer := range map[string]shape{"NLB": nlbCluster, "Classic": clbCluster} {
		t.Run(name, func(t *testing.T) {
			m := uncordonedBeforeACrash(t, balancer)
			m.cloudSync()
			if len(m.registered()) != 3 {
				t.Fatalf("the cloud controller has left %v registered", m.registered())
			}
			if m.run(drainingTime + time.Minute); !m.of("n3").Finished() || len(m.registered()) != 4 {
				t.Fatalf("the departure is %s, and %v are registered", m.of("n3").Status.Phase, m.registered())
			}
		})
	}
}

func TestALabelThatWillNotComeOffCostsNoReads(t *testing.T) {
	m := uncordonedBeforeACrash(t, nlbCluster)
	for range 3 {
		step := m.decide(*m.of("n3"))
		if len(step.Reads) > 0 || len(step.Marks.Owed) != 1 {
			t.Fatalf("reads are asked for at %v, and %v is owed", step.Reads, step.Marks.Owed)
		}
		m.store(m.of("n3").Name, step.Status)
	}
}

func TestOurLabelInheritsWhatAnothersExclusionTookOut(t *testing.T) {
	m := newModel(t, 2, 2, clbCluster)
	m.changeNode("n1", func(n *model.Node) { n.Exclusion = model.Theirs })
	m.cloudSync()
	m.run(time.Minute)
	m.cordon("n1")
	m.run(2 * drainingTime)
	m.changeNode("n1", func(n *model.Node) { n.Exclusion = model.Nobody })
	m.cloudSync()
	m.settle()
	m.cloudSync()
	m.uncordon("n1")
	m.settle()
	// The balancer ignores this, because the node is draining again.
	m.cloudSync()
	m.checkAllUndone(nil)
}
