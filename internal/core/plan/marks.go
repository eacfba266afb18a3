package plan

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/target"
)

// nudgeInterval is how often a workload controller is reminded. Its own retries slow to minutes.
const nudgeInterval = 2 * time.Second

// Wish is what should become of a mark.
type Wish int

// The wishes. Keep is for a mark that another departure of the same node or pod may hold.
const (
	Keep Wish = iota
	Set
	Clear
)

// Marks are the labels, annotations and taints that a departure wants on its node and its pod.
type Marks struct {
	// Owed has the targets that an undo must register. It is noted on the Node, where it outlives the Departure.
	Owed        []v1alpha1.TargetRef
	Exclusion   Wish
	Taint       Wish
	Placeholder Wish
	// Latch gives the pod the lowest deletion cost.
	Latch Wish
	// Replace takes the pod from its ReplicaSet, so that another starts.
	Replace Wish
	// Isolate takes the pod out of its Services.
	Isolate Wish
	// Nudge, unless zero, is to be written to the pod, so that its controller asks again.
	Nudge time.Time
}

// Leftovers is what a finished departure wants. Its label and taint were gone before it finished, and may by now
// belong to the next departure.
func Leftovers() Marks {
	return Marks{Placeholder: Clear, Latch: Clear, Replace: Clear, Isolate: Clear}
}

func owed(status *v1alpha1.DepartureStatus) (targets []v1alpha1.TargetRef) {
	for _, t := range status.Targets {
		if t.Owed {
			targets = append(targets, t.TargetRef)
		}
	}
	return targets
}

// wish sets a mark, or else clears it, or else leaves it.
func wish(set, unset bool) Wish {
	switch {
	case set:
		return Set
	case unset:
		return Clear
	}
	return Keep
}

// excludes reports whether a node gets the exclusion label, which takes it out of every balancer that obeys it.
func excludes(v *model.View, routes route.Routes, targets target.Result) bool {
	// A Service may be newer than the claim.
	unfound := routes.Unfound()
	forUnfound := len(unfound) > 0 && len(unfound.Where(route.Route.LabelIsSafe)) == len(unfound)
	return targets.MayLeave && route.MayLabel(v, targets.Progress) && (len(targets.Targets) > 0 || forUnfound)
}

func nodeMarks(v *model.View, status *v1alpha1.DepartureStatus, exclude, taint bool) Marks {
	marks := Marks{Owed: owed(status)}
	if v.Present {
		marks.Exclusion = wish(exclude, status.Claim.Is(v1alpha1.ClaimRevoked))
		marks.Taint = wish(taint, drain.OwnsTaint(status))
		marks.Placeholder = placeholder(v, status)
	}
	return marks
}

// placeholder decides on the node's placeholder pod. It leaves one alone on a node that is not cordoned yet, because
// the webhook makes it before the cordon is stored.
func placeholder(v *model.View, status *v1alpha1.DepartureStatus) Wish {
	switch {
	case handsOver(v):
		return Keep
	case status.Release != nil, !model.Wanted(v.Departure), v.Node.ScalingDown:
		return Clear
	}
	return wish(v.Node.MayBeDraining() && gate.NeedsPlaceholder(v, v.Node), false)
}

func handsOver(v *model.View) bool {
	return v.Departure.DeletionTimestamp != nil && !v.IsPod && v.Node.MayBeDraining()
}

// HandOver returns until when a deleted departure keeps its placeholder for the one that follows it, so that a drain
// in progress does not return in between.
func HandOver(s *model.Snapshot, d *v1alpha1.Departure) (until time.Time, ok bool) {
	if !handsOver(s.ViewOf(d)) {
		return time.Time{}, false
	}
	until = d.DeletionTimestamp.Add(s.Settings.Holds.CauseGrace)
	return until, s.Now.Before(until)
}

// ExcludedForNothing reports whether a node has our label, though nobody wants it out any more.
func ExcludedForNothing(s *model.Snapshot, node model.Node) bool {
	return node.Exclusion == model.Ours && !node.TakesNoPods() &&
		!slices.ContainsFunc(s.View().DeparturesOf(node.UID), model.Wanted)
}

// lateReturn leaves time for a few tries after the draining has ended.
const lateReturn = time.Minute

// MissedReturns has the targets of nodes that stay, whose owner may have registered them too soon, and only once.
func MissedReturns(s *model.Snapshot) (missed []v1alpha1.TargetRef) {
	v, stayOut := s.View(), map[v1alpha1.TargetRef]bool{}
	for i := range s.Departures {
		d := &s.Departures[i]
		node := s.Nodes[d.Spec.Subject.Name]
		stays := model.IsNode(d) && node.UID == d.Spec.Subject.UID && node.Exclusion == model.Nobody &&
			!node.TakesNoPods()
		for _, t := range d.Status.Targets {
			switch {
			case model.Wanted(d):
				stayOut[t.TargetRef] = true
			case stays && t.DeregisteredAt != nil &&
				s.Now.Before(route.To(v, t.Balancer).IgnoresRegistrationUntil(t.DeregisteredAt.Time).Add(lateReturn)):
				missed = append(missed, t.TargetRef)
			}
		}
	}
	return slices.DeleteFunc(missed, func(t v1alpha1.TargetRef) bool { return stayOut[t] })
}

func podMarks(v *model.View, routes route.Routes, status *v1alpha1.DepartureStatus) (Marks, model.Checks) {
	marks, checks := Marks{Owed: owed(status)}, model.Checks{}
	switch {
	case !v.Present:
		return marks, nil
	// Its ReplicaSet then has one pod too many, and the latch makes it choose this one.
	case v.Pod.Surplus, leftBehind(v, routes, status):
		marks.Replace, marks.Latch = Clear, Set
	// No watch tells of a change to its Deployment.
	case v.Pod.Replaced:
		checks = append(checks, model.At(v.Poll()))
	case needsReplacement(v, routes, status):
		marks.Replace = Set
	}
	if v.Pod.Terminating || !model.DeletedByController(v.Departure) {
		return marks, checks
	}
	marks.Latch = Set
	if opened := status.GateOpenedAt; opened != nil {
		// The replica that answers the first retry may not have seen the gate open yet.
		marks.Nudge = opened.Add(v.Now.Sub(opened.Time).Truncate(nudgeInterval))
		checks = append(checks, model.At(marks.Nudge.Add(nudgeInterval)))
	}
	return marks, checks
}
