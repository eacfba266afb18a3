package route

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// This file says what can be known of a target's connections, with a witness and without.

const (
	// usualMachines stands for the size of a balancer whose addresses are not known: one machine in each of three zones.
	usualMachines = 3
	// networkCheckers is the least that an NLB's machine is taken to check from. A witness learns of more.
	networkCheckers = 3
)

// Watch says how a witness can tell a target's traffic from the cluster's own callers, and from health checks.
// ok is false if it cannot tell the callers.
func (r Route) Watch(target v1alpha1.Target) (w v1alpha1.Watch, ok bool) {
	traffic := r.Traffic
	if traffic == nil {
		return w, false
	}
	w = v1alpha1.Watch{TargetRef: r.Ref(target), Address: r.subject.Node.Address, Ports: traffic.Ports}
	if r.path == byAddress {
		w.Address = target.ID
	}
	if target.Port != 0 {
		w.Ports = []int32{target.Port}
	}
	address, err := netip.ParseAddr(w.Address)
	switch {
	case err != nil:
		return w, false
	// The cluster's callers use a Service's own address, and not its node port.
	case r.viaKubeProxy():
	// With IPv6 a pod's address is public too.
	case traffic.KeepsClientAddress && address.Is4():
		w.PublicOnly = true
	case !traffic.KeepsClientAddress && len(r.Addresses) > 0:
		w.From = r.Addresses
	default:
		return w, false
	}
	checked := !w.PublicOnly && (traffic.CheckPort == 0 || slices.Contains(w.Ports, traffic.CheckPort))
	w.CountsNew, w.CountsReuse, w.CheckSeconds = !checked || !traffic.CheckSendsData, traffic.Pooled, traffic.CheckSeconds
	if checked {
		w.Checks = r.checkers()
	}
	return w, true
}

func (r Route) checkers() int32 {
	machines := int32(cmp.Or(len(r.Addresses), usualMachines)) //nolint:gosec // there are at most 100
	if r.Kind == v1alpha1.KindNLB {
		return networkCheckers * machines
	}
	return machines
}

// NeedsAddresses reports whether a balancer's targets can be watched only with its own addresses.
func NeedsAddresses(spec v1alpha1.BalancerSpec) bool {
	sharesPort := spec.TargetType == v1alpha1.TargetTypeIP || len(spec.Ports) > 0
	return sharesPort && spec.Traffic != nil && !spec.Traffic.KeepsClientAddress
}

// Pooled reports whether the balancer reuses its connections, so that an idle one is not a finished one.
func (r Route) Pooled() bool { return r.Traffic != nil && r.Traffic.Pooled }

// DrainedWhenEmpty reports whether a quiet node is drained once a witness counts no open connection. Only at a
// node port does the witness count those of every source. A Classic balancer ends its draining then by itself.
func (r Route) DrainedWhenEmpty() bool {
	return !r.subject.IsPod && r.Kind == v1alpha1.KindNLB && r.viaKubeProxy()
}

// NothingToConnectTo reports whether no connection through a node can remain, since each would end at a pod there.
// The Service's endpoints also have the pods that offramp does not protect.
func (r Route) NothingToConnectTo() bool {
	switch {
	case r.subject.IsPod, !r.needsLocalPod(), r.RunsPod():
		return false
	case r.path == byHostPort:
		return len(r.Pods()) > 0
	}
	return len(r.PodNodes) > 0 && !slices.Contains(r.PodNodes, r.subject.Node.Name)
}

// TakenOver reports whether a pod's target leads to another pod now, whose traffic a witness would see.
func (r Route) TakenOver(target v1alpha1.Target) bool {
	if r.path != byAddress {
		return r.SiblingServes()
	}
	return len(r.view.PodsAt(target.ID)) > 0 && r.subject.PodAt(target.ID) == nil
}
