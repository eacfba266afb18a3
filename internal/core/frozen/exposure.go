package frozen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

const (
	// exposurePoll is the finest that an exposure is measured.
	exposurePoll = time.Second
	// longestExposure ends the watch of a target that never fails its check.
	longestExposure = 10 * time.Minute
)

// OnlyObserved reports whether a departure is merely recorded. One that holds a claim from before
// observe mode is seen through, and a pod's is never taken up in mid-termination.
func (w *World) OnlyObserved(d *v1alpha1.Departure) bool {
	subject := d.Spec.Subject
	switch {
	case d.Status.Claim != nil:
		return false
	case subject.Kind == v1alpha1.SubjectPod:
		return d.Status.Exposure != nil || w.Pods[subject.UID].Observed || w.Settings.ReadOnly()
	}
	return !w.Settings.EnforcesNodes() || d.Status.Exposure != nil && w.Nodes[subject.Name].UID != subject.UID
}

// Watches reports whether observe mode records a pod's termination.
func (w *World) Watches(pod Pod) bool {
	return pod.Observed && pod.Terminating && slices.ContainsFunc(w.Balancers, subject{isPod: true, pod: pod, node: w.Nodes[pod.NodeName]}.affects)
}

// observe is the step of such a departure. It asks for reads, and for nothing else.
func (s *stepper) observe() {
	status, before := &s.Status, s.departure.Status
	s.describe()
	status.Deadline, status.Exposure = nil, cmp.Or(status.Exposure, &v1alpha1.Exposure{})
	status.Cause = cmp.Or(leadingCause(s.departure), status.Cause)
	if before.Phase == "" {
		s.note(v1alpha1.ReasonObserving, fmt.Sprintf("%s %s is leaving. Cause: %s.", s.departure.Spec.Subject.Kind, s.departure.Spec.Subject.Name, status.Cause))
	}
	if status.Exposure.StoppedAt == nil {
		s.noteHealthyTargets(before.Phase == "")
		s.noteStop()
	}
	over := s.measureExposure()
	status.Phase, status.Reason, status.Message = v1alpha1.PhaseWaiting, v1alpha1.ReasonObserving, "offramp only observes, so nothing is held."
	switch {
	case s.departure.DeletionTimestamp != nil, s.present && !wanted(s.departure):
		status.Phase, status.Reason, status.Message = v1alpha1.PhaseCancelled, v1alpha1.ReasonCancelled, "No cause is left."
	case over && !s.present:
		status.Phase, status.Reason, status.Message = v1alpha1.PhaseDone, v1alpha1.ReasonObserved, clip(s.exposureSentence())
	}
	// Nothing waited for the stop, so only a node that was no target can be called clean.
	if s.noteStoppedPods(); status.Risk == nil && status.Exposure.StoppedAt != nil && (s.isPod || len(status.Exposure.Targets) > 0) {
		s.atRisk(v1alpha1.ReasonObserved, "offramp only observed, so nothing waited for the balancers. Requests may have been dropped.")
	}
	for _, b := range s.Balancers {
		if status.Risk == nil && s.present && s.affects(b) && s.emptied(b, nil) {
			s.atRisk(v1alpha1.ReasonNoHealthyTarget, emptiedMessage(b))
		}
	}
	if status.Phase != before.Phase {
		status.PhaseSince = stamp(s.Now)
	}
	if status.Phase != v1alpha1.PhaseWaiting {
		s.finish()
		s.note(status.Reason, status.Message)
	}
	s.extendTimeline()
}

// noteHealthyTargets keeps what it has once the subject is gone, since a pod's balancers can no longer be told.
func (s *stepper) noteHealthyTargets(first bool) {
	exposure, own := s.Status.Exposure, s.subject
	if !s.present && (s.isPod || !first) {
		return
	}
	if !s.present {
		// A departure's name is its instance's id and a number.
		s.Status.InstanceID = s.departure.Name[:max(0, min(strings.LastIndexByte(s.departure.Name, '-'), 63))]
		own.node.InstanceID = s.Status.InstanceID
	}
	var healthy []v1alpha1.ExposedTarget
	for _, b := range s.Balancers {
		if !own.affects(b) || s.isPod && b.spread() {
			continue
		}
		if removal(s.departure) {
			s.Reads.ask(b.BalancerRef, s.nextPoll(b.BalancerRef))
		}
		for target, member := range s.Readings[b.BalancerRef].Members {
			// AWS calls a terminated instance out of service at once, which may be before we hear that it has gone.
			if own.is(b, target.ID) && (member.Health == v1alpha1.HealthHealthy || b.spread() && member.Health.Registered()) {
				healthy = append(healthy, v1alpha1.ExposedTarget{TargetRef: v1alpha1.TargetRef{Balancer: b.BalancerRef, Target: target}})
			}
		}
	}
	slices.SortFunc(healthy, func(a, b v1alpha1.ExposedTarget) int {
		return cmp.Or(cmp.Compare(a.Balancer.ID, b.Balancer.ID), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Port, b.Port))
	})
	exposure.Targets = healthy
}

// noteStop takes the earliest sign that the subject no longer serves.
func (s *stepper) noteStop() {
	var at time.Time
	switch gone := s.departure.Cause(v1alpha1.CauseInstanceGone); {
	case gone != nil:
		at = earliest(gone.Since.Time, s.node.NotReadySince)
	case !s.present, s.isPod && !s.pod.Ready:
		at = earliest(s.Now, s.pod.StopsAt)
	case s.isPod:
		at = s.pod.StopsAt
	default:
		at = s.node.NotReadySince
	}
	// The API server rounds these times down, so one from the last second is as good as now.
	if s.wakeAt(at); reached(at, s.Now) {
		s.Status.Exposure.StoppedAt = stamp(earliest(at.Add(time.Second), s.Now))
	}
}

// measureExposure reports whether every target has been seen out of use.
func (s *stepper) measureExposure() (over bool) {
	exposure := s.Status.Exposure
	if exposure.StoppedAt == nil {
		return false
	}
	stopped, over := exposure.StoppedAt.Time, true
	for i := range exposure.Targets {
		t := &exposure.Targets[i]
		reading, b := s.Readings[t.Balancer], s.balancer(t.Balancer)
		siblings := s.serving(b, s.Status.NodeName)
		switch member := reading.Member(t.Target); {
		case t.Until != nil:
		case s.isPod && b.local() && len(siblings) > 0:
			t.Until = stamp(slices.MinFunc(siblings, func(a, b Pod) int { return a.ReadySince.Compare(b.ReadySince) }).ReadySince)
		case reached(stopped.Add(longestExposure), s.Now):
			t.Until = stamp(reading.At)
		case !reading.At.IsZero() && member.Health != v1alpha1.HealthHealthy:
			t.Until = stamp(member.Since)
		default:
			over = false
			s.Reads.ask(t.Balancer, reading.At.Add(min(exposurePoll, s.Settings.AWS.PollInterval)))
			s.wakeAt(s.Now.Add(s.Settings.AWS.PollInterval))
			continue
		}
		exposure.Seconds = max(exposure.Seconds, int32(max(0, t.Until.Sub(stopped)).Round(time.Second).Seconds()))
	}
	return over
}

func (s *stepper) exposureSentence() string {
	exposure := s.Status.Exposure
	var names []string
	for _, t := range exposure.Targets {
		if exposure.Seconds == 0 || t.Until.After(exposure.StoppedAt.Time) {
			names = append(names, balancerName(s.balancer(t.Balancer)))
		}
	}
	switch {
	case exposure.Seconds > 0:
		return fmt.Sprintf("offramp only observed. For %d s after it had stopped, %s still counted it as healthy.", exposure.Seconds, listed(names))
	case len(names) > 0 && !s.isPod:
		return fmt.Sprintf("offramp only observed. It was still a target of %s when it stopped. A balancer can use such a target until its checks fail, which AWS does not show.", listed(names))
	}
	return "offramp only observed. No balancer counted it as healthy once it had stopped."
}
