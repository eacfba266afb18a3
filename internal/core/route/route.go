// Package route is the only code that knows how a balancer reaches a node or a pod. The other packages ask a Route
// what follows from that. For a new kind of balancer, see to pathOf, and to each test of Kind.
package route

import (
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// path is how a balancer's requests get to a pod.
type path int

const (
	// byAddress is for ip targets: each target is a pod.
	byAddress path = iota
	// byHostPort sends to a node, where a pod listens itself.
	byHostPort
	// byLocalNodePort sends to a node, whose kube-proxy forwards to its own pods: externalTrafficPolicy Local.
	byLocalNodePort
	// byClusterNodePort sends to a node, whose kube-proxy forwards to any pod: externalTrafficPolicy Cluster.
	byClusterNodePort
)

func pathOf(b *model.Balancer) path {
	switch {
	case b.TargetType == v1alpha1.TargetTypeIP:
		return byAddress
	case len(b.Ports) > 0:
		return byHostPort
	case b.Service.TrafficPolicy == v1alpha1.PolicyLocal:
		return byLocalNodePort
	}
	return byClusterNodePort
}

// Route is how one balancer reaches one node or pod.
type Route struct {
	*model.Balancer
	path    path
	view    *model.View
	subject *model.Subject
}

func newRoute(v *model.View, s *model.Subject, b *model.Balancer) Route {
	return Route{b, pathOf(b), v, s}
}

// To returns the route from one balancer to a view's subject.
func To(v *model.View, ref v1alpha1.BalancerRef) Route {
	return newRoute(v, v.Subject, v.Balancer(ref))
}

// From returns the same balancer's route in another view.
func (r Route) From(v *model.View) Route { return newRoute(v, v.Subject, r.Balancer) }

// With returns the same balancer's route to another subject.
func (r Route) With(s *model.Subject) Route { return newRoute(r.view, s, r.Balancer) }

// Routes lead to one subject. Those of Services whose balancer has not been found come last.
type Routes []Route

// All returns a route for every balancer, whether or not it reaches the subject.
func All(v *model.View, s *model.Subject) Routes {
	return collect(v, s, func(Route) bool { return true })
}

func collect(v *model.View, s *model.Subject, wanted func(Route) bool) (routes Routes) {
	for _, balancers := range [][]model.Balancer{v.Balancers, v.Unfound} {
		for i := range balancers {
			if r := newRoute(v, s, &balancers[i]); wanted(r) {
				routes = append(routes, r)
			}
		}
	}
	return routes
}

// ToPod returns the routes of the balancers that lead to a pod, which needs not have a node yet.
func ToPod(v *model.View, pod *model.Pod) (routes Routes) {
	subject := v.PodSubject(pod)
	for _, b := range v.BalancersOf(pod) {
		routes = append(routes, newRoute(v, subject, b))
	}
	return routes
}

// For returns the routes of the balancers that the subject's leaving takes anything from.
func For(v *model.View, s *model.Subject) Routes { return collect(v, s, Route.Reaches) }

// ForPod is For, for a pod.
func ForPod(v *model.View, pod *model.Pod) Routes { return For(v, v.PodSubject(pod)) }

// Where returns the routes of which something holds.
func (rs Routes) Where(holds func(Route) bool) Routes {
	return slices.DeleteFunc(slices.Clone(rs), func(r Route) bool { return !holds(r) })
}

// Any reports whether something holds of at least one route.
func (rs Routes) Any(holds func(Route) bool) bool { return slices.ContainsFunc(rs, holds) }

// Every reports whether something holds of them all.
func (rs Routes) Every(holds func(Route) bool) bool {
	return !rs.Any(func(r Route) bool { return !holds(r) })
}

// Existing leaves out the balancers that AWS says do not exist.
func (rs Routes) Existing() Routes {
	return rs.Where(func(r Route) bool { return !r.Deleted && !r.Reading().Missing })
}

// Unfound has only the Services whose balancer has not been found.
func (rs Routes) Unfound() Routes { return rs.Where(func(r Route) bool { return !r.Found() }) }

// Found leaves out the Services whose balancer has not been found.
func (rs Routes) Found() Routes { return rs.Where(func(r Route) bool { return r.Found() }) }

// ForwardsClusterWide reports whether every target forwards to every pod. A pod is then no target, and adds none.
func (r Route) ForwardsClusterWide() bool { return r.path == byClusterNodePort }

// ThroughNode reports whether a pod's traffic may come by way of its node's target.
func (r Route) ThroughNode() bool { return r.path != byAddress || r.subject.Pod.DaemonSet != "" }

// FollowsEndpoints reports whether the balancer's owner keeps the Service's endpoints registered, and no others.
func (r Route) FollowsEndpoints() bool { return r.path == byAddress && r.Owned() }

// KeepsClientsOnPod reports whether a client's own connection ends at a pod on the target's node, and so lasts for as
// long as that pod runs.
func (r Route) KeepsClientsOnPod() bool {
	return r.needsLocalPod() && r.Kind != v1alpha1.KindALB && !r.Pooled()
}

// CutsClients reports whether the balancer cuts such connections when its draining timeout ends.
func (r Route) CutsClients() bool { return r.Kind == v1alpha1.KindCLB && r.KeepsClientsOnPod() }

// needsLocalPod reports whether each target is a node that serves only through its own pods.
func (r Route) needsLocalPod() bool { return r.path == byHostPort || r.path == byLocalNodePort }

func (r Route) viaKubeProxy() bool { return r.path == byLocalNodePort || r.path == byClusterNodePort }

// Owned reports whether a controller keeps the balancer's targets in step with the cluster.
func (r Route) Owned() bool { return !r.Source.Unowned() }

// ObeysLabel reports whether the exclusion label takes a node out of the balancer.
func (r Route) ObeysLabel() bool { return r.path != byAddress && r.Owned() }

// LabelRemoves reports whether the subject's target leaves by the label. A pod's node gets none, since that would
// take it out of every balancer.
func (r Route) LabelRemoves() bool { return !r.subject.IsPod && r.ObeysLabel() }

// SendsToNewNodes reports whether a newly registered node gets requests before any check, with or without a pod.
func (r Route) SendsToNewNodes() bool { return r.Kind == v1alpha1.KindNLB && r.needsLocalPod() }

// DrainingOff reports whether a deregistration cuts the open connections, as the cloud controller has it by default.
func (r Route) DrainingOff() bool { return r.Kind == v1alpha1.KindCLB && r.DrainingSeconds == 0 }

// DrainsEarly reports whether draining ends with the last connection. A target group drains for its whole delay.
func (r Route) DrainsEarly() bool { return r.Kind == v1alpha1.KindCLB }

// LabelIsSafe reports whether the label may take a node out of a balancer that has not been found. If the removal is
// called off, the owner registers the node only once, and a Classic balancer ignores that while the node drains.
func (r Route) LabelIsSafe() bool {
	return !r.subject.IsPod && model.IsRemoval(r.view.Departure) && !r.SeemsLast(r.view.Leaving) &&
		(r.Kind != v1alpha1.KindCLB || r.view.Ending(r.subject.Node.UID))
}

// LostWithNode reports whether the balancer loses a pod as soon as its owner deregisters the pod's node.
func (r Route) LostWithNode() bool { return r.needsLocalPod() && r.ObeysLabel() }

// Reaches reports whether the subject's leaving takes anything from the balancer.
func (r Route) Reaches() bool {
	if r.path == byAddress {
		behind := func(pod *model.Pod) bool { return pod.IsBehind(r.Balancer) }
		return behind(&r.subject.Pod) || r.subject.Pod.IsSwitchedOff(r.Balancer) ||
			slices.ContainsFunc(r.subject.Daemons, behind)
	}
	return r.subject.Node.InstanceID != "" && (!r.subject.IsPod || r.subject.Pod.IsBehind(r.Balancer))
}

// Leaves reports whether the subject takes a target out of the balancer. A pod takes its address; or its node,
// where that serves only through its own pods and no sibling stays.
func (r Route) Leaves() bool {
	return r.Reaches() && (!r.subject.IsPod || !r.ForwardsClusterWide() && !r.SiblingServes())
}

// HandsOver reports whether a pod's node stays in the balancer, and kube-proxy moves its traffic to other pods.
func (r Route) HandsOver() bool { return r.viaKubeProxy() && r.Reaches() && !r.Leaves() }

// IDs has those of the targets that would stand for the subject.
func (r Route) IDs() []string {
	if r.path == byAddress {
		return r.subject.Addresses()
	}
	return []string{r.subject.Node.InstanceID}
}

// Reading is what AWS last said of the balancer.
func (r Route) Reading() model.Reading { return r.view.Readings[r.BalancerRef] }

// Fresh reports whether the balancer was read lately.
func (r Route) Fresh() bool { return r.view.Fresh(r.BalancerRef) }

// Unreadable reports whether the balancer has not been found, or its latest read has failed.
func (r Route) Unreadable() bool { return !r.Found() || r.Reading().Err != nil }

// Members returns the subject's targets, as last read.
func (r Route) Members() map[v1alpha1.Target]model.Member {
	return r.view.MembersWith(r.BalancerRef, r.IDs())
}

// Ref names one of the balancer's targets.
func (r Route) Ref(target v1alpha1.Target) v1alpha1.TargetRef {
	return v1alpha1.TargetRef{Balancer: r.BalancerRef, Target: target}
}

// nodeOf returns model.NoNode for a target that is none of this cluster's.
func (r Route) nodeOf(id string) *model.Node {
	if r.path != byAddress {
		return r.view.NodeOfInstance(id)
	}
	for _, pod := range r.view.PodsAt(id) {
		if pod.IsBehind(r.Balancer) {
			return new(r.view.Nodes[pod.NodeName])
		}
	}
	return model.NoNode
}
