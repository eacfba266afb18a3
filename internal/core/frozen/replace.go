package frozen

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// canReplace reports whether taking a pod from its ReplicaSet could start another.
func (l ledger) canReplace(pod Pod) bool {
	return pod.Replaceable && pod.Ready && !pod.Terminating && l.hasOpenNodes(1)
}

func (l ledger) hasOpenNodes(wanted int) bool {
	for _, node := range l.Nodes {
		if wanted -= count(!node.closed() && !node.Candidate && !l.named[node.UID]); wanted <= 0 {
			return true
		}
	}
	return false
}

// lastBehind reports whether a pod is behind such a balancer with no other Ready pod that stays.
func (l ledger) lastBehind(pod Pod, such func(Balancer) bool) bool {
	staying := func(other Pod) bool {
		node := l.Nodes[other.NodeName]
		return other.UID != pod.UID && other.Ready && !other.Terminating && !l.named[other.UID] && !l.named[node.UID] && !node.Picked()
	}
	s := subject{isPod: true, pod: pod, node: l.Nodes[pod.NodeName]}
	return slices.ContainsFunc(l.Balancers, func(b Balancer) bool {
		return such(b) && s.affects(b) && !slices.ContainsFunc(l.podsBehind[b.Key()], staying)
	})
}

// lostWithNode reports whether a balancer loses a pod as soon as its owner deregisters the pod's node.
func lostWithNode(b Balancer) bool { return b.local() && b.obeysLabel() }

// Forewarned reports whether a pod's node has been picked for removal, and whether the pod's replacement has to start now.
func (w *World) Forewarned(pod Pod) (picked, replace bool) {
	node := w.Nodes[pod.NodeName]
	if !node.Picked() || !w.Holds(pod) || w.Paused() {
		return node.Picked(), false
	}
	l := w.ledger("", v1alpha1.FloorOne)
	// cluster-autoscaler drops a candidate unless it finds room for the old pod too, beside the new one.
	return true, l.canReplace(pod) && (node.closed() || l.hasOpenNodes(2)) && l.lastBehind(pod, lostWithNode)
}

// needsReplacement reports whether an eviction would take the last Ready pod behind a
// balancer. Nothing replaces an evicted pod until it terminates, which is too late.
func (s *stepper) needsReplacement() bool {
	_, _, overruled := s.overruled()
	givenUp := s.refused() || s.Status.GateOpenedAt != nil && !s.confirmed()
	if !wanted(s.departure) || deleted(s.departure) || overruled || givenUp || !s.canReplace(s.pod) {
		return false
	}
	// With a hard deadline there is no time to start one afterwards.
	return s.doom().hard && s.Status.GateOpenedAt == nil || s.lastBehind(s.pod, func(Balancer) bool { return true })
}

// leftBehind reports whether a replaced pod is free to go from a closed node, and its evictor has stopped asking.
// Without offramp the first eviction would have taken it, so it goes now: well before its causes are withdrawn.
func (s *stepper) leftBehind() bool {
	opened := s.Status.GateOpenedAt
	return s.pod.Replaced && s.node.closed() && s.confirmed() && opened != nil && !slices.ContainsFunc(standing(s.departure), withNode) &&
		reached(opened.Add(s.Settings.Holds.WithdrawAfter/2), s.Now) && !s.lastBehind(s.pod, func(Balancer) bool { return true })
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
