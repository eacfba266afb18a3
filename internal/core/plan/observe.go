package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/verdict"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// In observe mode nothing is held. offramp measures the exposure: for how long after a node or pod had stopped its
// balancers still counted it as healthy.

const (
	// exposurePoll is the finest that an exposure is measured.
	exposurePoll = time.Second
	// longestExposure ends the watch of a target that never fails its check.
	longestExposure = 10 * time.Minute
)

// Watches reports whether observe mode records a pod's termination.
func Watches(s *model.Snapshot, pod model.Pod) bool {
	return pod.Observed && pod.Terminating && len(route.ForPod(s.View(), &pod).Found()) > 0
}

// observeStep asks for reads, and for nothing else.
func observeStep(v *model.View) Step {
	status, subject := describe(v), v.Departure.Spec.Subject
	var news []v1alpha1.Moment
	if status.Phase == "" {
		news = append(news, *v.Moment(v1alpha1.ReasonObserving,
			"%s %s is leaving. Cause: %s.", subject.Kind, subject.Name, status.Cause))
	}
	if status.Phase == "" && !v.Present && !v.IsPod {
		// A departure's name is its instance's id and a number.
		status.InstanceID = v.Departure.Name[:max(0, min(strings.LastIndexByte(v.Departure.Name, '-'), 63))]
	}
	exposure, untilStop := untilStopped(v, &status)
	exposure, afterStop := measure(v, exposure, status.NodeName)
	status.Exposure = &exposure
	notePodStopped(v, &status)
	if status.Risk = cmp.Or(status.Risk, unprotected(v, exposure), verdict.Emptied(v)); status.Risk != nil {
		status.Verdict = v1alpha1.VerdictAtRisk
	}
	show(v, &status, observed(v, exposure))
	if status.Phase != v1alpha1.PhaseWaiting {
		news = append(news, *v.Moment(status.Reason, "%s", status.Message))
	}
	status.Timeline = extend(status.Timeline, news)
	return Step{Status: status, News: news, Schedule: append(untilStop, afterStop...).Schedule(v.Now)}
}

// untilStopped keeps the list of healthy targets current until the subject stops.
func untilStopped(v *model.View, status *v1alpha1.DepartureStatus) (exposure v1alpha1.Exposure, checks model.Checks) {
	if status.Exposure != nil {
		exposure = *status.Exposure
	}
	if exposure.StoppedAt != nil {
		return exposure, nil
	}
	// The balancers of a pod that has gone can no longer be told.
	if v.Present {
		exposure.Targets, checks = healthyTargets(v, v.Subject)
	} else if !v.IsPod && status.Phase == "" {
		exposure.Targets, checks = healthyTargets(v, &model.Subject{Node: model.Node{InstanceID: status.InstanceID}})
	}
	// The API server rounds these times down, so one from the last second is as good as now.
	at := stopTime(v)
	if v.Reached(at) {
		exposure.StoppedAt = model.Stamp(model.Earliest(at.Add(time.Second), v.Now))
	}
	return exposure, append(checks, model.At(at))
}

func healthyTargets(v *model.View, subject *model.Subject) (healthy []v1alpha1.ExposedTarget, reads model.Checks) {
	for _, r := range route.For(v, subject).Found() {
		if v.IsPod && r.ForwardsClusterWide() {
			continue
		}
		reads = append(reads, v.NextRead(r.BalancerRef))
		for target, member := range r.Members() {
			// AWS calls a terminated instance out of service at once, which may be before we hear that it has gone.
			if member.Health == v1alpha1.HealthHealthy || r.ForwardsClusterWide() && member.Health.Registered() {
				healthy = append(healthy, v1alpha1.ExposedTarget{TargetRef: r.Ref(target)})
			}
		}
	}
	slices.SortFunc(healthy, func(a, b v1alpha1.ExposedTarget) int { return route.Compare(a.TargetRef, b.TargetRef) })
	return healthy, reads.If(model.IsRemoval(v.Departure))
}

// stopTime takes the earliest sign that the subject no longer serves.
func stopTime(v *model.View) time.Time {
	switch gone := v.Departure.Cause(v1alpha1.CauseInstanceGone); {
	case gone != nil:
		return model.Earliest(gone.Since.Time, v.Node.NotReadySince)
	case !v.Present, v.IsPod && !v.Pod.Ready:
		return model.Earliest(v.Now, v.Pod.StopsAt)
	case v.IsPod:
		return v.Pod.StopsAt
	}
	return v.Node.NotReadySince
}

// measure follows each target of a stopped subject until it is seen out of use.
func measure(v *model.View, exposure v1alpha1.Exposure, nodeName string) (v1alpha1.Exposure, model.Checks) {
	if exposure.StoppedAt == nil {
		return exposure, nil
	}
	var checks model.Checks
	stopped := exposure.StoppedAt.Time
	for i := range exposure.Targets {
		t := &exposure.Targets[i]
		r := route.To(v, t.Balancer)
		if t.Until = cmp.Or(t.Until, outOfUseAt(v, r, t.Target, nodeName, stopped)); t.Until == nil {
			soon := r.Reading().At.Add(min(exposurePoll, v.Settings.AWS.PollInterval))
			checks = append(checks, model.ReadAt(t.Balancer, soon), model.At(v.Poll()))
			continue
		}
		exposure.Seconds = max(exposure.Seconds, int32(max(0, t.Until.Sub(stopped)).Round(time.Second).Seconds()))
	}
	return exposure, checks
}

func outOfUseAt(v *model.View, r route.Route, t v1alpha1.Target, nodeName string, stopped time.Time) *metav1.MicroTime {
	reading, successors := r.Reading(), r.Successors(nodeName)
	switch member := reading.Member(t); {
	case len(successors) > 0:
		first := slices.MinFunc(successors, func(a, b *model.Pod) int { return a.ReadySince.Compare(b.ReadySince) })
		return model.Stamp(first.ReadySince)
	case v.Reached(stopped.Add(longestExposure)):
		return model.Stamp(reading.At)
	case !reading.At.IsZero() && member.Health != v1alpha1.HealthHealthy:
		return model.Stamp(member.Since)
	}
	return nil
}

// unprotected is the risk of any stop, but for that of a node that was no target.
func unprotected(v *model.View, exposure v1alpha1.Exposure) *v1alpha1.Moment {
	if exposure.StoppedAt == nil || !v.IsPod && len(exposure.Targets) == 0 {
		return nil
	}
	return v.Moment(v1alpha1.ReasonObserved,
		"offramp only observed, so nothing waited for the balancers. Requests may have been dropped.")
}

func observed(v *model.View, exposure v1alpha1.Exposure) model.Wait {
	measured := exposure.StoppedAt != nil &&
		!slices.ContainsFunc(exposure.Targets, func(t v1alpha1.ExposedTarget) bool { return t.Until == nil })
	switch {
	case v.Departure.DeletionTimestamp != nil, v.Present && !model.Wanted(v.Departure):
		return model.NewWait(model.BlocksNothing, v1alpha1.PhaseCancelled, v1alpha1.ReasonCancelled, "It was called off.")
	case measured && !v.Present:
		return model.NewWait(model.BlocksNothing, v1alpha1.PhaseDone, v1alpha1.ReasonObserved,
			"offramp only observed. %s", finding(v, exposure))
	}
	return model.NewWait(model.BlocksNothing, v1alpha1.PhaseWaiting, v1alpha1.ReasonObserving,
		"offramp only observes, so nothing is held.")
}

func finding(v *model.View, exposure v1alpha1.Exposure) string {
	var names []string
	for _, t := range exposure.Targets {
		if exposure.Seconds == 0 || t.Until.After(exposure.StoppedAt.Time) {
			names = append(names, v.Balancer(t.Balancer).Name())
		}
	}
	switch {
	case exposure.Seconds > 0:
		return fmt.Sprintf("For %d s after it had stopped, %s still counted it as healthy.",
			exposure.Seconds, words.List(names))
	case len(names) > 0 && !v.IsPod:
		return fmt.Sprintf("It was still a target of %s when it stopped. "+
			"A balancer can use such a target until its checks fail, which AWS does not show.", words.List(names))
	}
	return "No balancer counted it as healthy once it had stopped."
}
