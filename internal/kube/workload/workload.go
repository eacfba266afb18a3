// Package workload reads what a pod's owners want of it.
package workload

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

// Workload is what the holds need of a pod's owners.
type Workload struct {
	// Controller is the ReplicaSet, DaemonSet or StatefulSet that may ask to delete the pod, if there is one.
	Controller types.UID
	// MustGo is how many of its pods it wants to delete at once.
	MustGo int
	// Content is set if it has no reason, or none any more, to delete this one.
	Content bool
	// Ending is set if the namespace or the workload is being deleted, or is scaled to zero.
	Ending bool
	// Single is set for a StatefulSet or a DaemonSet of one pod, whose successor starts only once it has gone.
	Single bool

	// The rest is set only for a Deployment's pod.
	Deployment *metav1.OwnerReference
	// Replicas is how many pods its ReplicaSet wants.
	Replicas         int32
	Recreates        bool
	ProgressDeadline time.Duration
}

// Of reads the owners uncached: their change is what caused a deletion, a moment ago.
func Of(ctx context.Context, observer *snapshot.Observer, pod *corev1.Pod) (Workload, error) {
	var namespace corev1.Namespace
	if err := observer.Cached.Get(ctx, client.ObjectKey{Name: pod.Namespace}, &namespace); err != nil ||
		namespace.DeletionTimestamp != nil {
		return Workload{Ending: true}, client.IgnoreNotFound(err)
	}
	owner, ending, err := controllerOf(ctx, observer.Uncached, pod)
	if err != nil || ending || owner == nil {
		return Workload{Ending: ending}, err
	}
	siblings := census(observer.Pods.ControlledBy(owner.GetUID()))
	switch owner := owner.(type) {
	case *appsv1.DaemonSet:
		return daemonSet(owner, siblings), nil
	case *appsv1.StatefulSet:
		return statefulSet(owner, pod, siblings), nil
	case *appsv1.ReplicaSet:
		above, ending, err := controllerOf(ctx, observer.Uncached, owner)
		deployment, _ := above.(*appsv1.Deployment)
		w := replicaSet(owner, deployment, siblings)
		// Another controller of ReplicaSets, such as Argo Rollouts, takes the old one to zero in every rollout.
		rolled := deployment == nil && (metav1.GetControllerOf(owner) != nil ||
			slices.ContainsFunc(observer.Pods.In(pod.Namespace), func(other *corev1.Pod) bool { return succeeds(other, owner) }))
		w.Ending = w.Ending && !rolled || ending
		return w, err
	}
	// The pod has been taken from its ReplicaSet.
	return Workload{Ending: replicas(owner.(*appsv1.Deployment).Spec.Replicas) == 0}, nil
}

// Surplus reports whether a pod that was taken from its ReplicaSet would have been deleted by now:
// a rollout, a scale-down and a deletion all show in that ReplicaSet.
func Surplus(ctx context.Context, kube client.Reader, pod *corev1.Pod) (bool, error) {
	name, uid, wanted, taken := marks.TakenFrom(pod)
	if !taken {
		return false, nil
	}
	var set appsv1.ReplicaSet
	if err := kube.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name},
		&set); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("read ReplicaSet %s: %w", name, err)
	}
	return set.UID != uid || set.DeletionTimestamp != nil || ptr.Deref(set.Spec.Replicas, 1) < wanted, nil
}

// controllerOf returns nil for a controller that is not built into Kubernetes.
func controllerOf(
	ctx context.Context, kube client.Reader, of client.Object,
) (owner client.Object, ending bool, err error) {
	ref := metav1.GetControllerOf(of)
	if ref == nil || ref.APIVersion != appsv1.SchemeGroupVersion.String() {
		return nil, false, nil
	}
	switch ref.Kind {
	case "Deployment":
		owner = &appsv1.Deployment{}
	case "ReplicaSet":
		owner = &appsv1.ReplicaSet{}
	case "DaemonSet":
		owner = &appsv1.DaemonSet{}
	case "StatefulSet":
		owner = &appsv1.StatefulSet{}
	default:
		return nil, false, nil
	}
	if err := kube.Get(ctx, client.ObjectKey{Namespace: of.GetNamespace(), Name: ref.Name}, owner); err != nil &&
		!apierrors.IsNotFound(err) {
		return nil, false, fmt.Errorf("read %s %s: %w", ref.Kind, ref.Name, err)
	}
	return owner, owner.GetUID() != ref.UID || owner.GetDeletionTimestamp() != nil, nil
}

// pods counts a controller's pods as it does: without those that are terminating.
type pods struct{ running, ready int }

func running(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !snapshot.Stopped(pod) }

func census(controlled []*corev1.Pod) (found pods) {
	for _, pod := range controlled {
		if running(pod) {
			found.running++
			found.ready += model.OneIf(snapshot.HasCondition(pod, corev1.PodReady))
		}
	}
	return found
}

// succeeds reports whether a pod is of another revision of a ReplicaSet's workload: it differs only in a template hash.
func succeeds(pod *corev1.Pod, set *appsv1.ReplicaSet) bool {
	if !running(pod) || metav1.IsControlledBy(pod, set) || set.Spec.Selector == nil {
		return false
	}
	for key, value := range set.Spec.Selector.MatchLabels {
		if pod.Labels[key] != value && !strings.HasSuffix(key, "hash") {
			return false
		}
	}
	return true
}

// HasSuccessor reports whether the cache shows a pod of another of the Deployment's ReplicaSets.
func HasSuccessor(observer *snapshot.Observer, pod *corev1.Pod) bool {
	const hash = appsv1.DefaultDeploymentUniqueLabelKey
	name := snapshot.WorkloadOf(pod)
	return slices.ContainsFunc(observer.Pods.In(pod.Namespace), func(other *corev1.Pod) bool {
		return other.Labels[hash] != pod.Labels[hash] && running(other) && snapshot.WorkloadOf(other) == name
	})
}

func replicas(field *int32) int { return int(ptr.Deref(field, 1)) }

func replicaSet(set *appsv1.ReplicaSet, deployment *appsv1.Deployment, have pods) Workload {
	surplus := have.running - replicas(set.Spec.Replicas)
	w := Workload{Controller: set.UID, MustGo: surplus, Content: surplus <= 0, Ending: replicas(set.Spec.Replicas) == 0}
	if deployment == nil {
		return w
	}
	// The last old ReplicaSet of any rollout is at zero, so only the Deployment's count tells.
	w.Ending = replicas(deployment.Spec.Replicas) == 0
	w.Deployment, w.Replicas = metav1.GetControllerOf(set), ptr.Deref(set.Spec.Replicas, 1)
	w.Recreates = deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	w.ProgressDeadline = time.Duration(ptr.Deref(deployment.Spec.ProgressDeadlineSeconds, 0)) * time.Second
	return w
}

func daemonSet(set *appsv1.DaemonSet, have pods) Workload {
	status, desired, mayLack := set.Status, int(set.Status.DesiredNumberScheduled), 0
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil {
		// A value that cannot be read leaves one at a time.
		mayLack, _ = intstr.GetScaledValueFromIntOrPercent(update.MaxUnavailable, desired, true)
	}
	// Its status goes by the oldest pod of each node, and does not count one that it has yet to start.
	outdated := status.UpdatedNumberScheduled < status.CurrentNumberScheduled &&
		set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
	return Workload{
		Controller: set.UID, MustGo: have.ready - (desired - mayLack), Single: desired == 1,
		Content: status.ObservedGeneration == set.Generation && !outdated && status.NumberMisscheduled == 0 &&
			have.running <= desired,
	}
}

// A StatefulSet names the same pods at every try, so none needs to be turned away.
func statefulSet(set *appsv1.StatefulSet, pod *corev1.Pod, have pods) Workload {
	wanted, first := replicas(set.Spec.Replicas), int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	ordinal, err := strconv.Atoi(pod.Name[strings.LastIndex(pod.Name, "-")+1:])
	inRange := err == nil && ordinal >= first && ordinal < first+wanted
	current := pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
	return Workload{
		Controller: set.UID, MustGo: have.running, Ending: wanted == 0, Single: wanted == 1,
		Content: set.Status.ObservedGeneration == set.Generation && inRange && current,
	}
}
