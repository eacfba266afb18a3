package departure

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/kube/workload"
)

// requestDepartures starts the wait of pods whose eviction no gate has seen yet.
func (r *Reconciler) requestDepartures(ctx context.Context, step plan.Step) (err error) {
	for _, p := range step.Request {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, UID: p.UID}}
		_, addErr := r.Departures.Renew(ctx, request.Pod(pod), request.WithNode(r.Clock.Now(), step.Status.Deadline.Time))
		err = errors.Join(err, addErr)
	}
	return err
}

// deletePod deletes a pod in its controller's place, if that still has work to do.
func (r *Reconciler) deletePod(ctx context.Context, pod *corev1.Pod) error {
	owner, err := workload.Of(ctx, r.Observer, pod)
	if err != nil || owner.Content {
		return err
	}
	if err := r.Cached.Delete(ctx, pod.DeepCopy(),
		client.Preconditions{UID: &pod.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// noteSurplus goes on without the answer: a ReplicaSet that cannot be read must not keep a hold from ending.
func (r *Reconciler) noteSurplus(ctx context.Context, s scene) {
	pod := s.snap.Pods[s.pod.UID]
	var err error
	if pod.Surplus, err = workload.Surplus(ctx, r.Uncached, s.pod); err != nil {
		log.FromContext(ctx).Error(err, "Cannot tell whether the replaced pod is still wanted")
	}
	s.snap.Pods[s.pod.UID] = pod
}

// replace leaves a pod alone if its Deployment allows no second one or has one to spare, or if it
// would drop out of a Service.
func (r *Reconciler) replace(ctx context.Context, pod *corev1.Pod) error {
	owner, err := workload.Of(ctx, r.Observer, pod)
	if err != nil || owner.Deployment == nil || owner.Recreates || owner.Ending || !owner.Content {
		return err
	}
	selectors, err := r.selectorsOf(ctx, pod)
	byHash := func(selector labels.Set) bool { return selector.Has(appsv1.DefaultDeploymentUniqueLabelKey) }
	if err != nil || slices.ContainsFunc(selectors, byHash) {
		return err
	}
	return marks.Replace(pod, *owner.Deployment, owner.Replicas)
}

// selectorsOf returns those of the Services that select a pod.
func (r *Reconciler) selectorsOf(ctx context.Context, pod *corev1.Pod) (selectors []labels.Set, err error) {
	var services corev1.ServiceList
	if err := r.Cached.List(ctx, &services, client.InNamespace(pod.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list Services: %w", err)
	}
	for i := range services.Items {
		if service := &services.Items[i]; snapshot.Selects(service, pod) {
			selectors = append(selectors, service.Spec.Selector)
		}
	}
	return selectors, nil
}
