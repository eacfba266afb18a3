// Package target follows each claimed target out of its balancer, and back in:
//
//	Registered → Draining → Quiet → Drained
//	any of these → Restoring → Restored
//
// A target is quiet once its balancer has stopped sending it new connections, which is one settle after it has left,
// or later if a witness still sees traffic.
package target

import (
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/evidence"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// Result is the targets' next state, and the calls that lead on from it.
type Result struct {
	model.Progress
	Deregister, Register []v1alpha1.TargetRef
	// Recall has those whose deregistration is not wanted any more, and may still be waiting to be sent.
	Recall []v1alpha1.TargetRef
	// MayLeave is set if the floor has been checked once more, and allows every target to go now.
	MayLeave bool
	News     []v1alpha1.Moment
	Checks   model.Checks
}

// Next moves every target as far as it can go now.
func Next(v *model.View, claimed model.Progress) Result {
	seen := observeAll(v, claimed)
	out := deregisterAll(v, seen.Progress)
	back := restoreAll(v, out.Progress)
	return Result{
		Progress:   withDueTimes(v, back.Progress),
		Deregister: out.Deregister, MayLeave: out.MayLeave, Register: back.Register, Recall: back.Recall,
		News: slices.Concat(seen.News, back.News), Checks: slices.Concat(seen.Checks, out.Checks, back.Checks),
	}
}

// target is one claimed target, with what is known of it beside its status.
type target struct {
	v1alpha1.TargetStatus
	view    *model.View
	route   route.Route
	reading model.Reading
	// evidence is the zero value unless a witness watches it.
	evidence evidence.Evidence
	// writeErr is why AWS did not take the latest write under this claim.
	writeErr error
	// byLabel is set if the exclusion label takes it out too, and keeps it out.
	byLabel bool
	// byCheck is set for a pod's node that is not deregistered, since it would have to come back empty.
	byCheck bool
}

// targets are in the order of the status.
type targets []target

func targetsOf(v *model.View, p model.Progress) targets {
	all, mayLabel := make(targets, len(p.Targets)), route.MayLabel(v, p)
	for i, status := range p.Targets {
		all[i] = target{
			TargetStatus: status, view: v, route: route.To(v, status.Balancer), reading: v.Readings[status.Balancer],
			evidence: evidence.Of(v, status.TargetRef, status.Receipt),
		}
		all[i].byLabel = mayLabel && all[i].route.LabelRemoves()
		if failure := all[i].reading.Failures[status.Target]; p.Claim != nil && failure.At.After(p.Claim.At.Time) {
			all[i].writeErr = failure.Err
		}
	}
	// The pod then terminates, and another balancer's draining could run out before it stops.
	if all.any(func(t target) bool { return t.route.SendsToNewNodes() && t.route.CanLeaveByItsCheck() }) {
		for i := range all {
			all[i].byCheck = all[i].route.CanLeaveByItsCheck()
		}
	}
	return all
}

func (ts targets) any(such func(target) bool) bool { return slices.ContainsFunc(ts, such) }

func (ts targets) under(p model.Progress) model.Progress {
	p.Targets = nil
	for _, t := range ts {
		p.Targets = append(p.Targets, t.TargetStatus)
	}
	return p
}

func (t target) member() model.Member { return t.reading.Member(t.Target) }

// maxReturns is how often a pod's target may be registered again before we stop relying on its deregistration.
const maxReturns = 2

func (t target) writeRefused() bool {
	return t.DeregisteredAt == nil && !t.Undoing() && model.Refusal(t.writeErr)
}

// needsTermination reports whether a pod has to terminate for the target to leave. At the gate it would stay in use.
func (t target) needsTermination() bool {
	return t.route.CanWaitInStopHook() && (t.Returns >= maxReturns || t.writeRefused() || t.byCheck)
}

// leftToItsCheck reports whether the target stays registered, and goes out of use by failing its check. With no label,
// its owner would register an empty node again at every change of nodes.
func (t target) leftToItsCheck() bool {
	return t.byCheck || t.route.LabelRemoves() && !t.byLabel && t.route.WouldReturnEmpty()
}

// cannotDeregister reports whether nothing can take the target out any more, so that waiting for it is of no use.
func (t target) cannotDeregister() bool {
	return t.writeRefused() && t.IdleSince == nil && !t.route.CanWaitInStopHook() && !t.byLabel
}

// finished reports whether the target gives no more reason to wait.
func (t target) finished() bool { return t.Reached(t.route.ReleaseState()) || t.cannotDeregister() }

// leaveAtTermination reports whether a pod's targets are all best left in until it terminates.
func (ts targets) leaveAtTermination(v *model.View) bool {
	return !v.Pod.Terminating && ts.waitsByItself(v) &&
		!ts.any(func(t target) bool { return !t.route.BestLeftUntilTermination() })
}

// WaitsByItself reports whether a pod goes on serving for long enough once it terminates, so that the gate need not
// hold it to the end.
func WaitsByItself(v *model.View, p model.Progress) bool { return targetsOf(v, p).waitsByItself(v) }

// waitsByItself relies on a fixed sleep only where the termination itself takes every target out.
func (ts targets) waitsByItself(v *model.View) bool {
	return v.Pod.Hooked || len(ts) > 0 && !ts.any(func(t target) bool { return !t.route.SleptThrough(t.LastInZone) }) &&
		route.For(v, v.Subject).Every(route.Route.BestLeftUntilTermination)
}

// staysOut reports whether a target has left, and its owner has no reason to register it again.
func (t target) staysOut() bool {
	return t.DeregisteredAt != nil && t.route.FollowsEndpoints() && t.view.Pod.Terminating
}

// withDueTimes says when each target will give no more reason to wait.
func withDueTimes(v *model.View, p model.Progress) model.Progress {
	all := targetsOf(v, p)
	for i := range all {
		t := &all[i]
		t.DueAt = t.QuietAt
		switch {
		case t.QuietAt == nil, t.route.ReleaseState() == v1alpha1.TargetQuiet:
		case t.DrainedAt != nil:
			t.DueAt = t.DrainedAt
		case t.DeregisteredAt != nil && t.IdleSince == nil:
			t.DueAt = model.Stamp(model.Latest(t.QuietAt.Time, t.DeregisteredAt.Add(t.route.DrainingTime())))
		}
	}
	return all.under(p)
}
