package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/history"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// recently is how long something that has happened keeps its series, and so its alert.
const recently = 5 * time.Minute

// objectMetrics name a node or a workload. A workload stands for its pods, which can go by the hundred.
type objectMetrics struct {
	hold, outage, cordon, restoring, early, afterStop, verdicts *prometheus.Desc
}

func (m *Metrics) newObjects() (o objectMetrics) {
	o.hold = m.newGauge("offramp_hold_age_seconds", "Age of the oldest hold of a node or a workload, but for long jobs. "+
		"The object is as in node/node-3, or shop/deployment/cart.", "object")
	o.outage = m.newGauge("offramp_outage_ahead_seconds",
		"Time until a hold ends with no other pod to serve, unless a replacement starts.", "object", "node")
	o.cordon = m.newGauge("offramp_cordon_age_seconds",
		"For how long a cordon has kept a node out of its balancers, with no hold going on.", "object")
	o.restoring = m.newGauge("offramp_restoration_age_seconds",
		"For how long offramp has been trying to register one of its targets again.", "object")
	o.early = m.newGauge("offramp_recent_early_releases", "Releases before quiet in the last 5 minutes.",
		"kind", "object", "reason")
	o.afterStop = m.newGauge("offramp_recent_connections_after_stop",
		"Connections that a witness saw arrive after a stop, for held departures with such traffic in the last 5 minutes.",
		"kind", "object")
	o.verdicts = m.newGauge("offramp_verdicts",
		"Departures that ended in the last 24 hours. The workload is as in shop/deployment/cart, or nodes.",
		"workload", "verdict")
	return o
}

// series gathers the samples of many departures.
type series map[seriesKey]float64

type seriesKey struct {
	desc   *prometheus.Desc
	labels [3]string
	count  int
}

func keyOf(desc *prometheus.Desc, labels ...string) seriesKey {
	key := seriesKey{desc: desc, count: len(labels)}
	copy(key.labels[:], labels)
	return key
}

func (s series) longest(key seriesKey, d time.Duration) { s[key] = max(s[key], d.Seconds()) }

func (o objectMetrics) collect(snapshot view.Snapshot, set setter) {
	all, dayAgo := series{}, snapshot.Now.Add(-24*time.Hour)
	for i := range snapshot.Departures {
		d := &snapshot.Departures[i]
		if !d.Finished() {
			o.addUnfinished(all, d, snapshot.Now)
		}
		o.addRecent(all, d, snapshot.Now)
		if verdict, _ := history.Verdict(d); verdict != "" && view.EndOf(d).After(dayAgo) {
			all[keyOf(o.verdicts, verdictsOf(d), string(verdict))]++
		}
	}
	for i := range snapshot.Histories {
		o.addSummaries(all, &snapshot.Histories[i].Spec, dayAgo)
	}
	for key, value := range all {
		set(key.desc, value, key.labels[:key.count]...)
	}
}

// verdictsOf joins what is too short-lived for a series of its own.
func verdictsOf(d *v1alpha1.Departure) string {
	if model.IsNode(d) {
		return "nodes"
	}
	key := history.KeyOf(d)
	return key.Namespace + "/" + cmp.Or(key.Workload, "pods")
}

func (o objectMetrics) addUnfinished(all series, d *v1alpha1.Departure, now time.Time) {
	object, status := view.WorkloadOf(d), &d.Status
	since, held := view.HeldSince(d)
	if held && status.Reason != v1alpha1.ReasonLettingFinish {
		all.longest(keyOf(o.hold, object), now.Sub(since))
	}
	if held && status.Outage != nil {
		all.longest(keyOf(o.outage, object, status.NodeName), status.Outage.At.Sub(now))
	}
	for _, t := range status.Targets {
		switch {
		case t.State == v1alpha1.TargetRestoring && t.RestoringAt != nil:
			all.longest(keyOf(o.restoring, object), now.Sub(t.RestoringAt.Time))
		case !held && d.Cause(v1alpha1.CauseCordon) != nil && t.DeregisteredAt != nil && !t.Undoing():
			all.longest(keyOf(o.cordon, object), now.Sub(t.DeregisteredAt.Time))
		}
	}
}

func (o objectMetrics) addRecent(all series, d *v1alpha1.Departure, now time.Time) {
	kind, status := string(d.Spec.Subject.Kind), &d.Status
	if view.Early(d) && now.Sub(status.Release.At.Time) < recently {
		all[keyOf(o.early, kind, view.WorkloadOf(d), string(status.Release.Reason))]++
	}
	lately := func(t v1alpha1.TargetStatus) bool {
		return t.LastTrafficAt != nil && now.Sub(t.LastTrafficAt.Time) < recently
	}
	if arrived, _ := status.ArrivedAfterStop(); arrived > 0 && status.Exposure == nil &&
		(slices.ContainsFunc(status.Targets, lately) || now.Sub(view.EndOf(d)) < recently) {
		all[keyOf(o.afterStop, kind, view.WorkloadOf(d))] += float64(arrived)
	}
}

func (o objectMetrics) addSummaries(all series, h *v1alpha1.HistorySpec, since time.Time) {
	for _, s := range h.Summaries {
		for verdict, n := range map[v1alpha1.Verdict]int32{
			v1alpha1.VerdictAtRisk: s.AtRisk, v1alpha1.VerdictCancelled: s.Cancelled,
			v1alpha1.VerdictClean: s.Departures - s.AtRisk - s.Cancelled,
		} {
			if n > 0 && s.FinishedAt.After(since) {
				all[keyOf(o.verdicts, h.Namespace+"/"+cmp.Or(h.Workload, "pods"), string(verdict))] += float64(n)
			}
		}
	}
}
