package claim

import (
	"fmt"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// This file decides whether a removal waits for capacity that is on its way.

// replacementShows is how soon after a pod's termination its ReplicaSet has created another, and that is scheduled.
const replacementShows = 3 * time.Second

func (q request) lastTarget(r route.Route, c route.Counts) *denial {
	podComing := !r.ForwardsClusterWide() && q.replacementComing(r, route.EveryZone)
	return q.last(r, r.Name(), c.Coming > 0 || c.Recoverable > 0 || podComing)
}

func (q request) last(r route.Route, name string, capacityComing bool) *denial {
	switch stopping := q.makingRoom(r); {
	case !capacityComing && len(stopping) > 0:
		return deny(v1alpha1.ReasonAwaitingTurn,
			"Waiting for pod %s to stop, so that its replacement can start: nothing else serves %s.", words.List(stopping), name)
	case capacityComing, q.roomJustMade(r) && !q.NodeDeadline().Hard:
		return q.awaitCapacity(r, route.EveryZone, "Waiting for a replacement: nothing else serves %s yet.", name)
	// Nobody waits for us, and letting go would only bring the outage forward.
	case q.NodeDeadline().Hard:
		return deny(v1alpha1.ReasonAwaitingCapacity,
			"Nothing else serves %s, so the %s stays in use until AWS takes the instance.", name, q.Noun())
	}
	return &denial{reason: v1alpha1.ReasonLastTarget, permanent: true, message: fmt.Sprintf(
		"Nothing else serves %s and nothing is starting, so the %s stays in it. Requests may be dropped.", name, q.Noun())}
}

// makingRoom names the leaving pods whose replacements can start once they have gone. A pod that terminates
// itself does not wait for those, or each would wait for the other.
func (q request) makingRoom(r route.Route) (names []string) {
	if !q.IsPod || q.Pod.Terminating {
		return nil
	}
	others := r.OtherPods(route.EveryZone)
	for _, pod := range r.Pods() {
		makesRoom := pod.ReplacedInPlace() || r.AnyPod(q.Blocks) && !q.Nodes[pod.NodeName].TakesNoPods()
		if pod.Terminating && makesRoom && slices.Contains(others, pod) || q.movesAway(pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}

// movesAway reports whether a StatefulSet's pod is leaving a closed node, and so is to start again on another.
func (q request) movesAway(pod *model.Pod) bool {
	node := q.Nodes[pod.NodeName]
	leaves := pod.Terminating || q.Claimed(pod.UID) || node.Deleting && !q.Node.Deleting
	return pod.Stateful && pod.UID != q.Pod.UID && leaves && node.TakesNoPods() && q.HasOpenNodes(1)
}

// roomJustMade bridges the moment between such a pod's end, and its replacement's creation or scheduling.
func (q request) roomJustMade(r route.Route) bool {
	stored := q.stored.ClaimOn(r.Balancer)
	return q.IsPod && !q.Pod.Terminating && stored.Is(v1alpha1.ClaimBlocked) &&
		(stored.Reason == v1alpha1.ReasonAwaitingTurn ||
			stored.Reason == v1alpha1.ReasonAwaitingCapacity && q.Now.Before(stored.At.Add(replacementShows)))
}

// replacementComing is asked when nothing else serves, so any pod that stays is yet to serve. One that waits to be
// removed too is no replacement, or each would wait for the other. One that has its claim will start a replacement.
func (q request) replacementComing(r route.Route, zone string) bool {
	return q.replacementExpected(r) || slices.ContainsFunc(r.OtherPods(zone), func(pod *model.Pod) bool {
		return q.Stays(pod) && !q.BeingRemoved(pod.UID) || !pod.Terminating && q.Claimed(pod.UID)
	})
}

// replacementExpected allows for a pod that does not exist yet. A Deployment names the pod to delete before it
// creates the new one, and an evicted pod has first to be taken from its ReplicaSet.
func (q request) replacementExpected(r route.Route) bool {
	grace := q.Settings.Holds.ReplacementGrace
	switch {
	case r.AnyPod(q.Blocks), q.NoNodeIsLeft():
		return false
	case q.Pod.Terminating:
		return !q.Pod.ReplacedInPlace() && q.Now.Before(q.Pod.TerminatingSince.Add(min(grace, replacementShows)))
	}
	return q.Now.Before(model.RemovalSince(q.Departure).Add(grace)) &&
		(q.IsPod || r.AnyPodOnNode(func(pod *model.Pod) bool { return pod.Replaced || q.CanReplace(pod) }))
}

// awaitCapacity adds to a sentence what keeps the new pods from serving.
func (q request) awaitCapacity(r route.Route, zone, format string, args ...any) *denial {
	denied := deny(v1alpha1.ReasonAwaitingCapacity, format, args...)
	var delays []string
	for _, pod := range r.OtherPods(zone) {
		if delay := q.delay(r, pod); q.Stays(pod) && delay != "" {
			delays = append(delays, pod.Name+" "+delay)
		}
	}
	if len(delays) > 0 {
		denied.message += fmt.Sprintf(" Pod %s.", words.List(delays))
	}
	return denied
}

// delay is empty for a pod that serves.
func (q request) delay(r route.Route, pod *model.Pod) string {
	switch {
	case pod.Trouble != "":
		return pod.Trouble
	case !pod.Ready:
		return "is not Ready"
	case !q.Warm(pod):
		return "is warming up until " + words.Clock(q.WarmAt(pod))
	case !r.Healthy(pod):
		return "is not healthy in AWS"
	}
	return ""
}

// canWait reports whether a removal can be held for spare capacity, and still leave in good order by its deadline.
// A proposed claim is not withdrawn for that: two departures could withdraw and propose in turn for ever.
func (q request) canWait(r route.Route) bool {
	return !q.Pod.Terminating && !q.stored.ClaimOn(r.Balancer).Is(v1alpha1.ClaimProposed) &&
		model.Deadline(q.Departure).Sub(q.Now) > r.TimeToLeave()
}

// prefersMore holds a removal that would leave some capacity, but too little, while more is on its way. Otherwise a
// rollout would outrun a slow registration, down to the last target.
func (q request) prefersMore(r route.Route, c route.Counts) *denial {
	if r.KeepsFloor(c, c.Capacity) || !q.canWait(r) {
		return nil
	}
	starting := func(pod *model.Pod) bool { return q.Stays(pod) && q.delay(r, pod) != "" }
	podComing := q.replacementExpected(r) || slices.ContainsFunc(r.OtherPods(route.EveryZone), starting)
	if c.Coming == 0 && (r.ForwardsClusterWide() || !podComing) {
		return nil
	}
	return q.awaitCapacity(r, route.EveryZone, "Waiting for more capacity: %s would be left with %d of %d targets, "+
		"and a removal waits for %d.", r.Name(), c.Capacity, c.Total, r.FloorOf(c.Total))
}

// prefersZone holds the last target of a zone while another is on its way there.
func (q request) prefersZone(r route.Route) *denial {
	zone := q.Node.Zone
	if !r.LastInZone() || !q.canWait(r) ||
		r.Count(zone).Coming == 0 && (r.ForwardsClusterWide() || !q.replacementComing(r, zone)) {
		return nil
	}
	return q.awaitCapacity(r, zone,
		"Waiting for a replacement in %s: cross-zone balancing is off, and nothing else serves %s there.", zone, r.Name())
}

// handOver is the floor for a pod whose node stays in a balancer, and so hands its traffic to other pods.
func (q request) handOver(r route.Route) *denial {
	name := "Service " + r.ServiceName()
	switch warm, cold := r.Siblings(); {
	case warm == 0 && r.ForwardsClusterWide():
		return q.last(r, name, q.replacementComing(r, route.EveryZone))
	case warm == 0:
		return q.awaitCapacity(r, route.EveryZone, "Waiting for the replacement on the same node.")
	case r.ForwardsClusterWide() && cold > 0 && warm < r.FloorOf(warm+cold) && q.canWait(r):
		return q.awaitCapacity(r, route.EveryZone,
			"Waiting for more capacity: %s would be left with %d of %d pods.", name, warm, warm+cold)
	}
	return nil
}
