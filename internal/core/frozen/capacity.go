package frozen

import (
	"fmt"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// timeToSpare is kept in hand, on top of a balancer's own wait, by whatever gives way before a deadline.
const timeToSpare = 30 * time.Second

// others returns the pods behind a balancer that do not leave with the applicant, and could serve it in a zone.
func (a applicant) others(b Balancer, zone string) []Pod {
	return slices.DeleteFunc(slices.Clone(a.podsBehind[b.Key()]), func(pod Pod) bool {
		node := a.Nodes[pod.NodeName]
		leavesToo := pod.UID == a.pod.UID || !a.isPod && pod.NodeName == a.node.Name
		elsewhere := zone != everyZone && pod.NodeName != "" && node.Zone != zone
		// A pod's target leaves with its node, if that is the target or the pod is a DaemonSet's.
		leavesToo = leavesToo || a.leaving[node.UID] && (b.local() || b.byAddress() && pod.DaemonSet != "")
		return leavesToo || !a.reachable(b, pod) || elsewhere || a.keepsWaiting(pod)
	})
}

// reachable reports whether a pod's node may be a target of a balancer that needs it to be.
func (w *World) reachable(b Balancer, pod Pod) bool {
	exclusion := w.Nodes[pod.NodeName].Exclusion
	return !b.local() || exclusion == Nobody || exclusion == Theirs && !b.obeysLabel()
}

// replacementComing is asked when nothing else serves, so any pod that stays is yet to serve. One that
// waits to be removed too is no replacement, or each would wait for the other.
func (a applicant) replacementComing(b Balancer, zone string) bool {
	return a.replacementExpected(b) || slices.ContainsFunc(a.others(b, zone), func(pod Pod) bool { return a.stays(pod) && !a.named[pod.UID] || a.awaitsStop(pod) })
}

// replacementExpected allows for a pod that does not exist yet. A Deployment names its victim
// before it creates the new pod, and an evicted pod has first to be taken from its ReplicaSet.
func (a applicant) replacementExpected(b Balancer) bool {
	grace := a.Settings.Holds.ReplacementGrace
	switch {
	case slices.ContainsFunc(a.podsBehind[b.Key()], a.keepsWaiting):
		return false
	case a.pod.Terminating:
		return !a.pod.replacedInPlace() && a.Now.Before(a.pod.TerminatingSince.Add(min(grace, replacementShows)))
	case a.isPod:
		return a.Now.Before(removalSince(a.departure).Add(grace))
	}
	return a.Now.Before(removalSince(a.departure).Add(grace)) && slices.ContainsFunc(a.podsBehind[b.Key()], func(pod Pod) bool {
		return pod.NodeName == a.node.Name && (pod.Replaced || a.canReplace(pod))
	})
}

// awaitsStop reports whether a claimed pod has yet to be stopped, which is what starts its replacement.
func (a applicant) awaitsStop(pod Pod) bool { return !pod.Terminating && a.claimed[pod.UID] }

func (a applicant) lastTarget(b Balancer, t tally) *objection {
	return a.lastOf(b, balancerName(b), t.coming > 0 || t.willEnd > 0 || !b.spread() && a.replacementComing(b, everyZone))
}

func (a applicant) lastOf(b Balancer, name string, capacityComing bool) *objection {
	switch {
	case capacityComing:
		return a.awaitCapacity(b, everyZone, fmt.Sprintf("Waiting for a replacement: nothing else serves %s yet.", name))
	// Nobody waits for us, and letting go would only bring the outage forward.
	case a.doom().hard:
		return &objection{reason: v1alpha1.ReasonAwaitingCapacity, message: fmt.Sprintf("Nothing else serves %s, so this goes on serving for as long as AWS allows.", name)}
	}
	return &objection{reason: v1alpha1.ReasonLastTarget, hopeless: true, message: fmt.Sprintf(
		"Nothing else serves %s and nothing is starting, so nothing was deregistered. Requests may be dropped.", name)}
}

// awaitCapacity adds to a sentence what keeps the newcomers from serving.
func (a applicant) awaitCapacity(b Balancer, zone, sentence string) *objection {
	var delays []string
	for _, pod := range a.others(b, zone) {
		if delay := a.delay(b, pod); a.stays(pod) && delay != "" {
			delays = append(delays, fmt.Sprintf("%s %s", pod.Name, delay))
		}
	}
	if len(delays) > 0 {
		sentence += fmt.Sprintf(" Pod %s.", listed(delays))
	}
	return &objection{reason: v1alpha1.ReasonAwaitingCapacity, message: sentence}
}

// delay is empty for a pod that serves.
func (a applicant) delay(b Balancer, pod Pod) string {
	switch {
	case pod.Trouble != "":
		return pod.Trouble
	case !pod.Ready:
		return "is not Ready"
	case !a.warm(pod):
		return "is warming up until " + clock(pod.ReadySince.Add(a.Settings.WarmUp))
	case b.spread():
		return ""
	}
	own := subject{isPod: true, pod: pod, node: a.Nodes[pod.NodeName]}
	for target, member := range a.Readings[b.BalancerRef].Members {
		if own.is(b, target.ID) && member.Health == v1alpha1.HealthHealthy {
			return ""
		}
	}
	return "is not healthy in AWS"
}

// canWait reports whether a removal can be held for a mere preference, and still leave in good order before its deadline.
// A preference never retracts a proposal: two that depend on each other's would take turns for ever.
func (a applicant) canWait(b Balancer) bool {
	return !a.pod.Terminating && !claimIs(a.departure.Status.Claim, v1alpha1.ClaimProposed) && Deadline(a.departure).Sub(a.Now) > a.timeToLeave(a.subject, b)
}

// timeToLeave is the most that a subject needs to leave a balancer in good order.
func (l ledger) timeToLeave(s subject, b Balancer) time.Duration {
	needed := l.settle(b, b.CrossZoneOff)
	if l.point(b, s) == v1alpha1.TargetDrained {
		needed = max(needed, time.Duration(b.DrainingSeconds)*time.Second)
	}
	return needed + timeToSpare
}

// prefersMore holds a removal that would leave some capacity, but too little, while more is on its way.
// Otherwise a rollout would outrun a slow registration, down to the last target.
func (a applicant) prefersMore(b Balancer, t tally) *objection {
	starting := func(pod Pod) bool { return a.stays(pod) && a.delay(b, pod) != "" }
	podComing := !b.spread() && (a.replacementExpected(b) || slices.ContainsFunc(a.others(b, everyZone), starting))
	if t.keeps(b, t.capacity) || t.coming == 0 && !podComing || !a.canWait(b) {
		return nil
	}
	return a.awaitCapacity(b, everyZone, fmt.Sprintf("Waiting for more capacity: %s would be left with %d of %d targets, and its floor is %d.",
		balancerName(b), t.capacity, t.total, b.Floor.Of(t.total)))
}

// lastInZone reports whether a subject's leaving takes its zone out of a balancer that others still serve.
func (l ledger) lastInZone(s subject, b Balancer) bool {
	return b.CrossZoneOff && s.node.Zone != everyZone && !l.hasCapacity(b, s, s.node.Zone) && l.hasCapacity(b, s, everyZone)
}

// prefersZone holds the last target of a zone while another is on its way there.
func (a applicant) prefersZone(b Balancer) *objection {
	if !a.lastInZone(a.subject, b) || !a.canWait(b) {
		return nil
	}
	zone := a.node.Zone
	if t := a.tally(b, a.subject, zone); t.coming == 0 && (b.spread() || !a.replacementComing(b, zone)) {
		return nil
	}
	return a.awaitCapacity(b, zone, fmt.Sprintf("Waiting for a replacement in %s: cross-zone balancing is off, and nothing else serves %s there.", zone, balancerName(b)))
}

// needsSibling is for a pod whose node stays in a balancer, and so hands its traffic to other pods.
func (a applicant) needsSibling(b Balancer) *objection {
	var warm, cold int
	for _, pod := range a.podsBehind[b.Key()] {
		if pod.UID != a.pod.UID && pod.Ready && a.stays(pod) && (b.spread() || pod.NodeName == a.node.Name && !a.named[pod.UID]) {
			warm, cold = warm+count(a.warm(pod)), cold+count(!a.warm(pod))
		}
	}
	name := "Service " + serviceName(b.Service)
	switch {
	case warm == 0 && b.spread():
		return a.lastOf(b, name, a.replacementComing(b, everyZone))
	case warm == 0:
		return a.awaitCapacity(b, everyZone, "Waiting for the replacement on the same node.")
	case b.spread() && cold > 0 && warm < b.Floor.Of(warm+cold) && a.canWait(b):
		return a.awaitCapacity(b, everyZone, fmt.Sprintf("Waiting for more capacity: %s would be left with %d of %d pods.", name, warm, warm+cold))
	}
	return nil
}
