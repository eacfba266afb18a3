package frozen

import (
	"fmt"
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// A health check does not tell what a target is worth: its pod may be about to recover, and an NLB or ALB with no healthy
// target sends to them all. So claims and put-backs both ask the pods. If they asked differently, a node would go out and in for ever.

// own reports whether a subject's target in a balancer leads to a pod.
func (s subject) own(b Balancer, pod Pod) bool {
	if b.byAddress() {
		return slices.ContainsFunc(pod.Addresses, func(address string) bool { return s.is(b, address) })
	}
	return b.spread() || pod.NodeName == s.node.Name
}

// wouldServe reports whether a Ready pod is known to stand behind the subject's target.
func (l ledger) wouldServe(b Balancer, s subject) bool {
	return s.node.NotReadySince.IsZero() &&
		slices.ContainsFunc(l.podsBehind[b.Key()], func(pod Pod) bool { return pod.Ready && !pod.Terminating && s.own(b, pod) })
}

// couldServe adds the targets whose pods tell nothing: we see none, or they run on other nodes.
func (l ledger) couldServe(b Balancer, s subject) bool {
	return l.wouldServe(b, s) || s.node.NotReadySince.IsZero() && (b.spread() || len(l.podsBehind[b.Key()]) == 0)
}

// mightServe adds those whose pod has only to become Ready. Registering them only then would take minutes more.
func (l ledger) mightServe(b Balancer, s subject) bool {
	return l.couldServe(b, s) || s.node.NotReadySince.IsZero() &&
		slices.ContainsFunc(l.podsBehind[b.Key()], func(pod Pod) bool { return !pod.Terminating && s.own(b, pod) })
}

// spares reports whether a balancer with no other capacity can do without the failing target of a departure.
// Only a real removal may take one, and only if it leaves another that could serve as well.
func (l ledger) spares(b Balancer, d *v1alpha1.Departure, s subject) bool {
	// A pod that terminates still answers what a balancer sends it by failing open.
	answers := b.Kind != v1alpha1.KindCLB && slices.ContainsFunc(l.podsBehind[b.Key()], func(pod Pod) bool { return pod.Ready && s.own(b, pod) })
	return removal(d) && !s.pod.Terminating && (!answers && !l.couldServe(b, s) || l.standsBy(b, s, l.tally(b, s, everyZone)))
}

// standsBy reports whether a balancer's other failing targets can take the subject's place. Where it does not
// fail open, nothing shows that they work, so they do not stand for one that is known to have a Ready pod.
func (l ledger) standsBy(b Balancer, s subject, t tally) bool {
	return t.standby > 0 && (b.Kind != v1alpha1.KindCLB || !l.wouldServe(b, s))
}

// lacks reports whether a balancer that keeps so many targets needs one more that is not in its total.
func (l ledger) lacks(b Balancer, t tally, left int) bool {
	t.total++
	return l.bereft(t) || !t.keeps(b, left)
}

// keepsOut reports whether a claim would add to what is out of a balancer: by a deregistration, or by the label.
func (a applicant) keepsOut(b Balancer, targets []v1alpha1.TargetStatus) bool {
	reading := a.Readings[b.BalancerRef]
	if reading.At.IsZero() || reading.Missing || !a.leaves(a.subject, b) {
		return false
	}
	var registered bool
	for _, t := range targets {
		if t.Balancer != b.BalancerRef {
			continue
		}
		if a.entry(t.TargetRef).confirmed {
			return false
		}
		registered = registered || reading.Member(t.Target).Health.Registered()
	}
	return registered || !a.isPod && b.obeysLabel() && !a.node.keptOut(a.departure) && a.mightServe(b, a.subject)
}

// needsFailing is the floor for a target that is not healthy, or not yet a member.
func (a applicant) needsFailing(b Balancer, targets []v1alpha1.TargetStatus) *objection {
	if !a.keepsOut(b, targets) {
		return nil
	}
	name, half := balancerName(b), a.class == v1alpha1.FloorHalf
	switch served := a.hasCapacity(b, a.subject, everyZone); {
	case half && !served:
		return &objection{reason: v1alpha1.ReasonFloorReached, message: fmt.Sprintf("The node stays registered until it is drained: %s has no other healthy target.", name)}
	case half && a.wouldServe(b, a.subject):
		if t := a.tally(b, a.subject, everyZone); a.lacks(b, t, t.capacity) {
			return a.belowFloor(b, t.capacity, t.total+1)
		}
	case !served && !a.spares(b, a.departure, a.subject):
		return a.lastTarget(b, a.tally(b, a.subject, everyZone))
	}
	return nil
}
