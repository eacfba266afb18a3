package drain

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// MovesDaemon reports whether we evict a DaemonSet's pod. Other nodes may forward to it, and would go on doing so after
// its instance has gone. If the instance is to end, or the balancer is to cut them, only the pod's shutdown closes
// kept-alive connections gently. One that tolerates our taint would only be started again.
func MovesDaemon(v *model.View, uid types.UID) bool {
	pod := v.Pods[uid]
	return pod.DaemonSet != "" && !pod.OptedOut && !pod.Tolerant &&
		route.ForPod(v, &pod).Found().Any(func(r route.Route) bool {
			cut := r.CutsClients() || r.KeepsClientsOnPod() && v.Ending(v.Nodes[pod.NodeName].UID)
			return r.ForwardsClusterWide() || cut && servesElsewhere(v, r, pod.NodeName)
		})
}

func servesElsewhere(v *model.View, r route.Route, node string) bool {
	return r.AnyPod(func(pod *model.Pod) bool {
		return pod.NodeName != node && pod.Serves() && !v.Ending(v.Nodes[pod.NodeName].UID)
	})
}

// daemons moves such pods off a node that someone else drains, since most drains leave them. The node may yet stay, so
// it keeps a pod that is needed, and gets one again once no other serves.
func (d drain) daemons(tainted bool) (result Result, moves bool) {
	if !model.IsRemoval(d.Departure) || d.balancers.Revoked() {
		return result, false
	}
	pods := slices.DeleteFunc(slices.Clone(d.PodsOn(d.Node.Name)), func(pod *model.Pod) bool { return !d.canSpare(pod) })
	held := d.balancers.Release == nil && !d.Paused()
	if !d.daemonServesElsewhere() || !tainted && (len(pods) == 0 || !held || !d.balancers.Confirmed()) {
		return result, false
	}
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
		switch own := d.RemovalOf(pod.UID); {
		case !held || pod.Terminating:
		case route.Holds(d.View, pod) && !d.requested(pod):
			result.Request = append(result.Request, *pod)
		case d.Node.Tainted && (!route.Holds(d.View, pod) || own.Status.GateOpenedAt != nil):
			result.Evict = append(result.Evict, Eviction{Pod: Pod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}})
		}
	}
	message := "No pod is left to move."
	if len(pods) > 0 {
		message = "Waiting for pod " + words.List(names) + " to stop: requests still reach it."
	}
	result.Evicted = d.Condition(v1alpha1.ConditionEvicted, len(pods) == 0, v1alpha1.ReasonMovingDaemonSetPod, message)
	result.Taint, result.Release, result.Checks = true, d.balancers.Release, model.Checks{model.At(d.Poll())}.If(held)
	return result, true
}

// canSpare leaves out a pod that its budget keeps: the drain itself would not have waited for that. On a dead
// node, none would ever be seen to stop.
func (d drain) canSpare(pod *model.Pod) bool {
	own := d.RemovalOf(pod.UID)
	// Its DaemonSet lets go of an isolated pod.
	isolated := d.Node.Tainted && !pod.IsolatedAt.IsZero() && d.requested(pod)
	return d.Node.Ready() && (MovesDaemon(d.View, pod.UID) || isolated) && (pod.Terminating ||
		(own == nil || !model.BlockedByBudget(own)) && !route.ForPod(d.View, pod).Any(route.Route.LastPod))
}

// daemonServesElsewhere asks that of each balancer for whose sake a DaemonSet's pod is moved.
func (d drain) daemonServesElsewhere() bool {
	routes := route.All(d.View, d.Subject).Found().Where(func(r route.Route) bool {
		return (r.ForwardsClusterWide() || r.CutsClients()) &&
			r.AnyPod(func(pod *model.Pod) bool { return pod.DaemonSet != "" })
	})
	return len(routes) > 0 && !routes.Any(func(r route.Route) bool { return !servesElsewhere(d.View, r, d.Node.Name) })
}
