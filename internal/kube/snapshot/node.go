package snapshot

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/remover"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Node reduces a Node to what the decisions need.
func Node(node *corev1.Node, s *settings.Settings, now time.Time) model.Node {
	return reduce(node, s, remover.Read(node, s, now))
}

func reduce(node *corev1.Node, s *settings.Settings, signs remover.Signs) model.Node {
	mode := s.Cordon
	if own := settings.CordonMode(node.Annotations[v1alpha1.CordonAnnotation]); own.Valid() {
		mode = own
	}
	var notReadySince time.Time
	if ready := marks.Condition(node, corev1.NodeReady); ready.Status != corev1.ConditionTrue {
		notReadySince = ready.LastTransitionTime.Time
	}
	return model.Node{
		NotReadySince: notReadySince,
		Name:          node.Name, UID: node.UID, InstanceID: notice.InstanceID(node.Spec.ProviderID),
		Cordoned: node.Spec.Unschedulable, CordonMode: mode, Exclusion: exclusion(node),
		Tainted:     hasTaint(node, v1alpha1.EvictingTaint),
		ScalingDown: signs.ScalingDown, Candidate: signs.Candidate, Chosen: signs.Chosen,
		Deleting: node.DeletionTimestamp != nil, HardDeadline: signs.HardDeadline,
		Address: primaryAddress(node).Address,
		Zone:    node.Labels[corev1.LabelTopologyZone], SkipsTerminating: skipsTerminating(node, s.DataPlane),
	}
}

// primaryAddress is the first internal one. The cloud controller lists those of further interfaces after it.
func primaryAddress(node *corev1.Node) corev1.NodeAddress {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address
		}
	}
	return corev1.NodeAddress{}
}

func exclusion(node *corev1.Node) model.Owner {
	switch {
	case node.Labels[corev1.LabelNodeExcludeBalancers] == v1alpha1.ExclusionValue:
		return model.Ours
	case marks.ExcludedByOthers(node):
		return model.Theirs
	}
	return model.Nobody
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// skipsTerminating goes by the condition that Cilium and Calico set. Either may
// run beside kube-proxy, and then holding at the gate only takes longer.
func skipsTerminating(node *corev1.Node, plane settings.DataPlane) bool {
	return plane == settings.DataPlaneOther || plane == settings.DataPlaneAuto &&
		slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeNetworkUnavailable &&
				(strings.HasPrefix(c.Reason, "Cilium") || strings.HasPrefix(c.Reason, "Calico"))
		})
}

// SlimNode is the cache's transform. Most of a Node is its list of images.
// Every write is a patch of a difference, so nothing is lost.
func SlimNode(object any) (any, error) {
	node, ok := object.(*corev1.Node)
	if !ok {
		return object, nil
	}
	var conditions []corev1.NodeCondition
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady || c.Type == corev1.NodeNetworkUnavailable || c.Type == v1alpha1.NodeServing {
			conditions = append(conditions, c)
		}
	}
	node.ManagedFields, node.Status = nil, corev1.NodeStatus{
		Conditions: conditions, Addresses: []corev1.NodeAddress{primaryAddress(node)},
	}
	return node, nil
}
