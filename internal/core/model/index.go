package model

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// index is shared by all the views of one decision. Each part is built on first use: with a thousand nodes,
// building them would be most of the work of a webhook's answer.
type index struct {
	nodeOfInstance func() map[string]*Node
	pods           func() podIndex
	departuresOf   func() map[types.UID][]*v1alpha1.Departure
	balancers      func() map[v1alpha1.BalancerRef]*Balancer
	positions      func() map[types.UID][]int
	instances      map[v1alpha1.BalancerRef][]MemberWithNode
	ports          map[v1alpha1.BalancerRef][]int32
}

type podIndex struct {
	behind map[types.UID][]*Pod
	on, at map[string][]*Pod
}

func newIndex(s *Snapshot) *index {
	return &index{
		nodeOfInstance: sync.OnceValue(func() map[string]*Node { return indexNodes(s) }),
		pods:           sync.OnceValue(func() podIndex { return indexPods(s) }),
		departuresOf:   sync.OnceValue(func() map[types.UID][]*v1alpha1.Departure { return indexDepartures(s) }),
		balancers:      sync.OnceValue(func() map[v1alpha1.BalancerRef]*Balancer { return indexBalancers(s) }),
		positions:      sync.OnceValue(func() map[types.UID][]int { return indexPositions(s) }),
		instances:      map[v1alpha1.BalancerRef][]MemberWithNode{},
		ports:          map[v1alpha1.BalancerRef][]int32{},
	}
}

func indexNodes(s *Snapshot) map[string]*Node {
	nodes := slices.AppendSeq(make([]Node, 0, len(s.Nodes)), maps.Values(s.Nodes))
	byInstance := make(map[string]*Node, len(nodes))
	for i := range nodes {
		byInstance[nodes[i].InstanceID] = &nodes[i]
	}
	return byInstance
}

func indexPods(s *Snapshot) podIndex {
	x := podIndex{behind: map[types.UID][]*Pod{}, on: map[string][]*Pod{}, at: map[string][]*Pod{}}
	for _, pod := range s.Pods {
		x.on[pod.NodeName] = append(x.on[pod.NodeName], &pod)
		for _, key := range pod.Behind {
			x.behind[key] = append(x.behind[key], &pod)
		}
		for _, address := range pod.Addresses {
			x.at[address] = append(x.at[address], &pod)
		}
	}
	return x
}

func indexDepartures(s *Snapshot) map[types.UID][]*v1alpha1.Departure {
	bySubject := make(map[types.UID][]*v1alpha1.Departure, len(s.Departures))
	for i := range s.Departures {
		d := &s.Departures[i]
		bySubject[d.Spec.Subject.UID] = append(bySubject[d.Spec.Subject.UID], d)
	}
	return bySubject
}

func indexBalancers(s *Snapshot) map[v1alpha1.BalancerRef]*Balancer {
	byRef := make(map[v1alpha1.BalancerRef]*Balancer, len(s.Balancers))
	for i := range slices.Backward(s.Balancers) {
		byRef[s.Balancers[i].BalancerRef] = &s.Balancers[i]
	}
	return byRef
}

// indexPositions counts the unfound ones after the others.
func indexPositions(s *Snapshot) map[types.UID][]int {
	byKey := make(map[types.UID][]int, len(s.Balancers))
	for i := range len(s.Balancers) + len(s.Unfound) {
		key := s.balancerAt(i).Key()
		byKey[key] = append(byKey[key], i)
	}
	return byKey
}

func (s *Snapshot) balancerAt(i int) *Balancer {
	if i < len(s.Balancers) {
		return &s.Balancers[i]
	}
	return &s.Unfound[i-len(s.Balancers)]
}

// BalancersOf returns those that lead to a pod, in the snapshot's order. The unfound ones come last.
func (v *View) BalancersOf(pod *Pod) (balancers []*Balancer) {
	var positions []int
	for _, key := range pod.BalancerKeys() {
		positions = append(positions, v.positions()[key]...)
	}
	slices.Sort(positions)
	for _, i := range slices.Compact(positions) {
		balancers = append(balancers, v.balancerAt(i))
	}
	return balancers
}

// PodsBehind returns the pods that a balancer leads to.
func (v *View) PodsBehind(b *Balancer) []*Pod { return v.pods().behind[b.Key()] }

// PodsOn returns a node's ingress pods.
func (v *View) PodsOn(nodeName string) []*Pod { return v.pods().on[nodeName] }

// PodsAt returns the pods that have an address. Those on the host's network share theirs.
func (v *View) PodsAt(address string) []*Pod { return v.pods().at[address] }

// DeparturesOf returns those of a node or pod. There are two while a deleted one is being undone.
func (v *View) DeparturesOf(uid types.UID) []*v1alpha1.Departure { return v.departuresOf()[uid] }

// RemovalOf returns the departure by which a node or pod is really being removed, or nil.
func (v *View) RemovalOf(uid types.UID) *v1alpha1.Departure {
	for _, d := range v.DeparturesOf(uid) {
		if IsRemoval(d) {
			return d
		}
	}
	return nil
}

// Balancer returns a bare one for a balancer whose Service has gone.
func (v *View) Balancer(ref v1alpha1.BalancerRef) *Balancer {
	if b := v.balancers()[ref]; b != nil {
		return b
	}
	return &Balancer{BalancerSpec: v1alpha1.BalancerSpec{BalancerRef: ref}}
}

// NoNode stands for the node of a target that is none of this cluster's.
var NoNode = &Node{}

// NodeOfInstance returns NoNode for an instance that is no Node.
func (v *View) NodeOfInstance(id string) *Node { return cmp.Or(v.nodeOfInstance()[id], NoNode) }

// MemberWithNode is a member of a balancer, and the node that it is or runs on.
type MemberWithNode struct {
	Member
	Target v1alpha1.Target
	Node   *Node
}

// Instances returns a balancer's members that are Nodes. It keeps the list for the other views.
func (v *View) Instances(ref v1alpha1.BalancerRef) []MemberWithNode {
	if v.instances[ref] == nil {
		v.instances[ref] = slices.Collect(v.MembersOn(ref, v.NodeOfInstance))
	}
	return v.instances[ref]
}

// MembersOn leaves out the members that have no node. One whose node has gone passes for healthy for some time.
func (v *View) MembersOn(ref v1alpha1.BalancerRef, nodeOf func(id string) *Node) iter.Seq[MemberWithNode] {
	return func(yield func(MemberWithNode) bool) {
		for target, member := range v.Readings[ref].Members {
			if node := nodeOf(target.ID); node.Name != "" && !yield(MemberWithNode{member, target, node}) {
				return
			}
		}
	}
}

// MembersWith returns a balancer's members that have one of the ids, on any port.
func (v *View) MembersWith(ref v1alpha1.BalancerRef, ids []string) map[v1alpha1.Target]Member {
	members, found := v.Readings[ref].Members, map[v1alpha1.Target]Member{}
	for _, port := range v.portsOf(ref) {
		for _, id := range ids {
			target := v1alpha1.Target{ID: id, Port: port}
			if member, ok := members[target]; ok {
				found[target] = member
			}
		}
	}
	return found
}

func (v *View) portsOf(ref v1alpha1.BalancerRef) []int32 {
	ports, known := v.ports[ref]
	if !known {
		for target := range v.Readings[ref].Members {
			if !slices.Contains(ports, target.Port) {
				ports = append(ports, target.Port)
			}
		}
		v.ports[ref] = ports
	}
	return ports
}
