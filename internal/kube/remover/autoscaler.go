package remover

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

const (
	candidateTaint = "DeletionCandidateOfClusterAutoscaler"
	scaleDownTaint = "ToBeDeletedByClusterAutoscaler"
)

// autoscaler gets no placeholder: cluster-autoscaler lists the pods again, and gives up on finding a new one.
func (r *reader) autoscaler() {
	r.Candidate = r.hasTaint(candidateTaint)
	if r.hasTaint(scaleDownTaint) {
		r.ScalingDown, r.Causes = true, append(r.Causes, r.removal(v1alpha1.CauseAutoscaler, r.now))
	}
}

// fitAutoscaler leaves the ceiling alone, because it waits far longer for a pod to exit than for its eviction to pass.
func (r *reader) fitAutoscaler(cause *v1alpha1.Cause) {
	if r.hasTaint(scaleDownTaint) {
		cause.GateBy = &metav1.Time{Time: r.now.Add(r.settings.Holds.Autoscaler)}
	}
}

// DelaysDeletion reports whether a node is to have the annotation that cluster-autoscaler waits for after
// its drain. It looks at the Node as it was before its taint, so a candidate must have it already.
func DelaysDeletion(node *corev1.Node, released bool) bool {
	r := reader{node: node}
	if r.hasTaint(scaleDownTaint) {
		return metav1.HasAnnotation(node.ObjectMeta, v1alpha1.DelayDeletionAnnotation) && !released
	}
	return r.hasTaint(candidateTaint)
}
