// Package claim decides which departures may take their targets out, and which must put them back. A claim is that
// right. It covers the balancers that keep their floor, once every PodDisruptionBudget allows it.
package claim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// Admission is what Admit decided.
type Admission struct {
	// Changed has the departures whose status is to be stored, in this order. Each decision rests on those before
	// it, so stop at the first write that fails.
	Changed []v1alpha1.Departure
	model.Schedule
}

// Batches splits Changed into lists that can be stored side by side. Decisions on pods that have only addresses for
// targets rest on none in another namespace.
func (a Admission) Batches() (batches [][]v1alpha1.Departure) {
	byNamespace := map[string][]v1alpha1.Departure{}
	for _, d := range a.Changed {
		p := model.ProgressOf(&d)
		shared := func(t v1alpha1.TargetStatus) bool { return !t.IsAddress() }
		if model.IsNode(&d) || len(p.LeftOut) > 0 || p.Revoked() || slices.ContainsFunc(p.Targets, shared) {
			return [][]v1alpha1.Departure{a.Changed}
		}
		byNamespace[d.Spec.Subject.Namespace] = append(byNamespace[d.Spec.Subject.Namespace], d)
	}
	return slices.Collect(maps.Values(byNamespace))
}

// Admit grants, blocks, refuses and takes back claims, and grants turns. A claim takes two calls: one proposes it,
// and a later one, which sees it stored beside every concurrent claim, confirms it. So the snapshot's departures
// must not come from a cache.
func Admit(s model.Snapshot) Admission {
	s.Departures = slices.Clone(s.Departures)
	slices.SortFunc(s.Departures, byUrgency)
	all := s.View()
	changed, checks := decideClaims(all)
	// One change at a time, and only once the claims are stored.
	if len(changed) == 0 {
		var more model.Checks
		changed, more = putBack(all)
		checks = append(checks, more...)
	}
	if len(changed) == 0 {
		changed = grantTurn(all)
	}
	return Admission{changed, append(checks, model.At(s.PausedUntil)).Schedule(s.Now)}
}

// Copy takes over every field that Admit writes, for a status that others have changed meanwhile.
func Copy(to, decided *v1alpha1.DepartureStatus) {
	to.Claim, to.Targets, to.PutBackAt, to.Turn = decided.Claim, decided.Targets, decided.PutBackAt, decided.Turn
	to.Balancers, to.Release, to.GateOpenedAt = decided.Balancers, decided.Release, decided.GateOpenedAt
}

// decideClaims writes each decision into the snapshot, where the next one sees it.
func decideClaims(all *model.View) (changed []v1alpha1.Departure, checks model.Checks) {
	for i := range all.Departures {
		d := &all.Departures[i]
		v := all.As(d, floorClassOf(d))
		if !Asks(v) {
			continue
		}
		decided, more := newRequest(v).decide()
		checks = append(checks, more...)
		if v.FloorClass == v1alpha1.FloorOne {
			checks = append(checks, model.At(v.Poll()))
		}
		// A refusal is for good, so whatever can be put back to take over comes first.
		stored := model.ProgressOf(d)
		if refusals(decided) > refusals(stored) {
			if revoked, _ := putBack(all); len(revoked) > 0 {
				return append(changed, revoked...), checks
			}
		}
		if worthStoring(d.Status, decided) {
			decided.StoreIn(&d.Status)
			changed = append(changed, *d)
		}
	}
	return changed, checks
}

func refusals(p model.Progress) int {
	count := model.OneIf(p.Refused())
	for _, c := range p.LeftOut {
		count += model.OneIf(!c.Awaited())
	}
	return count
}

// floorClassOf gives a released departure the stricter floor of a cordon, since nobody waits for it.
func floorClassOf(d *v1alpha1.Departure) v1alpha1.FloorClass {
	if model.IsRemoval(d) && d.Status.Release == nil && !d.Status.Claim.Is(v1alpha1.ClaimRefused) {
		return v1alpha1.FloorOne
	}
	return v1alpha1.FloorHalf
}

// Asks reports whether a departure asks for a claim on any balancer. A node that was released without one still does:
// it may stay cordoned for a long time.
func Asks(v *model.View) bool {
	d := v.Departure
	over := v.IsPod && (d.Status.Release != nil || d.Status.Claim.Is(v1alpha1.ClaimRefused))
	return v.Present && !over && !v.Paused() && model.Wanted(d) && slices.Contains(d.Finalizers, v1alpha1.Finalizer) &&
		(len(d.Status.Balancers) > 0 || !d.Status.Claim.Is(v1alpha1.ClaimConfirmed, v1alpha1.ClaimRevoked))
}

func worthStoring(stored v1alpha1.DepartureStatus, decided model.Progress) bool {
	old, claim := stored.Claim, decided.Claim
	switch reading := claim.Reason == v1alpha1.ReasonReadingBalancers; {
	// Having no claim says the same. But a node with a hard deadline needs one to get a turn.
	case old == nil:
		return !reading || stored.HardDeadline != nil
	// A proposal outlasts a read, or many nodes that are slow to be confirmed would start over for good.
	case old.State == v1alpha1.ClaimProposed && reading:
		return false
	}
	return !sameClaim(old, claim) || !sameTargets(stored.Targets, decided.Targets) ||
		!slices.EqualFunc(stored.Balancers, decided.LeftOut, func(a, b v1alpha1.BalancerClaim) bool {
			return a.Balancer == b.Balancer && sameClaim(&a.Claim, &b.Claim) && sameTargets(a.Targets, b.Targets)
		})
}

func sameClaim(a, b *v1alpha1.Claim) bool {
	return a.State == b.State && a.Reason == b.Reason && a.Message == b.Message
}

func sameTargets(a, b []v1alpha1.TargetStatus) bool {
	return slices.EqualFunc(a, b, func(x, y v1alpha1.TargetStatus) bool { return x.TargetRef == y.TargetRef })
}

func byUrgency(a, b v1alpha1.Departure) int {
	first, second := model.Deadline(&a), model.Deadline(&b)
	return cmp.Or(
		cmp.Compare(model.OneIf(first.IsZero()), model.OneIf(second.IsZero())),
		first.Compare(second),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Name, b.Name),
	)
}

// grantTurn lets the most urgent node that offramp drains move its pods. One that still waits for its claim could
// not use the turn, and the claim may be waiting for the other nodes.
func grantTurn(all *model.View) []v1alpha1.Departure {
	var taken int
	for i := range all.Departures {
		taken += model.OneIf(all.Departures[i].Status.Turn.Running())
	}
	for i := range all.Departures {
		d := &all.Departures[i]
		p := model.ProgressOf(d)
		ready := p.Complete() || p.Refused() || p.Claim != nil && d.Status.HardDeadline != nil
		if taken < all.Settings.Pacing.NodesAtOnce && ready && d.Status.Turn == nil && model.Evicts(d) &&
			all.As(d, v1alpha1.FloorOne).Present {
			d.Status.Turn = &v1alpha1.Turn{StartedAt: *model.Stamp(all.Now)}
			return []v1alpha1.Departure{*d}
		}
	}
	return nil
}
