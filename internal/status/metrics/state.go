package metrics

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const scrapeTimeout = 2 * time.Second

// Source has the state, which every replica reports alike.
type Source interface {
	Snapshot(ctx context.Context) (view.Snapshot, error)
}

type stateMetrics struct {
	from    Source
	objects objectMetrics

	departures, holds, oldest, healthy, floor, out, observed, owed, restoring, paused *prometheus.Desc
	findings, workloads                                                               *prometheus.Desc
}

func (m *Metrics) newState(from Source) (s stateMetrics) {
	gauge := m.newGauge
	s.from = from
	s.departures = gauge("offramp_departures", "Unfinished departures.", "kind", "phase")
	s.holds = gauge("offramp_holds", "Departures that are keeping a drain, a rollout or a scale-in waiting.", "kind")
	s.oldest = gauge("offramp_oldest_hold_age_seconds",
		"Age of the oldest of those, leaving out the nodes that wait for a long job. 0 with none.")
	s.healthy = gauge("offramp_balancer_healthy_targets", "Targets that AWS last called healthy.", "balancer")
	s.floor = gauge("offramp_balancer_floor_targets", "Healthy targets that a cordon must leave.", "balancer")
	s.out = gauge("offramp_balancer_removed_targets", "Targets that offramp is keeping out.", "balancer")
	s.observed = gauge("offramp_balancer_observed", "1 if the last read of the balancer succeeded, else 0.", "balancer")
	s.owed = gauge("offramp_registrations_owed", "Targets that an undo would have to register again.")
	s.restoring = gauge("offramp_oldest_restoration_age_seconds",
		"For how long offramp has been trying to register a target again. 0 with none.")
	s.paused = gauge("offramp_paused", "1 while offramp is paused, else 0.")
	s.findings = gauge("offramp_findings", "The doctor's findings.", "id", "severity")
	s.workloads = gauge("offramp_workloads", "Workloads behind a balancer, by whether they are protected in a rollout "+
		"and an eviction, and by the gap that `offramp coverage` names. That is empty for none.", "protected", "gap")
	s.objects = m.newObjects()
	return s
}

// collect leaves the state out while the cache is not ready.
func (s stateMetrics) collect(samples chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	snapshot, err := s.from.Snapshot(ctx)
	if err != nil {
		return
	}
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		samples <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	set(s.paused, oneIf(snapshot.Paused()))
	findings := map[[2]string]float64{}
	for _, f := range snapshot.Report.Findings {
		findings[[2]string{f.ID, string(f.Severity)}]++
	}
	for labels, n := range findings {
		set(s.findings, n, labels[:]...)
	}
	coverage := snapshot.Coverage()
	workloads := map[[2]string]float64{{"true", ""}: float64(coverage.Omitted)}
	for _, w := range coverage.Items {
		workloads[[2]string{strconv.FormatBool(w.Protected), string(w.Gap)}]++
	}
	for labels, n := range workloads {
		set(s.workloads, n, labels[:]...)
	}
	for _, b := range snapshot.OfBalancers() {
		if b.Read {
			set(s.healthy, float64(b.Healthy), b.Name)
			set(s.floor, float64(b.Floor), b.Name)
			set(s.out, float64(b.Removed), b.Name)
			set(s.observed, oneIf(b.Problem == ""), b.Name)
		}
	}
	s.collectDepartures(snapshot, set)
	s.collectUndos(snapshot, set)
	s.objects.collect(snapshot, set)
}

// setter emits one sample.
type setter = func(desc *prometheus.Desc, value float64, labels ...string)

func (s stateMetrics) collectUndos(snapshot view.Snapshot, set setter) {
	var owed float64
	var restoring time.Duration
	for i := range snapshot.Departures {
		d := &snapshot.Departures[i]
		for _, t := range d.Status.Targets {
			owed += oneIf(t.Owed && !d.Finished())
			if t.State == v1alpha1.TargetRestoring && t.RestoringAt != nil && !d.Finished() {
				restoring = max(restoring, snapshot.Now.Sub(t.RestoringAt.Time))
			}
		}
	}
	set(s.owed, owed)
	set(s.restoring, restoring.Seconds())
}

func (s stateMetrics) collectDepartures(snapshot view.Snapshot, set setter) {
	type kindAndPhase struct {
		kind  string
		phase v1alpha1.Phase
	}
	departures, holds := map[kindAndPhase]float64{}, map[string]float64{}
	var oldest time.Duration
	for i := range snapshot.Departures {
		d := &snapshot.Departures[i]
		kind := string(d.Spec.Subject.Kind)
		departures[kindAndPhase{kind, d.Status.Phase}]++
		if since, held := view.HeldSince(d); held {
			if holds[kind]++; d.Status.Reason != v1alpha1.ReasonLettingFinish {
				oldest = max(oldest, snapshot.Now.Sub(since))
			}
		}
	}
	set(s.oldest, oldest.Seconds())
	for _, kind := range kinds {
		set(s.holds, holds[kind], kind)
		for _, phase := range []v1alpha1.Phase{v1alpha1.PhaseWaiting, v1alpha1.PhaseDeregistering, v1alpha1.PhaseDraining,
			v1alpha1.PhaseEvicting, v1alpha1.PhaseReleased} {
			set(s.departures, departures[kindAndPhase{kind, phase}], kind, string(phase))
		}
	}
}
