package frozen

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// nudgeInterval is how often a workload controller is reminded. Its own retries slow to minutes.
const nudgeInterval = 2 * time.Second

// Wish is what should become of a mark.
type Wish int

// The wishes. Leave is for a mark that another departure of the same subject may hold.
const (
	Leave Wish = iota
	Set
	Clear
)

// Marks is what a departure wants on its node and its pod.
type Marks struct {
	// Owed is noted on the Node, where it outlives the Departure.
	Owed        []v1alpha1.TargetRef
	Exclusion   Wish
	Taint       Wish
	Placeholder Wish
	// Latch gives the pod the lowest deletion cost.
	Latch Wish
	// Replace takes the pod from its ReplicaSet, so that another starts.
	Replace Wish
	// Nudge, unless zero, is to be written to the pod, so that its controller asks again.
	Nudge time.Time
}

// Leftovers is what a finished departure wants. Its label and taint were gone
// before it finished, and may by now be a successor's.
func Leftovers() Marks { return Marks{Placeholder: Clear, Latch: Clear, Replace: Clear} }

func (s *stepper) marks() {
	for _, t := range s.Status.Targets {
		if t.Owed {
			s.Marks.Owed = append(s.Marks.Owed, t.TargetRef)
		}
	}
	switch {
	case !s.present:
	case s.isPod:
		s.podMarks()
	default:
		s.nodeMarks()
	}
}

func (s *stepper) nodeMarks() {
	switch {
	case s.revoked():
		s.Marks.Exclusion = Clear
	case s.mayLeave && len(s.Status.Targets) > 0:
		s.Marks.Exclusion = Set
	}

	switch {
	case Evicts(s.departure):
		s.Marks.Taint = Set
	case ownsTaint(s.Status):
		s.Marks.Taint = Clear
	}

	// The webhook makes the placeholder before the cordon is stored, so an uncordoned node keeps it.
	switch {
	case s.departure.DeletionTimestamp != nil && s.node.drainable():
	case s.Status.Release != nil, !wanted(s.departure), s.node.ScalingDown:
		s.Marks.Placeholder = Clear
	case s.node.drainable() && s.NeedsPlaceholder(s.node):
		s.Marks.Placeholder = Set
	}
}

// ExcludedForNothing reports whether a node has our label, though nobody wants it out any more.
func (w *World) ExcludedForNothing(node Node) bool {
	return node.Exclusion == Ours && !node.closed() &&
		!slices.ContainsFunc(w.Departures, func(d v1alpha1.Departure) bool { return d.Spec.Subject.UID == node.UID && wanted(&d) })
}

func (s *stepper) podMarks() {
	switch {
	// Its ReplicaSet then has one pod too many, and the latch makes it choose this one.
	case s.pod.Surplus, s.leftBehind():
		s.Marks.Replace, s.Marks.Latch = Clear, Set
	// No watch tells of a change to its Deployment.
	case s.pod.Replaced:
		s.wakeAt(s.Now.Add(s.Settings.AWS.PollInterval))
	case s.needsReplacement():
		s.Marks.Replace = Set
	}
	if s.pod.Terminating || !deleted(s.departure) {
		return
	}
	s.Marks.Latch = Set
	if opened := s.Status.GateOpenedAt; opened != nil {
		// The replica that answers the first retry may not have seen the gate open yet.
		s.Marks.Nudge = opened.Add(s.Now.Sub(opened.Time).Truncate(nudgeInterval))
		s.wakeAt(s.Marks.Nudge.Add(nudgeInterval))
	}
}

// NeedsPlaceholder reports whether a drain of the node has to be held. Any
// instance is taken to be a target until its departure has read otherwise: it
// may have joined since the last read. cluster-autoscaler gives up on finding a new pod.
func (w *World) NeedsPlaceholder(node Node) bool {
	subject := w.nodeSubject(node)
	balanced := len(w.Unfound) > 0 || slices.ContainsFunc(w.Balancers, func(b Balancer) bool { return subject.affects(b) && !w.longIdle(b, node) })
	return w.Settings.Webhooks.Enabled && node.InstanceID != "" && !node.ScalingDown && balanced
}

// longIdle reports whether a node has run none of a Local balancer's pods, and failed its check beside a healthy peer, for all
// of settle. Such a node is released within moments, but a drain that had met a placeholder would wait 5 s to try again.
func (w *World) longIdle(b Balancer, node Node) bool {
	var ours, peer bool
	for _, pod := range w.Pods {
		if ours = ours || pod.behind(b); pod.behind(b) && pod.NodeName == node.Name {
			return false
		}
	}
	if !ours || !b.local() {
		return false
	}
	idle, before := false, w.Now.Add(-w.settle(b, b.CrossZoneOff && w.spansZones()))
	for _, member := range b.Stored {
		long := member.Since.Time.Before(before)
		if member.ID == node.InstanceID {
			if idle = member.Health == v1alpha1.HealthUnhealthy && long; !idle {
				return false
			}
		}
		peer = peer || member.Health == v1alpha1.HealthHealthy && long
	}
	return idle && peer
}

func (w *World) spansZones() bool {
	zones := map[string]bool{}
	for _, node := range w.Nodes {
		zones[node.Zone] = true
	}
	return len(zones) > 1
}

// HandOver returns until when a deleted departure keeps its placeholder for the
// one that follows it, so that a drain in progress does not return in between.
func (w *World) HandOver(d *v1alpha1.Departure) (until time.Time, ok bool) {
	if s := w.subject(d); d.DeletionTimestamp == nil || s.isPod || !s.node.drainable() {
		return time.Time{}, false
	}
	until = d.DeletionTimestamp.Add(w.Settings.Holds.CauseGrace)
	return until, w.Now.Before(until)
}
