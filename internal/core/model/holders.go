package model

import (
	"cmp"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Holders is what the other departures have recorded about one target. A node's and its pod's can hold the same one.
type Holders struct {
	// Held is set under a proposed or a confirmed claim, and Confirmed under the latter.
	Held, Confirmed bool
	// Returning is set while it is being registered again.
	Returning bool
	// Counted is set if it stays in the floor's total.
	Counted bool
	// Owed is set if someone has to register it again, and RestoredByOther if a confirmed holder will.
	Owed, RestoredByOther bool
	// Removing is set if it is held for a removal that is not released yet.
	Removing bool
	// Waiting is set if that removal waits for another balancer.
	Waiting bool
	// WillEnd is set if the holder is about to make room for a replacement, and Returnable if it can be put back.
	WillEnd, Returnable bool
	// DeregisteredAt is the latest that a confirmed holder has recorded.
	DeregisteredAt time.Time
}

// Holders returns the zero value for a target that no other departure names.
func (v *View) Holders(ref v1alpha1.TargetRef) Holders { return v.holders()[ref.Balancer][ref.Target] }

// HoldersIn returns those of all of a balancer's targets.
func (v *View) HoldersIn(ref v1alpha1.BalancerRef) map[v1alpha1.Target]Holders {
	return v.holders()[ref]
}

func (v *View) findHolders() map[v1alpha1.BalancerRef]map[v1alpha1.Target]Holders {
	all := map[v1alpha1.BalancerRef]map[v1alpha1.Target]Holders{}
	add := func(claim *v1alpha1.Claim, targets []v1alpha1.TargetStatus, counted Holders) {
		for _, t := range targets {
			if all[t.Balancer] == nil {
				all[t.Balancer] = map[v1alpha1.Target]Holders{}
			}
			all[t.Balancer][t.Target] = all[t.Balancer][t.Target].join(v.holdersOf(claim, t, counted))
		}
	}
	for i := range v.Departures {
		d := &v.Departures[i]
		if v.isOwn(d) {
			continue
		}
		counted := v.holdersOfCounted(d)
		add(d.Status.Claim, d.Status.Targets, counted)
		for i := range d.Status.Balancers {
			add(&d.Status.Balancers[i].Claim, d.Status.Balancers[i].Targets, counted)
		}
	}
	return all
}

// holdersOfCounted has what is the same for every target that a departure holds, and that was capacity.
func (v *View) holdersOfCounted(d *v1alpha1.Departure) Holders {
	release, removal := d.Status.Release, IsRemoval(d)
	longReleased := release != nil && v.Now.Sub(release.At.Time) >= v.Settings.Holds.ReplacementGrace
	return Holders{
		Removing: removal && release == nil, Waiting: removal && release == nil && isBlocked(d),
		WillEnd: removal && !longReleased, Returnable: !removal || v.countsOn(d),
	}
}

func (v *View) holdersOf(claim *v1alpha1.Claim, t v1alpha1.TargetStatus, counted Holders) (h Holders) {
	if !claim.Is(v1alpha1.ClaimProposed, v1alpha1.ClaimConfirmed) || t.Undoing() {
		return Holders{Returning: t.Owed, Owed: t.Owed, Counted: t.Counted && t.Owed}
	}
	if t.Counted {
		h = counted
	}
	h.Held, h.Confirmed, h.Counted, h.Owed = true, claim.Is(v1alpha1.ClaimConfirmed), t.Counted, t.Owed
	h.RestoredByOther = h.Confirmed && t.Owed
	if h.Confirmed && t.DeregisteredAt != nil && !CameBack(t, v.Readings[t.Balancer].Member(t.Target)) {
		h.DeregisteredAt = t.DeregisteredAt.Time
	}
	return h
}

func (h Holders) join(other Holders) Holders {
	return Holders{
		Held: cmp.Or(h.Held, other.Held), Confirmed: cmp.Or(h.Confirmed, other.Confirmed),
		Returning: cmp.Or(h.Returning, other.Returning), Counted: cmp.Or(h.Counted, other.Counted),
		Owed: cmp.Or(h.Owed, other.Owed), RestoredByOther: cmp.Or(h.RestoredByOther, other.RestoredByOther),
		Removing: cmp.Or(h.Removing, other.Removing), WillEnd: cmp.Or(h.WillEnd, other.WillEnd),
		Returnable: cmp.Or(h.Returnable, other.Returnable), Waiting: cmp.Or(h.Waiting, other.Waiting),
		DeregisteredAt: Latest(h.DeregisteredAt, other.DeregisteredAt),
	}
}

// CameBack reports whether a target has been registered since it was deregistered, even if it has left again.
func CameBack(t v1alpha1.TargetStatus, member Member) bool {
	wasGone := t.State == v1alpha1.TargetDrained && t.IdleSince == nil && !t.DrainedEarly
	drainsAnew := wasGone && member.Health == v1alpha1.HealthDraining
	return t.DeregisteredAt != nil &&
		(member.Health.Registered() || drainsAnew || Stamp(member.LeftAt).After(t.DeregisteredAt.Time))
}

// Costs reports whether taking a target out takes anything from its balancer.
func (v *View) Costs(ref v1alpha1.TargetRef) bool {
	reading := v.Readings[ref.Balancer]
	return Live(reading.Member(ref.Target).Health) || reading.Pending[ref.Target] || v.Holders(ref).Returning
}
