package drain

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// maxRecords is as in the CRD.
const maxRecords = 256

// records keeps the evidence: when each pod was told to stop, how long it had, and how it ended.
func (d drain) records() []v1alpha1.PodRecord {
	records := slices.Clone(d.Departure.Status.Pods)
	if d.Present && (!model.Evicts(d.Departure) || d.instance.PodsErr != nil) {
		return records
	}
	// Long jobs come first, so that they are among those that fit.
	running := slices.SortedStableFunc(slices.Values(d.instance.Pods), func(a, b Pod) int {
		return model.OneIf(b.LongJob) - model.OneIf(a.LongJob)
	})
	for _, pod := range running {
		records = recordRunning(records, pod)
	}
	for i := range records {
		record := &records[i]
		if record.EndedAt == nil && !slices.ContainsFunc(running, func(pod Pod) bool { return pod.UID == record.UID }) {
			record.EndedAt, record.Outcome = model.Seconds(d.Now), d.outcome(record)
		}
	}
	return records
}

func recordRunning(records []v1alpha1.PodRecord, pod Pod) []v1alpha1.PodRecord {
	if find(records, pod.UID) == nil && len(records) < maxRecords {
		records = append(records, v1alpha1.PodRecord{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, LongJob: pod.LongJob, Replacements: pod.Replacements,
		})
	}
	record := find(records, pod.UID)
	if record != nil && pod.Terminating && !pod.ToldAt.IsZero() && (record.ToldToStopAt == nil || pod.Grace > 0) {
		record.ToldToStopAt, record.GraceSeconds = model.Seconds(pod.ToldAt), int64(pod.Grace/time.Second)
	}
	return records
}

func find(records []v1alpha1.PodRecord, uid types.UID) *v1alpha1.PodRecord {
	if i := slices.IndexFunc(records, func(r v1alpha1.PodRecord) bool { return r.UID == uid }); i >= 0 {
		return &records[i]
	}
	return nil
}

func (d drain) outcome(record *v1alpha1.PodRecord) v1alpha1.Outcome {
	switch {
	case !d.Present:
		return v1alpha1.OutcomeCutOff
	case record.ToldToStopAt == nil:
		return cmp.Or(d.instance.Ended[record.UID], v1alpha1.OutcomeGone)
	case d.Now.Before(graceEnd(record)):
		return v1alpha1.OutcomeStopped
	}
	return v1alpha1.OutcomeOutOfTime
}

func graceEnd(record *v1alpha1.PodRecord) time.Time {
	return record.ToldToStopAt.Add(time.Duration(record.GraceSeconds) * time.Second)
}

// RecordEvictions notes those that the API server has taken. A pod may be gone before the next look.
func RecordEvictions(d *v1alpha1.Departure, evictions []Eviction, now time.Time) v1alpha1.DepartureStatus {
	status := *d.Status.DeepCopy()
	for _, e := range evictions {
		if record := find(status.Pods, e.UID); record != nil && record.ToldToStopAt == nil {
			record.ToldToStopAt, record.GraceSeconds = model.Seconds(now), int64(cmp.Or(e.Within, e.Grace)/time.Second)
		}
	}
	return status
}
