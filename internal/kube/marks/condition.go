package marks

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Condition returns the zero value for one that a Node does not have.
func Condition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); i >= 0 {
		return node.Status.Conditions[i]
	}
	return corev1.NodeCondition{}
}

// StoreServing sets our condition of a Node, or removes it if that is nil.
func StoreServing(
	ctx context.Context, kube client.StatusClient, node *corev1.Node, condition *corev1.NodeCondition,
) error {
	marked := node.DeepCopy()
	marked.Status.Conditions = slices.DeleteFunc(marked.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == v1alpha1.NodeServing
	})
	if condition != nil {
		marked.Status.Conditions = append(marked.Status.Conditions, *condition)
	}
	return client.IgnoreNotFound(kube.Status().Patch(ctx, marked, client.StrategicMergeFrom(node)))
}
