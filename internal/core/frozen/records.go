package frozen

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// maxRecords is as in the CRD.
const maxRecords = 256

func seconds(t time.Time) *metav1.Time { return &metav1.Time{Time: t.Truncate(time.Second)} }

// recordPods keeps the evidence: when each pod was told to stop, how long it had, and how it ended.
func (s *stepper) recordPods() {
	if s.present && (!Evicts(s.departure) || s.instance.PodsErr != nil) {
		return
	}
	// Long jobs come first, so that they are among those that fit.
	running := slices.SortedStableFunc(slices.Values(s.instance.Pods), func(a, b Resident) int { return count(b.LongJob) - count(a.LongJob) })
	for _, pod := range running {
		record := s.recordOf(pod)
		if record == nil && len(s.Status.Pods) < maxRecords {
			s.Status.Pods = append(s.Status.Pods, v1alpha1.PodRecord{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, LongJob: pod.LongJob, Replacements: pod.Replacements})
			record = s.recordOf(pod)
		}
		if record != nil && pod.Terminating && !pod.ToldAt.IsZero() && (record.ToldToStopAt == nil || pod.Grace > 0) {
			record.ToldToStopAt, record.GraceSeconds = seconds(pod.ToldAt), int64(pod.Grace/time.Second)
		}
	}
	for i := range s.Status.Pods {
		record := &s.Status.Pods[i]
		if record.EndedAt == nil && !slices.ContainsFunc(running, func(pod Resident) bool { return pod.UID == record.UID }) {
			record.EndedAt, record.Outcome = seconds(s.Now), s.outcome(record)
		}
	}
}

func (s *stepper) recordOf(pod Resident) *v1alpha1.PodRecord {
	if i := slices.IndexFunc(s.Status.Pods, func(r v1alpha1.PodRecord) bool { return r.UID == pod.UID }); i >= 0 {
		return &s.Status.Pods[i]
	}
	return nil
}

func (s *stepper) outcome(record *v1alpha1.PodRecord) v1alpha1.Outcome {
	switch {
	case !s.present:
		return v1alpha1.OutcomeCutOff
	case record.ToldToStopAt == nil:
		return cmp.Or(s.instance.Ended[record.UID], v1alpha1.OutcomeGone)
	case s.Now.Before(graceEnd(record)):
		return v1alpha1.OutcomeStopped
	}
	return v1alpha1.OutcomeOutOfTime
}

func graceEnd(record *v1alpha1.PodRecord) time.Time {
	return record.ToldToStopAt.Add(time.Duration(record.GraceSeconds) * time.Second)
}

// Told is the step after the API server has taken some evictions. A pod may be gone before the next look.
func Told(d *v1alpha1.Departure, evictions []Eviction, now time.Time) Step {
	s := stepper{Step: Step{Status: *d.Status.DeepCopy()}}
	for _, e := range evictions {
		if record := s.recordOf(e.Resident); record != nil && record.ToldToStopAt == nil {
			record.ToldToStopAt, record.GraceSeconds = seconds(now), int64(cmp.Or(e.Within, e.Grace)/time.Second)
		}
	}
	return s.Step
}
