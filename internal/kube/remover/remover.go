// Package remover reads from a Node who is removing it, and for how long they will wait.
// Each remover has a file of its own, and turns its signs into causes. Call it from Read, and list its cause in Types.
package remover

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Types are those of the causes that Read can return. One that it does not return is withdrawn.
var Types = []v1alpha1.CauseType{
	v1alpha1.CauseAutoscaler, v1alpha1.CauseKarpenter, v1alpha1.CauseNodeDeletion, v1alpha1.CauseTaint,
	v1alpha1.CauseSpot, v1alpha1.CauseMaintenance, v1alpha1.CauseShutdown, v1alpha1.CauseRebalance,
}

// Signs is what a Node shows at one moment.
type Signs struct {
	Causes []v1alpha1.Cause
	// Chosen is set if a remover that does not cordon may be listing the node's pods.
	// ScalingDown is set for cluster-autoscaler.
	Chosen, ScalingDown bool
	// Candidate is set while cluster-autoscaler finds the node unneeded.
	Candidate bool
	// HardDeadline, unless zero, is when AWS takes the instance.
	HardDeadline time.Time
	// Again is when the same Node will read differently. Zero is never.
	Again time.Time
}

// reader collects the signs of one node.
type reader struct {
	Signs
	node     *corev1.Node
	settings *settings.Settings
	now      time.Time
}

// Read returns the signs of every remover but those that cordon.
func Read(node *corev1.Node, s *settings.Settings, now time.Time) Signs {
	r := reader{node: node, settings: s, now: now}
	r.autoscaler()
	r.karpenter()
	r.namedTaints()
	r.notices()
	return r.Signs
}

// Eviction returns the cause for evicting a pod from a node, within the patience of the user who asks.
func Eviction(node *corev1.Node, user string, s *settings.Settings, now time.Time) v1alpha1.Cause {
	r := reader{node: node, settings: s, now: now}
	cause := r.removal(v1alpha1.CauseEviction, now)
	r.fitAutoscaler(&cause)
	r.fitTerminationHandler(&cause, user)
	r.fitManagedGroup(&cause, user)
	return cause
}

// removal is a cause whose remover has no limit of its own, beyond those that the node sets.
func (r *reader) removal(causeType v1alpha1.CauseType, since time.Time) v1alpha1.Cause {
	cause := request.Removal(causeType, since, r.settings.Holds.Eviction)
	r.fitUnwatchedSpot(&cause)
	return cause
}

func (r *reader) namedTaints() {
	if slices.ContainsFunc(r.settings.Taints, r.hasTaint) {
		r.Chosen, r.Causes = true, append(r.Causes, r.removal(v1alpha1.CauseTaint, r.now))
	}
}

func (r *reader) hasTaint(key string) bool {
	return slices.ContainsFunc(r.node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func (r *reader) changesAt(at time.Time) {
	if at.After(r.now) && (r.Again.IsZero() || at.Before(r.Again)) {
		r.Again = at
	}
}
