package removers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const (
	disruptedTaint     = "karpenter.sh/disrupted"
	karpenterFinalizer = "karpenter.sh/termination"
	doNotDisrupt       = "karpenter.sh/do-not-disrupt"

	drainPeriod, minDrainTime = time.Second, 5 * time.Second
	firstBackoff, lastBackoff = 100 * time.Millisecond, 10 * time.Second
	// stuckAfter is how long past its grace period a pod is waited for.
	stuckAfter = time.Minute
	// terminationCheck is when Karpenter looks whether the instance has gone.
	terminationCheck = 5 * time.Second
)

var nodeClaimKind = kind{"karpenter.sh", "v1", "NodeClaim", "nodeclaims"}

// Disruption is Karpenter's removal of one node.
type Disruption struct {
	Node string
	// Forced is as at a spot notice or an expiry: the taint comes only with the deletion.
	Forced bool
	// Tainted is how long a replacement node takes to launch. With none, the pods fit elsewhere.
	Tainted time.Duration
	// Limit is the NodeClaim's terminationGracePeriod, if it has one.
	Limit time.Duration
}

// Karpenter removes a node as Karpenter does: it taints it, deletes the Node, excludes it, evicts in tiers and
// terminates the instance, with no cordon and past any lifecycle hook. Unlike the original, it launches no node.
func (r Removers) Karpenter(ctx context.Context, d Disruption) error {
	taint := corev1.Taint{Key: disruptedTaint, Effect: corev1.TaintEffectNoSchedule}
	err := r.changeNode(ctx, d.Node, func(node *corev1.Node) {
		if controllerutil.AddFinalizer(node, karpenterFinalizer); !d.Forced {
			addTaint(node, taint)
		}
	})
	if err = cmp.Or(err, sandbox.Sleep(ctx, d.Tainted)); err != nil {
		return err
	}
	deadline, err := r.setDeadline(ctx, d)
	if err != nil {
		return err
	}
	if err := r.Kube.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: d.Node}}); err != nil {
		return err
	}
	if err := r.changeNode(ctx, d.Node, func(node *corev1.Node) {
		addTaint(node, taint)
		node.Labels[corev1.LabelNodeExcludeBalancers] = "karpenter"
	}); err != nil {
		return err
	}
	if err := r.drainInTiers(ctx, d.Node, deadline); err != nil {
		return err
	}
	r.Tell("Karpenter terminates %s.", d.Node)
	if err := cmp.Or(r.Cloud.Terminate(r.InstanceID(d.Node)), sandbox.Sleep(ctx, terminationCheck)); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.changeNode(ctx, d.Node, func(node *corev1.Node) { controllerutil.RemoveFinalizer(node, karpenterFinalizer) }))
}

// setDeadline gives the node a NodeClaim that states it. Without a limit it is zero, and there is no NodeClaim.
func (r Removers) setDeadline(ctx context.Context, d Disruption) (time.Time, error) {
	if d.Limit == 0 {
		return time.Time{}, nil
	}
	claim := nodeClaimKind.object("", d.Node)
	if err := r.Kube.Create(ctx, claim); err != nil {
		return time.Time{}, err
	}
	// The clock starts only now, since the API server delays a create for a new CRD.
	deadline := time.Now().Add(d.Limit).Truncate(time.Second)
	claim.SetAnnotations(map[string]string{"karpenter.sh/nodeclaim-termination-timestamp": deadline.Format(time.RFC3339)})
	if err := r.Kube.Update(ctx, claim); err != nil {
		return time.Time{}, err
	}
	return deadline, r.changeNode(ctx, d.Node, func(node *corev1.Node) {
		node.OwnerReferences = []metav1.OwnerReference{{APIVersion: claim.GetAPIVersion(), Kind: claim.GetKind(), Name: d.Node, UID: claim.GetUID()}}
	})
}

func (r Removers) drainInTiers(ctx context.Context, name string, deadline time.Time) error {
	var evicting errgroup.Group
	defer func() { _ = evicting.Wait() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	queued := map[types.UID]bool{}
	for began := time.Now(); ; {
		pods, err := r.podsOn(ctx, name)
		if pods = slices.DeleteFunc(pods, skippedByKarpenter); err != nil || len(pods) == 0 && time.Since(began) >= minDrainTime {
			return err
		}
		slices.SortFunc(pods, func(a, b corev1.Pod) int { return tier(a) - tier(b) })
		for _, pod := range pods {
			if err := r.deleteIfExpiring(ctx, &pod, deadline); err != nil {
				return err
			}
			if tier(pod) == tier(pods[0]) && pod.DeletionTimestamp == nil && pod.Annotations[doNotDisrupt] != "true" && !queued[pod.UID] {
				queued[pod.UID] = true
				evicting.Go(func() error { return r.evictWithBackoff(ctx, pod) })
			}
		}
		if err := sandbox.Sleep(ctx, drainPeriod); err != nil {
			return err
		}
	}
}

// evictWithBackoff asks again after any error.
func (r Removers) evictWithBackoff(ctx context.Context, pod corev1.Pod) error {
	for backoff := firstBackoff; evict(ctx, r.Kube, pod, nil) != nil; backoff = min(2*backoff, lastBackoff) {
		if err := sandbox.Sleep(ctx, backoff); err != nil {
			return err
		}
	}
	return nil
}

// deleteIfExpiring deletes a pod, in whichever tier, once its grace period would no longer end by the deadline.
func (r Removers) deleteIfExpiring(ctx context.Context, pod *corev1.Pod, deadline time.Time) error {
	left := int64(time.Until(deadline).Seconds())
	if deadline.IsZero() || left >= *pod.Spec.TerminationGracePeriodSeconds || pod.DeletionTimestamp != nil && !pod.DeletionTimestamp.After(deadline) {
		return nil
	}
	if err := r.Kube.Delete(ctx, pod.DeepCopy(), client.GracePeriodSeconds(max(left, 1))); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete pod %s: %w", pod.Name, err)
	}
	return nil
}

func skippedByKarpenter(pod corev1.Pod) bool {
	stuck := pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > stuckAfter
	return stuck || ownedBy(pod, "Node") || slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == disruptedTaint) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

// tier has ordinary pods first, then DaemonSets', then the critical ones of each.
func tier(pod corev1.Pod) (tier int) {
	if ownedBy(pod, "DaemonSet") {
		tier++
	}
	if strings.HasPrefix(pod.Spec.PriorityClassName, "system-") {
		tier += 2
	}
	return tier
}
