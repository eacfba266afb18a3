package drain

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// Eviction is one try at making a pod stop.
type Eviction struct {
	Pod
	// Within, unless zero, is a grace period shorter than the pod's own: as much of that as fits.
	Within time.Duration
	// Insist is set once the pod is to be deleted if its disruption budget refuses. It would be killed anyway.
	Insist bool
}

// exitMargin lets the kubelet's SIGKILL, and the pod's last log lines, come before the instance's end.
const exitMargin = 3 * time.Second

// evictions overlaps the wait for the balancers: only their backends stay until quiet.
func (d drain) evictions(turn *v1alpha1.Turn, letsFinish bool) Result {
	stored := meta.FindStatusCondition(d.Departure.Status.Conditions, v1alpha1.ConditionEvicted)
	result := Result{Evicted: stored, Release: d.balancers.Release}
	switch {
	case !d.Present:
		return result
	case !model.Evicts(d.Departure):
		if daemons, moves := d.daemons(stored != nil); moves {
			return daemons
		}
		// The record of the taint goes after the taint.
		if !d.Node.Tainted || d.othersEvict() {
			result.Evicted = nil
		}
		return result
	// A release that came before this cause says nothing of the pods.
	case stored == nil, stored.Reason == string(v1alpha1.ReasonMovingDaemonSetPod):
		result.Release = nil
	// Past a hard deadline the instance may linger, and its pods are better off elsewhere.
	case result.Release != nil && !d.NodeDeadline().Hard:
		return result
	}
	result.Evicted = d.condition(turn)
	running := slices.DeleteFunc(slices.Clone(d.instance.Pods), func(pod Pod) bool { return pod.Terminating })
	if result.Release == nil || d.instance.PodsErr != nil || len(running) > 0 {
		result.Checks = model.Checks{model.At(d.nextListing())}
	}
	if d.instance.PodsErr == nil && (!d.Paused() || letsFinish) {
		evict, lastCalls := d.evict(running, turn)
		result.Evict, result.Checks = evict, append(result.Checks, lastCalls...)
	}
	return result
}

// nextListing is when the node's pods are listed again. Little can arrive on an empty node that has our taint, and
// the step that releases it lists them too.
func (d drain) nextListing() time.Time {
	if d.instance.PodsErr == nil && d.empty() {
		return d.Now.Add(5 * d.Settings.AWS.PollInterval)
	}
	return d.Poll()
}

// empty waits for the taint, until which new pods can arrive.
func (d drain) empty() bool { return len(d.remaining()) == 0 && d.Node.Tainted }

// remaining has the pods that are waited for. With no kubelet to say that it has stopped, a pod terminates for ever.
func (d drain) remaining() []Pod {
	return slices.DeleteFunc(slices.Clone(d.instance.Pods), func(pod Pod) bool {
		overdue := pod.Terminating && !pod.ToldAt.IsZero() && d.Reached(pod.ToldAt.Add(pod.Grace+exitMargin))
		return overdue || !d.Node.Ready() && (pod.Terminating || !pod.LongJob)
	})
}

func (d drain) condition(turn *v1alpha1.Turn) *metav1.Condition {
	if err := d.instance.PodsErr; err != nil {
		return d.Condition(v1alpha1.ConditionEvicted, false, v1alpha1.ReasonPodsUnreadable,
			fmt.Sprintf("Cannot list the node's pods: %v.", err))
	}
	reason, message := d.awaited(turn)
	return d.Condition(v1alpha1.ConditionEvicted, d.empty(), reason, message)
}

func (d drain) awaited(turn *v1alpha1.Turn) (v1alpha1.Reason, string) {
	var names, jobs []string
	remaining := d.remaining()
	for _, pod := range remaining {
		if name := pod.Namespace + "/" + pod.Name; pod.LongJob && !pod.Terminating {
			jobs = append(jobs, name)
		} else if !pod.Self || len(remaining) == 1 {
			names = append(names, name)
		}
	}
	switch {
	case turn == nil && slices.ContainsFunc(remaining, d.awaitsTurn):
		return v1alpha1.ReasonAwaitingTurn, d.turnMessage()
	case len(names) > 0:
		return v1alpha1.ReasonEvicting,
			fmt.Sprintf("Waiting for %s to stop: %s.", words.Plural(len(names), "pod"), words.List(names))
	case len(jobs) > 0:
		return v1alpha1.ReasonLettingFinish, fmt.Sprintf("Letting %s finish, until %s at the latest: %s.",
			words.Plural(len(jobs), "pod"), words.Clock(d.lastEnd()), words.List(jobs))
	}
	return v1alpha1.ReasonEvicting, "No pod is left to move."
}

func (d drain) evict(running []Pod, turn *v1alpha1.Turn) (evictions []Eviction, lastCalls model.Checks) {
	for _, pod := range running {
		lastCall := d.lastCall(pod)
		lastCalls = append(lastCalls, model.At(lastCall))
		eviction := Eviction{Pod: pod, Within: d.shortenedGrace(pod), Insist: d.Reached(lastCall)}
		if d.mayEvict(eviction, turn) {
			evictions = append(evictions, eviction)
		}
	}
	return evictions, lastCalls
}

// lastCall leaves a pod as much of its grace period as fits. Its budget gets at least the first half of the time.
func (d drain) lastCall(pod Pod) time.Time {
	switch {
	case pod.Backend || pod.Self:
		return d.StopBy()
	case pod.LongJob:
		return d.deadlineIn(pod.Namespace).Before(pod.Grace+exitMargin, 4)
	}
	return d.NodeDeadline().Before(pod.Grace+exitMargin, 2)
}

func (d drain) shortenedGrace(pod Pod) time.Duration {
	left := d.deadlineIn(pod.Namespace).At.Sub(d.Now)
	if left <= 0 || left-exitMargin >= pod.Grace {
		return 0
	}
	// A grace period of none would take the pod from the API with its containers still running.
	return max(left-exitMargin, time.Second).Truncate(time.Second)
}

func (d drain) mayEvict(pod Eviction, turn *v1alpha1.Turn) bool {
	ingress, isIngress := d.Pods[pod.UID]
	switch refused := d.balancers.Refused(); {
	// An ingress pod passes its own gate, as in anyone's drain.
	case d.gated(pod.Pod):
		own := d.RemovalOf(pod.UID)
		return own != nil && own.Status.GateOpenedAt != nil
	case pod.Insist:
		return true
	// It goes last, so that all that the next leader has to do is complete the hook.
	case pod.Self:
		return len(d.remaining()) == 1 && d.balancers.Finished
	// It serves nobody, and its replacement may be what ends an outage.
	case isIngress && !ingress.Ready && !pod.LongJob:
		return true
	case pod.LongJob, turn == nil:
		return false
	case pod.Backend:
		return refused || d.balancers.Quiet
	default:
		return refused || d.balancers.Complete() || d.NodeDeadline().Hard
	}
}

// othersEvict reports whether another departure has taken the taint over, and recorded that.
func (d drain) othersEvict() bool {
	return slices.ContainsFunc(d.DeparturesOf(d.Departure.Spec.Subject.UID), func(other *v1alpha1.Departure) bool {
		return other.Name != d.Departure.Name && model.Evicts(other) && OwnsTaint(&other.Status)
	})
}
