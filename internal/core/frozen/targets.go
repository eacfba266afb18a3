package frozen

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

func (s *stepper) moveTargets() {
	if s.confirmed() && s.present {
		s.addLateTargets()
	}
	for i := range s.Status.Targets {
		if t := &s.Status.Targets[i]; s.confirmed() && !undoing(*t) {
			s.follow(t)
		}
	}
	if s.confirmed() && s.present && !s.Paused() {
		s.deregister()
	}
	for i := range s.Status.Targets {
		if t := &s.Status.Targets[i]; s.revoked() || s.confirmed() && (undoing(*t) || s.noLongerNeeded(*t)) {
			s.restore(t)
		}
	}
}

// addLateTargets covers a node that joins a balancer after its claim, and a pod
// whose sibling has gone. Unless the label has settled it, the floor must be asked again.
func (s *stepper) addLateTargets() {
	if s.isPod && s.Status.Release != nil {
		return
	}
	// With targets on their way out, it would cost more to start over than to let the pod go.
	if b, alone := s.unrelieved(); alone && len(s.Status.Targets) == 0 && s.Status.Claim.Reason != v1alpha1.ReasonHardDeadline {
		s.revoke(v1alpha1.ReasonGivenUp, fmt.Sprintf("The claim is given up: no other pod serves %s any more.", balancerName(b)))
		return
	}
	for _, late := range s.targets(s.subject) {
		i := slices.IndexFunc(s.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.TargetRef == late.TargetRef })
		switch {
		case i >= 0 && !undoing(s.Status.Targets[i]):
		case i < 0 && (!s.costs(late.TargetRef) || !s.isPod && s.node.Exclusion != Nobody && s.balancer(late.Balancer).obeysLabel()):
			s.Status.Targets = append(s.Status.Targets, late)
		default:
			s.revoke(v1alpha1.ReasonTargetsChanged, fmt.Sprintf("The claim does not cover %s, so it is asked for again.", balancerName(s.balancer(late.Balancer))))
			return
		}
	}
}

// unrelieved names a balancer whose nodes forward to every pod, and that has no other to take over from this one.
func (s *stepper) unrelieved() (Balancer, bool) {
	takesOver := func(pod Pod) bool { return pod.UID != s.pod.UID && pod.Ready && !pod.Terminating }
	for _, b := range s.Balancers {
		if s.isPod && b.spread() && s.affects(b) && !slices.ContainsFunc(s.podsBehind[b.Key()], takesOver) {
			return b, true
		}
	}
	return Balancer{}, false
}

// follow brings a claimed target's state up to the last read.
func (s *stepper) follow(t *v1alpha1.TargetStatus) {
	t.Owed = t.Owed || s.entry(t.TargetRef).owed
	b, reading := s.balancer(t.Balancer), s.Readings[t.Balancer]
	// Another leader may have stored more than this one has read.
	if reading.At.IsZero() || cameBack(*t, reading.Member(t.Target)) && reading.At.Before(cmp.Or(t.DrainedAt, t.DeregisteredAt).Time) {
		s.Reads.ask(t.Balancer, s.Now)
		return
	}
	s.setClocks(t, b, reading)

	// Only a read that began after the time proves that the target had not come back by then.
	quiet := t.QuietAt != nil && !reading.At.Before(t.QuietAt.Time) && (t.IdleSince != nil || !reading.Pending[t.Target])
	switch {
	case t.QuietAt != nil && t.State == v1alpha1.TargetDrained:
	case quiet && (reading.Member(t.Target).Health == v1alpha1.HealthGone || t.IdleSince != nil && !s.runsPodOf(b, func(Pod) bool { return true })):
		t.State, t.DrainedAt = v1alpha1.TargetDrained, stamp(s.Now)
	case quiet, t.QuietAt != nil && t.State == v1alpha1.TargetQuiet:
		t.State = v1alpha1.TargetQuiet
	case t.DeregisteredAt != nil:
		t.State = v1alpha1.TargetDraining
	default:
		t.State, t.DrainedAt = v1alpha1.TargetRegistered, nil
	}
	s.scheduleRead(*t, b)
}

func (s *stepper) setClocks(t *v1alpha1.TargetStatus, b Balancer, reading model.Reading) {
	member := reading.Member(t.Target)
	if cameBack(*t, member) {
		*t = v1alpha1.TargetStatus{TargetRef: t.TargetRef, State: v1alpha1.TargetRegistered, Counted: t.Counted, LastInZone: t.LastInZone, Owed: t.Owed, Returns: t.Returns + 1}
		s.note(v1alpha1.ReasonRegisteredAgain, fmt.Sprintf("Someone registered %s with %s again, so its wait starts over.", t.ID, balancerName(b)))
	}
	switch since, alone, idle := s.idleSince(*t, b, member); {
	case member.Health.Registered() && !idle:
		t.IdleSince, t.QuietAt = nil, nil
	case member.Health.Registered() && t.IdleSince == nil:
		t.IdleSince, t.QuietAt = stamp(since), stamp(since.Add(s.settle(b, alone)))
	case !member.Health.Registered() && t.DeregisteredAt == nil:
		// Of a target that left before this leader's first read, another departure may know when.
		left := member.LeftAt
		if left.IsZero() {
			left = s.entry(t.TargetRef).deregisteredAt
		}
		t.DeregisteredAt = stamp(earliest(earliest(left, member.Since), s.Now))
		if t.QuietAt == nil {
			t.QuietAt = stamp(t.DeregisteredAt.Add(s.settle(b, t.LastInZone)))
		}
	}
}

// cameBack reports whether a target has been registered since it was deregistered, even if it has left again.
func cameBack(t v1alpha1.TargetStatus, member model.Member) bool {
	drainsAnew := t.State == v1alpha1.TargetDrained && t.IdleSince == nil && member.Health == v1alpha1.HealthDraining
	return t.DeregisteredAt != nil && (member.Health.Registered() || drainsAnew || stamp(member.LeftAt).After(t.DeregisteredAt.Time))
}

// idleSince is for a target that fails its check and has no Ready pod to change that. It needs
// a healthy peer, without which an NLB sends to all. alone is set if its zone has none.
func (s *stepper) idleSince(t v1alpha1.TargetStatus, b Balancer, member model.Member) (since time.Time, alone, idle bool) {
	// A node that is registered anew has to pass a check before it gets traffic.
	cannotStart := member.Health == v1alpha1.HealthInitial && s.fallsBack(t) &&
		!s.runsPodOf(b, func(pod Pod) bool { return pod.Ready && !s.longTerminating(pod) })
	// A host port is checked directly, and answers for as long as its pod runs.
	passing := s.runsPodOf(b, func(pod Pod) bool { return b.byHostPort() || pod.Ready && !pod.Terminating })
	if !b.local() || passing || member.Health != v1alpha1.HealthUnhealthy && !cannotStart {
		return time.Time{}, false, false
	}
	var inZone time.Time
	for target, peer := range s.Readings[b.BalancerRef].Members {
		if peer.Health != v1alpha1.HealthHealthy {
			continue
		}
		since = earliest(since, peer.Since)
		if !b.CrossZoneOff || s.nodeOfTarget(b, target.ID).Zone == s.node.Zone {
			inZone = earliest(inZone, peer.Since)
		}
	}
	return latest(cmp.Or(inZone, since), member.Since), inZone.IsZero(), !since.IsZero()
}

// runsPodOf reports whether the subject's node runs such a pod behind a balancer.
func (s *stepper) runsPodOf(b Balancer, such func(Pod) bool) bool {
	return slices.ContainsFunc(s.podsBehind[b.Key()], func(pod Pod) bool { return pod.NodeName == s.node.Name && such(pod) })
}

// scheduleRead asks for a read when something is due. No label keeps out an address or
// a pod's node, so those are also watched for coming back.
func (s *stepper) scheduleRead(t v1alpha1.TargetStatus, b Balancer) {
	poll := s.nextPoll(t.Balancer)
	switch {
	case t.DeregisteredAt == nil, (s.isPod || t.IsAddress()) && s.Status.Release == nil:
		s.Reads.ask(t.Balancer, poll)
	case t.State == v1alpha1.TargetQuiet && b.Kind == v1alpha1.KindCLB:
		s.Reads.ask(t.Balancer, poll)
	case t.State == v1alpha1.TargetQuiet:
		// A target group drains for its whole delay.
		s.Reads.ask(t.Balancer, latest(poll, t.DeregisteredAt.Add(time.Duration(b.DrainingSeconds)*time.Second)))
	}
	if t.QuietAt != nil && !atPoint(t, v1alpha1.TargetQuiet) {
		s.Reads.ask(t.Balancer, t.QuietAt.Time)
	}
}

// deregister looks at the floor once more, since the claim may be old by now.
func (s *stepper) deregister() {
	var due []*v1alpha1.TargetStatus
	for i := range s.Status.Targets {
		t := &s.Status.Targets[i]
		if undoing(*t) || s.noLongerNeeded(*t) || s.isPod && s.leavesAlone(*t) {
			continue
		}
		b, reading := s.balancer(t.Balancer), s.Readings[t.Balancer]
		health := reading.Member(t.Target).Health
		switch {
		case t.DeregisteredAt != nil:
		case !s.fresh(t.Balancer, time.Time{}):
			s.Reads.ask(t.Balancer, s.freshFrom(time.Time{}))
			return
		case health.Registered() && s.Status.Claim.Reason != v1alpha1.ReasonHardDeadline && !s.hasCapacity(b, s.subject, everyZone) &&
			(live(health) || !s.spares(b, s.departure, s.subject)):
			// A claim that is shared with another departure would be granted again at once.
			if s.Status.Release == nil && !s.entry(t.TargetRef).confirmed {
				s.revoke(v1alpha1.ReasonGivenUp, fmt.Sprintf("The claim is given up: nothing else serves %s any more.", balancerName(b)))
			}
			return
		case health.Registered():
			due = append(due, t)
		}
	}
	s.mayLeave = true
	s.inheritExclusion()
	for _, t := range due {
		t.Owed = t.Owed || !t.IsAddress() || !s.pod.Terminating
		if !s.Readings[t.Balancer].Pending[t.Target] {
			s.Deregister = append(s.Deregister, t.TargetRef)
		}
	}
	s.Patience = s.patience()
}

// inheritExclusion takes on the debt for targets that another's exclusion took out, once that has ended and our label follows it.
// Their owner may register them in between, and the label would then take them out with nobody to see that they come back.
func (s *stepper) inheritExclusion() {
	if s.isPod || s.node.Exclusion != Nobody {
		return
	}
	for i, stored := range s.departure.Status.Targets {
		t := &s.Status.Targets[i]
		t.Owed = t.Owed || stored.DeregisteredAt != nil && !undoing(*t) && s.balancer(t.Balancer).obeysLabel()
	}
}

// leavesAlone reports whether a pod's target is not to be deregistered now. One that keeps coming
// back is removed each time until it fails its check, so that a reset finds few connections.
func (s *stepper) leavesAlone(t v1alpha1.TargetStatus) bool {
	return s.Status.Release != nil || s.leavesByTerminating() || s.writeRefused(t) || s.fallsBack(t) && t.IdleSince != nil
}

// atPoint reports whether a target is at least quiet, or at least drained.
func atPoint(t v1alpha1.TargetStatus, point v1alpha1.TargetState) bool {
	return t.State == point || t.State == v1alpha1.TargetDrained || undoing(t)
}
