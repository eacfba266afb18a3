package claim

import (
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// Review brings a stored claim up to date, at the start of a departure's step. It grants nothing.
func Review(v *model.View, routes route.Routes) model.Progress {
	p := model.ProgressOf(v.Departure)
	switch {
	// Nothing was done under a proposal, and nobody would confirm or retract this one.
	case p.Claim.Is(v1alpha1.ClaimProposed) && !Asks(v):
		return model.Progress{}
	case !p.Confirmed() || !v.Present:
		return p
	case !model.Wanted(v.Departure):
		return p.Revoke(v.Moment(v1alpha1.ReasonWithdrawn, "It was called off, so everything is being put back."))
	case v.IsPod && v.Departure.Status.Release != nil:
		return p
	}
	// With targets on their way out, it would cost more to start over than to let the pod go.
	alone := routes.Where(route.Route.NoPodTakesOver)
	if len(alone) > 0 && len(p.Targets) == 0 && p.Claim.Reason != v1alpha1.ReasonHardDeadline {
		return p.Revoke(v.Moment(v1alpha1.ReasonGivenUp,
			"The pod stays in use for now: no other pod serves %s any more.", alone[0].Name()))
	}
	// While a claim leaves balancers out, Admit sees to every one in which it has no target.
	covered := func(r route.Route) bool { return len(p.LeftOut) == 0 || len(p.In(r.BalancerRef)) > 0 }
	return addLateTargets(v, p, routes.Where(covered).Targets())
}

// addLateTargets covers a node that joins a balancer after its claim, and a pod whose sibling has gone. Unless the
// label has settled it, the floor must be asked again.
func addLateTargets(v *model.View, p model.Progress, now []v1alpha1.TargetStatus) model.Progress {
	for _, late := range now {
		r := route.To(v, late.Balancer)
		i := slices.IndexFunc(p.Targets, func(t v1alpha1.TargetStatus) bool { return t.TargetRef == late.TargetRef })
		switch {
		case i >= 0 && !p.Targets[i].Undoing():
		case i < 0 && (!v.Costs(late.TargetRef) || r.LabelRemoves() && v.Node.Exclusion != model.Nobody):
			late.Owed = r.LabelRemoves() && v.Labelled()
			p.Targets = append(slices.Clip(p.Targets), late)
		default:
			return p.Revoke(v.Moment(v1alpha1.ReasonTargetsChanged,
				"Starting over: %s has a target that the floor was not checked for.", r.Name()))
		}
	}
	return p
}

// ClearRevoked drops a revoked claim once everything is put back, so that a departure that is still wanted asks again.
func ClearRevoked(v *model.View, p model.Progress) model.Progress {
	// The revocation must have been stored, or its label would never be taken off.
	if model.ProgressOf(v.Departure).Revoked() && p.Undone(v.Subject) && model.Wanted(v.Departure) && v.Present {
		return model.Progress{}
	}
	return p
}

// Waits has what a departure waits for until each claim is confirmed or refused. trouble is a sentence, or nothing.
func Waits(v *model.View, p model.Progress, trouble string) model.Waits {
	wait := func(reason v1alpha1.Reason, message string) model.Waits {
		return model.Waits{{Blocks: model.BlocksGate, Phase: v1alpha1.PhaseWaiting, Reason: reason, Message: message}}
	}
	switch blocked := p.First(v1alpha1.ClaimBlocked); {
	case p.Revoked(), !model.Wanted(v.Departure):
		return wait(v1alpha1.ReasonRestoring, "Putting everything back."+trouble)
	case blocked != nil && p.Confirmed():
		return wait(blocked.Reason, blocked.Message+" The "+v.Noun()+" leaves its other balancers meanwhile.")
	case blocked != nil:
		return wait(blocked.Reason, blocked.Message)
	case !p.Complete() && !p.Refused():
		return wait(v1alpha1.ReasonReadingBalancers, ReadingMessage)
	}
	return nil
}
