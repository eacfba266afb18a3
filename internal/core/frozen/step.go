package frozen

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// Instance is what is observed only for a node that offramp drains itself.
type Instance struct {
	// Hook is set while our lifecycle hook holds the instance.
	Hook *v1alpha1.LifecycleHook
	Pods []Resident
	// PodsErr is why the pods could not be listed. That is not the same as no pods.
	PodsErr error
	// Ended has the node's pods that have ended, and are still there.
	Ended map[types.UID]v1alpha1.Outcome
	// Relatives has those of Awaited that could be listed.
	Relatives map[Kin][]Relative
}

// Step is one departure's next move. Store Status first, then set Marks, then
// do the rest: whatever is changed has then been recorded.
type Step struct {
	Status v1alpha1.DepartureStatus
	// News has what this step adds to the timeline.
	News  []v1alpha1.Moment
	Marks Marks

	Deregister, Register []v1alpha1.TargetRef
	// Recall has those whose deregistration is not wanted any more, and may still be waiting.
	Recall []v1alpha1.TargetRef
	// Patience is how long the deregistrations may wait to share their calls with those of others.
	Patience model.BatchWindow
	Evict    []Eviction
	// Request has the node's ingress pods that are to get a cause of their own, with the node's deadline.
	Request []Pod
	// Delete is for the departure's own pod, if its controller still wants that.
	Delete       bool
	CompleteHook bool

	Reads Reads
	// Wake is when to look again if nothing else happens. Zero is never.
	Wake time.Time
}

// stepper builds a Step. departure stays as it was stored.
type stepper struct {
	ledger
	subject
	Step
	departure *v1alpha1.Departure
	instance  Instance

	// mayLeave is set once a node's targets may all be deregistered now.
	mayLeave bool
}

// Next decides what an unfinished departure does now. Where NeedsCurrent says
// so, w.Departures must not come from a cache.
func Next(w World, d *v1alpha1.Departure, instance Instance) Step {
	s := stepper{
		ledger: w.ledger(d.Name, v1alpha1.FloorOne), subject: w.subject(d),
		Step:      Step{Status: *d.Status.DeepCopy(), Reads: Reads{}},
		departure: d, instance: instance,
	}
	if w.OnlyObserved(d) {
		s.observe()
		return s.Step
	}
	s.Status.Exposure = nil
	s.describe()
	s.allowCatchUp()
	s.reviewClaim()
	s.moveTargets()
	s.endRevocation()
	s.requestPods()
	s.recordPods()
	s.moveTurn()
	s.evictions()
	s.release()
	s.judge()
	s.report()
	s.marks()
	return s.Step
}

func (s *stepper) describe() {
	status := &s.Status
	status.ObservedGeneration = s.departure.Generation
	// A pod can outlast its Node.
	if s.present {
		status.NodeName, status.InstanceID = cmp.Or(s.node.Name, s.pod.NodeName), cmp.Or(s.node.InstanceID, status.InstanceID)
	}
	if status.Hook == nil && Evicts(s.departure) {
		status.Hook = s.instance.Hook
	}
	if doom := s.doom(); s.present {
		if status.HardDeadline = nil; doom.hard {
			status.HardDeadline = &metav1.Time{Time: doom.at}
		}
	}
	status.Deadline = nil
	if deadline := Deadline(s.departure); !deadline.IsZero() {
		status.Deadline = &metav1.Time{Time: deadline}
	}
}

func (s *stepper) reviewClaim() {
	status := &s.Status
	switch {
	case s.confirmed() && s.present && !wanted(s.departure):
		s.revoke(v1alpha1.ReasonWithdrawn, "No cause is left, so everything is being put back.")
	case claimIs(status.Claim, v1alpha1.ClaimProposed) && !s.applies(s.departure):
		// Nothing was done under a proposal, and nobody would confirm or retract this one.
		status.Claim, status.Targets = nil, nil
	}
}

func (s *stepper) confirmed() bool { return claimIs(s.Status.Claim, v1alpha1.ClaimConfirmed) }
func (s *stepper) revoked() bool   { return claimIs(s.Status.Claim, v1alpha1.ClaimRevoked) }
func (s *stepper) refused() bool   { return claimIs(s.Status.Claim, v1alpha1.ClaimRefused) }

func (s *stepper) revoke(reason v1alpha1.Reason, message string) {
	claim := s.claim(v1alpha1.ClaimRevoked, reason, message)
	s.Status.Claim, s.Status.Release, s.Status.GateOpenedAt = &claim, nil, nil
}

// endRevocation sends a departure that is still wanted back to the queue.
func (s *stepper) endRevocation() {
	// The revocation must have been stored, or its label would never be taken off.
	if !claimIs(s.departure.Status.Claim, v1alpha1.ClaimRevoked) || !s.undone() || !wanted(s.departure) || !s.present {
		return
	}
	s.Status.Claim, s.Status.Targets = nil, nil
}

func (s *stepper) wakeAt(at time.Time) {
	if at.After(s.Now) {
		s.Wake = earliest(s.Wake, at)
	}
}

func (s *stepper) note(reason v1alpha1.Reason, message string) {
	s.News = append(s.News, s.moment(reason, message))
}

// HookCompleted is the step after Auto Scaling has taken the completion of our hook.
func HookCompleted(d *v1alpha1.Departure, now time.Time) Step {
	s := stepper{ledger: ledger{World: &World{Now: now}}, Step: Step{Status: *d.Status.DeepCopy()}}
	s.Status.Hook.CompletedAt = stamp(now)
	s.note(v1alpha1.ReasonHookCompleted, "The lifecycle hook is completed, so Auto Scaling can terminate the instance.")
	s.extendTimeline()
	return s.Step
}
