package target

import (
	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// deregisterAll looks at the floor once more, since the claim may be old by now.
func deregisterAll(v *model.View, p model.Progress) Result {
	if !p.Confirmed() || !v.Present || v.Paused() {
		return Result{Progress: p}
	}
	all := targetsOf(v, p)
	due, allowed, checks := all.due(v), []*target{}, model.Checks{}
	for _, t := range due {
		switch {
		case !t.route.Fresh():
			// A read that is merely late is worth waiting for, so that a node leaves its balancers together.
			if checks = append(checks, v.Refresh(t.Balancer)); !t.route.Unreadable() {
				return Result{Progress: p, Checks: checks}
			}
		case p.Claim.Reason == v1alpha1.ReasonHardDeadline || !t.isLast():
			allowed = append(allowed, t)
		// A claim that is shared with another departure would be granted again at once.
		case v.Departure.Status.Release != nil || v.Holders(t.TargetRef).Confirmed:
		default:
			return Result{Progress: p.Revoke(v.Moment(v1alpha1.ReasonGivenUp,
				"The %s stays registered for now: nothing else serves %s any more.", v.Noun(), t.route.Name()))}
		}
	}
	calls := send(allowed)
	all.inheritExclusion(v)
	return Result{Progress: all.under(p), Deregister: calls, MayLeave: len(allowed) == len(due), Checks: checks}
}

// due returns the targets that have not been seen to leave, and are to be taken out now.
func (ts targets) due(v *model.View) (due []*target) {
	if v.IsPod && (v.Departure.Status.Release != nil || ts.leaveAtTermination(v)) {
		return nil
	}
	for i, t := range ts {
		// One that keeps coming back is removed each time until it fails its check, so that a reset finds few connections.
		// But not where each return brings it requests anew.
		skip := v.IsPod && (t.writeRefused() || t.needsTermination() && (t.IdleSince != nil || t.route.SendsToNewNodes()))
		if t.DeregisteredAt == nil && !t.Undoing() && !t.canGoBack() && !skip && !t.leftToItsCheck() {
			due = append(due, &ts[i])
		}
	}
	return due
}

// isLast reports whether the target is registered, and its balancer cannot do without it.
func (t target) isLast() bool {
	health := t.member().Health
	return health.Registered() && !t.route.HasCapacity() && (model.Live(health) || !t.route.CanSpareFailing())
}

// send records of each registered target that an undo has to register it again, and returns the calls to make.
func send(due []*target) (calls []v1alpha1.TargetRef) {
	for _, t := range due {
		if !t.member().Health.Registered() {
			continue
		}
		t.Owed = t.Owed || !t.IsAddress() || !t.view.Pod.Terminating
		if !t.reading.Pending[t.Target] {
			calls = append(calls, t.TargetRef)
		}
	}
	return calls
}

// inheritExclusion takes on the undo of targets that another's exclusion took out, once that has ended and our label
// follows it. Their owner may register them in between, and the label would then take them out with no record.
func (ts targets) inheritExclusion(v *model.View) {
	for i, stored := range v.Departure.Status.Targets {
		t := &ts[i]
		t.Owed = t.Owed ||
			v.Node.Exclusion == model.Nobody && t.route.LabelRemoves() && stored.DeregisteredAt != nil && !t.Undoing()
	}
}
