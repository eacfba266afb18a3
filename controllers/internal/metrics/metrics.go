// Package metrics has offramp's own Prometheus metrics.
package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

const scrapeTimeout = 2 * time.Second

// Metrics counts releases on the leader, and reads the state from the cache at each scrape.
type Metrics struct {
	cache      client.Reader
	releases   *prometheus.CounterVec
	messages   *prometheus.CounterVec
	waits      *prometheus.HistogramVec
	reachable  *prometheus.GaugeVec
	unhooked   *prometheus.GaugeVec
	departures *prometheus.Desc
	healthy    *prometheus.Desc
}

// New returns a collector, to be registered.
func New(cache client.Reader) *Metrics {
	return &Metrics{
		cache: cache,
		releases: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "offramp_releases_total", Help: "Departures released, by kind of subject and reason.",
		}, []string{"kind", "reason"}),
		messages: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "offramp_queue_messages_total", Help: "Messages received from the queue, by what became of them.",
		}, []string{"result"}),
		waits: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "offramp_release_duration_seconds", Help: "Time from the start of a departure to its release.",
			Buckets: []float64{1, 5, 10, 20, 30, 60, 120, 180, 300, 450, 600, 900, 1800, 3600},
		}, []string{"kind"}),
		// Vectors with no labels, so that a replica which does not check reports nothing.
		unhooked: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "offramp_unhooked_pods", Help: "Ready ingress pods behind a balancer that have no stop hook.",
		}, nil),
		reachable: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "offramp_webhook_reachable", Help: "1 if the API server called the gate at the leader's last check, else 0.",
		}, nil),
		departures: prometheus.NewDesc("offramp_departures", "Unfinished departures, by kind of subject and phase.", []string{"kind", "phase"}, nil),
		healthy:    prometheus.NewDesc("offramp_balancer_healthy_targets", "Targets that AWS last called healthy.", []string{"balancer"}, nil),
	}
}

// Released counts a release that has been stored.
func (m *Metrics) Released(d *v1alpha1.Departure) {
	kind, release := string(d.Spec.Subject.Kind), d.Status.Release
	m.releases.WithLabelValues(kind, string(release.Reason)).Inc()
	m.waits.WithLabelValues(kind).Observe(release.At.Sub(d.CreationTimestamp.Time).Seconds())
}

// Message counts one from the queue.
func (m *Metrics) Message(result string) { m.messages.WithLabelValues(result).Inc() }

// WebhookChecked records the outcome of the latest check.
func (m *Metrics) WebhookChecked(reachable bool) {
	value := 0.0
	if reachable {
		value = 1
	}
	m.reachable.WithLabelValues().Set(value)
}

// Unhooked records how many pods only the gate protects.
func (m *Metrics) Unhooked(pods int) { m.unhooked.WithLabelValues().Set(float64(pods)) }

// Describe is part of prometheus.Collector.
func (m *Metrics) Describe(descriptions chan<- *prometheus.Desc) {
	m.releases.Describe(descriptions)
	m.messages.Describe(descriptions)
	m.waits.Describe(descriptions)
	m.reachable.Describe(descriptions)
	m.unhooked.Describe(descriptions)
	descriptions <- m.departures
	descriptions <- m.healthy
}

// Collect is part of prometheus.Collector. It leaves the state out while the cache is not ready.
func (m *Metrics) Collect(samples chan<- prometheus.Metric) {
	m.releases.Collect(samples)
	m.messages.Collect(samples)
	m.waits.Collect(samples)
	m.reachable.Collect(samples)
	m.unhooked.Collect(samples)

	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	var departures v1alpha1.DepartureList
	if m.cache.List(ctx, &departures, client.UnsafeDisableDeepCopy) == nil {
		m.collectDepartures(samples, departures.Items)
	}
	var balancers v1alpha1.BalancerList
	if m.cache.List(ctx, &balancers, client.UnsafeDisableDeepCopy) == nil {
		for _, b := range balancers.Items {
			if len(b.Status.Conditions) > 0 {
				samples <- prometheus.MustNewConstMetric(m.healthy, prometheus.GaugeValue, float64(b.Status.Healthy), b.Name)
			}
		}
	}
}

func (m *Metrics) collectDepartures(samples chan<- prometheus.Metric, departures []v1alpha1.Departure) {
	phases := []v1alpha1.Phase{v1alpha1.PhaseWaiting, v1alpha1.PhaseDeregistering, v1alpha1.PhaseDraining, v1alpha1.PhaseEvicting, v1alpha1.PhaseReleased}
	for _, kind := range []v1alpha1.SubjectKind{v1alpha1.SubjectNode, v1alpha1.SubjectPod} {
		for _, phase := range phases {
			count := 0.0
			for i := range departures {
				if departures[i].Spec.Subject.Kind == kind && departures[i].Status.Phase == phase {
					count++
				}
			}
			samples <- prometheus.MustNewConstMetric(m.departures, prometheus.GaugeValue, count, string(kind), string(phase))
		}
	}
}
