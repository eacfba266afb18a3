package plan

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/target"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// A departure is released when no wait blocks that, or on an override: it has gone, an operator says so, or time is up.

const quietAtTheEnd = "The instance's time ran out before connection draining had ended, " +
	"but no balancer sent new connections any more."

// releaseNode returns nil while the node is to be held.
func releaseNode(
	v *model.View, routes route.Routes, p model.Progress, pods drain.Result, waits model.Waits,
) *v1alpha1.Moment {
	stored := &v.Departure.Status
	wasQuiet := meta.IsStatusConditionTrue(stored.Conditions, v1alpha1.ConditionQuiet)
	evicted := !pods.Waits().Block(model.BlocksRelease)
	quiet := p.AllAt(v1alpha1.TargetQuiet) && evicted
	switch operator := byOperator(v, pods.LetsFinish); {
	case !v.Present && stored.HardDeadline != nil && wasQuiet:
		return v.Moment(v1alpha1.ReasonQuiet, quietAtTheEnd)
	case !v.Present:
		return gone(v)
	case operator != nil:
		return operator
	case !waits.Block(model.BlocksRelease):
		return cmp.Or(refusal(v, p), unconfirmed(v, routes), target.Outcome(v, p))
	case quiet && v.Reached(v.NodeDeadline().At):
		return v.Moment(v1alpha1.ReasonQuiet, quietAtTheEnd)
	case pods.LetsFinish:
		return nil
	case p.Confirmed() && waits[0].Phase == v1alpha1.PhaseEvicting && !evicted:
		return atDeadline(v, false, "The pods that still run will be killed. "+waits[0].Message)
	}
	return atDeadline(v, quiet, "Requests may be dropped. "+waits[0].Message)
}

// releasePod returns nil while the pod is to be held.
func releasePod(early earlyRelease, waits model.Waits) *v1alpha1.Moment {
	v, p := early.View, early.targets.Progress
	switch operator := byOperator(v, false); {
	case !v.Present:
		return gone(v)
	case operator != nil:
		return operator
	case !waits.Block(model.BlocksRelease):
		return cmp.Or(refusal(v, p), lastPod(v, early.routes), target.Outcome(v, p))
	}
	waiting := waits[0].Message
	return cmp.Or(early.release(waiting), beforeNodeGoes(v, p, waiting),
		atDeadline(v, p.AllAt(v1alpha1.TargetQuiet), "Requests may be dropped. "+waiting))
}

func gone(v *model.View) *v1alpha1.Moment {
	return v.Moment(v1alpha1.ReasonSubjectGone,
		"The %s went before it was released. Requests may have been dropped.", v.Noun())
}

// byOperator spares the long jobs in a pause, since nobody can undo their loss.
func byOperator(v *model.View, letsFinish bool) *v1alpha1.Moment {
	switch {
	case model.ReleasedByHand(v.Departure), v.IsPod && v.NodeReleasedByHand(v.Node.Name):
		return v.Moment(v1alpha1.ReasonReleasedByHand, "An operator ended the hold.")
	case v.Pod.Released:
		return v.Moment(v1alpha1.ReasonReleasedByHand, "The pod's annotation %s ended the hold.", v1alpha1.ReleaseAnnotation)
	case v.Paused() && !letsFinish:
		return v.Moment(v1alpha1.ReasonPaused, "offramp is paused until %s, so nothing is held.", words.Date(v.PausedUntil))
	}
	return nil
}

func refusal(v *model.View, p model.Progress) *v1alpha1.Moment {
	if refused := p.First(v1alpha1.ClaimRefused); refused != nil {
		return v.Moment(refused.Reason, "%s", refused.Message)
	}
	return nil
}

// unconfirmed is for a node that only the label has taken out of a balancer.
func unconfirmed(v *model.View, routes route.Routes) *v1alpha1.Moment {
	unfound := routes.Unfound()
	if len(unfound) == 0 || !model.IsRemoval(v.Departure) {
		return nil
	}
	return v.Moment(v1alpha1.ReasonBalancerNotFound, "The load balancer of %s has not been found, so nothing shows "+
		"that it has stopped using the node. Requests may be dropped.", unfound[0].Name())
}

// lastPod is for a pod whose siblings have gone since its claim.
func lastPod(v *model.View, routes route.Routes) *v1alpha1.Moment {
	alone := routes.Where(route.Route.NoPodTakesOver)
	if len(alone) == 0 {
		return nil
	}
	return v.Moment(v1alpha1.ReasonLastTarget, "No other pod serves %s any more. Requests may be dropped.",
		alone[0].Name())
}

// beforeNodeGoes leaves a pod time to exit. One that has no claim is the last to serve, and does until AWS takes it.
func beforeNodeGoes(v *model.View, p model.Progress, waiting string) *v1alpha1.Moment {
	end := v.NodeDeadline()
	if !v.Reached(v.StopBy()) || end.Hard && !p.Complete() {
		return nil
	}
	return v.Moment(v1alpha1.ReasonHardDeadline,
		"The pod has to stop now, because its node goes at %s. Requests may be dropped. %s", words.Clock(end.At), waiting)
}

func atDeadline(v *model.View, quiet bool, otherwise string) *v1alpha1.Moment {
	deadline := model.Deadline(v.Departure)
	if !v.Reached(deadline) {
		return nil
	}
	if quiet {
		otherwise = "No balancer sends new connections any more, but long requests may be cut."
	}
	return v.Moment(v1alpha1.ReasonDeadlineReached, "The hold reached its deadline, %s. %s",
		words.Clock(deadline), otherwise)
}
