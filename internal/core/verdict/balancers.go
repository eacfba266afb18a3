package verdict

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// balancerRisk is the first risk that one of the departure's balancers shows, whoever caused it.
func balancerRisk(v *model.View, routes route.Routes, facts Facts) *v1alpha1.Moment {
	cut := func(t v1alpha1.TargetStatus) bool { return t.Counted && t.DeregisteredAt != nil }
	for _, r := range routes {
		claimed := facts.In(r.BalancerRef)
		if concerned := v.Present && (r.Reaches() || !v.IsPod && r.RunsPod()); !concerned && len(claimed) == 0 {
			continue
		}
		timedOut := func(t v1alpha1.TargetStatus) bool { return t.Counted && r.DrainingTimedOut(t) }
		switch failed, empty := r.FailedInUse(v.Departure.CreationTimestamp.Time), r.EmptyInUse(); {
		case emptied(v, r, claimed):
			return emptiedRisk(v, r)
		case leftAGap(v, r):
			return v.Moment(v1alpha1.ReasonNoHealthyTarget, "The owner of %s deregistered the node before another "+
				"target was seen to be healthy. Requests may have been dropped.", r.Name())
		case len(failed) > 0:
			return v.Moment(v1alpha1.ReasonTargetFailed, "Pod %s stopped being Ready while %s still used its node. "+
				"Requests may be dropped.", words.List(failed), r.Name())
		case len(empty) > 0:
			return v.Moment(v1alpha1.ReasonTargetFailed, "Node %s has no Ready ingress pod, and %s still uses it. "+
				"Requests may be dropped.", words.List(empty), r.Name())
		case r.CutsEarly() && slices.ContainsFunc(claimed, cut):
			return cutRisk(v, r)
		case slices.ContainsFunc(claimed, timedOut):
			return v.Moment(v1alpha1.ReasonDrainingTimedOut, "The draining timeout of %s ran out after %s while the "+
				"ingress pod kept running, so kept-alive connections may have been cut. Have the proxy close them sooner.",
				r.Name(), words.Span(r.DrainingTime()))
		}
	}
	return deletedInUse(v)
}

func cutRisk(v *model.View, r route.Route) *v1alpha1.Moment {
	if r.DrainingTime() == 0 {
		return v.Moment(v1alpha1.ReasonDrainingOff,
			"Connection draining is off on %s, so the deregistration cut the open connections.%s", r.Name(),
			r.Correction.Excuse())
	}
	return v.Moment(v1alpha1.ReasonDrainingTimedOut, "Connection draining on %s ends after %s, before its settle "+
		"of %s. Requests may be dropped. Raise the draining timeout.",
		r.Name(), words.Span(r.DrainingTime()), words.Span(r.SettleTime(false)))
}

// deletedInUse is the risk of a balancer that went before one of the departure's targets had drained from it.
func deletedInUse(v *model.View) *v1alpha1.Moment {
	for _, t := range v.Departure.Status.Targets {
		if t.Counted && !t.Undoing() && t.State != v1alpha1.TargetDrained && v.Readings[t.Balancer].Missing {
			return v.Moment(v1alpha1.ReasonNoHealthyTarget,
				"Someone deleted %s before the %s had drained from it. Requests may have been dropped.",
				route.To(v, t.Balancer).Name(), v.Noun())
		}
	}
	return nil
}

// Emptied is the risk of a departure that is only observed, if one of its balancers has nothing healthy left.
func Emptied(v *model.View) *v1alpha1.Moment {
	for _, r := range route.For(v, v.Subject).Found() {
		if v.Present && emptied(v, r, nil) {
			return emptiedRisk(v, r)
		}
	}
	return nil
}

func emptiedRisk(v *model.View, r route.Route) *v1alpha1.Moment {
	return v.Moment(v1alpha1.ReasonNoHealthyTarget, "Nothing healthy is left behind %s. Requests may be dropped.",
		r.Name())
}

// emptied leaves out a balancer that has only just been created, and one that was empty before and is no ingress's.
func emptied(v *model.View, r route.Route, claimed []v1alpha1.TargetStatus) bool {
	reading, hasPods := r.Reading(), len(r.Pods()) > 0
	if hasPods && !r.AnyPod(func(pod *model.Pod) bool { return pod.Ready }) {
		return true
	}
	if !r.Fresh() || !reading.LacksHealthy() {
		return false
	}
	checked := len(reading.Members) == 0 && v.Node.KeptOut(v.Departure)
	for _, member := range reading.Members {
		checked = checked || member.Health != v1alpha1.HealthInitial
	}
	// Where we see no pods, only the time of the failure tells a balancer that was emptied from one that never served.
	return checked && (hasPods || v.IsPod) || reading.EmptiedAt.After(v.Departure.CreationTimestamp.Time) ||
		slices.ContainsFunc(claimed, func(t v1alpha1.TargetStatus) bool { return t.Counted })
}

// leftAGap reports whether a balancer's owner has taken a serving node out, and no other target is known to have
// been healthy by then. The gap may lie between two reads, or in a time when no replica led.
func leftAGap(v *model.View, r route.Route) bool {
	if !r.LostWithNode() || !v.Present || !v.Node.KeptOut(v.Departure) || !r.HasReadyPod() ||
		!r.Fresh() || r.Reading().LacksHealthy() {
		return false
	}
	left := v.Departure.CreationTimestamp.Time
	for _, member := range r.Members() {
		if member.Health.Registered() {
			return false
		}
		left = model.Latest(left, member.LeftAt)
	}
	return !healthySince(r).Before(left)
}

// healthySince is since when some target has been healthy at every read, those of an earlier leader included.
func healthySince(r route.Route) (since time.Time) {
	reading := r.Reading()
	for _, member := range reading.Members {
		if member.Health == v1alpha1.HealthHealthy {
			since = model.Earliest(since, member.Since)
		}
	}
	for _, stored := range r.Stored {
		// The stored time is cut to whole seconds.
		if stored.Health == v1alpha1.HealthHealthy && reading.Member(stored.Target).Health == v1alpha1.HealthHealthy {
			since = model.Earliest(since, stored.Since.Add(time.Second))
		}
	}
	return since
}
