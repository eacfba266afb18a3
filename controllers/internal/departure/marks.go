package departure

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
)

func (r *Reconciler) markNode(ctx context.Context, s scene, marks plan.Marks) error {
	if s.node == nil {
		return nil
	}
	node := s.node.DeepCopy()
	if err := applyNodeMarks(node, s.departure.UID, marks); err != nil {
		return err
	}
	return r.patch(ctx, s.node, node)
}

func applyNodeMarks(node *corev1.Node, departure types.UID, marks plan.Marks) error {
	note := v1alpha1.OwedAnnotationPrefix + string(departure)
	delete(node.Annotations, note)
	if len(marks.Owed) > 0 {
		owed, err := json.Marshal(marks.Owed)
		if err != nil {
			return fmt.Errorf("note what is owed to %s: %w", node.Name, err)
		}
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, note, string(owed))
	}

	switch value, labelled := node.Labels[corev1.LabelNodeExcludeBalancers]; {
	case marks.Exclusion == plan.Set && !labelled:
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, v1alpha1.ExclusionValue)
	case marks.Exclusion == plan.Clear && value == v1alpha1.ExclusionValue:
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
	}

	ours := func(t corev1.Taint) bool { return t.Key == v1alpha1.EvictingTaint }
	switch {
	case marks.Taint == plan.Set && !slices.ContainsFunc(node.Spec.Taints, ours):
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: v1alpha1.EvictingTaint, Effect: corev1.TaintEffectNoSchedule})
	case marks.Taint == plan.Clear:
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, ours)
	}
	return nil
}

func (r *Reconciler) markPod(ctx context.Context, pod *corev1.Pod, marks plan.Marks) error {
	if pod == nil {
		return nil
	}
	marked := pod.DeepCopy()
	applyPodMarks(marked, marks)
	return r.patch(ctx, pod, marked)
}

func applyPodMarks(pod *corev1.Pod, marks plan.Marks) {
	lowestCost := strconv.Itoa(math.MinInt32 + 1)
	previous, latched := pod.Annotations[v1alpha1.PreviousCostAnnotation]
	switch {
	case marks.Latch == plan.Set && !latched:
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.PreviousCostAnnotation, pod.Annotations[corev1.PodDeletionCost])
		pod.Annotations[corev1.PodDeletionCost] = lowestCost
	case marks.Latch == plan.Clear && latched:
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
	if !marks.Nudge.IsZero() {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.GateOpenAnnotation, marks.Nudge.UTC().Format(time.RFC3339))
	}
}

// patch takes the lock because a merge patch replaces all taints, and because
// what is ours to remove was judged from the object as it was read.
func (r *Reconciler) patch(ctx context.Context, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	err := r.Cached.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("mark %s: %w", before.GetName(), err)
	}
	return nil
}

// keepPlaceholder reports a policy's refusal and goes on: the node should still leave its balancers.
func (r *Reconciler) keepPlaceholder(ctx context.Context, s scene, wish plan.Wish) error {
	switch wish {
	case plan.Set:
		err := r.Placeholders.Hold(ctx, s.departure, s.node)
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) {
			r.Events.PlaceholderRefused(s.departure, err)
			return nil
		}
		return err
	case plan.Clear:
		return r.Placeholders.LetGo(ctx, s.departure)
	default:
		return nil
	}
}
