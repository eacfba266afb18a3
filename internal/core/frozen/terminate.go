package frozen

import (
	"errors"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// maxReturns is how often a pod's target may be registered again before we stop relying on its deregistration.
const maxReturns = 2

// stopHookCanWait reports whether the rest of the wait can be spent terminating,
// so that the replacement starts meanwhile.
func (s *stepper) stopHookCanWait() bool {
	if !s.pod.Hooked || !s.confirmed() || !s.absentElsewhere() {
		return false
	}
	// A node's wait for its claim can outlast the stop hook's cap, and so can draining, and kube-proxy's catching up.
	if node := s.awaitedNode(); node != nil && node.Status.Phase != v1alpha1.PhaseDraining || s.awaitsCatchUp() {
		return false
	}
	return s.leavesByTerminating() || !slices.ContainsFunc(s.Status.Targets, func(t v1alpha1.TargetStatus) bool {
		b := s.balancer(t.Balancer)
		harmless := t.DeregisteredAt != nil && s.point(b, s.subject) == v1alpha1.TargetQuiet && !cutAtTermination(b, s.node)
		return !s.finishedWith(t) && !s.fallsBack(t) && !harmless
	})
}

// leavesByTerminating reports whether the pod's targets are best left in until it terminates. The
// owner of an address registers it again at every change of endpoints, for as long as the pod is Ready.
func (s *stepper) leavesByTerminating() bool {
	return s.pod.Hooked && !s.pod.Terminating && !slices.ContainsFunc(s.Status.Targets, func(t v1alpha1.TargetStatus) bool {
		b := s.balancer(t.Balancer)
		return !b.byAddress() || b.Source.Unowned() || s.point(b, s.subject) != v1alpha1.TargetQuiet
	})
}

// terminationRemoves reports whether a pod can wait in its stop hook for its target to go out of use with
// no help from us. An address is removed by its owner, and kube-proxy fails the health check of a node.
func (s *stepper) terminationRemoves(b Balancer) bool {
	return s.pod.Hooked && !b.Source.Unowned() && (b.byAddress() || !s.node.SkipsTerminating)
}

// fallsBack reports whether a pod has to terminate for a target to leave. At the gate it would stay in use for good.
func (s *stepper) fallsBack(t v1alpha1.TargetStatus) bool {
	return s.terminationRemoves(s.balancer(t.Balancer)) && (t.Returns >= maxReturns || s.writeRefused(t))
}

// futile reports whether nothing can take a target out any more, so that waiting for it only blocks the remover.
func (s *stepper) futile(t v1alpha1.TargetStatus) bool {
	b := s.balancer(t.Balancer)
	return s.writeRefused(t) && t.IdleSince == nil && (s.isPod && !s.terminationRemoves(b) || !s.isPod && !b.obeysLabel())
}

func (s *stepper) writeRefused(t v1alpha1.TargetStatus) bool {
	return t.DeregisteredAt == nil && !undoing(t) && refusal(s.writeFailure(t))
}

// refusal reports whether a call will fail again however often it is repeated.
func refusal(err error) bool {
	return errors.Is(err, model.ErrDenied) || errors.Is(err, model.ErrCredentials)
}

// writeFailure returns why AWS did not take the latest write under this claim.
func (s *stepper) writeFailure(t v1alpha1.TargetStatus) error {
	if failure := s.Readings[t.Balancer].Failures[t.Target]; failure.At.After(s.Status.Claim.At.Time) {
		return failure.Err
	}
	return nil
}

// longTerminating reports whether kube-proxy, and any cache, has heard of a pod's termination.
func (w *World) longTerminating(pod Pod) bool {
	// The API server rounds the time down.
	return pod.Terminating && !w.Now.Before(pod.TerminatingSince.Add(w.Settings.StopHook.KubeProxyLag+time.Second))
}
