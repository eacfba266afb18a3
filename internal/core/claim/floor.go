package claim

import (
	"cmp"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// floor returns the weightiest denial of any balancer: a claim is for all its targets or none.
func (q request) floor(targets []v1alpha1.TargetStatus) *denial {
	// Another's eviction cannot go through while the budget refuses it, so nothing else is worth deciding yet.
	budget := q.budget()
	if budget != nil && !q.isCordon() && q.NodeDeadline().At.IsZero() {
		return budget
	}
	var first *denial
	for _, r := range q.routes.Found() {
		denied := q.floorOf(r, targets)
		if denied != nil && denied.permanent {
			return denied
		}
		first = cmp.Or(first, denied)
	}
	return cmp.Or(first, budget)
}

func (q request) floorOf(r route.Route, targets []v1alpha1.TargetStatus) *denial {
	switch taken := q.takes(r, targets); {
	case r.HandsOver():
		return q.handOver(r)
	case taken == 0:
		return q.failingTarget(r, targets)
	case q.isCordon():
		return q.cordonFloor(r, taken)
	default:
		return q.removalFloor(r, taken)
	}
}

// takes counts the targets whose loss a claim would add to a balancer's.
func (q request) takes(r route.Route, targets []v1alpha1.TargetStatus) (taken int) {
	for _, t := range targets {
		taken += model.OneIf(t.Balancer == r.BalancerRef && !q.Holders(t.TargetRef).Confirmed && q.Costs(t.TargetRef))
	}
	return taken
}

// cordonFloor is for a node that may yet stay. It leaves only if the whole floor remains.
func (q request) cordonFloor(r route.Route, taken int) *denial {
	c := r.Count(route.EveryZone)
	c.Total += taken
	switch {
	case r.DrainingOff() && !model.IsRemoval(q.Departure):
		return deny(v1alpha1.ReasonDrainingOff, "Connection draining is off on %s, so deregistering would cut requests. "+
			"The node stays until it is drained.", r.Name())
	case !r.KeepsFloor(c, c.Capacity):
		return belowFloor(r, c.Capacity, c.Total)
	case onlyCordonedNodesLeft(q.View, c):
		return deny(v1alpha1.ReasonFloorReached, "The node stays registered until it is drained: "+
			"%s has lost targets, and has only cordoned nodes left.", r.Name())
	case r.LastInZone():
		return deny(v1alpha1.ReasonFloorReached, "The node stays registered until it is drained: "+
			"cross-zone balancing is off, and nothing else serves %s in %s.", r.Name(), q.Node.Zone)
	}
	return nil
}

func belowFloor(r route.Route, left, total int) *denial {
	return deny(v1alpha1.ReasonFloorReached, "The node stays registered: %s would be left with %d of %d targets, "+
		"and a cordon leaves at least %d.", r.Name(), left, total, r.Floor.Of(total))
}

// removalFloor is for a node or pod that is really going. One other target is enough, but removals take turns.
func (q request) removalFloor(r route.Route, taken int) *denial {
	c := r.Count(route.EveryZone)
	c.Total += taken
	switch {
	case c.Capacity == 0:
		return q.lastTarget(r, c)
	// One of them has to stay to the end, and only this one may.
	case c.CapacityNotEnding == 0 && q.OnlyDrained(q.Node) && !q.Pod.Terminating:
		return deny(v1alpha1.ReasonAwaitingTurn,
			"Waiting for the nodes that are being terminated to leave %s first: nothing else serves it.", r.Name())
	case c.Removing > 0 && !r.KeepsFloor(c, c.Total-c.Removing-taken):
		return deny(v1alpha1.ReasonAwaitingTurn, "Waiting for other departures: %s must keep %d of its %d targets.",
			r.Name(), r.Floor.Of(c.Total), c.Total)
	}
	return cmp.Or(q.prefersZone(r), q.prefersMore(r, c))
}

// failingTarget is the floor for a target that is not healthy, or not yet a member. It asks the same questions as
// putBack. If the two asked differently, a node would go out and in for ever.
func (q request) failingTarget(r route.Route, targets []v1alpha1.TargetStatus) *denial {
	if !q.keepsOut(r, targets) {
		return nil
	}
	switch served := r.HasCapacity(); {
	case q.isCordon() && !served:
		return deny(v1alpha1.ReasonFloorReached,
			"The node stays registered until it is drained: %s has no other healthy target.", r.Name())
	case q.isCordon() && r.HasReadyPod():
		if c := r.Count(route.EveryZone); needsOneMore(q.View, r, c, c.Capacity) {
			return belowFloor(r, c.Capacity, c.Total+1)
		}
	case !served && !r.CanSpareFailing():
		return q.lastTarget(r, r.Count(route.EveryZone))
	}
	return nil
}

// keepsOut reports whether a claim would add to what is out of a balancer: by a deregistration, or by the label.
func (q request) keepsOut(r route.Route, targets []v1alpha1.TargetStatus) bool {
	reading := r.Reading()
	if reading.At.IsZero() || reading.Missing || !r.Leaves() {
		return false
	}
	var registered bool
	for _, t := range (model.Progress{Targets: targets}).In(r.BalancerRef) {
		if q.Holders(t.TargetRef).Confirmed {
			return false
		}
		registered = registered || reading.Member(t.Target).Health.Registered()
	}
	return registered || r.LabelRemoves() && !q.Node.KeptOut(q.Departure) && r.HasAnyLivePod()
}

// needsOneMore reports whether a balancer that keeps so many targets needs one that is not in its total.
func needsOneMore(v *model.View, r route.Route, c route.Counts, left int) bool {
	c.Total++
	return onlyCordonedNodesLeft(v, c) || !r.KeepsFloor(c, left)
}

// onlyCordonedNodesLeft reports whether a balancer has lost its floor, and has no other nodes. Dead nodes do not count
// toward the total, so the floor shrinks with them. If only cordoned nodes remain, they are all registered again.
func onlyCordonedNodesLeft(v *model.View, c route.Counts) bool {
	putBack := func(d v1alpha1.Departure) bool { return d.Status.PutBackAt != nil && !model.IsRemoval(&d) }
	return c.Uncordoned == 0 && slices.ContainsFunc(v.Departures, putBack)
}

func (q request) longestSettle() (settle time.Duration) {
	for _, r := range q.routes.Found() {
		settle = max(settle, r.SettleTime(false))
	}
	return settle
}

func (q request) deadlineIsNear() bool {
	end := q.NodeDeadline().At
	return !end.IsZero() && end.Sub(q.Now) <= q.longestSettle()+model.TimeToSpare
}

// deadlineOverridesFloor reports whether the floor gives way. Taking out a balancer's last target only brings its
// outage forward, so that is done at the very end, and only for the sake of the subject's other balancers.
func (q request) deadlineOverridesFloor(targets []v1alpha1.TargetStatus) bool {
	if !q.deadlineIsNear() {
		return false
	}
	var last, helped bool
	takesOver := func(pod *model.Pod) bool { return pod.Ready && q.Stays(pod) }
	for _, r := range q.routes.Found() {
		switch {
		case q.IsPod && r.ForwardsClusterWide():
			last = last || !slices.ContainsFunc(r.OtherPods(route.EveryZone), takesOver)
		case q.takes(r, targets) > 0, q.keepsOut(r, targets) && !r.CanSpareFailing():
			served := r.HasCapacity()
			last, helped = last || !served, helped || served
		}
	}
	return !last || helped && q.NodeDeadline().At.Sub(q.Now) <= min(q.longestSettle(), model.TimeToSpare/2)
}
