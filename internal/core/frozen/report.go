package frozen

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

const maxTimeline = 32

// report words the final state: the phase, the conditions and the timeline.
func (s *stepper) report() {
	status, before := &s.Status, s.departure.Status
	if before.Phase == "" {
		s.News = slices.Insert(s.News, 0, s.moment(v1alpha1.ReasonOpened, s.opening()))
	}
	if claim := status.Claim; s.revoked() && !slices.ContainsFunc(status.Timeline, func(m v1alpha1.Moment) bool { return m.Reason == claim.Reason && m.At.Equal(&claim.At) }) {
		s.News = append(s.News, claim.Moment)
	}

	if s.pod.Replaced && !slices.ContainsFunc(status.Timeline, func(m v1alpha1.Moment) bool { return m.Reason == v1alpha1.ReasonReplacing }) {
		s.note(v1alpha1.ReasonReplacing, "The pod was taken from its ReplicaSet, so that a replacement starts before it stops.")
	}

	s.setDueTimes()
	status.Cause = cmp.Or(leadingCause(s.departure), status.Cause)
	phase, reason, message := s.summary()
	if phase != before.Phase {
		status.PhaseSince = stamp(s.Now)
	}
	status.Phase, status.Reason, status.Message = phase, reason, clip(message)
	if release := status.Release; release != nil && before.Release == nil && reason != release.Reason {
		s.News = append(s.News, *release)
	}
	if (phase != before.Phase || reason != before.Reason) && reason != v1alpha1.ReasonReadingBalancers && !s.justTold(reason) {
		s.note(reason, message)
	}
	s.extendTimeline()

	if phase == v1alpha1.PhaseDone || phase == v1alpha1.PhaseCancelled {
		s.finish()
	}
	// Once the subject is gone, the conditions keep saying how it went.
	if s.present {
		s.pointCondition(v1alpha1.ConditionQuiet, v1alpha1.TargetQuiet, v1alpha1.ReasonQuiet)
		s.pointCondition(v1alpha1.ConditionDrained, v1alpha1.TargetDrained, v1alpha1.ReasonDrained)
	}
}

// leadingCause is the first real removal, if there is one.
func leadingCause(d *v1alpha1.Departure) v1alpha1.CauseType {
	for _, floor := range []v1alpha1.FloorClass{v1alpha1.FloorOne, v1alpha1.FloorHalf, v1alpha1.FloorAll} {
		causes := slices.DeleteFunc(slices.Clone(standing(d)), func(c v1alpha1.Cause) bool { return c.Floor != floor })
		if len(causes) > 0 {
			return causes[0].Type
		}
	}
	return ""
}

// setDueTimes works out when each target will give no more reason to wait.
func (s *stepper) setDueTimes() {
	for i := range s.Status.Targets {
		t := &s.Status.Targets[i]
		switch t.DueAt = t.QuietAt; {
		case t.QuietAt == nil, s.pointOf(*t) == v1alpha1.TargetQuiet:
		case t.DrainedAt != nil:
			t.DueAt = t.DrainedAt
		case t.DeregisteredAt != nil && t.IdleSince == nil:
			t.DueAt = stamp(latest(t.QuietAt.Time, t.DeregisteredAt.Add(time.Duration(s.balancer(t.Balancer).DrainingSeconds)*time.Second)))
		}
	}
}

// expectation is a sentence on when the release will come, where only the balancers decide that.
func (s *stepper) expectation() string {
	if at := s.Status.ExpectedRelease(); !at.IsZero() {
		return fmt.Sprintf(" Release is expected by %s.", clock(at))
	}
	return ""
}

// justTold keeps a blocked claim from being announced again after every read.
func (s *stepper) justTold(reason v1alpha1.Reason) bool {
	timeline := s.Status.Timeline
	return len(s.News) == 0 && len(timeline) > 0 && timeline[len(timeline)-1].Reason == reason
}

func (s *stepper) extendTimeline() {
	timeline := slices.Concat(s.Status.Timeline, s.News)
	s.Status.Timeline = timeline[max(0, len(timeline)-maxTimeline):]
}

func (s *stepper) opening() string {
	var causes []string
	for _, cause := range s.departure.Spec.Causes {
		causes = append(causes, string(cause.Type))
	}
	subject := s.departure.Spec.Subject
	return fmt.Sprintf("%s %s is leaving its balancers. Cause: %s.", subject.Kind, subject.Name, listed(causes))
}

func (s *stepper) summary() (v1alpha1.Phase, v1alpha1.Reason, string) {
	release := s.Status.Release
	tidy := s.undone() && !s.CompleteHook && !hasTurn(s.Status) && (!s.present || !ownsTaint(s.Status))
	switch {
	case !s.present && tidy:
		return v1alpha1.PhaseDone, v1alpha1.ReasonDone, "The subject is gone, and nothing is owed."
	case !wanted(s.departure) && s.present && tidy:
		s.Status.Release, s.Status.GateOpenedAt = nil, nil
		return v1alpha1.PhaseCancelled, v1alpha1.ReasonCancelled, "No cause is left, and everything is put back."
	case release != nil && !s.present && s.isPod && !s.caughtUp():
		return v1alpha1.PhaseReleased, v1alpha1.ReasonRestoring, fmt.Sprintf(
			"The pod has stopped. The API server was down, so kube-proxy gets until %s to learn that, before the node is registered again.", clock(s.Status.CatchUp.Until.Time))
	case release != nil && !s.present && s.isPod:
		return v1alpha1.PhaseReleased, v1alpha1.ReasonRestoring, "The pod has stopped. Its node is registered again once it has drained, or runs another pod." + s.trouble()
	case release != nil:
		return v1alpha1.PhaseReleased, release.Reason, release.Message
	}
	return s.waitingFor()
}

// waitingFor names the first step that is not finished.
func (s *stepper) waitingFor() (v1alpha1.Phase, v1alpha1.Reason, string) {
	claim := s.Status.Claim
	switch {
	case s.revoked(), !wanted(s.departure):
		return v1alpha1.PhaseWaiting, v1alpha1.ReasonRestoring, "Putting everything back." + s.trouble()
	case claimIs(claim, v1alpha1.ClaimBlocked):
		return v1alpha1.PhaseWaiting, claim.Reason, claim.Message
	case !s.confirmed() && !s.refused():
		return v1alpha1.PhaseWaiting, v1alpha1.ReasonReadingBalancers, readingMessage
	}
	if names, _ := s.balancersAt(v1alpha1.TargetRegistered); names != "" && (!s.leavesByTerminating() || s.awaitedNode() == nil) {
		if s.leavesByTerminating() {
			return v1alpha1.PhaseDeregistering, v1alpha1.ReasonAwaitingTermination, fmt.Sprintf("The pod may terminate. It then leaves %s, and waits in its stop hook.", names)
		}
		if slices.ContainsFunc(s.Status.Targets, func(t v1alpha1.TargetStatus) bool { return s.fallsBack(t) && !t.IsAddress() }) {
			return v1alpha1.PhaseDraining, v1alpha1.ReasonAwaitingHealthCheck, fmt.Sprintf("Waiting for the health check of %s to fail, because the node does not stay deregistered.%s", names, s.trouble())
		}
		if trouble := s.trouble(); trouble != "" {
			return v1alpha1.PhaseDeregistering, v1alpha1.ReasonWriteFailed, fmt.Sprintf("Deregistering from %s.%s", names, trouble)
		}
		return v1alpha1.PhaseDeregistering, v1alpha1.ReasonDeregistering, fmt.Sprintf("Deregistering from %s.", names)
	}
	if names, quietAt := s.balancersAt(v1alpha1.TargetDraining); names != "" {
		return v1alpha1.PhaseDraining, v1alpha1.ReasonSettling, fmt.Sprintf("Waiting until %s for %s to stop sending new connections.%s%s", clock(quietAt), names, s.expectation(), s.trouble())
	}
	if names, _ := s.balancersAt(v1alpha1.TargetQuiet); names != "" {
		return v1alpha1.PhaseDraining, v1alpha1.ReasonConnectionDraining, fmt.Sprintf("Waiting for %s to finish connection draining.%s%s", names, s.expectation(), s.trouble())
	}
	if evicted := meta.FindStatusCondition(s.Status.Conditions, v1alpha1.ConditionEvicted); evicted != nil {
		return v1alpha1.PhaseEvicting, v1alpha1.Reason(evicted.Reason), evicted.Message
	}
	if node := s.awaitedNode(); node != nil {
		return v1alpha1.PhaseDraining, v1alpha1.ReasonAwaitingNode, fmt.Sprintf("Waiting for node %s to be quiet (departure %s).", s.node.Name, node.Name)
	}
	if !s.absentElsewhere() {
		return v1alpha1.PhaseDraining, v1alpha1.ReasonReadingBalancers, readingMessage
	}
	if s.awaitsCatchUp() {
		return v1alpha1.PhaseDraining, v1alpha1.ReasonSettling, fmt.Sprintf("The API server was down, so kube-proxy gets until %s to catch up.", clock(s.Status.CatchUp.Until.Time))
	}
	return v1alpha1.PhaseDraining, v1alpha1.ReasonSettling, "Waiting for kube-proxy to catch up."
}

// balancersAt names the balancers that are waited for with a target in a state, and when the last of them is quiet.
func (s *stepper) balancersAt(state v1alpha1.TargetState) (string, time.Time) {
	var names []string
	var quietAt time.Time
	for _, t := range s.Status.Targets {
		if t.State != state || s.finishedWith(t) {
			continue
		}
		names = append(names, balancerName(s.balancer(t.Balancer)))
		if t.QuietAt != nil {
			quietAt = latest(quietAt, t.QuietAt.Time)
		}
	}
	return listed(names), quietAt
}

// trouble is a sentence on the first AWS call that fails, or nothing.
func (s *stepper) trouble() string {
	for _, t := range s.Status.Targets {
		if err := s.writeFailure(t); err != nil && (t.State == v1alpha1.TargetRegistered || t.State == v1alpha1.TargetRestoring) {
			return fmt.Sprintf(" The last write failed: %v.", err)
		}
		if err := s.Readings[t.Balancer].Err; err != nil {
			return fmt.Sprintf(" The last read failed: %v.", err)
		}
	}
	return ""
}

func (s *stepper) pointCondition(conditionType string, point v1alpha1.TargetState, reason v1alpha1.Reason) {
	if !s.allAt(point) {
		reason = v1alpha1.ReasonNotYet
	}
	s.condition(conditionType, s.allAt(point), reason, "")
}

func (s *stepper) condition(conditionType string, holds bool, reason v1alpha1.Reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&s.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: string(reason), Message: clip(message),
		LastTransitionTime: metav1.NewTime(s.Now.Truncate(time.Second)),
	})
}
