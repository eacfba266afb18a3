package model

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// View is a snapshot as one departure must see it: with every claim but its own. A claim is a departure's right to
// take its targets out. Make a new view after changing the snapshot.
type View struct {
	*Snapshot
	*index
	// Departure is nil, and Subject empty, in a view that sees every claim.
	Departure *v1alpha1.Departure
	*Subject
	// FloorClass is FloorHalf for a cordon.
	// That can wait for ever, so it does not count on anything that is being removed.
	FloorClass v1alpha1.FloorClass

	// goesFirst is set for a removal whose node is about to be terminated.
	goesFirst bool
	holders   func() map[v1alpha1.BalancerRef]map[v1alpha1.Target]Holders
}

// View returns the view that sees every claim.
func (s *Snapshot) View() *View {
	return (&View{Snapshot: s, index: newIndex(s)}).As(nil, v1alpha1.FloorOne)
}

// ViewOf returns the view of one departure.
func (s *Snapshot) ViewOf(d *v1alpha1.Departure) *View { return s.View().As(d, v1alpha1.FloorOne) }

// As returns another view that shares this one's indexes.
func (v *View) As(d *v1alpha1.Departure, floor v1alpha1.FloorClass) *View {
	other := &View{Snapshot: v.Snapshot, index: v.index, Departure: d, Subject: &Subject{}, FloorClass: floor}
	if d != nil {
		other.Subject = v.subjectOf(d)
		other.goesFirst = floor == v1alpha1.FloorOne && v.Ending(other.Node.UID)
	}
	other.holders = sync.OnceValue(other.findHolders)
	return other
}

func (v *View) isOwn(d *v1alpha1.Departure) bool {
	return v.Departure != nil && d.Name == v.Departure.Name
}

func (v *View) anyOther(uid types.UID, such func(*v1alpha1.Departure) bool) bool {
	for _, d := range v.DeparturesOf(uid) {
		if !v.isOwn(d) && such(d) {
			return true
		}
	}
	return false
}

// BeingRemoved reports whether a node or pod has a removal, even one that still waits for its claim.
func (v *View) BeingRemoved(uid types.UID) bool { return v.anyOther(uid, IsRemoval) }

// Claimed reports whether a node or pod has a claim, proposed or confirmed.
func (v *View) Claimed(uid types.UID) bool { return v.anyOther(uid, hasClaim) }

// Confirmed reports whether a node or pod has a confirmed claim.
func (v *View) Confirmed(uid types.UID) bool {
	return v.anyOther(uid, func(d *v1alpha1.Departure) bool { return d.Status.Claim.Is(v1alpha1.ClaimConfirmed) })
}

func hasClaim(d *v1alpha1.Departure) bool {
	return d.Status.Claim.Is(v1alpha1.ClaimProposed, v1alpha1.ClaimConfirmed)
}

// isBlocked reports whether a claim leaves out a balancer that needs the node or pod for now.
func isBlocked(d *v1alpha1.Departure) bool {
	return slices.ContainsFunc(d.Status.Balancers, func(c v1alpha1.BalancerClaim) bool {
		return c.State == v1alpha1.ClaimBlocked
	})
}

// Leaving reports whether nobody may count on a node or pod any more. A blocked balancer still does.
func (v *View) Leaving(uid types.UID) bool {
	return v.anyOther(uid, func(d *v1alpha1.Departure) bool {
		letGo := d.Status.Release != nil || d.Status.Claim.Is(v1alpha1.ClaimRefused) || v.Reached(Deadline(d))
		return hasClaim(d) && !isBlocked(d) || IsRemoval(d) && letGo && !v.countsOn(d) ||
			v.FloorClass == v1alpha1.FloorHalf && (IsRemoval(d) || v.Ending(uid))
	})
}

// PartlyOut reports whether a node leaves a balancer under a claim that leaves others out, and so with no label.
func (v *View) PartlyOut(node types.UID, ref v1alpha1.BalancerRef) bool {
	return v.anyOther(node, func(d *v1alpha1.Departure) bool {
		return len(d.Status.Balancers) > 0 && len(ProgressOf(d).In(ref)) > 0
	})
}

// Stays reports whether a pod can be counted on, once it is Ready.
func (v *View) Stays(pod *Pod) bool { return !pod.Terminating && !v.Leaving(pod.UID) }

// Ending reports whether a node's instance is about to be terminated: by Auto Scaling, by AWS or by Karpenter.
func (v *View) Ending(node types.UID) bool {
	for _, d := range v.DeparturesOf(node) {
		if Evicts(d) || IsNode(d) && v.Nodes[d.Spec.Subject.Name].Chosen {
			return true
		}
	}
	return false
}

// OnlyDrained reports whether a node is being removed by someone who may yet leave it running, and in its balancers.
func (v *View) OnlyDrained(node Node) bool {
	d := v.RemovalOf(node.UID)
	return d != nil && !v.Ending(node.UID) && !node.KeptOut(d) && node.Ready()
}

// countsOn reports whether another departure's node can take over from one that is certain to go.
func (v *View) countsOn(d *v1alpha1.Departure) bool {
	return v.goesFirst && IsNode(d) && v.OnlyDrained(v.Nodes[d.Spec.Subject.Name])
}

// CanReplace reports whether taking a pod from its ReplicaSet could start another.
func (v *View) CanReplace(pod *Pod) bool { return pod.Replaceable && pod.Serves() && v.HasOpenNodes(1) }

// HasOpenNodes reports whether so many nodes take new pods, and are not about to go.
func (v *View) HasOpenNodes(wanted int) bool {
	for _, node := range v.Nodes {
		if wanted -= OneIf(!node.TakesNoPods() && !node.Candidate && !v.BeingRemoved(node.UID)); wanted <= 0 {
			return true
		}
	}
	return false
}

// NoNodeIsLeft reports whether a group is going to zero, and no other node takes pods. Nothing can then start.
func (v *View) NoNodeIsLeft() bool {
	atZero := func(d v1alpha1.Departure) bool { return d.Status.Hook != nil && d.Status.Hook.GroupAtZero }
	return slices.ContainsFunc(v.Departures, atZero) && !v.HasOpenNodes(1)
}
