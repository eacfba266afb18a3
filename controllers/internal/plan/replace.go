package plan

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// canReplace reports whether taking a pod from its ReplicaSet could start another.
func (l ledger) canReplace(pod Pod) bool {
	if !pod.Replaceable || !pod.Ready || pod.Terminating {
		return false
	}
	for _, node := range l.Nodes {
		if !node.closed() && !l.named[node.UID] {
			return true
		}
	}
	return false
}

// needsReplacement reports whether an eviction would take the last Ready pod behind a
// balancer. Nothing replaces an evicted pod until it terminates, which is too late.
func (s *stepper) needsReplacement() bool {
	if !removal(s.departure) || deleted(s.departure) || s.Status.GateOpenedAt != nil || s.refused() || !s.canReplace(s.pod) {
		return false
	}
	// There is no time to start one afterwards.
	if s.doom().hard {
		return true
	}
	staying := func(pod Pod) bool {
		return pod.UID != s.pod.UID && pod.Ready && !pod.Terminating && !s.named[pod.UID] && !s.named[s.Nodes[pod.NodeName].UID]
	}
	return slices.ContainsFunc(s.Balancers, func(b Balancer) bool {
		return s.affects(b) && !slices.ContainsFunc(s.podsBehind[b.Key()], staying)
	})
}

// Abandoned reports whether a pod that was let through the gate, but is not terminating, counts
// as staying; and if not, when to ask again. Nobody says when an eviction is called off.
func (w *World) Abandoned(d *v1alpha1.Departure) (abandoned bool, again time.Time) {
	if slices.ContainsFunc(standing(d), withNode) {
		node, exists := w.Nodes[d.Status.NodeName]
		return exists && w.removalOf(node.UID) == nil, w.Now.Add(w.Settings.AWS.PollInterval)
	}
	if d.Status.GateOpenedAt == nil {
		return false, time.Time{}
	}
	// Given back, it would make its ReplicaSet delete the replacement, and keep the pod on a closed node.
	if s := w.subject(d); s.pod.Replaced && s.node.closed() {
		return false, w.Now.Add(w.Settings.Holds.WithdrawAfter)
	}
	due := d.Status.GateOpenedAt.Add(w.Settings.Holds.WithdrawAfter)
	return !w.Now.Before(due), due
}
