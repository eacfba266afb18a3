package departure

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/workload"
)

// noteIsolable leaves a pod in its Services unless it is known that no NetworkPolicy would then cut it off.
func (r *Reconciler) noteIsolable(ctx context.Context, s scene) {
	pod := s.snap.Pods[s.pod.UID]
	if pod.Hooked || pod.Terminating || !pod.IsolatedAt.IsZero() || !model.ProgressOf(s.departure).Confirmed() {
		return
	}
	selectors, err := r.selectorsOn(ctx, s.pod)
	if err != nil && !apierrors.IsForbidden(err) {
		log.FromContext(ctx).Error(err, "Cannot tell whether the pod can be taken out of its Services")
	}
	pod.Isolable = err == nil && marks.Isolable(s.pod, selectors)
	s.snap.Pods[s.pod.UID] = pod
}

// isolate acts in the place of the pod's controller, so it first makes sure that this still has a pod too many.
func (r *Reconciler) isolate(ctx context.Context, d *v1alpha1.Departure, pod *corev1.Pod) error {
	if !marks.IsolationOf(pod).At.IsZero() {
		return nil
	}
	if model.DeletedByController(d) {
		if owner, err := workload.Of(ctx, r.Observer, pod); err != nil || owner.Content {
			return err
		}
	}
	selectors, err := r.selectorsOn(ctx, pod)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	return marks.Isolate(pod, selectors, r.Clock.Now())
}

func (r *Reconciler) selectorsOn(ctx context.Context, pod *corev1.Pod) (marks.Selectors, error) {
	services, servicesErr := r.selectorsOf(ctx, pod)
	policies, err := r.policies.on(ctx, r.Uncached, pod.Namespace, r.Clock.Now())
	return marks.Selectors{
		Services: services, Policies: append(policies, marks.AntiAffinity(pod)...), Watched: r.Settings.PodSelectors(),
	}, errors.Join(servicesErr, err)
}

// policiesKept lets the pods of a rollout share one list. A watch would cost memory in every cluster, all the time.
const policiesKept = 10 * time.Second

// networkPolicies has the last list of them.
type networkPolicies struct {
	mu        sync.Mutex
	readAt    time.Time
	selectors marks.PolicySelectors
	err       error
}

func (n *networkPolicies) on(
	ctx context.Context, kube client.Reader, namespace string, now time.Time,
) ([]labels.Selector, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if now.Sub(n.readAt) > policiesKept {
		var list networkingv1.NetworkPolicyList
		if n.readAt, n.err = now, kube.List(ctx, &list); n.err != nil {
			n.err = fmt.Errorf("list NetworkPolicies: %w", n.err)
		}
		n.selectors = marks.PolicySelectorsOf(list.Items)
	}
	return n.selectors.On(namespace), n.err
}
