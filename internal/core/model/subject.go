package model

import (
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Subject is the node or pod that leaves, as it is now.
type Subject struct {
	// Present is false once it has gone.
	Present bool
	IsPod   bool
	Pod     Pod
	// Node is the one that leaves, or runs the pod. It is zero if that has gone.
	Node Node
	// Daemons has a leaving node's DaemonSet pods. Most drains do not evict them, so their addresses leave with it.
	Daemons []*Pod
}

// NodeSubject returns a node as a subject.
func (v *View) NodeSubject(node Node) *Subject {
	s := &Subject{Present: true, Node: node}
	for _, pod := range v.PodsOn(node.Name) {
		if pod.DaemonSet != "" && !pod.OptedOut {
			s.Daemons = append(s.Daemons, pod)
		}
	}
	return s
}

// PodSubject returns a pod as a subject.
func (v *View) PodSubject(pod *Pod) *Subject {
	return &Subject{Present: true, IsPod: true, Pod: *pod, Node: v.Nodes[pod.NodeName]}
}

func (v *View) subjectOf(d *v1alpha1.Departure) *Subject {
	ref := d.Spec.Subject
	if IsNode(d) {
		if node := v.Nodes[ref.Name]; node.UID == ref.UID {
			return v.NodeSubject(node)
		}
		return &Subject{}
	}
	if pod, ok := v.Pods[ref.UID]; ok {
		cutShort := slices.ContainsFunc(Causes(d), func(c v1alpha1.Cause) bool { return c.GraceSeconds > 0 })
		if cutShort && !pod.Terminating {
			pod.Hooked, pod.Sleeps = false, 0
		}
		return v.PodSubject(&pod)
	}
	if node := v.Nodes[d.Status.NodeName]; node.InstanceID == d.Status.InstanceID {
		return &Subject{IsPod: true, Node: node}
	}
	return &Subject{IsPod: true}
}

// Addresses has those that leave with the subject.
func (s *Subject) Addresses() []string {
	addresses := slices.Clip(s.Pod.Addresses)
	for _, pod := range s.Daemons {
		addresses = append(addresses, pod.Addresses...)
	}
	return addresses
}

// PodAt returns the subject's pod that has an address, or nil.
func (s *Subject) PodAt(address string) *Pod {
	for _, pod := range append([]*Pod{&s.Pod}, s.Daemons...) {
		if slices.Contains(pod.Addresses, address) {
			return pod
		}
	}
	return nil
}

// Blocks reports whether another pod cannot be scheduled until the subject has gone. A terminating pod does not
// last until an autoscaler has added a node, so for it the scheduler's reason does not matter.
func (s *Subject) Blocks(pod *Pod) bool {
	return s.IsPod && !s.Node.TakesNoPods() && pod.NodeName == "" &&
		(pod.LacksRoom || s.Pod.Terminating && pod.Trouble != "")
}

// Noun is "node" or "pod", for a message.
func (s *Subject) Noun() string {
	if s.IsPod {
		return "pod"
	}
	return "node"
}
