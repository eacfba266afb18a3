// Package removers imitates the programs that take nodes and pods away. Each keeps its original's order, limits and
// re-checks. It can also run three of the originals.
package removers

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// Removers act on one lab.
type Removers struct{ *stage.Stage }

func (r Removers) node(ctx context.Context, name string) (*corev1.Node, error) {
	node := &corev1.Node{}
	return node, r.Kube.Get(ctx, client.ObjectKey{Name: name}, node)
}

func (r Removers) changeNode(ctx context.Context, name string, change func(*corev1.Node)) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := r.node(ctx, name)
		if err != nil {
			return err
		}
		change(node)
		return r.Kube.Update(ctx, node)
	})
}

func addTaint(node *corev1.Node, taint corev1.Taint) {
	removeTaint(node, taint.Key)
	node.Spec.Taints = append(node.Spec.Taints, taint)
}

func removeTaint(node *corev1.Node, key string) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// podsOn leaves out those that have ended.
func (r Removers) podsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	if err := r.Kube.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return nil, fmt.Errorf("list the pods of %s: %w", node, err)
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	}), nil
}

func ownerKind(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOf(pod); owner != nil {
		return owner.Kind
	}
	return ""
}

// ownedBy looks at every owner, as Karpenter and the descheduler do. kubectl looks only at the controller.
func ownedBy(pod corev1.Pod, kind string) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == kind })
}

func isDaemon(pod corev1.Pod) bool { return ownerKind(&pod) == "DaemonSet" }

// evict asks once. grace is nil for the pod's own.
func evict(ctx context.Context, kube client.Client, pod corev1.Pod, grace *int64) error {
	eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: grace}}
	return client.IgnoreNotFound(kube.SubResource("eviction").Create(ctx, &pod, eviction))
}

// gone returns nil once none of the pods runs.
func (r Removers) gone(ctx context.Context, node string, pods []corev1.Pod) error {
	left, err := r.podsOn(ctx, node)
	for _, pod := range left {
		if slices.ContainsFunc(pods, func(evicted corev1.Pod) bool { return evicted.UID == pod.UID }) {
			return fmt.Errorf("pod %s still runs", pod.Name)
		}
	}
	return err
}
