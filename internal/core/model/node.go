package model

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Owner says who set a mark that others use too.
type Owner int

// The owners.
const (
	Nobody Owner = iota
	Ours
	Theirs
)

// Node is what the decisions need of a Node.
type Node struct {
	Name string
	UID  types.UID
	// InstanceID is empty for a node that cannot be an instance target.
	InstanceID string
	// Address is the instance's primary one.
	Address    string
	Zone       string
	Cordoned   bool
	CordonMode settings.CordonMode
	// Exclusion is who keeps the node out of every balancer, by label or by deleting it.
	Exclusion Owner
	// Tainted is set if it has our taint.
	Tainted bool
	// ScalingDown is set if it has cluster-autoscaler's taint.
	ScalingDown bool
	// Candidate is set if cluster-autoscaler finds it unneeded, and may remove it some minutes from now.
	Candidate bool
	// Chosen is set if a tool that does not cordon is about to drain it. The node then takes no pods, and counts as
	// about to be terminated. Deleting is set if the Node is being deleted.
	Chosen, Deleting bool
	// HardDeadline, unless zero, is when AWS takes the instance.
	HardDeadline time.Time
	// NotReadySince is zero for a node that is Ready.
	NotReadySince time.Time
	// SkipsTerminating is set if its data plane may not forward to a terminating pod.
	SkipsTerminating bool
}

// Ready reports whether the node's Ready condition is true.
func (n Node) Ready() bool { return n.NotReadySince.IsZero() }

// TakesNoPods reports whether the node takes no new pods.
func (n Node) TakesNoPods() bool { return n.MayBeDraining() || n.Tainted || n.ScalingDown }

// MarkedForRemoval reports whether an autoscaler means to remove the node. Its taint can make the balancers' owners
// deregister the node before any eviction.
func (n Node) MarkedForRemoval() bool { return n.Candidate || n.ScalingDown || n.Chosen }

// MayBeDraining reports whether someone else may be listing the node's pods, to evict them.
func (n Node) MayBeDraining() bool { return n.Cordoned || n.Chosen }

// KeptOut reports whether the balancers' owners keep a departure's node out, whatever we do.
func (n Node) KeptOut(d *v1alpha1.Departure) bool {
	return n.Exclusion == Theirs || n.ScalingDown && IsRemoval(d)
}
