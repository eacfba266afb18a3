package claim

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// putBackCheck asks of the confirmed claims whether a balancer needs their targets back.
// Each is judged by the count that would grant it again, so a cordon's and a removal's differ.
type putBackCheck struct{ cordons, removals tally }

// tally is a view that sees every claim, and the balancers that it has counted.
type tally struct {
	*model.View
	counts map[v1alpha1.BalancerRef]route.Counts
}

func newTally(all *model.View, floor v1alpha1.FloorClass) tally {
	return tally{all.As(nil, floor), map[v1alpha1.BalancerRef]route.Counts{}}
}

func (t tally) of(r route.Route) route.Counts {
	c, known := t.counts[r.BalancerRef]
	if !known {
		c = r.From(t.View).Count(route.EveryZone)
		t.counts[r.BalancerRef] = c
	}
	return c
}

// putBack revokes the least urgent claim that has come to stand in the way, with those that hold the same targets.
func putBack(all *model.View) (revoked []v1alpha1.Departure, checks model.Checks) {
	check := putBackCheck{newTally(all, v1alpha1.FloorHalf), newTally(all, v1alpha1.FloorOne)}
	for i := range slices.Backward(all.Departures) {
		d := &all.Departures[i]
		if !d.Status.Claim.Is(v1alpha1.ClaimConfirmed) {
			continue
		}
		holders, why, more := check.neededBack(all.As(d, v1alpha1.FloorOne))
		checks = append(checks, more...)
		for _, holder := range holders {
			status := &holder.Status
			model.ProgressOf(holder).Revoke(why).StoreIn(status)
			status.Release, status.GateOpenedAt = nil, nil
			if why.Reason == v1alpha1.ReasonFloorBroken {
				status.PutBackAt = &why.At
			}
			revoked = append(revoked, *holder)
		}
		if len(revoked) > 0 {
			break
		}
	}
	return revoked, checks
}

// revocable leaves out what would not come back, and what is about to go for good.
func revocable(v *model.View) bool {
	status := &v.Departure.Status
	if status.Hook != nil && status.Release != nil ||
		status.Claim.Reason == v1alpha1.ReasonHardDeadline && v.NodeDeadline().At.Sub(v.Now) <= model.TimeToSpare {
		return false
	}
	hasAddress := slices.ContainsFunc(status.Targets, func(t v1alpha1.TargetStatus) bool { return t.IsAddress() })
	return v.Present && !v.Pod.Terminating && (!v.Node.KeptOut(v.Departure) || v.IsPod && hasAddress)
}

func (check putBackCheck) neededBack(
	v *model.View,
) (holders []*v1alpha1.Departure, why *v1alpha1.Moment, checks model.Checks) {
	if !revocable(v) {
		return nil, nil, nil
	}
	for _, r := range route.All(v, v.Subject) {
		switch holders := check.holdersInTheWay(v, r); {
		case len(holders) == 0:
		// While AWS cannot be read, the last read and the present pods have to do.
		case r.Fresh() || r.Unreadable():
			return holders, v.Moment(v1alpha1.ReasonFloorBroken,
				"It is being put back, because %s has too few other targets.", r.Name()), checks
		default:
			checks = append(checks, v.Refresh(r.BalancerRef))
		}
	}
	if ahead := deadlockedWith(v); ahead != nil {
		return []*v1alpha1.Departure{v.Departure}, v.Moment(v1alpha1.ReasonAwaitingTurn,
			"It is being put back so that %s can go first: each was waiting for a balancer that the other had left.",
			ahead.Spec.Subject.Name), checks
	}
	if model.IsRemoval(v.Departure) || v.IsPod {
		return nil, nil, checks
	}
	if budget, used := usedUpBy(v); used {
		return []*v1alpha1.Departure{v.Departure}, v.Moment(v1alpha1.ReasonDisruptionBudget,
			"The node is being put back: its pods use up PodDisruptionBudget %s, which blocks an eviction elsewhere.",
			budget.Name), checks
	}
	return nil, nil, checks
}

// holdersInTheWay returns a departure that keeps a needed target out, with the others whose confirmed claims have the
// same target. That stays out for as long as any of them holds it, so it is all of them or none.
func (check putBackCheck) holdersInTheWay(v *model.View, r route.Route) (holders []*v1alpha1.Departure) {
	own := model.ProgressOf(v.Departure).In(r.BalancerRef)
	owed := slices.ContainsFunc(own, func(t v1alpha1.TargetStatus) bool { return t.Owed && !t.Undoing() })
	if !owed && (!v.Labelled() || !r.ObeysLabel()) || !check.needs(r, v) {
		return nil
	}
	for i := range v.Departures {
		d := &v.Departures[i]
		if d != v.Departure && !sharesTarget(d, own) {
			continue
		}
		other := v.As(d, v1alpha1.FloorOne)
		// A drain leaves a DaemonSet's pod. We stop it only for its node's sake, so it comes back with the node.
		follows := !v.IsPod && other.Pod.DaemonSet != "" && model.GoesWithNode(d)
		if !revocable(other) || !follows && !check.needs(r, other) {
			return nil
		}
		holders = append(holders, d)
	}
	return holders
}

func sharesTarget(d *v1alpha1.Departure, targets []v1alpha1.TargetStatus) bool {
	for _, t := range d.Status.Targets {
		same := func(other v1alpha1.TargetStatus) bool { return other.TargetRef == t.TargetRef }
		if model.ProgressOf(d).Confirmed() && !t.Undoing() && slices.ContainsFunc(targets, same) {
			return true
		}
	}
	return false
}

// needs reports whether a balancer needs the target of a view's subject. It counts the targets on their way in, or
// one loss would undo every cordon.
func (check putBackCheck) needs(r route.Route, v *model.View) bool {
	d, t := v.Departure, check.cordons
	if model.IsRemoval(d) {
		t = check.removals
	}
	r = r.From(t.View).With(v.Subject)
	if reading := r.Reading(); reading.At.IsZero() || reading.Missing {
		// A node that is leaving, but has no label, still serves.
		return !reading.Missing && !r.Deleted && r.SeemsLast(func(types.UID) bool { return false })
	}
	c := t.of(r)
	counted := slices.ContainsFunc(d.Status.Targets, func(t v1alpha1.TargetStatus) bool {
		return t.Balancer == r.BalancerRef && t.Counted && !t.Undoing()
	})
	mended := func(pod *model.Pod) bool {
		return pod.Ready && r.LeadsTo(pod) && pod.ReadySince.After(d.Status.Claim.At.Time)
	}
	switch {
	// What seems to be on its way may never come. This holds once for each claim, so nothing goes out and in.
	case c.Capacity+c.Lingering == 0 && r.AnyPod(mended) && r.HasReadyPod():
		return true
	case model.IsRemoval(d):
		return needsRemoved(v, r, c, counted)
	}
	return needsCordoned(v, r, c, counted)
}

// needsRemoved is for the last resort, since someone may be about to terminate the node.
func needsRemoved(v *model.View, r route.Route, c route.Counts, counted bool) bool {
	if c.Capacity+c.Coming+c.Lingering == 0 {
		return r.HasReadyOrUnknownPod() && (!r.HasStandby(c) || counted && r.HasReadyPod())
	}
	// A drained node may run for a long time yet, and all the others are about to be terminated.
	return c.AnyNotEnding == 0 && counted && !v.IsPod && v.OnlyDrained(v.Node) && r.HasReadyOrUnknownPod()
}

func needsCordoned(v *model.View, r route.Route, c route.Counts, counted bool) bool {
	switch left := c.Capacity + c.Coming; {
	case left == 0:
		return r.HasAnyLivePod()
	case counted:
		return (onlyCordonedNodesLeft(v, c) || !r.KeepsFloor(c, left)) && r.HasReadyOrUnknownPod()
	default:
		return needsOneMore(v, r, c, left) && r.HasReadyPod()
	}
}
