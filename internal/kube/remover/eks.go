package remover

import (
	"strings"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

const (
	// ManagedGroupLabel is on the nodes of an EKS managed node group.
	ManagedGroupLabel = "eks.amazonaws.com/nodegroup"
	// ManagedDrain is how long EKS drains such a node for, before it gives the upgrade up or forces it.
	ManagedDrain = 15 * time.Minute
)

// fitManagedGroup leaves the pods a minute to stop.
func (r *reader) fitManagedGroup(cause *v1alpha1.Cause, user string) {
	if strings.Contains(user, "eks") && strings.HasSuffix(user, "node-manager") {
		request.Limit(cause, r.now.Add(ManagedDrain-time.Minute))
	}
}
