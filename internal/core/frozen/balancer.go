package frozen

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Balancer is a balancer, and what its Service asks for. It reaches a pod in one of
// four ways: by its address, by a host port, or by a node port under Local or Cluster.
type Balancer struct {
	v1alpha1.BalancerSpec
	settings.Overrides
	// Stored has the members as the leader last stored them, if that read succeeded. Every replica has these.
	Stored []v1alpha1.Member
}

// Key is what Pod.Behind has for the pods that the balancer leads to.
func (b Balancer) Key() types.UID { return cmp.Or(b.Service.UID, types.UID(b.ID)) }

func (b Balancer) byAddress() bool  { return b.TargetType == v1alpha1.TargetTypeIP }
func (b Balancer) byHostPort() bool { return !b.byAddress() && len(b.Ports) > 0 }
func (b Balancer) byNodePort() bool { return !b.byAddress() && !b.byHostPort() }

// local reports whether each target is a node that serves only through its own pods.
func (b Balancer) local() bool {
	return b.byHostPort() || b.byNodePort() && b.Service.TrafficPolicy == v1alpha1.PolicyLocal
}

// spread reports whether every node forwards to every pod.
func (b Balancer) spread() bool { return b.byNodePort() && !b.local() }

// obeysLabel reports whether the exclusion label takes a node out of it.
func (b Balancer) obeysLabel() bool { return !b.byAddress() && !b.Source.Unowned() }

// unfound stands for the balancer of a Service, until that is known.
func unfound(service v1alpha1.ServiceRef) Balancer {
	return Balancer{BalancerSpec: v1alpha1.BalancerSpec{Service: service}}
}

// withUnfound returns a new list of the balancers, with a stand-in for each that has not been found.
func (w *World) withUnfound() []Balancer {
	all := slices.Clone(w.Balancers)
	for _, service := range w.Unfound {
		all = append(all, unfound(service))
	}
	return all
}

// balancer returns a bare one for a balancer whose Service has gone.
func (w *World) balancer(ref v1alpha1.BalancerRef) Balancer {
	for _, b := range w.Balancers {
		if b.BalancerRef == ref {
			return b
		}
	}
	return Balancer{BalancerSpec: v1alpha1.BalancerSpec{BalancerRef: ref}}
}

// settle is longer for a zone's last target: the zone then leaves DNS, and clients learn that late.
func (w *World) settle(b Balancer, lastInZone bool) time.Duration {
	settle := w.Settings.Settle.For(b.Kind)
	if b.Settle != nil {
		settle = *b.Settle
	}
	if lastInZone {
		settle += w.Settings.Settle.DNSTTL
	}
	return settle
}

// point is the state in which a balancer's target releases a subject.
func (w *World) point(b Balancer, s subject) v1alpha1.TargetState {
	point := w.Settings.ReleaseAt.Node
	if s.isPod {
		point = w.Settings.ReleaseAt.Pod
	}
	if cmp.Or(b.ReleaseAt, point) == settings.Quiet {
		return v1alpha1.TargetQuiet
	}
	return v1alpha1.TargetDrained
}

// cutAtTermination reports whether a pod loses requests merely by terminating while it is
// still in use. Its node then fails the health check, on which some balancers cut open
// connections; and only kube-proxy is known to go on forwarding to it.
func cutAtTermination(b Balancer, node Node) bool {
	return b.local() && b.byNodePort() && (b.ResetsUnhealthy || node.SkipsTerminating)
}

// HookWaits are the fixed waits that are written into a new pod's stop hook.
type HookWaits struct {
	// Fallback is how long a hook that asks offramp waits with no answer.
	Fallback time.Duration
	// Sleep is the whole wait of a hook that cannot ask.
	Sleep time.Duration
}

// HookWaits works them out for a pod. A sleep also follows a hold at the gate, so it
// leaves out the balancers behind which a long termination would do harm.
func (w *World) HookWaits(pod Pod) HookWaits {
	lag := w.Settings.StopHook.KubeProxyLag
	waits := HookWaits{Fallback: lag, Sleep: lag}
	// A new install's pods start before their balancer is there, and it may be of any kind.
	if len(pod.Behind) == 0 || slices.ContainsFunc(pod.Behind, w.unknown) {
		waits.Fallback = max(lag, w.Settings.Settle.Longest())
	}
	for _, b := range w.Balancers {
		if !pod.behind(b) {
			continue
		}
		waits.Fallback = max(waits.Fallback, w.quietUnaided(b))
		if !b.spread() && !cutAtTermination(b, Node{}) {
			waits.Sleep = max(waits.Sleep, w.settle(b, false)+lag)
		}
	}
	return waits
}

// unknown reports whether a key in Pod.Behind may lead to a balancer that has not been found.
func (w *World) unknown(key types.UID) bool {
	return !slices.ContainsFunc(w.Balancers, func(b Balancer) bool { return b.Key() == key }) ||
		slices.ContainsFunc(w.Unfound, func(service v1alpha1.ServiceRef) bool { return service.UID == key })
}

// quietUnaided is how long a balancer may send to a terminating pod that offramp does not
// take out. Under Local, the node has to fail its health check before settle begins.
func (w *World) quietUnaided(b Balancer) time.Duration {
	wait := w.Settings.StopHook.KubeProxyLag + w.settle(b, false)
	switch {
	case !b.local() || !b.byNodePort():
		return wait
	case b.UnhealthyAfterSeconds == 0:
		return max(wait, w.Settings.Settle.Longest())
	}
	return wait + time.Duration(b.UnhealthyAfterSeconds)*time.Second
}
