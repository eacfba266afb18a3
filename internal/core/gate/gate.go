// Package gate answers the webhooks and the pods' stop hooks. Any replica can, so it needs no word from AWS.
//
// The gate is the webhook that refuses an eviction or a deletion for as long as a departure is held.
package gate

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/words"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Attempt is someone's try at evicting or deleting a protected pod or a placeholder.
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
func (a Attempt) Exempt() bool { return a.DryRun || a.Own || a.Forced || a.Disrupted || a.Paused }

// Answer is what the gate tells a request.
type Answer struct {
	Open bool
	// Gone refuses for good: the pod that is meant does not exist any more.
	Gone    bool
	Message string
	// Departure names the one that the answer rests on, if any. Node is that one's, if it is known.
	Departure, Node string
}

// Guards reports whether a pod is protected, and behind a balancer that can send it traffic.
func Guards(s *model.Snapshot, pod model.Pod) bool { return route.Guards(s.View(), &pod) }

// Holds reports whether the gate has anything to protect in a pod.
func Holds(s *model.Snapshot, pod model.Pod) bool { return route.Holds(s.View(), &pod) }

// AwaitsEviction reports whether a balancer has lost its only pod with that pod's node, and no other is starting.
// The eviction starts one, so the gate lets it pass. A leader would have started one by now, unless it is down or
// the API server is slow.
func AwaitsEviction(s *model.Snapshot, pod model.Pod) bool {
	if node := s.Nodes[pod.NodeName]; node.Exclusion != model.Theirs && !node.ScalingDown {
		return false
	}
	return route.ForPod(s.View(), &pod).Any(func(r route.Route) bool {
		return r.LostWithNode() && !r.AnyPod(func(other *model.Pod) bool {
			return other.NodeName != pod.NodeName && !other.Terminating && r.CanReach(other)
		})
	})
}

// For answers the request behind a cause. It needs only the spec and the clock to open, so a hold ends with no leader.
func For(d *v1alpha1.Departure, cause v1alpha1.Cause, now time.Time) Answer {
	ceiling := model.Deadline(d)
	// The deadline of our own drain leaves the other evictors' ceilings out.
	if slices.ContainsFunc(model.Causes(d), model.ByOfframp) {
		ceiling = model.Earliest(ceiling, model.Ceiling(d, cause))
	}
	if cause.GateBy != nil {
		ceiling = model.Earliest(ceiling, cause.GateBy.Time)
	}
	opened := d.Status.Release != nil || d.Status.GateOpenedAt != nil && cause.GraceSeconds == 0
	if opened || !d.Open() || model.ReleasedByHand(d) || !now.Before(ceiling) {
		return Answer{Open: true}
	}
	answer := Answer{Departure: d.Name, Node: d.Status.NodeName, Message: refusal(d, ceiling, now)}
	if model.IsNode(d) {
		answer.Node = d.Spec.Subject.Name
	}
	return answer
}

// Recording answers a request whose cause is not stored yet. One that has no time to wait does not wait for that.
func Recording(cause v1alpha1.Cause, now time.Time) Answer {
	if For(&v1alpha1.Departure{Spec: v1alpha1.DepartureSpec{Causes: []v1alpha1.Cause{cause}}}, cause, now).Open {
		return Answer{Open: true}
	}
	return Answer{Message: "Finding out whether this pod has to wait."}
}

// RolloutHold is how long a rollout's pod may be held. It ends with a fifth of the Deployment's progress deadline to
// spare, or the rollout would be called failed.
func RolloutHold(setting, progressDeadline time.Duration) time.Duration {
	if progressDeadline == 0 {
		return setting
	}
	return min(setting, progressDeadline-progressDeadline/5)
}

// Latch decides whether the pod that a workload controller wants to delete gets a departure. The controller names
// another pod on each retry, so only as many as must go are taken.
func Latch(s *model.Snapshot, named, controller types.UID, mustGo int) Answer {
	var latched []string
	for i := range s.Departures {
		d := &s.Departures[i]
		if d.Spec.Subject.UID == named && model.Wanted(d) {
			return Answer{Open: true}
		}
		pod, running := s.Pods[d.Spec.Subject.UID]
		if running && !pod.Terminating && !pod.Disowned && !s.Reached(model.Deadline(d)) &&
			slices.ContainsFunc(model.Causes(d), func(c v1alpha1.Cause) bool { return c.Controller == controller }) {
			latched = append(latched, d.Spec.Subject.Name)
		}
	}
	if len(latched) < max(mustGo, 1) {
		return Answer{Open: true}
	}
	return Answer{Message: fmt.Sprintf("Waiting for %s, which goes in this pod's place.", words.List(latched))}
}

// Rolling reports whether a pod that the workload controller wanted to delete has a departure.
func Rolling(s *model.Snapshot, controller types.UID) bool {
	return slices.ContainsFunc(s.Departures, func(d v1alpha1.Departure) bool {
		return slices.ContainsFunc(d.Spec.Causes, func(c v1alpha1.Cause) bool { return c.Controller == controller })
	})
}

// NeedsPlaceholder reports whether a drain of the node has to be held, by a pod of ours that it must evict. Any
// instance is taken to be a target until its departure has read otherwise: it may have joined since the last read.
// cluster-autoscaler gives up on finding a new pod.
func NeedsPlaceholder(v *model.View, node model.Node) bool {
	// A node that is long idle is released within moments, but a drain that had met a placeholder would wait 5 s.
	inUse := func(r route.Route) bool { return !r.Found() || !r.LongIdle() }
	return v.Settings.Webhooks.Enabled && node.InstanceID != "" && !node.ScalingDown &&
		route.For(v, v.NodeSubject(node)).Any(inUse)
}

// Postponed returns a departure's causes with their ceilings later by the time that a budget has blocked it, if that
// is worth a write. fresh is the cause that the evictor would get now. One with a limit of its own gets no more time.
func Postponed(
	d *v1alpha1.Departure, fresh v1alpha1.Cause, s *settings.Settings, now time.Time,
) ([]v1alpha1.Cause, bool) {
	hold := s.Holds.Eviction
	if !model.BlockedByBudget(d) || d.Status.Release != nil || fresh.Ceiling.Sub(fresh.Since.Time) < hold {
		return nil, false
	}
	// These are stored in whole seconds.
	now, causes, due := now.Truncate(time.Second), slices.Clone(model.Causes(d)), false
	for i, cause := range causes {
		if cause.Ceiling == nil || model.ByOfframp(cause) || cause.Controller != "" ||
			cause.Type == v1alpha1.CauseTermination {
			continue
		}
		from := model.Latest(d.Status.Claim.At.Time, cause.Since.Time).Truncate(time.Second)
		if cause.PostponedAt != nil {
			from = model.Latest(from, cause.PostponedAt.Time)
		}
		if blocked := now.Sub(from); blocked >= max(hold/20, time.Second) {
			causes[i].Ceiling, causes[i].PostponedAt, due = model.Seconds(cause.Ceiling.Add(blocked)), model.Seconds(now), true
		}
	}
	return causes, due
}
