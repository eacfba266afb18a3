// Package evict moves the pods off a node that nobody else drains.
package evict

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/observe"
	"github.com/offramp-dev/offramp/controllers/internal/placeholder"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
)

// Residents lists the pods that have to leave a node. Only ingress pods are cached, so it asks the API server.
func Residents(ctx context.Context, observer *observe.Observer, nodeName string) ([]plan.Resident, error) {
	var pods corev1.PodList
	if err := observer.Uncached.List(ctx, &pods, client.MatchingFields{"spec.nodeName": nodeName}); err != nil {
		return nil, err
	}
	moving := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !moves(&pod) })
	reduced, err := observer.Reduce(ctx, moving...)
	var residents []plan.Resident
	for i, pod := range reduced {
		key := client.ObjectKeyFromObject(&moving[i])
		residents = append(residents, plan.Resident{
			Namespace: key.Namespace, Name: key.Name, UID: pod.UID, Terminating: pod.Terminating,
			Self: key == observer.Self, Backend: len(pod.Behind) > 0,
		})
	}
	return residents, err
}

// moves leaves out the pods that would only come back, as kubectl drain does.
func moves(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	return !static && !observe.Stopped(pod) && !placeholder.Is(pod) && (owner == nil || owner.Kind != "DaemonSet")
}

// Pods asks once for each eviction. A disruption budget's refusal is no error: the next pass asks again.
func Pods(ctx context.Context, kube client.Client, residents []plan.Resident) error {
	var faults []error
	for _, resident := range residents {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: resident.Namespace, Name: resident.Name}}
		eviction := &policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.OwnEvictionAnnotation: "true"}},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &resident.UID}},
		}
		err := kube.SubResource("eviction").Create(ctx, pod, eviction)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsTooManyRequests(err) {
			faults = append(faults, fmt.Errorf("evict %s/%s: %w", resident.Namespace, resident.Name, err))
		}
	}
	return errors.Join(faults...)
}
