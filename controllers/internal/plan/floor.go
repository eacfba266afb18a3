package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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

// leaves reports whether the subject takes its node out of a balancer. A pod
// does only under Local, and only if no sibling stays.
func (l ledger) leaves(s subject, b v1alpha1.BalancerSpec) bool {
	return s.affects(b.Service) && (!s.isPod || local(b) && !l.siblingServes(b.Service, s.node.Name, s.pod.UID))
}

// targets lists what the subject must leave: what is registered, what has left
// too lately to be quiet, and what another departure has yet to put back.
func (l ledger) targets(s subject) []v1alpha1.TargetStatus {
	found := map[v1alpha1.TargetRef]bool{}
	for _, b := range l.Balancers {
		if !l.leaves(s, b) {
			continue
		}
		for target, member := range l.Readings[b.BalancerRef].Members {
			settling := l.Now.Before(member.LeftAt.Add(l.Settings.Settle.For(b.Kind)))
			if target.ID == s.node.InstanceID && (member.Health != v1alpha1.HealthGone || settling) {
				// One on its way in was in the floor's total too, and must not drop out of it.
				counted := member.Health == v1alpha1.HealthHealthy || live(member.Health) && l.hasBackend(b, s.node)
				found[v1alpha1.TargetRef{Balancer: b.BalancerRef, Target: target}] = counted
			}
		}
		for ref, e := range l.entries {
			if ref.Balancer == b.BalancerRef && ref.ID == s.node.InstanceID && (e.owed || e.held) {
				found[ref] = found[ref] || e.counted
			}
		}
	}
	var targets []v1alpha1.TargetStatus
	for ref, counted := range found {
		targets = append(targets, v1alpha1.TargetStatus{TargetRef: ref, State: v1alpha1.TargetRegistered, Counted: counted})
	}
	slices.SortFunc(targets, func(a, b v1alpha1.TargetStatus) int {
		return cmp.Or(cmp.Compare(a.Balancer.ID, b.Balancer.ID), cmp.Compare(a.Port, b.Port))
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
	for _, service := range a.Unfound {
		if a.affects(service) {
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
	var first *objection
	for _, b := range a.Balancers {
		var o *objection
		if a.isPod && !local(b) && a.affects(b.Service) {
			o = a.needsSibling(b.Service)
		} else {
			o = a.needsCapacity(b, targets)
		}
		if o != nil && o.hopeless {
			return o
		}
		first = cmp.Or(first, o)
	}
	return first
}

func (a applicant) needsCapacity(b v1alpha1.BalancerSpec, targets []v1alpha1.TargetStatus) *objection {
	taken := 0
	for _, t := range targets {
		taken += count(t.Balancer == b.BalancerRef && !a.entries[t.TargetRef].confirmed && a.costs(t.TargetRef))
	}
	if taken == 0 {
		return nil
	}
	t := a.tally(b, a.node.InstanceID)
	t.total += taken
	name := balancerName(b)
	switch {
	case !removal(a.departure) && b.Kind == v1alpha1.KindCLB && b.DrainingSeconds == 0:
		return &objection{reason: v1alpha1.ReasonDrainingOff, message: fmt.Sprintf(
			"Connection draining is off on %s, so deregistering would cut requests. The node stays until it is drained.", name)}
	case a.class == v1alpha1.FloorHalf && !t.keepsHalf(t.capacity):
		return &objection{reason: v1alpha1.ReasonFloorReached, message: fmt.Sprintf(
			"The node stays registered: %s would be left with %d of %d targets, and a cordon leaves at least half.", name, t.capacity, t.total)}
	case a.class == v1alpha1.FloorHalf:
		return nil
	case t.capacity == 0:
		return a.lastOf(name, t.coming > 0 || t.willEnd > 0 || local(b) && a.replacementComing(b.Service))
	case t.removing > 0 && 2*(t.removing+taken) > t.total:
		return &objection{reason: v1alpha1.ReasonAwaitingTurn, message: fmt.Sprintf("Waiting for others to leave %s: at most half of its targets leave at once.", name)}
	}
	return nil
}

// costs reports whether taking a target out takes anything from its balancer.
func (l ledger) costs(ref v1alpha1.TargetRef) bool {
	reading := l.Readings[ref.Balancer]
	return live(reading.Member(ref.Target).Health) || reading.Pending[ref.Target] || l.entries[ref].returning
}

func (a applicant) needsSibling(service v1alpha1.ServiceRef) *objection {
	for _, pod := range a.podsOfService[service.UID] {
		if pod.UID != a.pod.UID && pod.Ready && a.stays(pod) {
			return nil
		}
	}
	return a.lastOf("Service "+serviceName(service), a.replacementComing(service))
}

// replacementComing is asked when nothing else serves, so any pod that stays is yet to serve.
func (a applicant) replacementComing(service v1alpha1.ServiceRef) bool {
	if a.isPod && a.Now.Before(a.replacementDue()) {
		return true
	}
	for _, pod := range a.podsOfService[service.UID] {
		leavesToo := pod.UID == a.pod.UID || !a.isPod && pod.NodeName == a.node.Name
		// Under Local, a pod on an excluded node will never be behind a target.
		unreachable := service.TrafficPolicy == v1alpha1.PolicyLocal && a.Nodes[pod.NodeName].Exclusion != Nobody
		if !leavesToo && !unreachable && (a.stays(pod) || a.awaitsStop(pod)) {
			return true
		}
	}
	return false
}

// awaitsStop reports whether a claimed pod has yet to be stopped, which is what starts its replacement.
func (a applicant) awaitsStop(pod Pod) bool {
	return !pod.Terminating && slices.ContainsFunc(a.Departures, func(d v1alpha1.Departure) bool {
		return d.Spec.Subject.UID == pod.UID && claimIs(d.Status.Claim, v1alpha1.ClaimProposed, v1alpha1.ClaimConfirmed)
	})
}

// replacementDue allows for a Deployment that names its victim before it creates the new pod.
func (a applicant) replacementDue() time.Time {
	return a.departure.CreationTimestamp.Add(a.Settings.Holds.ReplacementGrace)
}

func (a applicant) lastOf(name string, capacityComing bool) *objection {
	if capacityComing {
		return &objection{reason: v1alpha1.ReasonAwaitingCapacity, message: fmt.Sprintf("Waiting for a replacement: nothing else serves %s yet.", name)}
	}
	return &objection{reason: v1alpha1.ReasonLastTarget, hopeless: true, message: fmt.Sprintf(
		"Nothing else serves %s and nothing is starting, so nothing was deregistered. Requests may be dropped.", name)}
}
