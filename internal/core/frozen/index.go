package frozen

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// index has what every ledger of one decision shares. With a thousand nodes, working it out anew for each would be most of the work.
type index struct {
	nodeOfInstance map[string]*Node
	podsBehind     map[types.UID][]Pod
	// seats has the instance balancers that have been counted in full.
	seats map[v1alpha1.BalancerRef][]seat
	// ports has those of each balancer's members, for the balancers that have been searched.
	ports map[v1alpha1.BalancerRef][]int32
}

// seat is a member of a balancer, and its node.
type seat struct {
	target v1alpha1.Target
	member model.Member
	node   *Node
}

func newIndex(w *World) *index {
	x := &index{
		nodeOfInstance: make(map[string]*Node, len(w.Nodes)), podsBehind: map[types.UID][]Pod{},
		seats: map[v1alpha1.BalancerRef][]seat{}, ports: map[v1alpha1.BalancerRef][]int32{},
	}
	nodes := slices.AppendSeq(make([]Node, 0, len(w.Nodes)), maps.Values(w.Nodes))
	for i := range nodes {
		x.nodeOfInstance[nodes[i].InstanceID] = &nodes[i]
	}
	for _, pod := range w.Pods {
		for _, key := range pod.Behind {
			x.podsBehind[key] = append(x.podsBehind[key], pod)
		}
	}
	return x
}

// seatsOf leaves out the members that are none of this cluster's: a node of ours that is gone still passes for healthy for some time.
func (l ledger) seatsOf(b Balancer) iter.Seq[seat] {
	return func(yield func(seat) bool) {
		for target, member := range l.Readings[b.BalancerRef].Members {
			if node := l.nodeOfTarget(b, target.ID); node.Name != "" && !yield(seat{target, member, node}) {
				return
			}
		}
	}
}

func (l ledger) allSeatsOf(b Balancer) []seat {
	if b.byAddress() {
		return slices.Collect(l.seatsOf(b))
	}
	if l.seats[b.BalancerRef] == nil {
		l.seats[b.BalancerRef] = slices.Collect(l.seatsOf(b))
	}
	return l.seats[b.BalancerRef]
}

// membersWith returns a balancer's members that have one of the ids, on any port.
func (l ledger) membersWith(b Balancer, ids []string) map[v1alpha1.Target]model.Member {
	members, found := l.Readings[b.BalancerRef].Members, map[v1alpha1.Target]model.Member{}
	ports, known := l.ports[b.BalancerRef]
	if !known {
		for target := range members {
			if !slices.Contains(ports, target.Port) {
				ports = append(ports, target.Port)
			}
		}
		l.ports[b.BalancerRef] = ports
	}
	for _, id := range ids {
		for _, port := range ports {
			target := v1alpha1.Target{ID: id, Port: port}
			if member, ok := members[target]; ok {
				found[target] = member
			}
		}
	}
	return found
}

var noNode = &Node{}

// nodeOfTarget returns the zero Node for a target that is none of this cluster's.
func (l ledger) nodeOfTarget(b Balancer, id string) *Node {
	if !b.byAddress() {
		return cmp.Or(l.nodeOfInstance[id], noNode)
	}
	for _, pod := range l.podsBehind[b.Key()] {
		if slices.Contains(pod.Addresses, id) {
			return new(l.Nodes[pod.NodeName])
		}
	}
	return noNode
}
