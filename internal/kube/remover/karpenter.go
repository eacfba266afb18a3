package remover

import (
	"time"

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

// fitKarpenter leaves the pods time to exit within the node's terminationGracePeriod.
func (r *reader) fitKarpenter(cause *v1alpha1.Cause) {
	if end, err := time.Parse(time.RFC3339, r.node.Annotations[terminationAnnotation]); err == nil {
		lowerCeiling(cause, end.Add(-min(r.settings.StopHook.ExitAllowance, max(0, end.Sub(cause.Since.Time))/4)))
	}
}
