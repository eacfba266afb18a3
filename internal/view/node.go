package view

import (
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

// OfNode returns the view of a node, given any departures. A release alone is
// not enough for safety: a hold also ends at its deadline, and for a last target.
func OfNode(node NodeIdentity, departures []v1alpha1.Departure) Node {
	v := Node{Name: node.Name, InstanceID: node.InstanceID, Message: "The node is not leaving its load balancers. Cordon or drain it first."}
	if node.InstanceID == "" {
		v.SafeToTerminate, v.Message = true, "The node is not an EC2 instance, so it is no instance target."
		return v
	}
	for i := range departures {
		d := &departures[i]
		if d.Spec.Subject.UID != node.UID || !d.Open() || v.SafeToTerminate {
			continue
		}
		v.Departure = new(OfDeparture(d))
		// Until the leader has seen the latest causes, the status may be about to be undone.
		current := d.Status.ObservedGeneration == d.Generation && len(d.Spec.Causes) > 0
		v.SafeToTerminate, v.Message = current && d.Status.Release != nil && v.Departure.Drained, d.Status.Message
	}
	if v.SafeToTerminate {
		v.Message = "The node has drained from every load balancer."
	}
	return v
}
