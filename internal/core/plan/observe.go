package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/evidence"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/verdict"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// In observe mode nothing is held. offramp measures the exposure: for how long after a node or pod had stopped its
// balancers still sent to it. With no witness, it allows for settle.

// Watches reports whether observe mode records a pod's termination.
func Watches(s *model.Snapshot, pod model.Pod) bool {
	return pod.Observed && pod.Terminating && len(route.ForPod(s.View(), &pod).Found()) > 0
}

// observeStep asks for reads and watches, and for nothing else.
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
	seen := evidence.Observe(v, &exposure)
	exposure.Seconds = exposedSeconds(exposure)
	status.Exposure = &exposure
	notePodStopped(v, &status)
	if status.Risk = cmp.Or(status.Risk, unprotected(v, exposure), verdict.Emptied(v)); status.Risk != nil {
		status.Verdict = v1alpha1.VerdictAtRisk
	}
	show(v, &status, observed(v, &status, len(seen.Watches) > 0))
	if status.Phase != v1alpha1.PhaseWaiting {
		news = append(news, *v.Moment(status.Reason, "%s", status.Message))
	}
	status.Timeline = extend(status.Timeline, news)
	checks := slices.Concat(untilStop, afterStop, seen.Checks)
	return Step{Status: status, News: news, Watches: seen.Watches, Schedule: checks.Schedule(v.Now)}
}

// unprotected is the risk of any stop, but for that of a node that was no target.
func unprotected(v *model.View, exposure v1alpha1.Exposure) *v1alpha1.Moment {
	if exposure.StoppedAt == nil || !v.IsPod && len(exposure.Targets) == 0 && !exposure.Unknown {
		return nil
	}
	return v.Moment(v1alpha1.ReasonObserved,
		"offramp only observed, so nothing waited for the balancers. Requests may have been dropped.")
}

func observed(v *model.View, status *v1alpha1.DepartureStatus, watching bool) model.Wait {
	measured := status.Exposure.StoppedAt != nil && !watching &&
		!slices.ContainsFunc(status.Exposure.Targets, func(t v1alpha1.ExposedTarget) bool { return t.Until == nil })
	switch {
	case v.Departure.DeletionTimestamp != nil, v.Present && !model.Wanted(v.Departure):
		return model.NewWait(model.BlocksNothing, v1alpha1.PhaseCancelled, v1alpha1.ReasonCancelled, "It was called off.")
	case measured && !v.Present:
		return model.NewWait(model.BlocksNothing, v1alpha1.PhaseDone, v1alpha1.ReasonObserved,
			"offramp only observed. %s", finding(v, status))
	}
	return model.NewWait(model.BlocksNothing, v1alpha1.PhaseWaiting, v1alpha1.ReasonObserving,
		"offramp only observes, so nothing is held.")
}

func finding(v *model.View, status *v1alpha1.DepartureStatus) string {
	exposure, names := status.Exposure, []string{}
	for _, t := range exposure.Targets {
		if exposedUntil(t).After(exposure.StoppedAt.Time) {
			names = append(names, v.Balancer(t.Balancer).Name())
		}
	}
	switch arrived, _ := status.ArrivedAfterStop(); {
	case exposure.Unknown:
		return "It is not known whether a balancer still used it once it had stopped."
	case exposure.Seconds == 0:
		return "No balancer used it once it had stopped."
	case exposure.Witnessed():
		return fmt.Sprintf("In the %d s after it had stopped, %s tried %s to it.",
			exposure.Seconds, words.List(names), words.Plural(arrived, "new connection"))
	}
	return fmt.Sprintf("For up to %d s after it had stopped, %s may have gone on sending to it. No witness has counted.",
		exposure.Seconds, cmp.Or(words.List(names), "kube-proxy"))
}
