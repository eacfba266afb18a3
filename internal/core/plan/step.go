// Package plan puts the stages together, into one departure's next step. Each stage takes the results of earlier
// ones as arguments, and the status is written last.
//
// For a new reason to hold a node or a pod, add a model.Wait to the list in nodeStep or podStep. The release, the
// phase, the message and the requeue all follow from that list. To keep targets registered, deny the claim instead.
package plan

import (
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/claim"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/evidence"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/target"
	"github.com/offramp-dev/offramp/internal/core/verdict"
)

// Step is one departure's next move. Store Status first, then set Marks, then do the rest: whatever is changed has
// then been recorded.
type Step struct {
	Status v1alpha1.DepartureStatus
	// News has what this step adds to the timeline.
	News  []v1alpha1.Moment
	Marks Marks

	Deregister, Register []v1alpha1.TargetRef
	// Recall has those whose deregistration is not wanted any more, and may still be waiting to be sent.
	Recall []v1alpha1.TargetRef
	// BatchWindow is how long the deregistrations may wait to share their calls with those of others.
	BatchWindow model.BatchWindow
	Evict       []drain.Eviction
	// Request has the node's protected pods that are to get a departure of their own, with the node's deadline.
	Request []model.Pod
	// Delete is for the departure's own pod, if its controller still wants that.
	Delete       bool
	CompleteHook bool
	// Watches is what the agent on the node is to count.
	Watches []v1alpha1.Watch

	model.Schedule
}

// Next decides what an unfinished departure does now. Where NeedsCurrent says so, the snapshot's departures must not
// come from a cache.
func Next(s model.Snapshot, d *v1alpha1.Departure, instance drain.Instance) Step {
	switch v := s.ViewOf(d); {
	case s.OnlyObserved(d):
		return observeStep(v)
	case v.IsPod:
		return podStep(v)
	default:
		return nodeStep(v, instance)
	}
}

// NeedsCurrent reports whether Next may hand an undo or a taint over to another departure. With a stale list, two
// could each leave it to the other.
func NeedsCurrent(d *v1alpha1.Departure) bool {
	restoring := func(t v1alpha1.TargetStatus) bool { return t.State == v1alpha1.TargetRestoring }
	return drain.OwnsTaint(&d.Status) && !model.Evicts(d) || slices.ContainsFunc(d.Status.Targets, restoring)
}

func nodeStep(v *model.View, instance drain.Instance) Step {
	routes := route.For(v, v.Subject).Existing()
	targets := moveTargets(v, routes)
	unseen := unfoundBalancers(v, routes, targets.Progress)
	balancers := append(balancerWaits(v, targets.Progress), unseen...)
	before := standingHold(v, targets.Progress)
	pods := drain.Next(v, instance, drain.Balancers{
		Progress: targets.Progress, Release: before.release,
		Quiet:    targets.Complete() && target.AsQuietAsPossible(v, targets.Progress) && len(unseen) == 0,
		Finished: len(balancers) == 0,
	})
	unread, reads := unreadBalancers(v, routes, targets.Progress)
	waits := slices.Concat(balancers, pods.Waits(), unread)

	hook := lifecycleHook(v, instance)
	held := hold{release: pods.Release, hook: hook}.reconsider(v, targets.Progress)
	held, due := held.decide(v, waits, func() *v1alpha1.Moment {
		return releaseNode(v, routes, targets.Progress, pods, waits)
	})
	seen := evidence.Follow(v, targets.Progress, held.release)
	judged := verdict.Judge(v, held.facts(v, seen.Progress))

	step := render(v, decision{targets, pods, waits, held, seen, judged, outlook{}})
	step.Marks = nodeMarks(v, &step.Status, excludes(v, routes, targets), pods.Taint)
	step.BatchWindow = batchWindow(v, step.Deregister)
	checks := slices.Concat(targets.Checks, pods.Checks, reads.If(held.release == nil), due, seen.Checks, judged.Checks)
	step.Schedule = checks.Schedule(v.Now)
	return step
}

func podStep(v *model.View) Step {
	routes := route.For(v, v.Subject).Existing()
	targets := moveTargets(v, routes)
	unread, reads := unreadBalancers(v, routes, targets.Progress)
	waits := slices.Concat(
		afterNode(v, routes, targets.Progress, balancerWaits(v, targets.Progress)),
		unread,
		kubeProxyWaits(v, routes, targets.Progress),
	)
	waitsByItself := target.WaitsByItself(v, targets.Progress)
	isolated := isolate(v, routes, targets, waits, waitsByItself)
	waits = append(waits, isolated.waits...)

	early := earlyRelease{v, routes, targets}
	held := standingHold(v, targets.Progress).reconsider(v, targets.Progress)
	held, due := held.decide(v, waits, func() *v1alpha1.Moment { return releasePod(early, waits) })
	held = held.openGate(v, waits, waitsByItself)
	seen := evidence.Follow(v, targets.Progress, held.release)
	judged := verdict.Judge(v, held.facts(v, seen.Progress))

	step := render(v, decision{targets, drain.Result{}, waits, held, seen, judged, lookAhead(v, routes, held)})
	marks, marksDue := podMarks(v, routes, &step.Status)
	marks.Isolate, step.Status.IsolatedAt = isolated.mark, isolated.since
	evict, evictDue := finishEviction(v, held)
	step.Marks, step.Delete, step.Evict = marks, deletesItself(v, held), evict
	whileHeld := append(reads, early.checks()...).If(held.release == nil)
	checks := slices.Concat(targets.Checks, whileHeld, due, seen.Checks, judged.Checks, marksDue, evictDue)
	step.Schedule = append(checks, model.At(v.CaughtUpAt())).Schedule(v.Now)
	return step
}

// moveTargets reviews the claim, and takes the targets out under it or puts them back.
func moveTargets(v *model.View, routes route.Routes) target.Result {
	result := target.Next(v, claim.Review(v, routes))
	result.Progress = claim.ClearRevoked(v, result.Progress)
	return result
}

// lifecycleHook is ours, once it has been seen to hold the instance.
func lifecycleHook(v *model.View, instance drain.Instance) *v1alpha1.LifecycleHook {
	if stored := v.Departure.Status.Hook; stored != nil || !model.Evicts(v.Departure) {
		return stored.DeepCopy()
	}
	return instance.Hook
}
