package frozen

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Attempt is someone's try at evicting or deleting an ingress pod or a placeholder.
type Attempt struct {
	DryRun bool
	// Own is set for offramp's own evictions, which are already in order.
	Own bool
	// Forced is a request for no grace period.
	Forced bool
	// Disrupted is set if the pod goes by preemption or a taint, whose senders do not retry.
	Disrupted bool
	// Paused is set while an operator has offramp stand aside.
	Paused bool
}

// Exempt reports whether the attempt passes the gate, with no side effect.
func (a Attempt) Exempt() bool {
	return a.DryRun || a.Own || a.Forced || a.Disrupted || a.Paused
}

// Guards reports whether a pod is protected, and behind a balancer that can send it traffic.
func (w *World) Guards(pod Pod) bool {
	s := subject{isPod: true, pod: pod, node: w.Nodes[pod.NodeName]}
	awaited := func(service v1alpha1.ServiceRef) bool { return s.affects(unfound(service)) }
	return !pod.OptedOut && (slices.ContainsFunc(w.Unfound, awaited) || slices.ContainsFunc(w.Balancers, s.affects))
}

// Holds reports whether the gate has anything to protect in a pod.
func (w *World) Holds(pod Pod) bool { return pod.Ready && !pod.Terminating && w.Guards(pod) }

// AwaitsEviction reports whether a balancer has lost its only pod with that pod's node, and no other is starting. The eviction
// starts one, so the gate lets it pass. A leader would have started one by now, unless it is down or the API server is slow.
func (w *World) AwaitsEviction(pod Pod) bool {
	if node := w.Nodes[pod.NodeName]; node.Exclusion != Theirs && !node.ScalingDown {
		return false
	}
	l := w.ledger("", v1alpha1.FloorOne)
	return slices.ContainsFunc(w.withUnfound(), func(b Balancer) bool {
		return pod.behind(b) && lostWithNode(b) && !slices.ContainsFunc(l.podsBehind[b.Key()], func(other Pod) bool {
			return other.NodeName != pod.NodeName && !other.Terminating && w.reachable(b, other)
		})
	})
}

// Answer is the gate's verdict.
type Answer struct {
	Open    bool
	Message string
	// Departure names the one that the answer rests on, if any.
	Departure string
}

// Gate answers the remover behind a cause. It needs only the spec and the clock
// to open, so a hold ends even with no leader.
func Gate(d *v1alpha1.Departure, cause v1alpha1.Cause, now time.Time) Answer {
	ceiling := Deadline(d)
	// The deadline of our own drain leaves the other removers' ceilings out.
	if cause.Ceiling != nil && slices.ContainsFunc(standing(d), byOfframp) {
		ceiling = earliest(ceiling, cause.Ceiling.Time)
	}
	if cause.GateBy != nil {
		ceiling = earliest(ceiling, cause.GateBy.Time)
	}
	if d.Status.Release != nil || d.Status.GateOpenedAt != nil || !d.Open() || releasedByHand(d) || ceiling.IsZero() || reached(ceiling, now) {
		return Answer{Open: true}
	}
	waiting := d.Status.Message
	if waiting == "" {
		waiting = readingMessage
	}
	return Answer{Departure: d.Name, Message: fmt.Sprintf("offramp is taking %s %s out of its load balancers (departure %s). %s The hold ends by %s.",
		d.Spec.Subject.Kind, d.Spec.Subject.Name, d.Name, waiting, clock(ceiling))}
}

// Recording answers a remover whose cause is not stored yet. One that has no time to wait is not kept waiting for that either.
func Recording(cause v1alpha1.Cause, now time.Time) Answer {
	if Gate(&v1alpha1.Departure{Spec: v1alpha1.DepartureSpec{Causes: []v1alpha1.Cause{cause}}}, cause, now).Open {
		return Answer{Open: true}
	}
	return Answer{Message: "offramp is finding out whether this pod has to wait, and the API server is slow to answer. Try again."}
}

// RolloutHold is how long a rollout's pod may be held. It ends with a fifth of
// the Deployment's progress deadline to spare, or the rollout would be called failed.
func RolloutHold(setting, progressDeadline time.Duration) time.Duration {
	if progressDeadline == 0 {
		return setting
	}
	return min(setting, progressDeadline-progressDeadline/5)
}

// Latch decides whether a workload controller's victim gets a departure. The
// controller names another pod on each retry, so only as many as must go are taken.
func (w *World) Latch(victim, controller types.UID, mustGo int) Answer {
	var latched []string
	for i := range w.Departures {
		d := &w.Departures[i]
		if d.Spec.Subject.UID == victim && wanted(d) {
			return Answer{Open: true}
		}
		pod, running := w.Pods[d.Spec.Subject.UID]
		if running && !pod.Terminating && !reached(Deadline(d), w.Now) &&
			slices.ContainsFunc(standing(d), func(c v1alpha1.Cause) bool { return c.Controller == controller }) {
			latched = append(latched, d.Spec.Subject.Name)
		}
	}
	if len(latched) < max(mustGo, 1) {
		return Answer{Open: true}
	}
	return Answer{Message: fmt.Sprintf("offramp is already taking %s out of its load balancers, to be deleted in this pod's place.", listed(latched))}
}

// MayStop answers a pod's stop hook. A hook that runs outside a termination,
// such as after a failed liveness probe, has nothing to wait for.
func (w *World) MayStop(uid types.UID) bool {
	pod, running := w.Pods[uid]
	if !running || !pod.Terminating || w.Paused() || w.NodeReleasedByHand(pod.NodeName) || w.prolongsOutage(pod) {
		return true
	}
	for i := range w.Departures {
		if d := &w.Departures[i]; d.Spec.Subject.UID == uid && wanted(d) {
			return d.Status.Release != nil || releasedByHand(d) || reached(Deadline(d), w.Now) || d.Status.Phase == "" && w.leftUnaided(pod)
		}
	}
	return !w.NeedsDeparture(pod) || w.leftUnaided(pod)
}

// NeedsDeparture reports whether a terminating pod may still be taking traffic.
func (w *World) NeedsDeparture(pod Pod) bool { return pod.Terminating && pod.Ready && w.Guards(pod) }
