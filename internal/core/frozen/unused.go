package frozen

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// A hold is only worth its while for a pod that still gets traffic. Here are the ways in which it ends for lack of that.

const (
	// replacementShows is how soon after a pod's termination its ReplicaSet has created another, and the scheduler has tried it.
	replacementShows = 3 * time.Second
	// slowestCheck stands for a health check that is not known. It is the slowest of the owners' defaults.
	slowestCheck = 90 * time.Second
)

// keepsWaiting reports whether a pod cannot be scheduled until the subject has gone. A terminating
// pod does not last until an autoscaler has added a node, so for it the scheduler's reason does not matter.
func (s subject) keepsWaiting(pod Pod) bool {
	return s.isPod && !s.node.closed() && pod.NodeName == "" && (pod.LacksRoom || s.pod.Terminating && pod.Trouble != "")
}

// takesRoom reports whether a pod's replacement needs its name, its node or its resources.
func (l ledger) takesRoom(b Balancer, s subject) bool {
	return s.pod.replacedInPlace() || slices.ContainsFunc(l.podsBehind[b.Key()], s.keepsWaiting)
}

// othersServe reports whether a balancer has a working pod beside the subject.
func (l ledger) othersServe(b Balancer, s subject) bool {
	return slices.ContainsFunc(l.podsBehind[b.Key()], func(pod Pod) bool {
		return pod.UID != s.pod.UID && pod.Ready && !pod.Terminating && l.reachable(b, pod) && !l.failsCheck(b, pod)
	})
}

// blocksReplacement reports whether no pod can take the subject's place for as long as it is held.
func (s *stepper) blocksReplacement(b Balancer) bool {
	if s.takesRoom(b, s.subject) {
		return true
	}
	// Nothing replaces an evicted pod until it terminates, unless we do.
	givenUp := removalSince(s.departure).Add(s.Settings.Holds.ReplacementGrace)
	s.wakeAt(givenUp)
	return !s.pod.Terminating && !s.pod.Replaced && !deleted(s.departure) && (!s.canReplace(s.pod) || reached(givenUp, s.Now))
}

// stranded names a balancer that is losing its last pod whatever we do, while the hold keeps the next one from starting.
func (s *stepper) stranded() (Balancer, bool) {
	if !s.isPod || !s.present || !removal(s.departure) || s.pod.Terminating && !s.pod.Hooked {
		return Balancer{}, false
	}
	for _, b := range s.withUnfound() {
		if s.affects(b) && s.losesTarget(b) && !s.othersServe(b, s.subject) && s.blocksReplacement(b) {
			return b, true
		}
	}
	return Balancer{}, false
}

// failsCheck reports whether a pod's own target has turned unhealthy although the pod was Ready.
func (l ledger) failsCheck(b Balancer, pod Pod) bool {
	if b.spread() || !l.fresh(b.BalancerRef, time.Time{}) {
		return false
	}
	for _, member := range l.membersWith(b, subject{isPod: true, pod: pod, node: l.Nodes[pod.NodeName]}.ids(b)) {
		if member.Health == v1alpha1.HealthUnhealthy && member.Since.After(pod.ReadySince) {
			return true
		}
	}
	return false
}

// losesTarget reports whether the pod's target goes out of use through no act of ours.
func (s *stepper) losesTarget(b Balancer) bool {
	switch {
	case s.pod.Terminating:
		return terminationEndsUse(b)
	case b.spread(), !b.obeysLabel(), !s.node.keptOut(s.departure) && !s.node.Chosen:
		return false
	}
	// Until it has targets, no read wakes it.
	if s.wakeAt(s.Now.Add(s.Settings.AWS.PollInterval)); !s.fresh(b.BalancerRef, time.Time{}) {
		return s.node.keptOut(s.departure) && s.unreadable(b)
	}
	for target, member := range s.membersWith(b, s.ids(b)) {
		if member.Health.Registered() || s.owes(v1alpha1.TargetRef{Balancer: b.BalancerRef, Target: target}) {
			return false
		}
	}
	return true
}

func (s *stepper) owes(ref v1alpha1.TargetRef) bool {
	return s.entry(ref).owed || slices.ContainsFunc(s.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.TargetRef == ref && t.Owed })
}

// terminationEndsUse reports whether a terminating pod's target fails its check, or is removed by its owner.
// A balancer that has not been found may have ip targets.
func terminationEndsUse(b Balancer) bool {
	return b.ID == "" || b.local() && b.byNodePort() || b.byAddress() && !b.Source.Unowned()
}

func (w *World) unreadable(b Balancer) bool {
	return b.ID == "" || w.Readings[b.BalancerRef].Err != nil
}

// outOfUse reports whether a pod waits in its stop hook for a claim or a read, though no balancer sends it anything.
func (s *stepper) outOfUse() bool {
	if !s.isPod || !s.pod.Terminating || !s.pod.Hooked {
		return false
	}
	s.wakeAt(s.Now.Add(s.Settings.AWS.PollInterval))
	balancers := slices.DeleteFunc(s.withUnfound(), func(b Balancer) bool { return !s.affects(b) })
	blocked := claimIs(s.Status.Claim, v1alpha1.ClaimBlocked, v1alpha1.ClaimRevoked) && s.Status.Claim.Reason != v1alpha1.ReasonReadingBalancers
	unclocked := func(t v1alpha1.TargetStatus) bool { return t.QuietAt == nil && !undoing(t) && s.fallsBack(t) }
	// Otherwise the release comes in good order.
	stuck := blocked || !s.pod.Ready || s.confirmed() && !s.mayLeave || slices.ContainsFunc(s.Status.Targets, unclocked) || slices.ContainsFunc(balancers, s.unreadable)
	return stuck && s.longTerminating(s.pod) && s.caughtUp() && !slices.ContainsFunc(balancers, func(b Balancer) bool { return !s.unusedBy(b) })
}

// waitsInVain reports whether a pod waits at the gate for other capacity, though it is none itself. Its removal may be what mends that.
func (s *stepper) waitsInVain() bool {
	claim := s.Status.Claim
	if node := s.awaitedNode(); node != nil && s.confirmed() {
		claim = node.Status.Claim
	}
	if !s.isPod || s.pod.Terminating || !claimIs(claim, v1alpha1.ClaimBlocked) || claim.Reason != v1alpha1.ReasonAwaitingCapacity {
		return false
	}
	s.wakeAt(s.Now.Add(s.Settings.AWS.PollInterval))
	return !slices.ContainsFunc(s.withUnfound(), func(b Balancer) bool { return s.affects(b) && !s.cutOff(b) })
}

// cutOff reports whether every target that leads to the pod has been out for all of settle, or failing in a balancer that does not fail open.
func (s *stepper) cutOff(b Balancer) bool {
	reading := s.Readings[b.BalancerRef]
	if b.ID != "" && (reading.LacksHealthy() || s.node.keptOut(s.departure)) {
		s.Reads.ask(b.BalancerRef, s.nextPoll(b.BalancerRef))
	}
	if b.ID == "" || !s.fresh(b.BalancerRef, time.Time{}) {
		return false
	}
	members, failsOpen := reading.Members, b.Kind != v1alpha1.KindCLB && reading.LacksHealthy()
	if !b.spread() {
		members = s.membersWith(b, s.ids(b))
	}
	for target, member := range members {
		since, failing := member.LeftAt, member.Health == v1alpha1.HealthUnhealthy && !failsOpen
		if failing {
			since = member.Since
		}
		if member.Health.Registered() && !failing || reading.Pending[target] || reading.At.Before(since.Add(s.settle(b, b.CrossZoneOff))) {
			return false
		}
	}
	// A pod that is too new to be a target is about to be one.
	return len(members) > 0 || b.spread()
}

func (s *stepper) unusedBy(b Balancer) bool {
	lag, settle := s.Settings.StopHook.KubeProxyLag, s.settle(b, b.CrossZoneOff)
	// kube-proxy forwards to a terminating pod only while that is Ready, and no other is.
	bypassed := b.byNodePort() && (!s.pod.Ready || slices.ContainsFunc(s.podsBehind[b.Key()], func(pod Pod) bool {
		return pod.Ready && !pod.Terminating && s.own(b, pod) && reached(pod.ReadySince.Add(lag+time.Second), s.Now)
	}))
	switch {
	// A balancer that has not been found may be of any kind, and may have ip targets.
	case b.ID == "":
		return (bypassed || !b.spread()) && reached(s.pod.TerminatingSince.Add(lag+slowestCheck+s.Settings.Settle.Longest()), s.Now)
	case bypassed:
		return true
	case b.spread():
		return s.cutOff(b)
	case s.unreadable(b):
		check := cmp.Or(time.Duration(b.UnhealthyAfterSeconds)*time.Second, slowestCheck)
		if b.byAddress() {
			check = 0
		}
		return terminationEndsUse(b) && reached(s.pod.TerminatingSince.Add(lag+check+settle), s.Now) || s.lastSeenQuiet(b)
	}
	s.Reads.ask(b.BalancerRef, s.nextPoll(b.BalancerRef))
	reading := s.Readings[b.BalancerRef]
	for _, member := range s.membersWith(b, s.ids(b)) {
		since, failing := member.LeftAt, member.Health == v1alpha1.HealthUnhealthy || member.Health == v1alpha1.HealthInitial && b.byNodePort()
		if failing {
			since = member.Since
		}
		// What a balancer that fails open still sends is not worth the replacement's delay.
		failsOpen := b.Kind != v1alpha1.KindCLB && member.Health != v1alpha1.HealthGone && reading.LacksHealthy() && s.pod.Ready && !s.blocksReplacement(b)
		if member.Health.Registered() && !failing || failsOpen || reading.At.Before(since.Add(settle)) {
			return false
		}
	}
	return s.fresh(b.BalancerRef, s.pod.TerminatingSince)
}

// lastSeenQuiet reports whether the pod's targets were seen to leave a balancer, a whole settle ago.
func (s *stepper) lastSeenQuiet(b Balancer) (quiet bool) {
	for _, t := range s.Status.Targets {
		if t.Balancer != b.BalancerRef {
			continue
		}
		if quiet = t.QuietAt != nil && reached(t.QuietAt.Time, s.Now); !quiet {
			return false
		}
	}
	return quiet
}

func strandedMessage(b Balancer) string {
	return fmt.Sprintf("Nothing else serves %s, and no replacement can start until this pod has gone. Requests may be dropped.", balancerName(b))
}
