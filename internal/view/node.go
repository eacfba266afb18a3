package view

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// NodeIdentity is what the view needs of a Node.
type NodeIdentity struct {
	Name       string
	UID        types.UID
	InstanceID string
}

// Node says whether a node's instance can go.
type Node struct {
	Name            string     `json:"name"`
	InstanceID      string     `json:"instanceID,omitempty"`
	SafeToTerminate bool       `json:"safeToTerminate" doc:"No load balancer uses the node, and offramp holds nothing on it."`
	Message         string     `json:"message"`
	Departure       *Departure `json:"departure,omitempty" doc:"The node's unfinished departure."`
}

// OfNode returns the view of a node. A release alone is
// not enough for safety: a hold also ends at its deadline, and for a last target.
func (s Snapshot) OfNode(node NodeIdentity) Node {
	v := Node{Name: node.Name, InstanceID: node.InstanceID, Message: "The node is not leaving its load balancers. Cordon or drain it first."}
	if node.InstanceID == "" {
		v.SafeToTerminate, v.Message = true, "The node is not an EC2 instance, so it is no instance target."
		return v
	}
	for i := range s.Departures {
		d := &s.Departures[i]
		if d.Spec.Subject.UID != node.UID || !d.Open() || v.SafeToTerminate {
			continue
		}
		v.Departure = new(s.OfDeparture(d))
		// Until the leader has seen the latest causes, the status may be about to be undone.
		current := d.Status.ObservedGeneration == d.Generation && len(d.Spec.Causes) > 0
		v.SafeToTerminate, v.Message = current && d.Status.Release != nil && v.Departure.Drained && !meta.IsStatusConditionFalse(d.Status.Conditions, v1alpha1.ConditionEvicted), d.Status.Message
	}
	if v.SafeToTerminate {
		v.Message = "The node has drained from every load balancer."
	}
	return v
}

// OfGoneNode is for a name or an instance id that no Node has. ok is false unless a departure knows it.
func (s Snapshot) OfGoneNode(name string) (v Node, ok bool) {
	known := s.OfDepartures(func(d *v1alpha1.Departure) bool {
		return d.Spec.Subject.Kind == v1alpha1.SubjectNode && Concerns(d, name)
	})
	if len(known) == 0 {
		return v, false
	}
	last := known[0]
	v = Node{Name: last.Subject.Name, InstanceID: last.InstanceID, SafeToTerminate: true, Message: "The Node is gone."}
	// A Node can be deleted ahead of its instance, which a balancer may go on using.
	for _, b := range s.Balancers {
		for _, member := range b.Status.Members {
			if member.ID == last.InstanceID {
				v.SafeToTerminate, v.Message = false, "The Node is gone, but the "+s.balancerName(b.Spec.BalancerRef)+" still has its instance."
			}
		}
	}
	return v, true
}
