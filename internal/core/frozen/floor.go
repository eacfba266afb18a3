package frozen

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

// objection is a reason not to grant a claim.
type objection struct {
	reason  v1alpha1.Reason
	message string
	// hopeless is set if waiting cannot help.
	hopeless bool
}

// applicant is a departure that asks for a claim.
type applicant struct {
	ledger
	subject
	departure *v1alpha1.Departure
	class     v1alpha1.FloorClass
}

func (w *World) applicant(d *v1alpha1.Departure) applicant {
	// Once released, nobody waits for the claim, so it gets no more than a cordon would.
	class := v1alpha1.FloorHalf
	if removal(d) && d.Status.Release == nil && !claimIs(d.Status.Claim, v1alpha1.ClaimRefused) {
		class = v1alpha1.FloorOne
	}
	return applicant{ledger: w.ledger(d.Name, class), subject: w.subject(d), departure: d, class: class}
}

// leaves reports whether the subject takes a target out of a balancer. A pod takes its
// address; or its node, where that serves only through its own pods and no sibling stays.
func (l ledger) leaves(s subject, b Balancer) bool {
	return s.affects(b) && (!s.isPod || !b.spread() && !l.siblingServes(b, s))
}

// targets lists what the subject must leave: what is registered, what has left
// too lately to be quiet, and what another departure has yet to put back.
func (l ledger) targets(s subject) []v1alpha1.TargetStatus {
	found, lastInZone := map[v1alpha1.TargetRef]bool{}, map[v1alpha1.BalancerRef]bool{}
	for _, b := range l.Balancers {
		if !l.leaves(s, b) {
			continue
		}
		lastInZone[b.BalancerRef] = l.lastInZone(s, b)
		settle, ids := l.settle(b, lastInZone[b.BalancerRef]), s.ids(b)
		for target, member := range l.membersWith(b, ids) {
			if member.Health != v1alpha1.HealthGone || l.Now.Before(member.LeftAt.Add(settle)) {
				// One on its way in was in the floor's total too, and must not drop out of it.
				pods, backed := l.backends(b, s.node, target.ID)
				// With no other capacity, counting one that fails would have it put back at once.
				coming := live(member.Health) ||
					member.Health == v1alpha1.HealthUnhealthy && l.counter(b, s, everyZone).recovering(member, pods) && l.hasCapacity(b, s, everyZone)
				found[v1alpha1.TargetRef{Balancer: b.BalancerRef, Target: target}] = member.Health == v1alpha1.HealthHealthy || coming && backed
			}
		}
		for target, e := range l.entries()[b.BalancerRef] {
			if ref := (v1alpha1.TargetRef{Balancer: b.BalancerRef, Target: target}); (e.owed || e.held) && slices.Contains(ids, target.ID) {
				found[ref] = found[ref] || e.counted
			}
		}
	}
	var targets []v1alpha1.TargetStatus
	for ref, counted := range found {
		targets = append(targets, v1alpha1.TargetStatus{TargetRef: ref, State: v1alpha1.TargetRegistered, Counted: counted, LastInZone: lastInZone[ref.Balancer]})
	}
	slices.SortFunc(targets, func(a, b v1alpha1.TargetStatus) int {
		return cmp.Or(cmp.Compare(a.Balancer.ID, b.Balancer.ID), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Port, b.Port))
	})
	return targets
}

// beforeReading has the objections that need no word from AWS.
func (a applicant) beforeReading() *objection {
	for i := range a.Departures {
		other := &a.Departures[i]
		if other.Name != a.departure.Name && other.Spec.Subject.UID == a.departure.Spec.Subject.UID &&
			claimIs(other.Status.Claim, v1alpha1.ClaimProposed, v1alpha1.ClaimConfirmed, v1alpha1.ClaimRevoked) {
			return &objection{reason: v1alpha1.ReasonAwaitingTurn, message: fmt.Sprintf("Waiting for departure %s, of the same subject, to finish.", other.Name)}
		}
	}
	if hinted(a.departure) {
		return &objection{reason: v1alpha1.ReasonAwaitingDrain, message: "The node has been chosen for removal, which may yet be called off. It stays in its balancers until then."}
	}
	for _, service := range a.Unfound {
		// Near a node's end the other balancers count for more, unless its label would take this one's last pod.
		if b := unfound(service); a.affects(b) && (!a.doomIsNear() || !a.isPod && a.strandsPods(b, a.subject)) {
			return &objection{reason: v1alpha1.ReasonBalancerNotFound, message: fmt.Sprintf(
				"The load balancer of Service %s has not been found, so its floor cannot be checked. The Service's events say why.", serviceName(service))}
		}
	}
	if !removal(a.departure) && a.node.InstanceID != "" && a.node.CordonMode == settings.CordonOnDrain {
		return &objection{reason: v1alpha1.ReasonAwaitingDrain, message: "The node stays in its balancers until it is drained, because cordon is set to on-drain."}
	}
	return nil
}

// floor returns the weightiest objection of any balancer: a claim is for all its targets or none.
func (a applicant) floor(targets []v1alpha1.TargetStatus) *objection {
	// Another's eviction cannot go through while the budget refuses it, so nothing else is worth deciding yet.
	budget := a.budget()
	if budget != nil && a.class == v1alpha1.FloorOne && a.doom().at.IsZero() {
		return budget
	}
	var first *objection
	for _, b := range a.Balancers {
		var o *objection
		if a.isPod && a.affects(b) && !a.leaves(a.subject, b) {
			o = a.needsSibling(b)
		} else {
			o = a.needsCapacity(b, targets)
		}
		if o != nil && o.hopeless {
			return o
		}
		first = cmp.Or(first, o)
	}
	return cmp.Or(first, budget)
}

// takes counts the targets whose loss a claim would add to a balancer's.
func (l ledger) takes(b Balancer, targets []v1alpha1.TargetStatus) (taken int) {
	for _, t := range targets {
		taken += count(t.Balancer == b.BalancerRef && !l.entry(t.TargetRef).confirmed && l.costs(t.TargetRef))
	}
	return taken
}

func (a applicant) needsCapacity(b Balancer, targets []v1alpha1.TargetStatus) *objection {
	taken := a.takes(b, targets)
	if taken == 0 {
		return a.needsFailing(b, targets)
	}
	t := a.tally(b, a.subject, everyZone)
	t.total += taken
	name := balancerName(b)
	switch {
	case !removal(a.departure) && b.Kind == v1alpha1.KindCLB && b.DrainingSeconds == 0:
		return &objection{reason: v1alpha1.ReasonDrainingOff, message: fmt.Sprintf(
			"Connection draining is off on %s, so deregistering would cut requests. The node stays until it is drained.", name)}
	case a.class == v1alpha1.FloorHalf && !t.keeps(b, t.capacity):
		return a.belowFloor(b, t.capacity, t.total)
	case a.class == v1alpha1.FloorHalf && a.bereft(t):
		return &objection{reason: v1alpha1.ReasonFloorReached, message: fmt.Sprintf("The node stays registered until it is drained: %s has lost targets, and has only cordoned nodes left.", name)}
	case a.class == v1alpha1.FloorHalf && a.lastInZone(a.subject, b):
		return &objection{reason: v1alpha1.ReasonFloorReached, message: fmt.Sprintf(
			"The node stays registered until it is drained: cross-zone balancing is off, and nothing else serves %s in %s.", name, a.node.Zone)}
	case a.class == v1alpha1.FloorHalf:
		return nil
	case t.capacity == 0:
		return a.lastTarget(b, t)
	// One of the two has to stay to the end, and only this one may.
	case t.lasting == 0 && a.onlyDrained(a.node) && !a.pod.Terminating:
		return &objection{reason: v1alpha1.ReasonAwaitingTurn, message: fmt.Sprintf(
			"Waiting for the nodes that are being terminated to leave %s first: nothing else serves it.", name)}
	case t.removing > 0 && !t.keeps(b, t.total-t.removing-taken):
		return &objection{reason: v1alpha1.ReasonAwaitingTurn, message: fmt.Sprintf(
			"Waiting for others to leave %s: %d of its %d targets stay while they do.", name, b.Floor.Of(t.total), t.total)}
	}
	return cmp.Or(a.prefersZone(b), a.prefersMore(b, t))
}

func (a applicant) belowFloor(b Balancer, left, total int) *objection {
	return &objection{reason: v1alpha1.ReasonFloorReached, message: fmt.Sprintf(
		"The node stays registered: %s would be left with %d of %d targets, and a cordon leaves at least %d.", balancerName(b), left, total, b.Floor.Of(total))}
}

// costs reports whether taking a target out takes anything from its balancer.
func (l ledger) costs(ref v1alpha1.TargetRef) bool {
	reading := l.Readings[ref.Balancer]
	return live(reading.Member(ref.Target).Health) || reading.Pending[ref.Target] || l.entry(ref).returning
}
