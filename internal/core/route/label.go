package route

import (
	"cmp"
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// MayLabel reports whether a claim covers every balancer that the exclusion label would take the node out of, and the
// label would cut none of them off.
func MayLabel(v *model.View, p model.Progress) bool {
	obeys := func(c v1alpha1.BalancerClaim) bool { return To(v, c.Balancer).ObeysLabel() }
	return !slices.ContainsFunc(p.LeftOut, obeys) && (!keepsSecurityGroupOpen(v, p) || needsLabel(v))
}

// keepsSecurityGroupOpen reports whether a node may be the last in one of its security groups. Once that is excluded,
// the balancers' owner revokes their rules in the group, with no wait for draining.
func keepsSecurityGroupOpen(v *model.View, p model.Progress) bool {
	if v.IsPod || v.Node.Exclusion != model.Nobody || p.Claim == nil {
		return false
	}
	open := slices.Clone(v.SecurityGroups.Of[v.Node.InstanceID])
	for _, other := range v.Nodes {
		if len(open) == 0 {
			break
		}
		if other.UID != v.Node.UID && outlasts(v, other, p.Claim) {
			open = slices.DeleteFunc(open, func(group string) bool {
				return slices.Contains(v.SecurityGroups.Of[other.InstanceID], group)
			})
		}
	}
	return len(open) > 0 || v.SecurityGroups.Unread
}

// outlasts reports whether another node keeps its security groups open. Of those that leave together, the one with
// the latest claim does, so that no two count on each other.
func outlasts(v *model.View, other model.Node, own *v1alpha1.Claim) bool {
	earlier := func(d *v1alpha1.Departure) bool {
		claim := d.Status.Claim
		return claim.Is(v1alpha1.ClaimProposed, v1alpha1.ClaimConfirmed) &&
			cmp.Or(claim.At.Compare(own.At.Time), cmp.Compare(other.Name, v.Node.Name)) < 0
	}
	return other.Exclusion == model.Nobody && !other.ScalingDown &&
		!slices.ContainsFunc(v.DeparturesOf(other.UID), earlier)
}

// needsLabel reports whether nothing else would take the node out of some balancer.
func needsLabel(v *model.View) bool {
	return For(v, v.Subject).Existing().Where(Route.ObeysLabel).Any(func(r Route) bool {
		for target, failure := range r.Reading().Failures {
			if target.ID == v.Node.InstanceID && model.Refusal(failure.Err) {
				return true
			}
		}
		return !r.Found()
	})
}
