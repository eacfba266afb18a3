package departure

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/drain"
)

// attemptTimeout is a little more than the gate may take.
const attemptTimeout = 3 * time.Second

// evictPods asks once for each eviction, and returns those that were taken. A disruption budget's refusal is no error:
// the next pass asks again.
func evictPods(
	ctx context.Context, kube client.Client, evictions []drain.Eviction,
) (taken []drain.Eviction, faults error) {
	for _, e := range evictions {
		switch err := evictPod(ctx, kube, e); {
		case err == nil:
			taken = append(taken, e)
		case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsTooManyRequests(err):
			faults = errors.Join(faults, fmt.Errorf("evict %s/%s: %w", e.Namespace, e.Name, err))
		}
	}
	return taken, faults
}

func evictPod(ctx context.Context, kube client.Client, e drain.Eviction) error {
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
	log.FromContext(ctx).Info("Deleting a pod whose eviction is refused, because its node is about to go", "pod",
		client.ObjectKeyFromObject(pod), "refusal", err.Error())
	return kube.Delete(ctx, pod, &client.DeleteOptions{
		GracePeriodSeconds: options.GracePeriodSeconds, Preconditions: options.Preconditions,
	})
}
