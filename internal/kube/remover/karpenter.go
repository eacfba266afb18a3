package remover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

const (
	disruptedTaint = "karpenter.sh/disrupted"
	// Releases before v1 have this one.
	disruptionTaint = "karpenter.sh/disruption"

	terminationAnnotation = "karpenter.sh/nodeclaim-termination-timestamp"
)

// karpenter taints a node when it has chosen it, and may think again. It drains once it has
// deleted the Node, which its finalizer keeps. Any other finalizer does as well.
func (r *reader) karpenter() {
	if r.hasTaint(disruptedTaint) || r.hasTaint(disruptionTaint) {
		r.Chosen, r.Causes = true, append(r.Causes, request.Hint(v1alpha1.CauseKarpenter, r.now))
	}
	if deleted := r.node.DeletionTimestamp; deleted != nil {
		r.Chosen, r.Causes = true, append(r.Causes, r.removal(v1alpha1.CauseNodeDeletion, deleted.Time))
	}
}

// KarpenterDeadline is when Karpenter stops waiting for a deleted node's pods. It is zero if it never does.
func KarpenterDeadline(ctx context.Context, kube client.Reader, node *corev1.Node) (time.Time, error) {
	i := slices.IndexFunc(node.OwnerReferences, func(o metav1.OwnerReference) bool {
		return o.Kind == "NodeClaim" && strings.HasPrefix(o.APIVersion, "karpenter.sh/")
	})
	if i < 0 || node.DeletionTimestamp == nil {
		return time.Time{}, nil
	}
	owner, claim := node.OwnerReferences[i], &metav1.PartialObjectMetadata{}
	claim.APIVersion, claim.Kind = owner.APIVersion, owner.Kind
	if err := kube.Get(ctx, client.ObjectKey{Name: owner.Name}, claim); client.IgnoreNotFound(err) != nil {
		return time.Time{}, fmt.Errorf("read NodeClaim %s: %w", owner.Name, err)
	}
	// Without a terminationGracePeriod there is no annotation.
	end, _ := time.Parse(time.RFC3339, claim.Annotations[terminationAnnotation])
	return end, nil
}

// FitKarpenter leaves the pods time to exit before that deadline.
func (s Signs) FitKarpenter(end time.Time, exitAllowance time.Duration) {
	for i := range s.Causes {
		if cause := &s.Causes[i]; cause.Type == v1alpha1.CauseNodeDeletion && !end.IsZero() {
			request.Limit(cause, end.Add(-min(exitAllowance, max(0, end.Sub(cause.Since.Time))/4)).Truncate(time.Second))
		}
	}
}
