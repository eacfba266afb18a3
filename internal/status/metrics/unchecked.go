package metrics

import (
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
)

// Request is a kind of request that a webhook looks at.
type Request string

// The kinds of request. A creation is that of an ingress pod, which is to get its stop hook.
const (
	Eviction Request = "eviction"
	Deletion Request = "deletion"
	Cordon   Request = "cordon"
	Creation Request = "creation"
)

// Lapse is why a request passed unchecked.
type Lapse string

// The lapses. Down is found out afterwards.
const (
	Fault    Lapse = "Fault"
	NoLeader Lapse = "NoLeader"
	Down     Lapse = "Down"
)

// Unchecked counts a request that passed, though it may have had to be held.
func (m *Metrics) Unchecked(request Request, lapse Lapse, of *corev1.ObjectReference) {
	m.unchecked.WithLabelValues(string(request), string(lapse)).Inc()
	object := strings.ToValidUTF8(path.Join(strings.ToLower(of.Kind), of.Namespace, of.Name), "")
	l := &m.lapses
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest = append(slices.Clone(l.latest[max(0, len(l.latest)-mostLapses+1):]),
		recentLapse{[3]string{string(request), string(lapse), object}, time.Now()})
}

const mostLapses = 20

// lapses lets an alert name what has passed.
type lapses struct {
	desc   *prometheus.Desc
	mu     sync.Mutex
	latest []recentLapse
}

type recentLapse struct {
	labels [3]string
	at     time.Time
}

func (l *lapses) collect(samples chan<- prometheus.Metric) {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := map[[3]string]float64{}
	for _, lapse := range l.latest {
		if time.Since(lapse.at) < recently {
			counts[lapse.labels]++
		}
	}
	for labels, n := range counts {
		samples <- prometheus.MustNewConstMetric(l.desc, prometheus.GaugeValue, n, labels[:]...)
	}
}

func (m *Metrics) startUncheckedAtZero() {
	for _, request := range []Request{Eviction, Deletion, Cordon, Creation} {
		for _, lapse := range []Lapse{Fault, NoLeader, Down} {
			m.unchecked.WithLabelValues(string(request), string(lapse))
		}
	}
}
