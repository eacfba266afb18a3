package target

import (
	"fmt"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// Waits has one for each state in which a target of a confirmed claim is still waited for.
func Waits(v *model.View, p model.Progress) (waits model.Waits) {
	if !p.Confirmed() {
		return nil
	}
	all := targetsOf(v, p)
	trouble := all.trouble()
	if group := all.awaited(v1alpha1.TargetRegistered); len(group) > 0 {
		waits = append(waits, all.deregistrationWait(v, group, trouble))
	}
	timed := func(group targets, reason v1alpha1.Reason, message string) {
		waits = append(waits, model.Wait{
			Blocks: all.hold(v, group), Phase: v1alpha1.PhaseDraining, Reason: reason, Message: message + trouble, Timed: true,
		})
	}
	switch group := all.awaited(v1alpha1.TargetDraining); {
	case len(group.outlastingSettle()) > 0:
		timed(group, v1alpha1.ReasonTrafficArriving, fmt.Sprintf(
			"Settle is over, but %s still sends traffic. Waiting for that to stop.", group.outlastingSettle().names()))
	case len(group) > 0:
		timed(group, v1alpha1.ReasonSettling, fmt.Sprintf("Waiting until %s for %s to stop sending new connections.",
			words.Clock(group.quietAt()), group.names()))
	}
	if group := all.awaited(v1alpha1.TargetQuiet); len(group) > 0 {
		timed(group, v1alpha1.ReasonConnectionDraining,
			fmt.Sprintf("Waiting for %s to finish connection draining.", group.names()))
	}
	return waits
}

func (ts targets) deregistrationWait(v *model.View, group targets, trouble string) model.Wait {
	hold, names := ts.hold(v, group), group.names()
	switch {
	case ts.leaveAtTermination(v):
		return model.NewWait(hold, v1alpha1.PhaseDeregistering, v1alpha1.ReasonAwaitingTermination,
			"The pod may terminate. It then leaves %s, and waits in its stop hook.", names)
	case !group.any(func(t target) bool { return !t.leftToItsCheck() }):
		return model.NewWait(hold, v1alpha1.PhaseDraining, v1alpha1.ReasonAwaitingHealthCheck,
			"The node stays registered with %s. Waiting for it to fail the health check.%s", names, trouble)
	case ts.any(func(t target) bool { return t.needsTermination() && !t.IsAddress() }):
		return model.NewWait(hold, v1alpha1.PhaseDraining, v1alpha1.ReasonAwaitingHealthCheck,
			"Waiting for the health check of %s to fail, because the node does not stay deregistered.%s", names, trouble)
	case trouble != "":
		return model.NewWait(hold, v1alpha1.PhaseDeregistering, v1alpha1.ReasonWriteFailed,
			"Deregistering from %s.%s", names, trouble)
	}
	return model.NewWait(hold, v1alpha1.PhaseDeregistering, v1alpha1.ReasonDeregistering, "Deregistering from %s.", names)
}

// hold is BlocksRelease if a pod can spend the wait for some of its targets terminating, while its replacement starts.
func (ts targets) hold(v *model.View, group targets) model.Blocks {
	needsGate := func(t target) bool {
		harmless := t.DeregisteredAt != nil && t.route.ReleaseState() == v1alpha1.TargetQuiet && !t.route.TerminationMayCut()
		return !harmless && !t.needsTermination()
	}
	if group.any(needsGate) && !ts.leaveAtTermination(v) {
		return model.BlocksGate
	}
	return model.BlocksRelease
}

func (ts targets) awaited(state v1alpha1.TargetState) targets {
	return slices.DeleteFunc(slices.Clone(ts), func(t target) bool {
		// One that has failed its check settles like one that drains.
		if t.State == v1alpha1.TargetRegistered && t.QuietAt != nil && t.leftToItsCheck() {
			t.State = v1alpha1.TargetDraining
		}
		return t.State != state || t.finished()
	})
}

// outlastingSettle has those at which a witness has seen traffic after settle.
func (ts targets) outlastingSettle() targets {
	return slices.DeleteFunc(slices.Clone(ts), func(t target) bool {
		return t.LastTrafficAt == nil || !t.LastTrafficAt.After(t.LeftAt().Add(t.route.SettleTime(t.LastInZone)))
	})
}

func (ts targets) names() string {
	var names []string
	for _, t := range ts {
		names = append(names, t.route.Name())
	}
	return words.List(names)
}

func (ts targets) quietAt() (last time.Time) {
	for _, t := range ts {
		if t.QuietAt != nil {
			last = model.Latest(last, t.QuietAt.Time)
		}
	}
	return last
}

// Trouble is a sentence on the first AWS call that fails, with a space before it; or nothing.
func Trouble(v *model.View, p model.Progress) string { return targetsOf(v, p).trouble() }

func (ts targets) trouble() string {
	for _, t := range ts {
		if t.writeErr != nil && (t.State == v1alpha1.TargetRegistered || t.State == v1alpha1.TargetRestoring) {
			return fmt.Sprintf(" The last write failed: %v.", t.writeErr)
		}
		if t.reading.Err != nil {
			return fmt.Sprintf(" The last read failed: %v.", t.reading.Err)
		}
	}
	return ""
}

// Outcome is the release of a departure that waits for none of its targets any more.
func Outcome(v *model.View, p model.Progress) *v1alpha1.Moment {
	all := targetsOf(v, p)
	left := slices.DeleteFunc(slices.Clone(all), target.Undoing)
	switch {
	case left.any(target.cannotDeregister):
		return v.Moment(v1alpha1.ReasonWriteFailed, "AWS refuses the deregistration, and nothing else would take "+
			"the target out. Requests may be dropped.%s", all.trouble())
	case len(left) == 0 && v.IsPod && route.Guards(v, &v.Pod):
		return v.Moment(v1alpha1.ReasonSiblingServes, "Another pod takes the traffic.")
	case len(left) == 0:
		return v.Moment(v1alpha1.ReasonNoTargets, "It is a target of no balancer.")
	case left.any(func(t target) bool { return t.route.ReleaseState() == v1alpha1.TargetQuiet }):
		return v.Moment(v1alpha1.ReasonQuiet, "No balancer sends new connections any more.")
	case left.any(func(t target) bool { return t.DrainedEarly }):
		return v.Moment(v1alpha1.ReasonDrained, "No balancer has a connection left, or sends new ones.")
	}
	return v.Moment(v1alpha1.ReasonDrained, "Every balancer has finished draining.")
}

// AsQuietAsPossible reports whether every target of a confirmed claim is quiet, or cannot be taken out at all.
func AsQuietAsPossible(v *model.View, p model.Progress) bool {
	return p.Confirmed() &&
		!targetsOf(v, p).any(func(t target) bool { return !t.Reached(v1alpha1.TargetQuiet) && !t.cannotDeregister() })
}

// AwaitsHealthCheck reports whether a target's settle cannot begin until its health check has failed.
func AwaitsHealthCheck(v *model.View, p model.Progress) bool {
	return targetsOf(v, p).any(func(t target) bool { return t.QuietAt == nil && !t.Undoing() && t.needsTermination() })
}
