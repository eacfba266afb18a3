package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/verdict"
)

// hold says which of a departure's holds have ended.
type hold struct {
	// release says when and why the last one did.
	release *v1alpha1.Moment
	// gateOpenedAt is for a pod. Its stop hook may go on waiting after that.
	gateOpenedAt *metav1.MicroTime
	// hook is for a node.
	hook *v1alpha1.LifecycleHook
}

// standingHold is the stored one, unless this step has revoked the claim that it rested on.
func standingHold(v *model.View, p model.Progress) hold {
	if p.Revoked() && !model.ProgressOf(v.Departure).Revoked() {
		return hold{}
	}
	return hold{release: v.Departure.Status.Release, gateOpenedAt: v.Departure.Status.GateOpenedAt}
}

// reconsider takes a release back that nobody has acted on, if its pause has ended or a target has come back.
func (h hold) reconsider(v *model.View, p model.Progress) hold {
	if h.release == nil || !v.Present || v.Pod.Terminating || h.hook != nil {
		return h
	}
	reason := h.release.Reason
	resumed := reason == v1alpha1.ReasonPaused && !v.Paused() && !v.Reached(model.Deadline(v.Departure))
	orderly := reason == v1alpha1.ReasonQuiet || reason == v1alpha1.ReasonDrained || reason == v1alpha1.ReasonNoTargets
	cameBack := orderly && !p.AllAt(v1alpha1.TargetQuiet)
	if resumed || cameBack {
		return hold{}
	}
	return h
}

// decide asks for the release of a departure that is held, and returns when to ask again.
func (h hold) decide(v *model.View, waits model.Waits, release func() *v1alpha1.Moment) (hold, model.Checks) {
	due := model.Checks{model.At(v.PausedUntil)}
	if h.release != nil || v.Present && !model.Wanted(v.Departure) {
		return h, due
	}
	h.release = release()
	due = append(due, model.At(model.Deadline(v.Departure)), model.At(model.GateBy(v.Departure)), model.At(v.StopBy()))
	return h, append(due, waits.Checks().If(h.release == nil)...)
}

// openGate lets a pod terminate once the rest of the wait can be spent in its stop hook.
// Its replacement starts meanwhile.
func (h hold) openGate(v *model.View, waits model.Waits, waitsByItself bool) hold {
	open := h.release != nil || waitsByItself && !waits.Block(model.BlocksGate) || v.Reached(model.GateBy(v.Departure))
	switch {
	case open && v.Present && h.gateOpenedAt == nil:
		h.gateOpenedAt = model.Stamp(v.Now)
	// An evictor has come whose grace period is too short for the stop hook, or the pod's sleep has become too short.
	case !open && v.Present && !waitsByItself && !v.Pod.Terminating:
		h.gateOpenedAt = nil
	}
	return h
}

// completesHook leaves the instance of a Node that has been deleted to InstanceWithoutNode: it may still be in use.
func (h hold) completesHook(v *model.View) bool {
	return v.Present && h.release != nil && h.hook != nil && h.hook.CompletedAt == nil
}

func (h hold) facts(v *model.View, p model.Progress) verdict.Facts {
	return verdict.Facts{Progress: p, Release: h.release, CompletesHook: h.completesHook(v)}
}
