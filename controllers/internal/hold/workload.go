package hold

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/controllers/internal/observe"
)

// workload is what the gate needs of a pod's owners.
type workload struct {
	// replicaSet is empty for a pod that has none.
	replicaSet types.UID
	replicas   int
	// ending: the namespace or the workload is being deleted, or is scaled to zero.
	ending           bool
	recreates        bool
	progressDeadline time.Duration
}

// workloadOf reads the owners uncached: their change is what caused the deletion, a moment ago.
func (h *Holds) workloadOf(ctx context.Context, pod *corev1.Pod) (workload, error) {
	var namespace corev1.Namespace
	if err := h.Cached.Get(ctx, client.ObjectKey{Name: pod.Namespace}, &namespace); err != nil || namespace.DeletionTimestamp != nil {
		return workload{ending: true}, client.IgnoreNotFound(err)
	}
	var replicaSet appsv1.ReplicaSet
	if owned, ending, err := h.owner(ctx, pod, "ReplicaSet", &replicaSet); !owned || ending {
		return workload{ending: ending}, err
	}
	w := workload{replicaSet: replicaSet.UID, replicas: int(ptr.Deref(replicaSet.Spec.Replicas, 1))}

	var deployment appsv1.Deployment
	if owned, ending, err := h.owner(ctx, &replicaSet, "Deployment", &deployment); !owned || ending {
		w.ending = ending || w.replicas == 0
		return w, err
	}
	// The last old ReplicaSet of any rollout is at zero, so only the Deployment's count tells.
	w.ending = ptr.Deref(deployment.Spec.Replicas, 1) == 0
	w.recreates = deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	w.progressDeadline = time.Duration(ptr.Deref(deployment.Spec.ProgressDeadlineSeconds, 0)) * time.Second
	return w, nil
}

// owner reads an object's controller into the last argument, if that is of the given kind.
func (h *Holds) owner(ctx context.Context, of client.Object, kind string, into client.Object) (owned, ending bool, err error) {
	ref := metav1.GetControllerOf(of)
	if ref == nil || ref.Kind != kind || ref.APIVersion != appsv1.SchemeGroupVersion.String() {
		return false, false, nil
	}
	err = h.Uncached.Get(ctx, client.ObjectKey{Namespace: of.GetNamespace(), Name: ref.Name}, into)
	if err != nil && !apierrors.IsNotFound(err) {
		return false, false, fmt.Errorf("read %s %s: %w", kind, ref.Name, err)
	}
	return true, into.GetUID() != ref.UID || into.GetDeletionTimestamp() != nil, nil
}

// runningPods counts as the ReplicaSet does.
func (h *Holds) runningPods(ctx context.Context, namespace string, replicaSet types.UID) (int, error) {
	var pods corev1.PodList
	if err := h.Cached.List(ctx, &pods, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return 0, fmt.Errorf("list ingress pods: %w", err)
	}
	running := 0
	for i := range pods.Items {
		pod := &pods.Items[i]
		if ref := metav1.GetControllerOfNoCopy(pod); ref != nil && ref.UID == replicaSet && pod.DeletionTimestamp == nil && !observe.Stopped(pod) {
			running++
		}
	}
	return running, nil
}
