package removers

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const (
	disruptedTaint     = "karpenter.sh/disrupted"
	karpenterFinalizer = "karpenter.sh/termination"

	minDrainTime              = 5 * time.Second
	firstBackoff, lastBackoff = 100 * time.Millisecond, 10 * time.Second
)

// Karpenter removes a node as Karpenter does: it taints it, deletes the Node, excludes it,
// evicts in tiers and terminates the instance, with no cordon and past any lifecycle hook.
func (r Removers) Karpenter(ctx context.Context, name string, tainted time.Duration) error {
	err := r.changeNode(ctx, name, func(node *corev1.Node) {
		controllerutil.AddFinalizer(node, karpenterFinalizer)
		addTaint(node, corev1.Taint{Key: disruptedTaint, Effect: corev1.TaintEffectNoSchedule})
	})
	if err = cmp.Or(err, sandbox.Sleep(ctx, tainted)); err != nil {
		return err
	}
	if err := r.Kube.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
		return err
	}
	if err := r.changeNode(ctx, name, func(node *corev1.Node) { node.Labels[corev1.LabelNodeExcludeBalancers] = "karpenter" }); err != nil {
		return err
	}
	if err := r.drainInTiers(ctx, name); err != nil {
		return err
	}
	r.Tell("Karpenter terminates %s.", name)
	if err := r.Cloud.Terminate(r.InstanceID(name)); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.changeNode(ctx, name, func(node *corev1.Node) { controllerutil.RemoveFinalizer(node, karpenterFinalizer) }))
}

func (r Removers) drainInTiers(ctx context.Context, name string) error {
	type attempt struct {
		next    time.Time
		backoff time.Duration
	}
	attempts := map[types.UID]attempt{}
	for began := time.Now(); ; {
		pods, err := r.podsOn(ctx, name)
		if pods = slices.DeleteFunc(pods, skippedByKarpenter); err != nil || len(pods) == 0 && time.Since(began) >= minDrainTime {
			return err
		}
		slices.SortFunc(pods, func(a, b corev1.Pod) int { return tier(a) - tier(b) })
		for _, pod := range pods {
			last := attempts[pod.UID]
			if tier(pod) > tier(pods[0]) || pod.DeletionTimestamp != nil || time.Now().Before(last.next) {
				continue
			}
			if err := evict(ctx, r.Kube, pod, nil); err != nil && !apierrors.IsTooManyRequests(err) && !apierrors.IsConflict(err) {
				return err
			}
			backoff := min(max(2*last.backoff, firstBackoff), lastBackoff)
			attempts[pod.UID] = attempt{time.Now().Add(backoff), backoff}
		}
		if err := sandbox.Sleep(ctx, 2*firstBackoff); err != nil {
			return err
		}
	}
}

func skippedByKarpenter(pod corev1.Pod) bool {
	return ownerKind(&pod) == "Node" || slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == disruptedTaint) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

// tier has ordinary pods first, then DaemonSets', then the critical ones of each.
func tier(pod corev1.Pod) (tier int) {
	if isDaemon(pod) {
		tier++
	}
	if strings.HasPrefix(pod.Spec.PriorityClassName, "system-") {
		tier += 2
	}
	return tier
}
