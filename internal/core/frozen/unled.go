package frozen

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// leaderAnswers is how soon after a pod's termination a leader has stored its first step, unless something is wrong.
const leaderAnswers = 5 * time.Second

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

// prolongsOutage reports whether a terminating pod is a balancer's last, and keeps the next one from starting.
// The leader would say the same, but on a slow API server it needs many seconds to store that.
func (w *World) prolongsOutage(pod Pod) bool {
	l, s := w.ledger("", v1alpha1.FloorOne), subject{present: true, isPod: true, pod: pod, node: w.Nodes[pod.NodeName]}
	return slices.ContainsFunc(w.withUnfound(), func(b Balancer) bool {
		return s.affects(b) && terminationEndsUse(b) && !l.othersServe(b, s) && l.takesRoom(b, s)
	})
}

// leftUnaided reports whether a terminating pod has gone out of use by itself, before the leader got round to it.
func (w *World) leftUnaided(pod Pod) bool {
	return reached(pod.TerminatingSince.Add(leaderAnswers), w.Now) && !w.Now.Before(w.Outage.CaughtUpAt()) && !slices.ContainsFunc(w.withUnfound(), func(b Balancer) bool {
		return pod.behind(b) && (b.ID == "" || !reached(w.unledUntil(pod, b), w.Now))
	})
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
