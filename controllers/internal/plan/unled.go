package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// MayStopUnled answers a pod's stop hook while no replica leads, and so nobody takes the pod's targets
// out or releases it. The pod waits only for as long as that keeps requests from failing.
func (w *World) MayStopUnled(uid types.UID) bool {
	if w.MayStop(uid) {
		return true
	}
	pod := w.Pods[uid]
	for _, service := range w.Unfound {
		if b := unfound(service); pod.behind(b) && w.relieved(pod, b) && w.Now.Before(pod.TerminatingSince.Add(w.quietUnaided(b))) {
			return false
		}
	}
	return !slices.ContainsFunc(w.Balancers, func(b Balancer) bool { return pod.behind(b) && w.Now.Before(w.unledUntil(pod, b)) })
}

// unledUntil is when waiting stops helping one balancer's requests. It is zero if it never does.
func (w *World) unledUntil(pod Pod, b Balancer) time.Time {
	node := w.Nodes[pod.NodeName]
	switch {
	case !w.relieved(pod, b):
		return time.Time{}
	case b.byNodePort() && (b.spread() || !pod.Ready || node.SkipsTerminating || w.readyBeside(pod, b)):
		// kube-proxy stops forwarding to it by itself.
		return pod.TerminatingSince.Add(w.Settings.StopHook.KubeProxyLag)
	}
	if quietAt, stored := w.storedQuiet(pod, b); stored {
		return quietAt
	}
	if b.byHostPort() || b.byAddress() && b.Source.Unowned() {
		// It stays in use for as long as it listens.
		return time.Time{}
	}
	return pod.TerminatingSince.Add(w.quietUnaided(b))
}

// relieved reports whether another pod serves a balancer, or is on its way. Otherwise the replacement may be waiting for this one to go.
func (w *World) relieved(pod Pod, b Balancer) bool {
	for _, other := range w.Pods {
		if other.UID != pod.UID && other.behind(b) && !other.Terminating && (other.Ready || other.Trouble == "") {
			return true
		}
	}
	return false
}

func (w *World) readyBeside(pod Pod, b Balancer) bool {
	for _, other := range w.Pods {
		if other.NodeName == pod.NodeName && other.behind(b) && other.Ready && !other.Terminating {
			return true
		}
	}
	return false
}

// storedQuiet is when the pod's targets in a balancer are quiet, if the last leader got as far as taking them all out.
func (w *World) storedQuiet(pod Pod, b Balancer) (at time.Time, stored bool) {
	for i := range w.Departures {
		d := &w.Departures[i]
		for _, t := range d.Status.Targets {
			switch {
			case d.Spec.Subject.UID != pod.UID || t.Balancer != b.BalancerRef:
			case t.QuietAt == nil || undoing(t):
				return time.Time{}, false
			default:
				at = latest(at, t.QuietAt.Time)
			}
		}
	}
	return at, !at.IsZero()
}
