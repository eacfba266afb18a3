package frozen

import (
	"errors"
	"fmt"
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// NeedsCurrent reports whether Next may hand a debt or a taint over to another departure.
// With a stale list, two could each leave it to the other.
func NeedsCurrent(d *v1alpha1.Departure) bool {
	return ownsTaint(d.Status) && !Evicts(d) ||
		slices.ContainsFunc(d.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.State == v1alpha1.TargetRestoring })
}

// noLongerNeeded reports whether a target under a standing claim can go back. A
// stopped pod's node waits until it has drained: registering a draining target
// could send it traffic that nothing there serves. So could a kube-proxy that is
// behind, and still passes the health check.
func (s *stepper) noLongerNeeded(t v1alpha1.TargetStatus) bool {
	if s.node.Name == "" {
		return true
	}
	// Another pod may get the address of one that has gone.
	if _, found := s.podAt(t.ID); t.IsAddress() || !s.isPod {
		return t.IsAddress() && !found
	}
	b := s.balancer(t.Balancer)
	stopped := !s.present && (t.DeregisteredAt == nil || t.State == v1alpha1.TargetDrained && s.caughtUp() || s.entry(t.TargetRef).heir || s.deserted(b))
	return stopped || s.siblingServes(b, s.subject)
}

// deserted reports whether nothing serves a balancer or is about to, so that its next pod must find its node registered.
func (s *stepper) deserted(b Balancer) bool {
	if b.TargetType == "" || s.Readings[b.BalancerRef].At.IsZero() || s.hasCapacity(b, s.subject, everyZone) {
		return false
	}
	t := s.tally(b, s.subject, everyZone)
	return t.coming+t.standby == 0
}

// restore pays the registration that we owe, or learns that we no longer do.
func (s *stepper) restore(t *v1alpha1.TargetStatus) {
	settle := func() { t.State, t.Owed = v1alpha1.TargetRestored, false }
	if !t.Owed || !s.oursToRestore(*t) {
		settle()
		return
	}
	if t.State != v1alpha1.TargetRestoring {
		// This is stored before anything follows from it: see NeedsCurrent.
		*t = v1alpha1.TargetStatus{TargetRef: t.TargetRef, State: v1alpha1.TargetRestoring, Counted: t.Counted, Owed: true, Returns: t.Returns, RestoringAt: stamp(s.Now)}
		return
	}

	other, reading := s.entry(t.TargetRef), s.Readings[t.Balancer]
	failure := reading.Failures[t.Target]
	switch {
	case other.heir:
		settle()
	case other.held:
		// The holder takes the debt over, or lets go, in its own next step.
	case reading.Pending[t.Target]:
		s.Recall = append(s.Recall, t.TargetRef)
	case s.revoked() && !s.isPod && s.node.Exclusion == Ours && reading.Member(t.Target).Health.Registered():
		// The cloud controller can still act on our label, so only a read after the step that takes it off will do.
		if reading.At.After(t.RestoringAt.Time) {
			t.RestoringAt = stamp(s.Now)
		}
	case !reading.At.After(t.RestoringAt.Time) && !reading.Member(t.Target).Health.Registered() && !reading.At.IsZero():
		s.Register = append(s.Register, t.TargetRef)
	case !reading.At.After(t.RestoringAt.Time):
		s.Reads.ask(t.Balancer, latest(s.Now, t.RestoringAt.Add(1)))
	case reading.Missing, reading.Member(t.Target).Health.Registered():
		settle()
	case failure.At.After(t.RestoringAt.Time) && errors.Is(failure.Err, model.ErrInvalidTarget):
		s.note(v1alpha1.ReasonRestoreRejected, fmt.Sprintf("%s was not put back in %s: %v.", t.ID, balancerName(s.balancer(t.Balancer)), failure.Err))
		settle()
	default:
		s.Register = append(s.Register, t.TargetRef)
	}
}

// oursToRestore leaves out a node that is gone or that someone else has excluded, unless no
// controller would ever bring it back; and the address of a pod that goes.
func (s *stepper) oursToRestore(t v1alpha1.TargetStatus) bool {
	if pod, found := s.podAt(t.ID); t.IsAddress() {
		return found && !pod.Terminating
	}
	return s.node.Name != "" && (s.node.Exclusion != Theirs || s.balancer(t.Balancer).Source.Unowned())
}

// undone reports whether no target is out and the node's label is off.
func (s *stepper) undone() bool {
	holder := s.confirmed() || s.revoked()
	return !holder || (s.isPod || s.node.Exclusion != Ours) &&
		!slices.ContainsFunc(s.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.State != v1alpha1.TargetRestored })
}
