package view

import (
	"cmp"
	"fmt"
	"slices"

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
	Name            string      `json:"name"`
	InstanceID      string      `json:"instanceID,omitempty"`
	SafeToTerminate bool        `json:"safeToTerminate" doc:"No load balancer uses the node or a pod on it, and offramp holds nothing on it."`
	Message         string      `json:"message"`
	Departure       *Departure  `json:"departure,omitempty" doc:"The node's unfinished departure."`
	HeldPods        []Departure `json:"heldPods,omitempty" doc:"The departures of its pods that are held."`
	Advice          []Advice    `json:"advice,omitempty" doc:"What to do about the holds, the best first."`
}

// OfNode returns the view of a node, with its held pods.
func (s Snapshot) OfNode(node NodeIdentity) Node {
	v := s.safety(node)
	var held []*v1alpha1.Departure
	var cordoned bool
	for i := range s.Departures {
		d := &s.Departures[i]
		ofPod := d.Spec.Subject.Kind == v1alpha1.SubjectPod && d.Status.NodeName == node.Name
		cordoned = cordoned || d.Spec.Subject.UID == node.UID && d.Open() && d.Cause(v1alpha1.CauseCordon) != nil
		if _, isHeld := HeldSince(d); !isHeld || !ofPod && d.Spec.Subject.UID != node.UID {
			continue
		}
		if held = append(held, d); ofPod {
			v.HeldPods = append(v.HeldPods, s.OfDeparture(d))
		}
	}
	slices.SortFunc(v.HeldPods, func(a, b Departure) int { return cmp.Compare(a.Subject.String(), b.Subject.String()) })
	slices.SortFunc(held, func(a, b *v1alpha1.Departure) int { return cmp.Compare(a.Name, b.Name) })
	if len(held) > 0 {
		v.Advice = s.advise(node.Name, cordoned, held...)
	}
	return v
}

// safety does not go by a release alone: a hold also ends at its deadline, and for a last target.
func (s Snapshot) safety(node NodeIdentity) Node {
	v := Node{Name: node.Name, InstanceID: node.InstanceID,
		Message: "The node is not leaving its load balancers. Cordon or drain it first."}
	var drained []v1alpha1.TargetStatus
	for i := range s.Departures {
		d := &s.Departures[i]
		if d.Spec.Subject.UID != node.UID || !d.Open() || v.SafeToTerminate {
			continue
		}
		v.Departure, drained = new(s.OfDeparture(d)), d.Status.Targets
		// Until the leader has seen the latest causes, the status may be about to be undone.
		current := d.Status.ObservedGeneration == d.Generation && len(d.Spec.Causes) > 0
		v.SafeToTerminate, v.Message = current && d.Status.Release != nil && v.Departure.Drained &&
			!meta.IsStatusConditionFalse(d.Status.Conditions, v1alpha1.ConditionEvicted), d.Status.Message
	}
	switch {
	case node.InstanceID == "":
		v.SafeToTerminate, v.Message = true, "The node is not an EC2 instance, so it is no instance target."
	case v.SafeToTerminate:
		v.Message = "The node has drained from every load balancer."
	default:
		return v
	}
	if pod := cmp.Or(s.heldPod(node.Name), s.targetPod(node.Name, drained)); pod != "" {
		v.SafeToTerminate, v.Message = false, pod
	}
	return v
}

// heldPod is a sentence on a pod of the node that offramp still holds, or nothing.
func (s Snapshot) heldPod(nodeName string) string {
	for i := range s.Departures {
		d := &s.Departures[i]
		if _, held := HeldSince(d); held && d.Spec.Subject.Kind == v1alpha1.SubjectPod && d.Status.NodeName == nodeName {
			return fmt.Sprintf("offramp still holds its pod %s/%s. %s",
				d.Spec.Subject.Namespace, d.Spec.Subject.Name, d.Status.Message)
		}
	}
	return ""
}

// targetPod is a sentence on a pod of the node that is an ip target, or nothing.
// A DaemonSet's have drained with the node.
func (s Snapshot) targetPod(nodeName string, drained []v1alpha1.TargetStatus) string {
	for i := range s.Balancers {
		b, left := &s.Balancers[i], map[string]bool{}
		for _, pod := range b.Status.Pods {
			left[pod.Name] = left[pod.Name] || pod.NodeName != nodeName ||
				slices.ContainsFunc(drained, func(t v1alpha1.TargetStatus) bool {
					return t.Balancer == b.Spec.BalancerRef && t.State == v1alpha1.TargetDrained && t.ID == pod.Address
				})
		}
		for _, pod := range b.Status.Pods {
			if !left[pod.Name] {
				return fmt.Sprintf("Its pod %s/%s is an ip target of the %s, and has to stop first.",
					b.Spec.Service.Namespace, pod.Name, s.balancerName(b.Spec.BalancerRef))
			}
		}
	}
	return ""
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
				v.SafeToTerminate, v.Message = false, "The Node is gone, but the "+s.balancerName(b.Spec.BalancerRef)+
					" still has its instance."
			}
		}
	}
	return v, true
}
