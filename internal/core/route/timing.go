package route

import (
	"cmp"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

// timeToClose covers a stop hook's pause and the requests under way.
const timeToClose = 5 * time.Second

// SettleTime is how long the balancer may send new connections to a target that has left. It is longer for a zone's
// last target: the zone then leaves DNS, and clients learn that late.
func (r Route) SettleTime(lastInZone bool) time.Duration {
	settle := r.view.Settings.Settle.For(r.Kind)
	if r.Settle != nil {
		settle = *r.Settle
	}
	// A Classic balancer cuts every connection when its draining ends, so a pod must have closed its own by then.
	// Where there is no time for that, a shorter settle would only lose new connections too.
	if draining := r.DrainingTime(); r.Kind == v1alpha1.KindCLB && draining > timeToClose {
		settle = min(settle, draining-min(draining/2, timeToClose))
	}
	if settle = r.view.Settings.Raised(settle, r.LongestLag); lastInZone {
		settle += r.view.Settings.Settle.DNSTTL
	}
	return settle
}

// UsedUntil is when the balancer has stopped sending to a target that nobody held, and that AWS shows out of use.
// A terminated instance reads so at once, though it is used until its checks fail. Each machine of a Classic
// balancer makes its own checks, and so has nothing to learn from the others.
func (r Route) UsedUntil(member model.Member, stopped time.Time) time.Time {
	left := cmp.Or(member.LeftAt, member.Since, r.Reading().At)
	if !r.subject.IsPod && !left.Before(stopped) {
		left = model.Latest(left, stopped.Add(r.timeToFail()))
	}
	if r.Kind == v1alpha1.KindCLB && member.Health == v1alpha1.HealthUnhealthy {
		return left
	}
	return left.Add(r.SettleTime(false))
}

// DrainingTime is the Classic balancer's timeout, or the target group's deregistration delay.
func (r Route) DrainingTime() time.Duration { return time.Duration(r.DrainingSeconds) * time.Second }

// CutsEarly reports whether the balancer ends its draining while a target must still serve it.
func (r Route) CutsEarly() bool {
	return r.DrainingTime() == 0 || r.Kind == v1alpha1.KindCLB && r.DrainingTime() < r.SettleTime(false)
}

// DrainingTimedOut reports whether the balancer may have cut the connections to a pod that still runs. It would have
// ended its draining sooner had there been none.
func (r Route) DrainingTimedOut(t v1alpha1.TargetStatus) bool {
	began, ended := r.drainingSpan(t)
	timeout := began.Add(r.DrainingTime())
	// Both its start and its end lie between two reads.
	if !r.CutsClients() || began.IsZero() || ended.Before(timeout.Add(-2*r.view.Settings.AWS.PollInterval)) {
		return false
	}
	// A terminating pod keeps its connections for as long as we hold it.
	held := r.view.Departure.Status.Release == nil && r.view.Reached(timeout)
	return r.AnyPodOnNode(func(pod *model.Pod) bool {
		return pod.ReadySince.Before(began) && (pod.Serves() || pod.Ready && held && pod.UID == r.subject.Pod.UID)
	})
}

// drainingSpan is from when, and at most until when, the target is known to have drained. If it left before this
// leader's first read, the stored times tell.
func (r Route) drainingSpan(t v1alpha1.TargetStatus) (began, ended time.Time) {
	member := r.Reading().Member(t.Target)
	began, ended = member.LeftAt, r.Reading().At
	if member.Health == v1alpha1.HealthGone {
		ended = model.Earliest(ended, member.Since)
	}
	if began.IsZero() && !member.Health.Registered() && t.DeregisteredAt != nil {
		began = t.DeregisteredAt.Time
		if t.DrainedAt != nil {
			ended = model.Earliest(ended, t.DrainedAt.Time)
		}
	}
	return began, ended
}

// checkTime is how long a target takes to fail its health check. It is zero if that is not known.
func (r Route) checkTime() time.Duration { return time.Duration(r.UnhealthyAfterSeconds) * time.Second }

// ReleaseState is the state in which the balancer's target releases the subject: Quiet or Drained.
func (r Route) ReleaseState() v1alpha1.TargetState {
	usual := r.view.Settings.ReleaseAt.Node
	if r.subject.IsPod {
		usual = r.view.Settings.ReleaseAt.Pod
	}
	if cmp.Or(r.ReleaseAt, usual) == settings.Quiet {
		return v1alpha1.TargetQuiet
	}
	return v1alpha1.TargetDrained
}

// TimeToLeave is the most that the subject needs to leave the balancer in good order.
func (r Route) TimeToLeave() time.Duration {
	needed := r.SettleTime(r.CrossZoneOff)
	if r.ReleaseState() == v1alpha1.TargetDrained {
		needed = max(needed, r.DrainingTime())
	}
	return needed + model.TimeToSpare
}

// QuietUnaided is how long the balancer may send to a terminating pod that offramp does not take out. Under Local,
// the node has to fail its health check before settle begins.
func (r Route) QuietUnaided() time.Duration {
	wait := r.view.Settings.StopHook.KubeProxyLag + r.SettleTime(false)
	switch {
	case r.path != byLocalNodePort:
		return wait
	case r.checkTime() == 0:
		return max(wait, r.view.Settings.Settle.Longest())
	}
	return wait + r.checkTime()
}

// SleepTime is what a stop hook that cannot ask has to sleep for the balancer's sake. Such a sleep follows a hold at
// the gate, so it is zero where a long termination would do harm.
func (r Route) SleepTime() time.Duration {
	if r.ForwardsClusterWide() || r.TerminationMayCut() {
		return 0
	}
	return r.SettleTime(false) + r.view.Settings.StopHook.KubeProxyLag
}

// IgnoresRegistrationUntil is zero unless the balancer may ignore a registration while the target drains.
func (r Route) IgnoresRegistrationUntil(deregistered time.Time) time.Time {
	if r.Kind != v1alpha1.KindCLB {
		return time.Time{}
	}
	return deregistered.Add(r.DrainingTime())
}
