package remover

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

const terminationHandler = "aws-node-termination-handler"

// fitTerminationHandler knows the handler by its ServiceAccount too, since it marks a node only for some events.
func (r *reader) fitTerminationHandler(cause *v1alpha1.Cause, user string) {
	_, labelled := r.node.Labels[terminationHandler+"/event-id"]
	tainted := slices.ContainsFunc(r.node.Spec.Taints, func(t corev1.Taint) bool {
		return strings.HasPrefix(t.Key, terminationHandler+"/")
	})
	if labelled || tainted || r.node.Labels[corev1.LabelNodeExcludeBalancers] == terminationHandler ||
		strings.Contains(user, "node-termination-handler") {
		request.Limit(cause, r.now.Add(r.settings.Holds.TerminationHandler))
	}
}
