package route

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// This file is about the pods behind a balancer. A health check does not tell what a target is worth: its pod may be
// about to recover, and an NLB or ALB with no healthy target sends to them all. So the decisions ask the pods too.

// Pods returns the pods that the balancer leads to.
func (r Route) Pods() []*model.Pod { return r.view.PodsBehind(r.Balancer) }

// AnyPod reports whether the balancer leads to such a pod.
func (r Route) AnyPod(such func(*model.Pod) bool) bool { return slices.ContainsFunc(r.Pods(), such) }

// AnyPodOnNode reports whether the subject's node runs such a pod behind the balancer.
func (r Route) AnyPodOnNode(such func(*model.Pod) bool) bool {
	return slices.ContainsFunc(r.view.PodsOn(r.subject.Node.Name), func(pod *model.Pod) bool {
		return pod.IsBehind(r.Balancer) && such(pod)
	})
}

// RunsPod reports whether the subject's node runs any pod behind the balancer.
func (r Route) RunsPod() bool { return r.AnyPodOnNode(func(*model.Pod) bool { return true }) }

// LeadsTo reports whether the subject's own target leads to a pod.
func (r Route) LeadsTo(pod *model.Pod) bool {
	if r.path == byAddress {
		return slices.ContainsFunc(r.IDs(), func(id string) bool { return slices.Contains(pod.Addresses, id) })
	}
	return r.ForwardsClusterWide() || pod.NodeName == r.subject.Node.Name
}

// HasReadyPod reports whether a Ready pod is known to stand behind the subject's target.
func (r Route) HasReadyPod() bool {
	return r.subject.Node.Ready() && r.AnyPod(func(pod *model.Pod) bool { return pod.Serves() && r.LeadsTo(pod) })
}

// HasReadyOrUnknownPod adds the targets whose pods tell nothing: we see none, or they run on other nodes.
func (r Route) HasReadyOrUnknownPod() bool {
	return r.HasReadyPod() || r.subject.Node.Ready() && (r.ForwardsClusterWide() || len(r.Pods()) == 0)
}

// HasAnyLivePod adds those whose pod has only to become Ready. Registering them only then would take minutes more.
func (r Route) HasAnyLivePod() bool {
	return r.HasReadyOrUnknownPod() ||
		r.subject.Node.Ready() && r.AnyPod(func(pod *model.Pod) bool { return !pod.Terminating && r.LeadsTo(pod) })
}

// CanReach reports whether a pod's node may be a target, where it needs to be one.
func (r Route) CanReach(pod *model.Pod) bool {
	node := r.view.Nodes[pod.NodeName]
	if r.leavesWithNode(pod) && r.view.PartlyOut(node.UID, r.BalancerRef) {
		return false
	}
	return !r.needsLocalPod() || node.Exclusion == model.Nobody || node.Exclusion == model.Theirs && !r.ObeysLabel()
}

// serving returns the Ready pods that stay on a node, behind the balancer.
func (r Route) serving(nodeName string) (pods []*model.Pod) {
	for _, pod := range r.view.PodsOn(nodeName) {
		if pod.Ready && pod.IsBehind(r.Balancer) && r.view.Stays(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// Successors returns the pods that keep a stopped pod's node in use.
func (r Route) Successors(nodeName string) []*model.Pod {
	if !r.subject.IsPod || !r.needsLocalPod() {
		return nil
	}
	return r.serving(nodeName)
}

// SiblingServes reports whether another pod takes over a pod's node. One that is to go too does not, or each of the
// two would leave the node to the other. Nor can two share a host port.
func (r Route) SiblingServes() bool {
	if r.path == byAddress || r.path == byHostPort && r.subject.Present {
		return false
	}
	return slices.ContainsFunc(r.serving(r.subject.Node.Name), func(pod *model.Pod) bool {
		return pod.UID != r.subject.Pod.UID && !r.view.BeingRemoved(pod.UID)
	})
}

// Siblings counts the Ready pods to which a pod hands its traffic over: those that are warm, and those that are not.
func (r Route) Siblings() (warm, cold int) {
	for _, pod := range r.Pods() {
		inReach := r.ForwardsClusterWide() || r.LeadsTo(pod) && !r.view.BeingRemoved(pod.UID)
		if pod.UID != r.subject.Pod.UID && pod.Ready && r.view.Stays(pod) && inReach {
			warm, cold = warm+model.OneIf(r.view.Warm(pod)), cold+model.OneIf(!r.view.Warm(pod))
		}
	}
	return warm, cold
}

// OtherPods returns the pods that do not leave with the subject, and could serve the balancer in a zone.
func (r Route) OtherPods(zone string) []*model.Pod {
	return slices.DeleteFunc(slices.Clone(r.Pods()), func(pod *model.Pod) bool {
		node := r.view.Nodes[pod.NodeName]
		leavesToo := pod.UID == r.subject.Pod.UID || !r.subject.IsPod && pod.NodeName == r.subject.Node.Name ||
			r.view.Leaving(node.UID) && r.leavesWithNode(pod)
		elsewhere := zone != EveryZone && pod.NodeName != "" && node.Zone != zone
		return leavesToo || elsewhere || !r.CanReach(pod) || r.subject.Blocks(pod) ||
			pod.NodeName == "" && r.view.NoNodeIsLeft()
	})
}

// leavesWithNode reports whether a pod's target leaves with its node: that is the target, or the pod is a DaemonSet's.
func (r Route) leavesWithNode(pod *model.Pod) bool {
	return r.needsLocalPod() || r.path == byAddress && pod.DaemonSet != ""
}

// LeavesWithNode reports whether a node's departure takes a pod out of any balancer.
func LeavesWithNode(v *model.View, pod *model.Pod) bool {
	return ToPod(v, pod).Any(func(r Route) bool { return r.Found() && r.leavesWithNode(pod) })
}

// Healthy reports whether a pod is healthy in AWS, or needs not be since it is no target.
func (r Route) Healthy(pod *model.Pod) bool {
	for _, member := range r.With(r.view.PodSubject(pod)).Members() {
		if member.Health == v1alpha1.HealthHealthy {
			return true
		}
	}
	return r.ForwardsClusterWide()
}

// LastPod reports whether the subject is a pod with no other beside it that is Ready and stays.
func (r Route) LastPod() bool {
	return r.Found() && !r.AnyPod(func(pod *model.Pod) bool {
		node := r.view.Nodes[pod.NodeName]
		return pod.UID != r.subject.Pod.UID && pod.Serves() &&
			!r.view.BeingRemoved(pod.UID) && !r.view.BeingRemoved(node.UID) && !node.MarkedForRemoval()
	})
}

// LastPodLostWithNode reports whether the pod is the last, and its node's deregistration would cut it off.
func (r Route) LastPodLostWithNode() bool { return r.LostWithNode() && r.LastPod() }

// NoPodTakesOver reports whether the subject is a pod to which every node forwards, and no other serves.
func (r Route) NoPodTakesOver() bool {
	return r.subject.IsPod && r.Found() && r.ForwardsClusterWide() &&
		!r.AnyPod(func(pod *model.Pod) bool {
			return pod.UID != r.subject.Pod.UID && pod.Serves() && pod.IsolatedAt.IsZero()
		})
}

// SeemsLast reports whether the subject's target is the only one that serves. It judges by the cluster alone, for a
// balancer of which AWS has told nothing. It does not count on the nodes that go.
func (r Route) SeemsLast(goes func(node types.UID) bool) bool {
	stays := func(node model.Node) bool { return !goes(node.UID) && !nodeFails(r.view, node.Name) }
	if !r.ForwardsClusterWide() {
		return r.HasReadyPod() && !r.AnyPod(func(pod *model.Pod) bool {
			return pod.Ready && r.view.Stays(pod) && !r.LeadsTo(pod) && r.CanReach(pod) && stays(r.view.Nodes[pod.NodeName])
		})
	}
	for _, node := range r.view.Nodes {
		if node.UID != r.subject.Node.UID && node.InstanceID != "" && node.Ready() && node.Exclusion == model.Nobody &&
			stays(node) {
			return false
		}
	}
	return r.subject.Node.Ready()
}

// nodeFails reports whether a node fails the check of a balancer that other nodes pass, whatever pods they run.
func nodeFails(v *model.View, name string) bool {
	return All(v, &model.Subject{Node: v.Nodes[name]}).Any(func(r Route) bool {
		for _, member := range r.Members() {
			if r.ForwardsClusterWide() && member.Health == v1alpha1.HealthUnhealthy && !r.Reading().LacksHealthy() {
				return true
			}
		}
		return false
	})
}

// Guards reports whether a pod is protected, and behind a balancer that can send it traffic.
func Guards(v *model.View, pod *model.Pod) bool { return !pod.OptedOut && len(ForPod(v, pod)) > 0 }

// Holds reports whether the gate has anything to protect in a pod.
func Holds(v *model.View, pod *model.Pod) bool {
	return pod.Serves() && !pod.Released && Guards(v, pod)
}
