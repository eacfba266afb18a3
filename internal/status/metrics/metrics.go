// Package metrics has offramp's own Prometheus metrics. A label that names an object is only on gauges, whose series
// go with what they tell of.
package metrics

import (
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// Description is a metric's entry in the reference.
type Description struct {
	Name, Type, Help string
	Labels           []string
}

// Metrics counts what this replica does, and reads the state at each scrape.
type Metrics struct {
	// Descriptions has every metric, in the reference's order.
	Descriptions []Description
	collectors   []prometheus.Collector
	scraped      []*prometheus.Desc

	state  stateMetrics
	lapses lapses
	// hadUnhooked belongs to the one caller of Unhooked.
	hadUnhooked map[string]int
	// denied has the IAM actions whose last call was denied.
	denied sync.Map

	finished, exposure, releases, early, atRisk, deferrals, calls, messages, notifications,
	unchecked, afterStop *prometheus.CounterVec
	waits, phases, webhooks,
	messageAge *prometheus.HistogramVec
	leader, reachable, unhooked, unhookedOf *prometheus.GaugeVec
}

var (
	kinds       = []string{string(v1alpha1.SubjectNode), string(v1alpha1.SubjectPod)}
	waitBuckets = []float64{1, 5, 10, 20, 30, 60, 120, 180, 300, 450, 600, 900, 1800, 3600, 7200}

	deferralReasons = []v1alpha1.Reason{v1alpha1.ReasonFloorReached, v1alpha1.ReasonAwaitingCapacity,
		v1alpha1.ReasonAwaitingTurn, v1alpha1.ReasonDisruptionBudget}
	// Whoever creates a Departure names its cause, so any other counts as "Other".
	knownCauses = []v1alpha1.CauseType{
		v1alpha1.CauseCordon, v1alpha1.CauseEviction, v1alpha1.CauseRollout, v1alpha1.CauseTermination,
		v1alpha1.CauseLifecycleHook, v1alpha1.CauseAutoscaler, v1alpha1.CauseKarpenter, v1alpha1.CauseNodeDeletion,
		v1alpha1.CauseTaint, v1alpha1.CauseSpot, v1alpha1.CauseMaintenance, v1alpha1.CauseRebalance,
		v1alpha1.CauseShutdown, v1alpha1.CauseNodeRemoval, v1alpha1.CauseManual, v1alpha1.CauseInstanceGone,
		v1alpha1.CauseNodeChosen,
	}
)

// New returns a collector, to be registered.
func New(from Source) *Metrics {
	m := &Metrics{}
	m.state = m.newState(from)
	m.finished = m.counter("offramp_departures_finished_total",
		"Departures that have finished. The outcome is the reason of the release, or Cancelled or Observed.", "kind", "cause",
		"outcome")
	m.exposure = m.counter("offramp_exposure_seconds_total",
		"In observe mode, time for which a balancer sent to a stopped target or, with no witness, may have.", "kind")
	m.afterStop = m.counter("offramp_connections_after_stop_total", "Connections that a witness saw a balancer open "+
		"to a node or pod that had been let go. The mode is enforce or observe.", "kind", "mode")
	m.releases = m.counter("offramp_releases_total", "Departures released.", "kind", "reason")
	m.early = m.counter("offramp_early_releases_total",
		"Releases before quiet, after which requests may have been dropped.", "kind", "reason")
	m.atRisk = m.counter("offramp_departures_at_risk_total",
		"Departures whose verdict became AtRisk, so that requests may have been lost.", "kind", "reason")
	m.deferrals = m.counter("offramp_floor_deferrals_total",
		"Times that a departure began to wait for the floor, or for a disruption budget.", "kind", "reason")
	m.waits = m.histogram("offramp_release_duration_seconds", "Time from the start of a departure to its release.",
		waitBuckets, "kind")
	m.phases = m.histogram("offramp_phase_duration_seconds", "Time that a departure spent in a phase.",
		waitBuckets, "kind", "phase")
	m.calls = m.counter("offramp_aws_calls_total",
		"Attempts at AWS calls. The result is ok, throttled, denied, refused (another 4xx) or failed.", "service",
		"operation", "result")
	m.webhooks = m.histogram("offramp_webhook_duration_seconds",
		"Time to answer the API server, which gives up after 2 s.",
		[]float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2}, "webhook")
	m.unchecked = m.counter("offramp_unchecked_requests_total", "Requests that passed a webhook, "+
		"though they may have had to be held. The request is eviction, deletion, cordon or creation. The reason is Fault, "+
		"NoLeader or Down.", "request", "reason")
	m.messages = m.counter("offramp_queue_messages_total",
		"Messages from the queue. The result is stored, foreign, ignored, malformed or failed.", "result")
	m.messageAge = m.histogram("offramp_queue_message_age_seconds",
		"Time that a message had spent in the queue when it was handled.", []float64{.5, 1, 2, 5, 10, 20, 30, 60, 120, 600})
	m.notifications = m.counter("offramp_notifications_total",
		"Notifications. The result is sent, failed, or dropped because too many were waiting.", "result")
	m.leader = m.gauge("offramp_leader", "1 on the replica that acts, else 0.")
	m.reachable = m.gauge("offramp_webhook_reachable",
		"1 if the API server called the gate at the last check, else 0. Only the leader reports it.")
	m.unhooked = m.gauge("offramp_unhooked_pods", "Ready protected pods that lack a stop hook, "+
		"which their successors would get, and so are only partly protected. Only the leader reports it.")
	m.unhookedOf = m.gauge("offramp_workload_unhooked_pods", "The same, for each workload that has any.", "object")
	m.lapses.desc = m.newGauge("offramp_recent_unchecked_requests",
		"Requests that passed unchecked in the last 5 minutes, up to 20, with their node or pod.",
		"request", "reason", "object")

	// A counter that began at 1 would show no increase.
	m.leader.WithLabelValues()
	m.startUncheckedAtZero()
	for _, kind := range kinds {
		for _, reason := range v1alpha1.ForcedReasons {
			m.early.WithLabelValues(kind, string(reason))
		}
		for _, reason := range v1alpha1.RiskReasons {
			m.atRisk.WithLabelValues(kind, string(reason))
		}
		for _, reason := range deferralReasons {
			m.deferrals.WithLabelValues(kind, string(reason))
		}
		m.waits.WithLabelValues(kind)
		m.afterStop.WithLabelValues(kind, string(settings.ModeEnforce))
		m.afterStop.WithLabelValues(kind, string(settings.ModeObserve))
	}
	return m
}

func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	m.collectors, m.Descriptions = append(m.collectors, vec),
		append(m.Descriptions, Description{name, "counter", help, labels})
	return vec
}

// gauge is a vector even with no label, so that a replica which has not set it reports nothing.
func (m *Metrics) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	m.collectors, m.Descriptions = append(m.collectors, vec),
		append(m.Descriptions, Description{name, "gauge", help, labels})
	return vec
}

// newGauge is for one that is worked out at each scrape.
func (m *Metrics) newGauge(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc(name, help, labels, nil)
	m.scraped, m.Descriptions = append(m.scraped, desc), append(m.Descriptions, Description{name, "gauge", help, labels})
	return desc
}

func (m *Metrics) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	m.collectors, m.Descriptions = append(m.collectors, vec),
		append(m.Descriptions, Description{name, "histogram", help, labels})
	return vec
}

// Moved counts a step of a departure that has been stored.
func (m *Metrics) Moved(before v1alpha1.DepartureStatus, d *v1alpha1.Departure) {
	kind, status := string(d.Spec.Subject.Kind), d.Status
	if release := status.Release; release != nil && before.Release == nil {
		m.releases.WithLabelValues(kind, string(release.Reason)).Inc()
		m.waits.WithLabelValues(kind).Observe(release.At.Sub(d.CreationTimestamp.Time).Seconds())
		if view.Early(d) {
			m.early.WithLabelValues(kind, string(release.Reason)).Inc()
		}
	}
	if status.Risk != nil && before.Risk == nil {
		m.atRisk.WithLabelValues(kind, string(status.Risk.Reason)).Inc()
	}
	if status.Phase != before.Phase && before.PhaseSince != nil && status.PhaseSince != nil {
		m.phases.WithLabelValues(kind, string(before.Phase)).Observe(status.PhaseSince.Sub(before.PhaseSince.Time).Seconds())
	}
	if status.Phase == v1alpha1.PhaseWaiting && status.Reason != before.Reason &&
		slices.Contains(deferralReasons, status.Reason) {
		m.deferrals.WithLabelValues(kind, string(status.Reason)).Inc()
	}
	if d.Finished() && before.FinishedAt == nil {
		m.ended(d)
	}
	m.arrived(&before, d)
}

func (m *Metrics) arrived(before *v1alpha1.DepartureStatus, d *v1alpha1.Departure) {
	mode := settings.ModeEnforce
	if d.Status.Exposure != nil {
		mode = settings.ModeObserve
	}
	counted, _ := before.ArrivedAfterStop()
	arrived, _ := d.Status.ArrivedAfterStop()
	m.afterStop.WithLabelValues(string(d.Spec.Subject.Kind), string(mode)).Add(float64(max(0, arrived-counted)))
}

// Message counts one from the queue. sentAt may be zero.
func (m *Metrics) Message(result string, sentAt time.Time) {
	if m.messages.WithLabelValues(result).Inc(); !sentAt.IsZero() {
		m.messageAge.WithLabelValues().Observe(time.Since(sentAt).Seconds())
	}
}

// Notification counts one.
func (m *Metrics) Notification(result string) { m.notifications.WithLabelValues(result).Inc() }

// WebhookAnswered is to be deferred, with the time at which the request came.
func (m *Metrics) WebhookAnswered(webhook string, began time.Time) {
	m.webhooks.WithLabelValues(webhook).Observe(time.Since(began).Seconds())
}

// Leading records that this replica has become the one that acts.
func (m *Metrics) Leading() { m.leader.WithLabelValues().Set(1) }

// WebhookChecked records the outcome of the latest check.
func (m *Metrics) WebhookChecked(reachable bool) { m.reachable.WithLabelValues().Set(oneIf(reachable)) }

// Unhooked records how many pods of each workload only the gate protects.
func (m *Metrics) Unhooked(byWorkload map[string]int) {
	var all int
	for workload := range m.hadUnhooked {
		if byWorkload[workload] == 0 {
			m.unhookedOf.DeleteLabelValues(workload)
		}
	}
	for workload, pods := range byWorkload {
		all += pods
		m.unhookedOf.WithLabelValues(workload).Set(float64(pods))
	}
	m.hadUnhooked = byWorkload
	m.unhooked.WithLabelValues().Set(float64(all))
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Describe is part of prometheus.Collector.
func (m *Metrics) Describe(descriptions chan<- *prometheus.Desc) {
	for _, c := range m.collectors {
		c.Describe(descriptions)
	}
	for _, d := range m.scraped {
		descriptions <- d
	}
}

// Collect is part of prometheus.Collector.
func (m *Metrics) Collect(samples chan<- prometheus.Metric) {
	for _, c := range m.collectors {
		c.Collect(samples)
	}
	m.state.collect(samples)
	m.lapses.collect(samples)
}

func (m *Metrics) ended(d *v1alpha1.Departure) {
	kind, status := string(d.Spec.Subject.Kind), d.Status
	cause := status.Cause
	if !slices.Contains(knownCauses, cause) {
		cause = "Other"
	}
	m.finished.WithLabelValues(kind, string(cause), view.Outcome(d)).Inc()
	if status.Exposure != nil {
		m.exposure.WithLabelValues(kind).Add(float64(max(0, status.Exposure.Seconds)))
	}
}
