package model

import (
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Progress is how far a departure has come with its balancers. Each stage of a step takes it, and returns the next.
type Progress struct {
	// Claim is for every balancer but those in LeftOut, and Targets has only its own.
	Claim   *v1alpha1.Claim
	LeftOut []v1alpha1.BalancerClaim
	Targets []v1alpha1.TargetStatus
}

// Entry returns an item for LeftOut that names the balancer, and has no claim yet.
func (b *Balancer) Entry() v1alpha1.BalancerClaim {
	if b.Found() {
		return v1alpha1.BalancerClaim{Balancer: b.BalancerRef}
	}
	return v1alpha1.BalancerClaim{Service: b.ServiceName()}
}

// Entry returns the claim on a balancer that is left out, or nil.
func (p Progress) Entry(b *Balancer) *v1alpha1.BalancerClaim {
	for i := range p.LeftOut {
		if e, own := &p.LeftOut[i], b.Entry(); e.Balancer == own.Balancer && e.Service == own.Service {
			return e
		}
	}
	return nil
}

// ClaimOn returns the claim on one balancer, or nil.
func (p Progress) ClaimOn(b *Balancer) *v1alpha1.Claim {
	if e := p.Entry(b); e != nil {
		return &e.Claim
	}
	return p.Claim
}

// First returns a claim that is in the state, on all the balancers or on one; or nil.
func (p Progress) First(state v1alpha1.ClaimState) *v1alpha1.Claim {
	if p.Claim.Is(state) {
		return p.Claim
	}
	for i := range p.LeftOut {
		if p.LeftOut[i].State == state && p.Confirmed() {
			return &p.LeftOut[i].Claim
		}
	}
	return nil
}

// Complete reports whether the claim is confirmed, and no other balancer is awaited.
func (p Progress) Complete() bool {
	return p.Confirmed() && !slices.ContainsFunc(p.LeftOut, v1alpha1.BalancerClaim.Awaited)
}

// Confirmed reports whether the targets may be taken out.
func (p Progress) Confirmed() bool { return p.Claim.Is(v1alpha1.ClaimConfirmed) }

// Revoked reports whether the targets are being put back.
func (p Progress) Revoked() bool { return p.Claim.Is(v1alpha1.ClaimRevoked) }

// Refused reports whether the node or pod has to go with its targets registered.
func (p Progress) Refused() bool { return p.Claim.Is(v1alpha1.ClaimRefused) }

// Revoke takes the claim back.
func (p Progress) Revoke(why *v1alpha1.Moment) Progress {
	return Progress{Claim: &v1alpha1.Claim{State: v1alpha1.ClaimRevoked, Moment: *why}, Targets: p.Targets}
}

// AllAt reports whether the claim is confirmed for every balancer, and every target has come as far as a state.
func (p Progress) AllAt(state v1alpha1.TargetState) bool {
	short := func(t v1alpha1.TargetStatus) bool { return !t.Reached(state) }
	return p.Confirmed() && len(p.LeftOut) == 0 && !slices.ContainsFunc(p.Targets, short)
}

// In returns the targets in one balancer.
func (p Progress) In(ref v1alpha1.BalancerRef) (targets []v1alpha1.TargetStatus) {
	for _, t := range p.Targets {
		if t.Balancer == ref {
			targets = append(targets, t)
		}
	}
	return targets
}

// Undone reports whether no target is out, and a leaving node's label is off.
func (p Progress) Undone(s *Subject) bool {
	out := func(t v1alpha1.TargetStatus) bool { return t.State != v1alpha1.TargetRestored }
	return !p.Confirmed() && !p.Revoked() || !s.Labelled() && !slices.ContainsFunc(p.Targets, out)
}

// Labelled reports whether the subject is a node that has our exclusion label.
func (s *Subject) Labelled() bool { return !s.IsPod && s.Node.Exclusion == Ours }

// ProgressOf returns what a departure has stored.
func ProgressOf(d *v1alpha1.Departure) Progress {
	return Progress{d.Status.Claim, d.Status.Balancers, d.Status.Targets}
}

// StoreIn is the reverse of ProgressOf.
func (p Progress) StoreIn(status *v1alpha1.DepartureStatus) {
	status.Claim, status.Balancers, status.Targets = p.Claim, p.LeftOut, p.Targets
}

// BlockedByBudget reports whether a PodDisruptionBudget keeps a departure from its claim.
func BlockedByBudget(d *v1alpha1.Departure) bool {
	return d.Status.Claim.Is(v1alpha1.ClaimBlocked) && d.Status.Claim.Reason == v1alpha1.ReasonDisruptionBudget
}
