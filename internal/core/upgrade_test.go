package core_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// saved is a moment at which an earlier release had stored its Departures, with how things then stood for node n1,
// its pod p1 and its target. That release's core wrote them, in a cluster of three nodes behind an NLB under Local.
type saved struct {
	Story      string
	Now        time.Time
	Departures []v1alpha1.Departure

	NodeGone, Cordoned, Labelled, Tainted bool
	Hook                                  *v1alpha1.LifecycleHook
	PodGone                               bool
	TerminatingSince                      time.Time
	Health                                v1alpha1.Health
	HealthSince                           time.Time
}

func TestWhatAnEarlierReleaseStoredIsCarriedToItsEnd(t *testing.T) {
	file, err := os.Open("testdata/departures-44cb156.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	decoder, phases := json.NewDecoder(file), map[v1alpha1.Phase]bool{}
	// A field that this release does not know would be lost at its next write.
	decoder.DisallowUnknownFields()
	for line := 1; decoder.More(); line++ {
		var s saved
		if err := decoder.Decode(&s); err != nil {
			t.Fatalf("line %d: %v", line, err)
		}
		for _, d := range s.Departures {
			phases[d.Status.Phase] = true
		}
		t.Run(fmt.Sprint(line, " ", s.Story), func(t *testing.T) { s.resume(t).carryToTheEnd(s) })
	}
	for _, phase := range []v1alpha1.Phase{
		v1alpha1.PhaseWaiting, v1alpha1.PhaseDeregistering, v1alpha1.PhaseDraining, v1alpha1.PhaseEvicting,
		v1alpha1.PhaseReleased, v1alpha1.PhaseDone, v1alpha1.PhaseCancelled,
	} {
		if !phases[phase] {
			t.Errorf("no Departure was saved in the phase %s", phase)
		}
	}
}

// resume returns the cluster as a new leader finds it.
func (s saved) resume(t *testing.T) *cluster {
	m := newModel(t, 3, 3, nlbLocal)
	m.departures = slices.Clone(s.Departures)
	m.changeNode("n1", func(n *model.Node) {
		if n.Cordoned, n.Tainted = s.Cordoned, s.Tainted; s.Labelled {
			n.Exclusion = model.Ours
		}
	})
	m.changePod("p1", func(p *model.Pod) {
		p.Terminating, p.TerminatingSince = !s.TerminatingSince.IsZero(), s.TerminatingSince
	})
	if s.Hook != nil {
		m.hooks["n1"] = s.Hook
	}
	if s.PodGone {
		delete(m.pods, "p1")
	}
	if s.NodeGone {
		m.terminate("n1")
	}
	target := m.balancers[0].targets["i-n1"]
	target.health, target.since, target.keptOut = s.Health, s.HealthSince, !s.Health.Registered()
	if target.keptOut {
		target.stopped = s.HealthSince
	}
	m.pass(s.Now.Sub(m.now))
	m.crash()
	return m
}

// carryToTheEnd plays whoever removes the node or pod, and goes on as soon as offramp lets it.
func (m *cluster) carryToTheEnd(s saved) {
	for end := m.now.Add(20 * time.Minute); m.now.Before(end) && len(unfinished(m.departures)) > 0; m.runIn(10*time.Second, 10*time.Second) {
		for _, d := range unfinished(m.departures) {
			m.goOn(&d)
		}
	}
	m.checkNothingLeft(nil)
	for i, d := range m.departures {
		// Those that had ended have no verdict, since that release gave none.
		ended := i < len(s.Departures) && s.Departures[i].Finished()
		forced := d.Status.Release != nil && d.Status.Release.Reason.Forced()
		// That release had deregistered a rollout's node, which has to come back.
		risky := d.Status.Risk != nil && d.Status.Risk.Reason != v1alpha1.ReasonReturnedEmpty
		if forced || !ended && (d.Status.Verdict == "" || risky) {
			m.t.Fatalf("%s ends with the release %+v, the verdict %q and the risk %+v", d.Name, d.Status.Release, d.Status.Verdict, d.Status.Risk)
		}
	}
}

func (m *cluster) goOn(d *v1alpha1.Departure) {
	pod, runs := m.pods[d.Spec.Subject.UID]
	switch released := d.Status.Release != nil; {
	case runs && pod.Terminating && released:
		delete(m.pods, pod.UID)
	case runs && !pod.Terminating && d.Status.GateOpenedAt != nil:
		m.startStopping(pod.UID)
	case !model.IsNode(d) || !released:
	case model.IsRemoval(d):
		m.terminate("n1")
	default:
		m.uncordon("n1")
	}
}
