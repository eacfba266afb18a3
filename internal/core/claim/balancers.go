package claim

import (
	"cmp"
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// A balancer's trouble concerns that balancer alone, so a claim can leave some out, and gain them later. Two such
// claims could each wait for a balancer that the other holds. waitsForOthers avoids that; deadlockedWith ends it.

// answer is what one balancer says to a request.
type answer struct {
	route.Route
	targets []v1alpha1.TargetStatus
	// denied is nil if the targets may go, and overridden is set if that is only because of the node's deadline.
	denied     *denial
	overridden bool
}

type answers []answer

// ask has an answer from each balancer in which no confirmed claim has targets.
func (q request) ask(budget *denial) (all answers) {
	common := budget
	for _, r := range q.routes {
		if q.stored.Confirmed() && len(q.stored.In(r.BalancerRef)) > 0 {
			continue
		}
		a := answer{Route: r, targets: route.Routes{r}.Targets()}
		if a.denied = q.floorOf(r, a.targets); q.waitsForOthers(a) {
			common = cmp.Or(common, a.denied)
		}
		all = append(all, a)
	}
	for i := range all {
		all[i] = q.complete(all[i], common)
	}
	return all
}

// complete adds to a balancer's floor what denies them all, the node's deadline, and a failed read.
func (q request) complete(a answer, common *denial) answer {
	if a.denied = cmp.Or(a.denied, common); a.denied != nil && q.deadlineOverrides(a.Route, a.targets) {
		a.denied, a.overridden = nil, true
	}
	if err := a.Reading().Err; err != nil && q.isStale(a.Route) && (a.denied == nil || !q.isCordon()) {
		a.denied = deny(v1alpha1.ReasonBalancerUnreadable, "Cannot read %s: %v.", a.Name(), err)
	}
	return a
}

// waitsForOthers reports whether a balancer's denial is the doing of other departures. The request then gets nothing
// new, for as long as it has time to wait.
func (q request) waitsForOthers(a answer) bool {
	if a.denied == nil || a.denied.permanent || a.denied.reason == v1alpha1.ReasonDrainingOff || !q.hasTime() {
		return false
	}
	return a.HeldByOthers(func(h model.Holders) bool { return h.Removing || q.isCordon() })
}

// hasTime reports whether the subject could still leave every balancer in good order, if it began only now.
func (q request) hasTime() bool {
	deadline := model.Deadline(q.Departure)
	return deadline.IsZero() || !q.routes.Any(func(r route.Route) bool { return deadline.Sub(q.Now) <= r.TimeToLeave() })
}

// deadlockedWith returns a more urgent departure that is stuck, if the view's own is too. A departure is stuck if it
// waits for a balancer from which another has taken capacity, and that other is waiting for a balancer as well.
func deadlockedWith(v *model.View) *v1alpha1.Departure {
	stuck := func(v *model.View) bool {
		p := model.ProgressOf(v.Departure)
		return model.IsRemoval(v.Departure) && p.Confirmed() && slices.ContainsFunc(p.LeftOut,
			func(c v1alpha1.BalancerClaim) bool {
				return (c.Reason == v1alpha1.ReasonAwaitingTurn || c.Reason == v1alpha1.ReasonAwaitingCapacity) &&
					route.To(v, c.Balancer).HeldByOthers(func(h model.Holders) bool { return h.Waiting })
			})
	}
	if !stuck(v) || !newRequest(v).hasTime() {
		return nil
	}
	for i := 0; &v.Departures[i] != v.Departure; i++ {
		if d := &v.Departures[i]; stuck(v.As(d, v1alpha1.FloorOne)) {
			return d
		}
	}
	return nil
}

func (as answers) awaitRead() bool {
	return slices.ContainsFunc(as, func(a answer) bool {
		return a.denied != nil && a.denied.reason == v1alpha1.ReasonBalancerUnreadable
	})
}

// denialOf has a balancer's denial under any of its Services. One that can pass comes before a permanent one.
func (as answers) denialOf(such func(answer) bool) (denied *denial) {
	for _, a := range as {
		if a.denied != nil && such(a) && (denied == nil || denied.permanent && !a.denied.permanent) {
			denied = a.denied
		}
	}
	return denied
}

// combine makes one claim of the answers. It is granted if it takes any target out, or leaves no balancer out.
func (q request) combine(all answers) model.Progress {
	var p model.Progress
	var granted answers
	for _, a := range all {
		// Two Services can name one balancer.
		denied := all.denialOf(func(other answer) bool {
			return other.Balancer == a.Balancer || a.Found() && other.BalancerRef == a.BalancerRef
		})
		switch {
		case denied == nil:
			granted = append(granted, a)
		case p.Entry(a.Balancer) == nil:
			p.LeftOut = append(p.LeftOut, q.leaveOut(a, denied))
		}
	}
	if q.stored.Confirmed() {
		return q.extend(p, granted)
	}
	// A pod that goes anyway still has to hand its traffic over.
	handsOver := !slices.ContainsFunc(p.LeftOut, v1alpha1.BalancerClaim.Awaited) &&
		slices.ContainsFunc(granted, answer.HandsOver)
	if p.Targets = granted.targets(); len(p.Targets) == 0 && len(p.LeftOut) > 0 && !handsOver {
		return q.block(all.denialOf(func(answer) bool { return true }))
	}
	p.Claim = q.grant(granted, len(p.Targets))
	if q.stored.Claim.Is(v1alpha1.ClaimProposed) && sameTargets(q.stored.Targets, p.Targets) && !q.isNew(granted) {
		p.Claim.State = v1alpha1.ClaimConfirmed
	}
	return p
}

// isNew reports whether any of the balancers was left out of the stored proposal.
func (q request) isNew(granted answers) bool {
	return slices.ContainsFunc(granted, func(a answer) bool { return q.stored.Entry(a.Balancer) != nil })
}

// leaveOut leaves a refusal standing, as block does.
func (q request) leaveOut(a answer, denied *denial) v1alpha1.BalancerClaim {
	entry, stored, claim := a.Entry(), q.stored.ClaimOn(a.Balancer), q.claimFor(denied)
	if entry.Claim = *claim; stored.Is(v1alpha1.ClaimRefused) || stored != nil && sameClaim(stored, claim) {
		entry.Claim = *stored
	}
	return entry
}

// extend proposes the balancers that a confirmed claim has left out so far, and adds those that were proposed.
func (q request) extend(p model.Progress, granted answers) model.Progress {
	var confirmed answers
	for _, a := range granted {
		switch stored := q.stored.Entry(a.Balancer); {
		case stored == nil && len(a.targets) == 0, p.Entry(a.Balancer) != nil:
		case stored != nil && stored.State == v1alpha1.ClaimProposed && sameTargets(stored.Targets, a.targets):
			confirmed = append(confirmed, a)
		default:
			entry := a.Entry()
			entry.Claim, entry.Targets = *q.grant(answers{a}, len(a.targets)), a.targets
			p.LeftOut = append(p.LeftOut, entry)
		}
	}
	p.Claim, p.Targets = q.stored.Claim, q.stored.Targets
	if len(confirmed) > 0 {
		p.Targets = route.Sorted(slices.Concat(p.Targets, confirmed.targets()))
		p.Claim = q.grant(confirmed, len(p.Targets))
		p.Claim.State = v1alpha1.ClaimConfirmed
	}
	return p
}

func (as answers) targets() (targets []v1alpha1.TargetStatus) {
	for _, a := range as {
		targets = append(targets, a.targets...)
	}
	return route.Sorted(targets)
}

// grant returns a proposal.
func (q request) grant(granted answers, targets int) *v1alpha1.Claim {
	why := q.Moment(v1alpha1.ReasonClaimed, "The floor allows removing %s.", words.Plural(targets, "target"))
	if q.stored.Confirmed() && q.stored.Claim.Reason == v1alpha1.ReasonHardDeadline ||
		slices.ContainsFunc(granted, func(a answer) bool { return a.overridden }) {
		why = q.Moment(v1alpha1.ReasonHardDeadline,
			"Deregistering below the floor of healthy targets, because the instance is about to be terminated.")
	}
	return &v1alpha1.Claim{State: v1alpha1.ClaimProposed, Moment: *why}
}
