// Package marks sets and removes what offramp puts on Nodes and Pods. It never touches a mark of someone else's.
package marks

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Placeholders selects the pods that keep a drain from returning.
var Placeholders = labels.SelectorFromSet(labels.Set{v1alpha1.PlaceholderLabel: "true"})

// Exclude sets or removes our exclusion label.
func Exclude(node *corev1.Node, on bool) {
	switch value, labelled := node.Labels[corev1.LabelNodeExcludeBalancers]; {
	case on && !labelled:
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, v1alpha1.ExclusionValue)
	case !on && value == v1alpha1.ExclusionValue:
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
	}
}

// ExcludedByOthers reports whether someone else keeps a node out of every balancer, by label or by deleting it.
func ExcludedByOthers(node *corev1.Node) bool {
	value, labelled := node.Labels[corev1.LabelNodeExcludeBalancers]
	if !labelled || value == v1alpha1.ExclusionValue {
		return node.DeletionTimestamp != nil
	}
	// From Kubernetes 1.34, a value that reads as false excludes nothing.
	excludes, err := strconv.ParseBool(value)
	return node.DeletionTimestamp != nil || excludes || err != nil
}

// Taint sets or removes our taint.
func Taint(node *corev1.Node, on bool) {
	ours := func(t corev1.Taint) bool { return t.Key == v1alpha1.EvictingTaint }
	switch {
	case !on:
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, ours)
	case !slices.ContainsFunc(node.Spec.Taints, ours):
		node.Spec.Taints = append(node.Spec.Taints, evicting)
	}
}

var evicting = corev1.Taint{Key: v1alpha1.EvictingTaint, Effect: corev1.TaintEffectNoSchedule}

// Tolerated reports whether a pod may be scheduled to a node that has our taint.
func Tolerated(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.ToleratesTaint(logr.Discard(), &evicting, false)
	})
}

// DelayDeletion sets or removes the annotation that cluster-autoscaler waits for.
func DelayDeletion(node *corev1.Node, on bool) {
	if on {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.DelayDeletionAnnotation, "true")
	} else {
		delete(node.Annotations, v1alpha1.DelayDeletionAnnotation)
	}
}

// NoteOwed replaces a departure's note of the registrations that it owes. With none, it removes the note.
func NoteOwed(node *corev1.Node, departure types.UID, owed []v1alpha1.TargetRef) error {
	key := v1alpha1.OwedAnnotationPrefix + string(departure)
	if len(owed) == 0 {
		delete(node.Annotations, key)
		return nil
	}
	note, err := json.Marshal(owed)
	if err != nil {
		return fmt.Errorf("note the targets to put back on %s: %w", node.Name, err)
	}
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, string(note))
	return nil
}

// Latch gives a pod the lowest deletion cost, or its own back.
func Latch(pod *corev1.Pod, on bool) {
	lowestCost := strconv.Itoa(math.MinInt32 + 1)
	switch previous, latched := pod.Annotations[v1alpha1.PreviousCostAnnotation]; {
	case on && !latched:
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.PreviousCostAnnotation,
			pod.Annotations[corev1.PodDeletionCost])
		pod.Annotations[corev1.PodDeletionCost] = lowestCost
	case !on && latched:
		// A cost that someone has set since is theirs.
		if pod.Annotations[corev1.PodDeletionCost] == lowestCost {
			pod.Annotations[corev1.PodDeletionCost] = previous
			if previous == "" {
				delete(pod.Annotations, corev1.PodDeletionCost)
			}
		}
		delete(pod.Annotations, v1alpha1.PreviousCostAnnotation)
		delete(pod.Annotations, v1alpha1.GateOpenAnnotation)
	}
}

// Store writes the difference, if there is one. It takes the lock because a merge patch
// replaces all taints, and because what is ours was judged from the object as it was read.
func Store(ctx context.Context, kube client.Writer, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	err := kube.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("mark %s: %w", before.GetName(), err)
	}
	return nil
}
