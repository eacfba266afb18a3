package core_test

import (
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// This file has rule 3.

// troubleSpreads reports whether the only node that is being removed has no claim, because of one balancer's fault or
// last target, though another balancer could spare it.
func (s *simulation) troubleSpreads() bool {
	nodes := slices.DeleteFunc(unfinished(s.departures), func(d v1alpha1.Departure) bool { return !model.IsNode(&d) })
	if len(nodes) != 1 || !really(&nodes[0]) || nodes[0].Status.Release != nil || s.now.Before(s.pausedUntil) {
		return false
	}
	d, troubles := &nodes[0], []v1alpha1.Reason{v1alpha1.ReasonLastTarget, v1alpha1.ReasonBalancerUnreadable, v1alpha1.ReasonBalancerNotFound}
	return d.Status.Claim.Is(v1alpha1.ClaimBlocked, v1alpha1.ClaimRefused) && slices.Contains(troubles, d.Status.Claim.Reason) && s.minAvailable == 0 &&
		slices.ContainsFunc(s.balancers, func(b *balancer) bool {
			own := b.targets[s.targetOf(b, d)]
			return b.spread() && !b.unfound && s.able(b) && own.health == v1alpha1.HealthHealthy && s.hasSpare(b, d) && b.Floor.Of(2) == 1
		})
}

// deadlocked reports whether each of two held removals waits for a balancer that the other has taken capacity from.
func (m *cluster) deadlocked() bool {
	waitsFor := func(d, other *v1alpha1.Departure) bool {
		return really(d) && d.Status.Release == nil && confirmed(d.Status.Claim) && m.nodeOf(d) != m.nodeOf(other) &&
			slices.ContainsFunc(d.Status.Balancers, func(c v1alpha1.BalancerClaim) bool {
				return (c.Reason == v1alpha1.ReasonAwaitingTurn || c.Reason == v1alpha1.ReasonAwaitingCapacity) &&
					slices.ContainsFunc(other.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.Balancer == c.Balancer && t.Counted })
			})
	}
	all := unfinished(m.departures)
	for i := range all {
		for j := range all[:i] {
			if waitsFor(&all[i], &all[j]) && waitsFor(&all[j], &all[i]) {
				return true
			}
		}
	}
	return false
}
