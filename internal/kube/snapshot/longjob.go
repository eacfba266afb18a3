package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

const (
	safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	doNotDisrupt = "karpenter.sh/do-not-disrupt"

	nodeIndex = "node"
)

func says(pod *corev1.Pod, annotation, value string) bool {
	return strings.EqualFold(strings.TrimSpace(pod.Annotations[annotation]), value)
}

// LetsFinish reports whether a pod has our own annotation, in a namespace where that counts.
func LetsFinish(pod *corev1.Pod, s *settings.Settings) bool {
	return s.LongJobs.Allows(pod.Namespace) && says(pod, v1alpha1.LetFinishAnnotation, "true")
}

// IsLongJob reports whether a pod runs to an end, and is marked to be left until then.
func IsLongJob(pod *corev1.Pod, s *settings.Settings) bool {
	marked := LetsFinish(pod, s) || s.LongJobs.Allows(pod.Namespace) &&
		(says(pod, safeToEvict, "false") || says(pod, doNotDisrupt, "true"))
	return marked && !Stopped(pod) && (pod.Spec.RestartPolicy == corev1.RestartPolicyNever ||
		pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure)
}

// OwnGracePeriod is the one in a pod's spec.
func OwnGracePeriod(pod *corev1.Pod) time.Duration {
	return time.Duration(
		ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
}

// Slim is a cache's transform for pods of which there may be many.
// It keeps what this file and the serving condition read.
func Slim(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	slim := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			CreationTimestamp: pod.CreationTimestamp,
			DeletionTimestamp: pod.DeletionTimestamp, DeletionGracePeriodSeconds: pod.DeletionGracePeriodSeconds,
		},
		Spec: corev1.PodSpec{NodeName: pod.Spec.NodeName, RestartPolicy: pod.Spec.RestartPolicy,
			TerminationGracePeriodSeconds: pod.Spec.TerminationGracePeriodSeconds},
		Status: corev1.PodStatus{Phase: pod.Status.Phase, StartTime: pod.Status.StartTime},
	}
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady
	}); i >= 0 {
		slim.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: pod.Status.Conditions[i].Status}}
	}
	for _, key := range []string{safeToEvict, doNotDisrupt, v1alpha1.LetFinishAnnotation} {
		if value, set := pod.Annotations[key]; set {
			metav1.SetMetaDataAnnotation(&slim.ObjectMeta, key, value)
		}
	}
	return slim, nil
}

// IndexByNode prepares a cache for PodsOn.
func IndexByNode(ctx context.Context, pods cache.Cache) error {
	return pods.IndexField(ctx, &corev1.Pod{}, nodeIndex, func(o client.Object) []string {
		return []string{o.(*corev1.Pod).Spec.NodeName}
	})
}

// PodsOn returns a node's pods from such a cache. They must not be changed.
func PodsOn(ctx context.Context, pods cache.Cache, node string) ([]corev1.Pod, error) {
	var list corev1.PodList
	if err := pods.List(ctx, &list, client.MatchingFields{nodeIndex: node}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the pods of %s: %w", node, err)
	}
	return list.Items, nil
}
