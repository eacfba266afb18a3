package plan

import (
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// Nothing replaces an evicted pod until it terminates, which is too late for a balancer's last pod. So offramp takes
// such a pod from its ReplicaSet, which then starts another.

// Forewarned reports whether a pod's node has been picked for removal, and whether its replacement has to start now.
func Forewarned(s *model.Snapshot, pod model.Pod) (picked, replace bool) {
	node, v := s.Nodes[pod.NodeName], s.View()
	if !node.MarkedForRemoval() || !route.Holds(v, &pod) || s.Paused() {
		return node.MarkedForRemoval(), false
	}
	// cluster-autoscaler drops a candidate unless it finds room for the old pod too, beside the new one.
	return true, v.CanReplace(&pod) && (node.TakesNoPods() || v.HasOpenNodes(2)) &&
		route.ForPod(v, &pod).Any(route.Route.LastPodLostWithNode)
}

func needsReplacement(v *model.View, routes route.Routes, status *v1alpha1.DepartureStatus) bool {
	opened := status.GateOpenedAt != nil
	givenUp := status.Claim.Is(v1alpha1.ClaimRefused) || opened && !status.Claim.Is(v1alpha1.ClaimConfirmed)
	if !model.Wanted(v.Departure) || model.DeletedByController(v.Departure) || byOperator(v, false) != nil || givenUp {
		return false
	}
	// With a hard deadline there is no time to start one afterwards.
	return v.CanReplace(&v.Pod) && (v.NodeDeadline().Hard && !opened || routes.Any(route.Route.LastPod))
}

// leftBehind reports whether a replaced pod is free to go from a closed node, and its evictor has stopped asking.
// Without offramp the first eviction would have taken it, so it goes now: well before its causes are withdrawn.
func leftBehind(v *model.View, routes route.Routes, status *v1alpha1.DepartureStatus) bool {
	opened := status.GateOpenedAt
	if !v.Pod.Replaced || !v.Node.TakesNoPods() || opened == nil || model.GoesWithNode(v.Departure) {
		return false
	}
	return !model.BlockedByBudget(v.Departure) && v.Reached(opened.Add(v.Settings.Holds.WithdrawAfter/2)) &&
		!routes.Any(route.Route.LastPod)
}

// Abandoned reports whether a pod that was let through the gate, but is not terminating, counts as staying; and if
// not, when to ask again. Nobody says when an eviction is called off.
func Abandoned(s *model.Snapshot, d *v1alpha1.Departure) (abandoned bool, again time.Time) {
	v := s.ViewOf(d)
	switch {
	case model.GoesWithNode(d):
		node, exists := s.Nodes[d.Status.NodeName]
		// A drain does not evict a DaemonSet's pod, so one that we no longer move stays.
		stays := v.Pod.DaemonSet != "" && v.Pod.IsolatedAt.IsZero() && v.OnlyDrained(node) &&
			!drain.MovesDaemon(v, v.Pod.UID)
		return exists && (v.RemovalOf(node.UID) == nil || stays), s.Poll()
	case d.Status.GateOpenedAt == nil:
		return false, time.Time{}
	// Given back, it would make its ReplicaSet delete the replacement, and keep the pod on a closed node.
	case v.Pod.Replaced && v.Node.TakesNoPods():
		return false, s.Now.Add(s.Settings.Holds.WithdrawAfter)
	}
	due := d.Status.GateOpenedAt.Add(s.Settings.Holds.WithdrawAfter)
	return s.Reached(due), due
}
