package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// This file finds the targets of a node or pod that is only observed, and follows them until they are out of use.

const (
	// exposurePoll is the finest that an exposure is measured.
	exposurePoll = time.Second
	// longestExposure ends the watch of a target that never fails its check.
	longestExposure = 10 * time.Minute
)

// untilStopped keeps the list of targets in use current until the subject stops.
func untilStopped(v *model.View, status *v1alpha1.DepartureStatus) (exposure v1alpha1.Exposure, checks model.Checks) {
	if status.Exposure != nil {
		exposure = *status.Exposure
	}
	if exposure.StoppedAt != nil {
		return exposure, nil
	}
	switch first := status.Phase == ""; {
	case v.Present:
		exposure, checks = targetsInUse(v, v.Subject, exposure.Targets)
	// The balancers of a pod that has gone can no longer be told.
	case first && v.IsPod:
		exposure.Unknown = true
	case first:
		exposure, checks = targetsInUse(v, &model.Subject{Node: model.Node{InstanceID: status.InstanceID}}, nil)
	}
	// The API server rounds these times down, so one from the last second is as good as now.
	at := stopTime(v)
	if v.Reached(at) {
		exposure.StoppedAt = model.Stamp(model.Earliest(at.Add(time.Second), v.Now))
	}
	if v.Reached(at) && v.Pod.StopsAtOnce && route.For(v, v.Subject).Any(route.Route.HandsOver) {
		exposure.Seconds = wholeSeconds(v.Settings.StopHook.KubeProxyLag)
	}
	return exposure, append(checks, model.At(at))
}

// targetsInUse keeps the receipts of those that were known before.
func targetsInUse(
	v *model.View, subject *model.Subject, before []v1alpha1.ExposedTarget,
) (exposure v1alpha1.Exposure, reads model.Checks) {
	for _, r := range route.For(v, subject).Found() {
		if v.IsPod && r.ForwardsClusterWide() {
			continue
		}
		reads, exposure.Unknown = append(reads, v.NextRead(r.BalancerRef)), exposure.Unknown || r.Reading().At.IsZero()
		for _, ref := range inUse(v, r) {
			target := v1alpha1.ExposedTarget{TargetRef: ref}
			if i := slices.IndexFunc(before, func(t v1alpha1.ExposedTarget) bool { return t.TargetRef == ref }); i >= 0 {
				target = before[i]
			}
			exposure.Targets = append(exposure.Targets, target)
		}
	}
	slices.SortFunc(exposure.Targets,
		func(a, b v1alpha1.ExposedTarget) int { return route.Compare(a.TargetRef, b.TargetRef) })
	return exposure, reads.If(model.IsRemoval(v.Departure))
}

// inUse also has the targets that have left too lately to be quiet. The owner of an address removes it at termination.
func inUse(v *model.View, r route.Route) (targets []v1alpha1.TargetRef) {
	for target, member := range r.Members() {
		// AWS calls a terminated instance out of service at once, which may be before we hear that it has gone.
		serves := member.Health == v1alpha1.HealthHealthy || r.ForwardsClusterWide() && member.Health.Registered()
		failing := v.IsPod && member.Health == v1alpha1.HealthUnhealthy
		if serves || (failing || !member.Health.Registered()) && v.Now.Before(r.UsedUntil(member, v.Now)) {
			targets = append(targets, r.Ref(target))
		}
	}
	return targets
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
	for i := range exposure.Targets {
		t := &exposure.Targets[i]
		r := route.To(v, t.Balancer)
		if t.Until == nil {
			t.LeftAt, t.Until = outOfUse(v, r, t.Target, nodeName, exposure.StoppedAt.Time)
		}
		if t.Until == nil {
			soon := r.Reading().At.Add(min(exposurePoll, v.Settings.AWS.PollInterval))
			checks = append(checks, model.ReadAt(t.Balancer, soon), model.At(v.Poll()))
		}
	}
	return exposure, checks
}

func outOfUse(
	v *model.View, r route.Route, t v1alpha1.Target, nodeName string, stopped time.Time,
) (left, until *metav1.MicroTime) {
	reading, successors := r.Reading(), r.Successors(nodeName)
	switch member := reading.Member(t); {
	case len(successors) > 0:
		first := slices.MinFunc(successors, func(a, b *model.Pod) int { return a.ReadySince.Compare(b.ReadySince) })
		return nil, model.Stamp(first.ReadySince)
	case v.Reached(stopped.Add(longestExposure)):
		return nil, model.Stamp(v.Now)
	case !reading.At.IsZero() && member.Health != v1alpha1.HealthHealthy:
		return model.Stamp(cmp.Or(member.LeftAt, member.Since, reading.At)), model.Stamp(r.UsedUntil(member, stopped))
	}
	return nil, nil
}

// exposedUntil goes by what a witness has seen, or else by the timers. It is zero while that is not known.
func exposedUntil(t v1alpha1.ExposedTarget) time.Time {
	switch witnessed := t.DecidedBy == v1alpha1.DecidedByEvidence; {
	case witnessed && *t.ArrivedAfterStop > 0 && t.LastTrafficAt != nil:
		return t.LastTrafficAt.Time
	case !witnessed && t.Until != nil:
		return t.Until.Time
	}
	return time.Time{}
}

func exposedSeconds(exposure v1alpha1.Exposure) (seconds int32) {
	if len(exposure.Targets) == 0 {
		return exposure.Seconds
	}
	for _, t := range exposure.Targets {
		if until := exposedUntil(t); !until.IsZero() {
			seconds = max(seconds, wholeSeconds(until.Sub(exposure.StoppedAt.Time)))
		}
	}
	return seconds
}

// wholeSeconds rounds up, so that only no time at all reads as zero.
func wholeSeconds(d time.Duration) int32 { return int32(math.Ceil(max(0, d).Seconds())) }
