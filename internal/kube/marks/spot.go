package marks

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// spotLabels are those of EKS, Karpenter, eksctl and kOps.
var spotLabels = []string{
	"eks.amazonaws.com/capacityType", "karpenter.sh/capacity-type", "node-lifecycle", "node.kubernetes.io/lifecycle",
}

const kopsSpotLabel = "node-role.kubernetes.io/spot-worker"

// IsSpot reports whether a node is labelled as a spot instance.
func IsSpot(node *corev1.Node) bool {
	_, kops := node.Labels[kopsSpotLabel]
	return kops || slices.ContainsFunc(spotLabels, func(key string) bool {
		return strings.EqualFold(node.Labels[key], "spot")
	})
}
