package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/evidence"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/target"
	"github.com/offramp-dev/offramp/internal/core/verdict"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// decision is what the stages of a step have come to.
type decision struct {
	targets target.Result
	pods    drain.Result
	waits   model.Waits
	hold    hold
	seen    evidence.Result
	verdict verdict.Result
	outlook outlook
}

// render writes a decision into the status. It decides nothing.
func render(v *model.View, d decision) Step {
	status := describe(v)
	d.seen.StoreIn(&status)
	status.CatchUp, status.StoppedAt = v.CatchUp(), d.seen.StoppedAt
	status.Pods, status.Turn, status.Hook, status.Exposure = d.pods.Records, d.pods.Turn, d.hold.hook, nil
	status.Release, status.GateOpenedAt = d.hold.release, d.hold.gateOpenedAt
	status.Verdict, status.Risk = d.verdict.Verdict, d.verdict.Risk
	status.Replacement, status.Outage = d.outlook.replacement, d.outlook.outage
	if deadline := model.Deadline(v.Departure); !deadline.IsZero() {
		status.Deadline = &metav1.Time{Time: deadline}
	}
	setConditions(v, &status, d)

	shown := summary(v, &status, d)
	if shown.Phase == v1alpha1.PhaseCancelled {
		status.Release, status.GateOpenedAt = nil, nil
	}
	show(v, &status, shown)
	news := newsOf(v, &status, d)
	status.Timeline = extend(status.Timeline, news)
	return Step{
		Status: status, News: news, Deregister: d.targets.Deregister, Register: d.targets.Register,
		Recall: d.targets.Recall, Evict: d.pods.Evict, Request: d.pods.Request, CompleteHook: d.hold.completesHook(v),
		Watches: d.seen.Watches,
	}
}

// describe returns a copy of the stored status, with what the cluster now says of the subject.
func describe(v *model.View) v1alpha1.DepartureStatus {
	status := *v.Departure.Status.DeepCopy()
	status.ObservedGeneration, status.Deadline = v.Departure.Generation, nil
	status.Cause = cmp.Or(leadingCause(v.Departure), status.Cause)
	if !v.Present {
		return status
	}
	// A pod can outlast its Node.
	status.NodeName, status.InstanceID = cmp.Or(v.Node.Name, v.Pod.NodeName), cmp.Or(v.Node.InstanceID, status.InstanceID)
	status.Workload, status.HardDeadline = cmp.Or(status.Workload, v.Pod.Workload), nil
	if end := v.NodeDeadline(); end.Hard {
		status.HardDeadline = &metav1.Time{Time: end.At}
	}
	return status
}

// leadingCause is the first real removal, if there is one.
func leadingCause(d *v1alpha1.Departure) v1alpha1.CauseType {
	causes := model.Causes(d)
	for _, floor := range []v1alpha1.FloorClass{v1alpha1.FloorOne, v1alpha1.FloorHalf, v1alpha1.FloorAll} {
		if i := slices.IndexFunc(causes, func(c v1alpha1.Cause) bool { return c.Floor == floor }); i >= 0 {
			return causes[i].Type
		}
	}
	return ""
}

func setConditions(v *model.View, status *v1alpha1.DepartureStatus, d decision) {
	if d.pods.Evicted == nil {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionEvicted)
	} else {
		meta.SetStatusCondition(&status.Conditions, *d.pods.Evicted)
	}
	notePodStopped(v, status)
	set := func(condition string, state v1alpha1.TargetState, reason v1alpha1.Reason) {
		reached := d.targets.AllAt(state)
		if !reached {
			reason = v1alpha1.ReasonNotYet
		}
		meta.SetStatusCondition(&status.Conditions, *v.Condition(condition, reached, reason, ""))
	}
	// Once the subject has gone, these keep saying how it went.
	if v.Present {
		set(v1alpha1.ConditionQuiet, v1alpha1.TargetQuiet, v1alpha1.ReasonQuiet)
		set(v1alpha1.ConditionDrained, v1alpha1.TargetDrained, v1alpha1.ReasonDrained)
	}
}

// notePodStopped remembers what keeps a node's departure from counting as cancelled.
func notePodStopped(v *model.View, status *v1alpha1.DepartureStatus) {
	if verdict.PodStopped(v, status.Pods) {
		meta.SetStatusCondition(&status.Conditions,
			*v.Condition(v1alpha1.ConditionPodStopped, true, v1alpha1.ReasonPodStopped, ""))
	}
}

// summary gives the phase, the reason and the message: the end, the release, or the first wait.
func summary(v *model.View, status *v1alpha1.DepartureStatus, d decision) model.Wait {
	say := func(phase v1alpha1.Phase, reason v1alpha1.Reason, message string) model.Wait {
		return model.Wait{Phase: phase, Reason: reason, Message: message}
	}
	tidy := d.targets.Undone(v.Subject) && !d.hold.completesHook(v) && !d.pods.Turn.Running()
	switch release := d.hold.release; {
	case !v.Present && tidy && len(d.seen.Watches) > 0:
		return say(v1alpha1.PhaseReleased, v1alpha1.ReasonWatching,
			"The pod has stopped. Watching for traffic that still arrives.")
	case !v.Present && tidy:
		return say(v1alpha1.PhaseDone, v1alpha1.ReasonDone, "The "+v.Noun()+" is gone, and nothing is left to put back.")
	case !model.Wanted(v.Departure) && tidy && d.pods.Evicted == nil:
		return say(v1alpha1.PhaseCancelled, v1alpha1.ReasonCancelled, "It was called off, and everything is put back.")
	case !v.Present && v.IsPod:
		return say(v1alpha1.PhaseReleased, v1alpha1.ReasonRestoring, afterStop(v, d.targets.Progress))
	case release != nil:
		return say(v1alpha1.PhaseReleased, release.Reason, release.Message)
	}
	// There is a wait: claim.Waits has one for a departure that is not wanted, and any other would have been released.
	first, expected := d.waits[0], status.ExpectedRelease()
	if first.Timed && !expected.IsZero() {
		first.Message += fmt.Sprintf(" Release is expected by %s.", words.Clock(expected))
	}
	return first
}

func afterStop(v *model.View, p model.Progress) string {
	if !v.CaughtUp() {
		return fmt.Sprintf("The pod has stopped. The API server was down, so kube-proxy gets until %s to learn that, "+
			"before the node is registered again.", words.Clock(v.CaughtUpAt()))
	}
	return "The pod has stopped. Its node is registered again once it has drained, or runs another pod." +
		target.Trouble(v, p)
}

// show sets the phase, and ends a departure that has reached its last.
func show(v *model.View, status *v1alpha1.DepartureStatus, shown model.Wait) {
	if shown.Phase != status.Phase {
		status.PhaseSince = model.Stamp(v.Now)
	}
	status.Phase, status.Reason, status.Message = shown.Phase, shown.Reason, words.Clip(shown.Message)
	if shown.Phase == v1alpha1.PhaseDone || shown.Phase == v1alpha1.PhaseCancelled {
		status.FinishedAt, status.Verdict = model.Stamp(v.Now), verdict.Final(v, status)
	}
}

// HookCompleted is the step after Auto Scaling has taken the completion of our hook.
func HookCompleted(d *v1alpha1.Departure, now time.Time) Step {
	status := *d.Status.DeepCopy()
	news := []v1alpha1.Moment{*(&model.Snapshot{Now: now}).Moment(v1alpha1.ReasonHookCompleted,
		"The lifecycle hook is completed, so Auto Scaling can terminate the instance.")}
	status.Hook.CompletedAt, status.Timeline = model.Stamp(now), extend(status.Timeline, news)
	return Step{Status: status, News: news}
}
