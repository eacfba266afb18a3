package frozen

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

const quietAtTheEnd = "The instance's time ran out before connection draining had ended, but no balancer sent new connections any more."

// release ends the holds, and always records why.
func (s *stepper) release() {
	status := &s.Status
	if s.resumed() || s.takenBack() {
		status.Release, status.GateOpenedAt = nil, nil
	}
	if status.Release == nil && (wanted(s.departure) || !s.present) {
		if reason, message, ok := s.releaseReason(); ok {
			moment := s.moment(reason, message)
			status.Release = &moment
		}
		s.wakeAt(Deadline(s.departure))
		s.wakeAt(gateBy(s.departure))
		s.wakeAt(s.stopBy(s.doom()))
	}
	if s.isPod && s.present && status.GateOpenedAt == nil && (status.Release != nil || s.stopHookCanWait() || reached(gateBy(s.departure), s.Now)) {
		status.GateOpenedAt = stamp(s.Now)
	}
	// A DaemonSet names another pod at each try, and may never come back to this one.
	s.Delete = status.GateOpenedAt != nil && s.present && !s.pod.Terminating && s.pod.DaemonSet != "" && !s.pod.OptedOut &&
		slices.ContainsFunc(standing(s.departure), func(c v1alpha1.Cause) bool { return c.Controller == s.pod.DaemonSet })
	s.CompleteHook = status.Release != nil && status.Hook != nil && status.Hook.CompletedAt == nil
}

// takenBack reports whether a target has come back before anyone has acted on the release.
func (s *stepper) takenBack() bool {
	release := s.Status.Release
	return release != nil && (release.Reason == v1alpha1.ReasonQuiet || release.Reason == v1alpha1.ReasonDrained) &&
		s.present && !s.pod.Terminating && s.Status.Hook == nil && !s.allAt(v1alpha1.TargetQuiet)
}

func (s *stepper) releaseReason() (reason v1alpha1.Reason, message string, ok bool) {
	if reason, message, ok = s.overruled(); ok {
		return reason, message, ok
	}
	doom := s.doom()
	stranded, isStranded := s.stranded()
	switch {
	case !s.present && !s.isPod && s.Status.HardDeadline != nil && meta.IsStatusConditionTrue(s.Status.Conditions, v1alpha1.ConditionQuiet):
		return v1alpha1.ReasonQuiet, quietAtTheEnd, true
	case !s.present:
		return v1alpha1.ReasonSubjectGone, "The subject went before it was released. Requests may have been dropped.", true
	case s.refused() && s.evicted():
		return s.Status.Claim.Reason, s.Status.Claim.Message, true
	case s.finished() && s.evicted() && s.awaitedNode() == nil && s.kubeProxyKnows() && s.absentElsewhere():
		reason, message = s.orderlyReason()
		return reason, message, true
	case isStranded:
		return v1alpha1.ReasonLastTarget, strandedMessage(stranded), true
	case s.outOfUse(), s.waitsInVain():
		_, _, waiting := s.waitingFor()
		return v1alpha1.ReasonNoTraffic, "The pod gets no traffic any more, so holding it would only delay its replacement. " + waiting, true
	// A pod that has no claim is the last to serve, and does so until AWS takes it.
	case s.isPod && reached(s.stopBy(doom), s.Now) && (s.confirmed() || !doom.hard):
		_, _, waiting := s.waitingFor()
		return v1alpha1.ReasonHardDeadline, fmt.Sprintf("The pod has to stop now, because its node goes at %s. Requests may be dropped. %s", clock(doom.at), waiting), true
	case !s.isPod && reached(doom.at, s.Now) && s.allAt(v1alpha1.TargetQuiet) && s.evicted():
		return v1alpha1.ReasonQuiet, quietAtTheEnd, true
	case s.letsFinish():
	case reached(Deadline(s.departure), s.Now) && s.allAt(v1alpha1.TargetQuiet) && s.evicted():
		return v1alpha1.ReasonDeadlineReached, fmt.Sprintf(
			"The hold reached its deadline, %s. No balancer sends new connections any more, but long requests may be cut.", clock(Deadline(s.departure))), true
	case reached(Deadline(s.departure), s.Now):
		_, _, waiting := s.waitingFor()
		risk := "Requests may be dropped."
		if s.finished() && !s.evicted() {
			risk = "Pods are cut off."
		}
		return v1alpha1.ReasonDeadlineReached, fmt.Sprintf("The hold reached its deadline, %s. %s %s", clock(Deadline(s.departure)), risk, waiting), true
	}
	return "", "", false
}

func (s *stepper) orderlyReason() (v1alpha1.Reason, string) {
	left := slices.DeleteFunc(slices.Clone(s.Status.Targets), undoing)
	switch b, alone := s.unrelieved(); {
	case alone:
		return v1alpha1.ReasonLastTarget, fmt.Sprintf("No other pod serves %s any more. Requests may be dropped.", balancerName(b))
	case slices.ContainsFunc(left, s.futile):
		return v1alpha1.ReasonWriteFailed, "AWS refuses the deregistration, and nothing else would take the target out. Requests may be dropped." + s.trouble()
	case len(left) == 0 && s.isPod && s.Guards(s.pod):
		return v1alpha1.ReasonSiblingServes, "Another pod takes the traffic."
	case len(left) == 0:
		return v1alpha1.ReasonNoTargets, "It is a target of no balancer."
	case slices.ContainsFunc(left, func(t v1alpha1.TargetStatus) bool { return s.pointOf(t) == v1alpha1.TargetQuiet }):
		return v1alpha1.ReasonQuiet, "No balancer sends new connections any more."
	}
	return v1alpha1.ReasonDrained, "Every balancer has finished draining."
}

func (s *stepper) pointOf(t v1alpha1.TargetStatus) v1alpha1.TargetState {
	return s.point(s.balancer(t.Balancer), s.subject)
}

// finishedWith reports whether a target gives no more reason to wait.
func (s *stepper) finishedWith(t v1alpha1.TargetStatus) bool {
	return atPoint(t, s.pointOf(t)) || s.futile(t)
}

func (s *stepper) finished() bool { return s.all(s.finishedWith) }

// all reports whether something holds for every claimed target. The slowest decides.
func (s *stepper) all(holds func(v1alpha1.TargetStatus) bool) bool {
	return s.confirmed() && !slices.ContainsFunc(s.Status.Targets, func(t v1alpha1.TargetStatus) bool { return !holds(t) })
}

// allAt reports whether every target has come as far as a state.
func (s *stepper) allAt(point v1alpha1.TargetState) bool {
	return s.all(func(t v1alpha1.TargetStatus) bool { return atPoint(t, point) })
}

func (s *stepper) evicted() bool {
	return !Evicts(s.departure) || meta.IsStatusConditionTrue(s.Status.Conditions, v1alpha1.ConditionEvicted)
}

// awaitedNode returns the departure of a pod's node while that is being removed and is not yet quiet.
func (s *stepper) awaitedNode() *v1alpha1.Departure {
	for i := range s.Departures {
		d := &s.Departures[i]
		if s.isPod && d.Spec.Subject.UID == s.node.UID && removal(d) && d.Status.Release == nil && d.Status.Phase != v1alpha1.PhaseEvicting &&
			!claimIs(d.Status.Claim, v1alpha1.ClaimRefused) && !budgetBlocks(d) && !meta.IsStatusConditionTrue(d.Status.Conditions, v1alpha1.ConditionQuiet) {
			return d
		}
	}
	return nil
}

// budgetBlocks reports whether a disruption budget keeps another of a node's pods, and so the node, for as long as it likes.
func budgetBlocks(d *v1alpha1.Departure) bool {
	return claimIs(d.Status.Claim, v1alpha1.ClaimBlocked) && d.Status.Claim.Reason == v1alpha1.ReasonDisruptionBudget
}

// absentElsewhere asks a read of each balancer that the subject must leave, but has no target in.
// It may be new, or a sibling may have gone since the claim.
func (s *stepper) absentElsewhere() bool {
	absent := true
	for _, b := range s.Balancers {
		claimed := slices.ContainsFunc(s.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.Balancer == b.BalancerRef && !undoing(t) })
		if s.leaves(s.subject, b) && !claimed && !s.fresh(b.BalancerRef, time.Time{}) {
			s.Reads.ask(b.BalancerRef, s.freshFrom(time.Time{}))
			s.wakeAt(s.Now.Add(s.Settings.AWS.PollInterval))
			absent = false
		}
	}
	return absent
}

// kubeProxyKnows gives kube-proxy time to learn of the sibling that a pod's claim rests on.
func (s *stepper) kubeProxyKnows() bool {
	if !s.isPod {
		return true
	}
	at := s.Status.Claim.At.Add(s.Settings.StopHook.KubeProxyLag)
	s.wakeAt(at)
	return !s.Now.Before(at) && !s.awaitsCatchUp()
}
