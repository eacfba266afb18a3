// Package drain moves the pods off a node that nobody else drains: at a scale-in, or at a notice from AWS.
package drain

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// Instance is what is observed only for a node that offramp drains itself.
type Instance struct {
	// Hook is set while our lifecycle hook holds the instance.
	Hook *v1alpha1.LifecycleHook
	// Pods has those that have to leave the node.
	Pods []Pod
	// PodsErr is why the pods could not be listed. That is not the same as no pods.
	PodsErr error
	// Ended has the node's pods that have ended, and are still there.
	Ended map[types.UID]v1alpha1.Outcome
	// Replacements has those of Awaited that could be listed.
	Replacements map[ReplacementSelector][]Replacement
}

// Pod is one that has to leave the node. Unlike a model.Pod, it need not be an ingress pod.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	Terminating     bool
	// Grace is its terminationGracePeriodSeconds or, once it terminates, the time that it was given at ToldAt.
	Grace  time.Duration
	ToldAt time.Time
	// Backend is set if a Service with a balancer selects it.
	Backend bool
	// Self is set for the leader's own pod.
	Self bool
	// LongJob is set if it runs to an end, and is to be left until then.
	LongJob bool
	// Tolerant is set if our taint does not keep it off the node.
	Tolerant bool
	// Replacements is as in v1alpha1.PodRecord.
	Replacements string
}

// Balancers is the node's progress in leaving its balancers.
type Balancers struct {
	model.Progress
	// Quiet is set if none sends it new connections any more, or nothing more can be done about that.
	Quiet bool
	// Finished is set if nothing more is awaited of them.
	Finished bool
	// Release is the one that stands from an earlier step.
	Release *v1alpha1.Moment
}

// Result is the drain's next state, and the evictions that lead on from it.
type Result struct {
	Records []v1alpha1.PodRecord
	Turn    *v1alpha1.Turn
	// Evicted is the condition of that name, or nil. It is also our record that the node may have our taint.
	Evicted *metav1.Condition
	// Taint is set while the node is to have that taint.
	Taint bool
	// Release is the earlier one, unless that says nothing of the pods.
	Release *v1alpha1.Moment
	// LetsFinish is set while a long job keeps the node past its deadline.
	LetsFinish bool

	Evict []Eviction
	// Request has the node's ingress pods that are to get a departure of their own, with the node's deadline.
	Request []model.Pod
	Checks  model.Checks
}

// drain is one step's view of the node. Nothing changes it.
type drain struct {
	*model.View
	instance  Instance
	balancers Balancers
}

// Next decides which of a node's pods are evicted now.
func Next(v *model.View, instance Instance, balancers Balancers) Result {
	d := drain{v, instance, balancers}
	d.instance.Pods = slices.DeleteFunc(slices.Clone(instance.Pods), d.cameBack)
	records := d.records()
	turn, turnChecks := d.turn(records)
	letsFinish := d.letsFinish(records)
	result := d.evictions(turn, letsFinish)
	result.Records, result.Turn, result.LetsFinish = records, turn, letsFinish
	result.Taint, result.Request = result.Taint || model.Evicts(v.Departure), append(result.Request, d.requests()...)
	result.Checks = slices.Concat(result.Checks, turnChecks, model.Checks{model.At(d.lastEnd())}.If(letsFinish))
	return result
}

// Waits has one while the node has our taint. It blocks only until the pods have gone.
func (r Result) Waits() model.Waits {
	if r.Evicted == nil {
		return nil
	}
	wait := model.Wait{
		Phase: v1alpha1.PhaseEvicting, Reason: v1alpha1.Reason(r.Evicted.Reason), Message: r.Evicted.Message,
	}
	if r.Taint && r.Evicted.Status != metav1.ConditionTrue {
		wait.Blocks = model.BlocksRelease
	}
	return model.Waits{wait}
}

// OwnsTaint reports whether a departure has recorded that it may have tainted its node.
func OwnsTaint(status *v1alpha1.DepartureStatus) bool {
	return meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionEvicted) != nil
}

// cameBack reports whether a pod has come past our taint since the evictions began. Evicted, it would come again.
func (d drain) cameBack(pod Pod) bool {
	records := d.Departure.Status.Pods
	return pod.Tolerant && find(records, pod.UID) == nil &&
		slices.ContainsFunc(records, func(r v1alpha1.PodRecord) bool { return r.ToldToStopAt != nil })
}

// requests returns the ingress pods that get a departure before anyone asks to evict them:
//   - all of them in our own drain, whose evictions must find the gate open;
//   - all of them once the Node is deleted, since Karpenter evicts in tiers;
//   - a balancer's last pod at cluster-autoscaler's taint, where one refusal would add 10 s of retry to the outage.
func (d drain) requests() (pods []model.Pod) {
	evicts := model.Evicts(d.Departure)
	all := evicts || d.Node.Deleting && d.balancers.Release == nil
	if !d.Present || d.Paused() || !model.IsRemoval(d.Departure) || !all && !d.Node.ScalingDown {
		return nil
	}
	for _, pod := range d.PodsOn(d.Node.Name) {
		moves := pod.DaemonSet == "" || evicts && MovesDaemon(d.View, pod.UID)
		if moves && !d.requested(pod) && route.Holds(d.View, pod) &&
			(all || route.ForPod(d.View, pod).Any(route.Route.LastPodLostWithNode)) {
			pods = append(pods, *pod)
		}
	}
	slices.SortFunc(pods, func(a, b model.Pod) int { return cmp.Compare(a.UID, b.UID) })
	return pods
}

// requested reports whether a pod has a departure with its node's deadline, which Karpenter can bring forward.
func (d drain) requested(pod *model.Pod) bool {
	own := d.RemovalOf(pod.UID)
	return own != nil && slices.ContainsFunc(model.Causes(own), func(c v1alpha1.Cause) bool {
		outlasts := c.Ceiling != nil && c.PostponedAt == nil && c.Ceiling.After(model.Deadline(d.Departure))
		return c.WithNode && (!d.Node.Deleting || !outlasts)
	})
}

// gated reports whether a pod is an ingress pod that has to pass its own gate.
func (d drain) gated(pod Pod) bool {
	ingress := d.Pods[pod.UID]
	return route.Holds(d.View, &ingress)
}
