package plan

import (
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/target"
)

// earlyRelease ends the hold of a pod that gets no traffic anyway. Such a hold would only delay its replacement.
type earlyRelease struct {
	*model.View
	routes  route.Routes
	targets target.Result
}

// release returns nil while the hold is of use. waiting says what the pod waits for.
func (e earlyRelease) release(waiting string) *v1alpha1.Moment {
	if lost := e.routes.Where(e.prolongsOutage); len(lost) > 0 {
		return e.Moment(v1alpha1.ReasonLastTarget, "Nothing else serves %s, and no replacement can start until this pod "+
			"has gone. Requests may be dropped.", lost[0].Name())
	}
	inUse := func(r route.Route) bool { return !r.Unused(e.targets.Progress, e.blocksReplacement(r)) }
	reached := func(r route.Route) bool { return !r.CutOff() }
	if e.stuckInStopHook() && !e.routes.Any(inUse) || e.awaitsCapacityAtGate() && !e.routes.Any(reached) {
		return e.Moment(v1alpha1.ReasonNoTraffic,
			"The pod gets no traffic any more, so holding it would only delay its replacement. %s", waiting)
	}
	return nil
}

// checks asks for the looks that release needs. Until the pod has targets, no read wakes its departure.
func (e earlyRelease) checks() (checks model.Checks) {
	stuck, atGate := e.stuckInStopHook(), e.awaitsCapacityAtGate()
	if e.inStopHook() || atGate || e.canProlong() && e.routes.Any(route.Route.OwnerMayDropNode) {
		checks = append(checks, model.At(e.Poll()), model.At(e.replacementGivenUp()))
	}
	for _, r := range e.routes.Found() {
		if (stuck || atGate) && r.MayBeCutOff() || stuck && !r.ForwardsClusterWide() {
			checks = append(checks, e.NextRead(r.BalancerRef))
		}
	}
	return checks
}

func (e earlyRelease) inStopHook() bool { return e.Pod.Terminating && e.Pod.Hooked }

// canProlong reports whether our hold is what keeps the pod from going.
func (e earlyRelease) canProlong() bool {
	return model.IsRemoval(e.Departure) && (!e.Pod.Terminating || e.Pod.Hooked)
}

// prolongsOutage reports whether a balancer is losing its last pod whatever we do, while the hold keeps the next one
// from starting.
func (e earlyRelease) prolongsOutage(r route.Route) bool {
	return e.canProlong() && r.LosesPod(e.targets.Progress) && !r.OthersServe() && e.blocksReplacement(r)
}

// blocksReplacement reports whether no pod can take this one's place for as long as it is held. Nothing replaces an
// evicted pod until it terminates, unless we do.
func (e earlyRelease) blocksReplacement(r route.Route) bool {
	unreplaced := !e.Pod.Terminating && !e.Pod.Replaced && !model.DeletedByController(e.Departure)
	return r.TakesRoom() || unreplaced && (!e.CanReplace(&e.Pod) || e.Reached(e.replacementGivenUp()))
}

func (e earlyRelease) replacementGivenUp() time.Time {
	return model.RemovalSince(e.Departure).Add(e.Settings.Holds.ReplacementGrace)
}

// stuckInStopHook reports whether a terminating pod waits for a claim or a read.
// Otherwise its release comes in good order.
func (e earlyRelease) stuckInStopHook() bool {
	if !e.inStopHook() || !e.TerminationKnown(&e.Pod) || !e.CaughtUp() {
		return false
	}
	p := e.targets.Progress
	blocked := p.First(v1alpha1.ClaimBlocked)
	return blocked != nil && blocked.Reason != v1alpha1.ReasonReadingBalancers || p.Revoked() ||
		!e.Pod.Ready || p.Confirmed() && !e.targets.MayLeave ||
		target.AwaitsHealthCheck(e.View, p) || e.routes.Any(route.Route.Unreadable)
}

// awaitsCapacityAtGate reports whether the pod, or the node that it waits for, is held until something else serves.
func (e earlyRelease) awaitsCapacityAtGate() bool {
	blocked := e.targets.First(v1alpha1.ClaimBlocked)
	if node := awaitedNode(e.View); node != nil && e.targets.Complete() && e.routes.Any(route.Route.ThroughNode) {
		blocked = model.ProgressOf(node).First(v1alpha1.ClaimBlocked)
	}
	return !e.Pod.Terminating && blocked != nil && blocked.Reason == v1alpha1.ReasonAwaitingCapacity
}
