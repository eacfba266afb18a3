// Package evict moves the pods off a node that nobody else drains.
package evict

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/observe"
	"github.com/offramp-dev/offramp/controllers/internal/placeholder"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
)

// attemptTimeout is a little more than the gate may take.
const attemptTimeout = 3 * time.Second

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
			Grace: time.Duration(ptr.Deref(moving[i].Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second,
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
func Pods(ctx context.Context, kube client.Client, evictions []plan.Eviction) error {
	var faults []error
	for _, e := range evictions {
		if err := one(ctx, kube, e); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsTooManyRequests(err) {
			faults = append(faults, fmt.Errorf("evict %s/%s: %w", e.Namespace, e.Name, err))
		}
	}
	return errors.Join(faults...)
}

func one(ctx context.Context, kube client.Client, e plan.Eviction) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name}}
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &e.UID}}
	if e.Within > 0 {
		options.GracePeriodSeconds = new(int64(e.Within / time.Second))
	}
	// One refusal can take client-go ten tries, and the other pods have no time for that.
	attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	err := kube.SubResource("eviction").Create(attempt, pod, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.OwnEvictionAnnotation: "true"}},
		DeleteOptions: &options,
	})
	// Two budgets on one pod refuse with a 500, so any failure counts.
	if err == nil || !e.Insist || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return err
	}
	log.FromContext(ctx).Info("Deleting a pod whose eviction is refused, because its node is about to go", "pod", client.ObjectKeyFromObject(pod), "refusal", err.Error())
	return kube.Delete(ctx, pod, &client.DeleteOptions{GracePeriodSeconds: options.GracePeriodSeconds, Preconditions: options.Preconditions})
}
