package claim

import (
	"cmp"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// floorOf returns nil if a balancer can do without the subject's targets in it.
func (q request) floorOf(r route.Route, targets []v1alpha1.TargetStatus) *denial {
	switch taken := q.takes(targets); {
	case !r.Found():
		return q.unfound(r)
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

// unfound is the floor of a balancer that cannot be looked up. Only the label can take a node out of it, and only a
// real removal is worth that risk. Otherwise it gets one settle to be found in.
func (q request) unfound(r route.Route) *denial {
	denied := deny(v1alpha1.ReasonBalancerNotFound, "The load balancer of %s has not been found, "+
		"so its floor cannot be checked. The Service's events say why.", r.Name())
	switch {
	// A stop hook has its own limit: see route.Unused.
	case q.isCordon(), q.Pod.Terminating:
	case r.LabelIsSafe():
		return nil
	case q.IsPod && !r.OthersServe() && q.replacementComing(r, route.EveryZone):
		return q.awaitCapacity(r, route.EveryZone, "Waiting for a replacement: nothing else serves %s yet.", r.Name())
	default:
		denied.permanent = q.Reached(model.RemovalSince(q.Departure).Add(r.SettleTime(false)))
	}
	return denied
}

// takes counts the targets whose loss a claim would add to a balancer's.
func (q request) takes(targets []v1alpha1.TargetStatus) (taken int) {
	for _, t := range targets {
		taken += model.OneIf(!q.Holders(t.TargetRef).Confirmed && q.Costs(t.TargetRef))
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
		"and a cordon leaves at least %d.", r.Name(), left, total, r.FloorOf(total))
}

// removalFloor is for a node or pod that is really going. One other target is enough, but removals take turns.
func (q request) removalFloor(r route.Route, taken int) *denial {
	c := r.Count(route.EveryZone)
	c.Total += taken
	switch {
	case c.Capacity == 0:
		return q.lastTarget(r, c)
	// One of them has to stay to the end, and only this one may.
	case c.CapacityNotEnding == 0 && q.canOutlastEnding(r):
		return deny(v1alpha1.ReasonAwaitingTurn,
			"Waiting for the nodes that are being terminated to leave %s first: nothing else serves it.", r.Name())
	case c.Removing > 0 && !r.KeepsFloor(c, c.Total-c.Removing-taken):
		return deny(v1alpha1.ReasonAwaitingTurn, "Waiting for other departures: %s must keep %d of its %d targets.",
			r.Name(), r.FloorOf(c.Total), c.Total)
	}
	return cmp.Or(q.prefersZone(r), q.prefersMore(r, c))
}

// canOutlastEnding reports whether the subject can stay until the nodes that are being terminated have gone. A pod
// has to where a balancer's owner deregisters those nodes, since that waits for no floor.
func (q request) canOutlastEnding(r route.Route) bool {
	stays := !q.Ending(q.Node.UID) && !q.Node.KeptOut(q.Departure)
	return !q.Pod.Terminating && (q.OnlyDrained(q.Node) || q.IsPod && r.LostWithNode() && stays)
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
	if reading.At.IsZero() || !r.Leaves() {
		return false
	}
	var registered bool
	for _, t := range targets {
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
	for _, r := range q.routes {
		settle = max(settle, r.SettleTime(false))
	}
	return settle
}

func (q request) deadlineIsNear() bool {
	end := q.NodeDeadline().At
	return !end.IsZero() && end.Sub(q.Now) <= q.longestSettle()+model.TimeToSpare
}

// deadlineOverrides reports whether a balancer's floor gives way. Its last target never does: taking that out would
// only bring the outage forward.
func (q request) deadlineOverrides(r route.Route, targets []v1alpha1.TargetStatus) bool {
	switch {
	case !q.deadlineIsNear():
		return false
	case !r.Found():
		return q.IsPod || !r.SeemsLast(q.Leaving)
	case q.IsPod && r.ForwardsClusterWide():
		takesOver := func(pod *model.Pod) bool { return pod.Ready && q.Stays(pod) }
		return slices.ContainsFunc(r.OtherPods(route.EveryZone), takesOver)
	}
	return r.HasCapacity() || q.takes(targets) == 0 && (!q.keepsOut(r, targets) || r.CanSpareFailing())
}
