package core_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/evidence"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// traffic is what a target gets, by the time since its departure began.
type traffic struct {
	// It arrives every gap until ends, and once more at straggler.
	gap, ends, straggler time.Duration
	// closes is when its last connection does.
	closes time.Duration
	// dies, unless zero, is when the agent does.
	dies             time.Duration
	blind, untracked bool
}

func withAgent(t *testing.T, s shape) *cluster {
	m := newModel(t, 3, 2, s)
	m.settings.Witness, m.watches = true, map[string][]v1alpha1.Watch{}
	b := m.balancers[0]
	b.Traffic, b.Addresses = &v1alpha1.Traffic{Ports: []int32{30080}, Pooled: s.kind == v1alpha1.KindALB, CheckPort: 10256}, []string{"fd00::ff"}
	for name := range m.nodes {
		m.changeNode(name, func(n *model.Node) { n.Address = "10.0.0." + name[1:] })
	}
	return m
}

// witness plays the agent for so long, and returns when the subject was released, or zero.
func (m *cluster) witness(subject string, flow traffic, period time.Duration) (released time.Duration) {
	began, report := m.now, v1alpha1.Report{Since: *model.Stamp(m.now), Sighted: !flow.blind && !flow.untracked}
	for m.run(time.Second); m.now.Sub(began) < period; m.run(time.Second) {
		d, elapsed := m.of(subject), m.now.Sub(began)
		if d.Status.Release != nil {
			released = cmp.Or(released, d.Status.Release.At.Sub(began))
		}
		arrives := !flow.blind && (elapsed <= flow.ends && elapsed%cmp.Or(flow.gap, time.Second) == 0 || elapsed == flow.straggler)
		if arrives {
			report.Arrivals, report.LastTrafficAt, report.PauseMillis = report.Arrivals+1, model.Stamp(m.now), int32(flow.gap.Milliseconds()) //nolint:gosec // a small number
		}
		if report.CountedAt, report.Open, report.EmptyCounts = model.Stamp(m.now), 0, report.EmptyCounts+1; elapsed <= flow.closes && report.Sighted {
			report.Open, report.EmptyCounts = 1, 0
		}
		for _, watch := range m.watches[d.Name] {
			if report.TargetRef = watch.TargetRef; watch.StoppedAt != nil {
				report.OpenAtStop = cmp.Or(report.OpenAtStop, new(report.Open))
				report.ArrivedAfterStop = new(*cmp.Or(report.ArrivedAfterStop, new(int32)) + int32(model.OneIf(arrives))) //nolint:gosec // 0 or 1
			}
			if flow.dies == 0 || elapsed < flow.dies {
				m.witnessed = v1alpha1.WitnessStatus{At: model.Stamp(m.now), Reports: []v1alpha1.Report{report}}
			}
		}
	}
	return released
}

func TestWhatEvidenceDoesToAHold(t *testing.T) {
	const s, evidenced, timed = time.Second, v1alpha1.DecidedByEvidence, v1alpha1.DecidedByTimer
	for name, test := range map[string]struct {
		shape     shape
		subject   string
		flow      traffic
		after     time.Duration
		decidedBy v1alpha1.Decider
	}{
		"traffic after settle puts quiet off":       {nlbLocal, "p1", traffic{ends: 180 * s}, 183 * s, evidenced},
		"a thin stream gets a longer silence":       {nlbLocal, "p1", traffic{gap: 7 * s, ends: 140 * s}, 168 * s, evidenced},
		"silence does not shorten settle":           {nlbLocal, "p1", traffic{ends: 5 * s}, nlbSettle, timed},
		"nor does it drain a node before settle":    {nlbCluster, "n3", traffic{ends: 5 * s}, nlbSettle, evidenced},
		"sparse traffic slows a hold only a little": {nlbLocal, "p1", traffic{gap: 50 * s, ends: 100 * s}, 130 * s, evidenced},
		"endless traffic is held up to the ceiling": {nlbLocal, "p1", traffic{ends: time.Hour}, 8 * time.Minute, evidenced},
		"a pooled connection that never rests":      {albIP, "p1", traffic{ends: time.Hour}, 3 * time.Minute, evidenced},
		"a node is drained with its last connection": {
			nlbCluster, "n3", traffic{ends: 110 * s, closes: 150 * s}, 152 * s, evidenced,
		},
		"but not behind an ALB, whose connections rest": {
			shape{v1alpha1.KindALB, v1alpha1.PolicyCluster, v1alpha1.TargetTypeInstance}, "n3", traffic{ends: 5 * s}, drainingTime, timed,
		},
		"a blind witness counts for nothing":         {nlbCluster, "n3", traffic{blind: true}, drainingTime, timed},
		"nor does one that saw no older connection":  {nlbCluster, "n3", traffic{untracked: true, ends: 60 * s}, drainingTime, timed},
		"nor does one that has died":                 {nlbCluster, "n3", traffic{ends: 5 * s, dies: 60 * s}, drainingTime, timed},
		"one that has just died is waited for a bit": {nlbLocal, "p1", traffic{ends: 5 * s, dies: 115 * s}, 134 * s, timed},
	} {
		t.Run(name, func(t *testing.T) {
			m := withAgent(t, test.shape)
			m.changePod("p1", func(p *model.Pod) { p.Hooked = false })
			m.seenEmpty = test.decidedBy == evidenced
			if test.subject == "p1" {
				m.roll("p1")
			} else {
				m.drain(test.subject)
			}
			released := m.witness(test.subject, test.flow, test.after+2*slack)
			if status := m.of(test.subject).Status; released < test.after || released > test.after+slack || status.Targets[0].DecidedBy != test.decidedBy {
				t.Errorf("released after %s by %q; want %s by %s: %s", released, status.Targets[0].DecidedBy, test.after, test.decidedBy, status.Message)
			}
		})
	}
}

func TestAQuietNodeWithNoPodIsDrainedUnderLocalAlone(t *testing.T) {
	for s, after := range map[shape]time.Duration{nlbLocal: nlbSettle + time.Minute, nlbCluster: drainingTime} {
		m := newModel(t, 3, 2, s)
		m.drain("n1")
		began := m.now
		m.run(nlbSettle + time.Minute)
		delete(m.pods, "p1")
		m.run(drainingTime)
		d := m.of("n1")
		if waited := d.Status.Release.At.Sub(began); waited < after || waited > after+slack || d.Status.Targets[0].Returns > 0 {
			t.Errorf("under %s it is released after %s, with %+v", s.policy, waited, d.Status.Targets)
		}
	}
}

func TestTrafficAfterTheStopIsOnTheReceiptAndAtRisk(t *testing.T) {
	for straggler, verdict := range map[time.Duration]v1alpha1.Verdict{0: v1alpha1.VerdictClean, nlbSettle + 10*time.Second: v1alpha1.VerdictAtRisk} {
		m := withAgent(t, nlbCluster)
		m.seenEmpty = true
		m.drain("n3")
		m.witness("n3", traffic{ends: 100 * time.Second, straggler: straggler}, 5*time.Minute)
		d := m.of("n3")
		receipt := d.Status.Targets[0].Receipt
		if d.Status.Verdict != verdict || !receipt.WatchEnded || len(m.watches[d.Name]) > 0 || *receipt.OpenAtStop != 0 ||
			int(*receipt.ArrivedAfterStop) != model.OneIf(straggler > 0) {
			t.Errorf("the verdict is %s, and the receipt %+v", d.Status.Verdict, receipt)
		}
		lags := evidence.LagsOf(d)[m.balancers[0].BalancerRef]
		if want := cmp.Or(straggler, 100*time.Second); (v1alpha1.LongestLag(lags)-want).Abs() > slack || len(evidence.Latest(lags, lags)) != 1 {
			t.Errorf("the lags are %v; want one of %s", lags, want)
		}
	}
}

func TestALagBeyondSettleRaisesItWithinTheLimits(t *testing.T) {
	for lag, settle := range map[time.Duration]time.Duration{nlbSettle: nlbSettle, 128 * time.Second: 161 * time.Second, time.Hour: 3 * time.Minute} {
		m := newModel(t, 3, 2, nlbLocal)
		m.balancers[0].LongestLag = lag
		m.roll("p1")
		began := m.now
		m.run(settle + slack)
		if release := m.of("p1").Status.Release; release == nil || release.At.Sub(began) < settle {
			t.Errorf("with a lag of %s, the release is %v", lag, release)
		}
	}
}

func TestATargetIsNotWatchedWhereTheClustersCallersWouldCount(t *testing.T) {
	m := withAgent(t, albIP)
	m.balancers[0].Addresses = nil
	m.roll("p1")
	if m.run(slack); len(m.watches[m.of("p1").Name]) > 0 {
		t.Errorf("it is watched: %+v", m.watches)
	}
}

func TestASleepingPodWhoseDeregistrationIsReadLateIsQuietOnlyBeforeAWitness(t *testing.T) {
	const late = 10 * time.Second
	for _, blind := range []bool{false, true} {
		m := withAgent(t, albIP)
		applications(m, albSettle+3*time.Second)
		m.roll("p1")
		m.witness("p1", traffic{ends: time.Minute, blind: blind}, slack)
		m.startStopping("p1")
		m.cloudSync()
		m.pass(late)
		if released := m.witness("p1", traffic{ends: time.Second, blind: blind}, albSettle-late+3*time.Second); (released == 0) != blind {
			t.Errorf("with a blind witness: %t, it is released after %s: %s", blind, released, m.of("p1").Status.Message)
		}
	}
}

func TestASleepingPodIsAtRiskOnlyForTrafficThatOutlastsSettle(t *testing.T) {
	const sleep = albSettle + 3*time.Second
	for ends, want := range map[time.Duration]v1alpha1.Verdict{albSettle - 2*time.Second: v1alpha1.VerdictClean, sleep: v1alpha1.VerdictAtRisk} {
		m := withAgent(t, albIP)
		applications(m, sleep)
		m.roll("p1")
		m.witness("p1", traffic{ends: time.Minute}, slack)
		m.startStopping("p1")
		m.cloudSync()
		m.witness("p1", traffic{gap: 2 * time.Second, ends: ends}, sleep+time.Second)
		if status := m.of("p1").Status; status.Verdict != want {
			t.Errorf("with traffic for %s, the verdict is %q: %s", ends, status.Verdict, status.Message)
		}
	}
}
