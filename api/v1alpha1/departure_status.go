package v1alpha1

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Phase is the step that a departure has reached.
// +kubebuilder:validation:Enum=Waiting;Deregistering;Draining;Evicting;Released;Done;Cancelled
type Phase string

// The phases, in order.
const (
	PhaseWaiting       Phase = "Waiting"
	PhaseDeregistering Phase = "Deregistering"
	PhaseDraining      Phase = "Draining"
	PhaseEvicting      Phase = "Evicting"
	PhaseReleased      Phase = "Released"
	PhaseDone          Phase = "Done"
	PhaseCancelled     Phase = "Cancelled"
)

// Verdict says how a departure went for the requests.
// +kubebuilder:validation:Enum=Clean;AtRisk;Cancelled
type Verdict string

const (
	// VerdictClean is for a pod that stopped, or a drain that completed, with no sign that a request was lost.
	VerdictClean Verdict = "Clean"
	// VerdictAtRisk is for a departure during which requests may have been lost.
	VerdictAtRisk Verdict = "AtRisk"
	// VerdictCancelled is for one that was called off before a pod had stopped or a drain had completed.
	VerdictCancelled Verdict = "Cancelled"
)

// DepartureStatus is what the leader has seen and done.
type DepartureStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +optional
	Phase Phase `json:"phase,omitempty"`
	// +optional
	PhaseSince *metav1.MicroTime `json:"phaseSince,omitempty"`
	// Cause is the one that says most of why the subject leaves. It outlasts the causes' withdrawal.
	// +optional
	Cause CauseType `json:"cause,omitempty"`
	// Reason is what the departure waits for or, once it has finished, its outcome.
	// +optional
	Reason Reason `json:"reason,omitempty"`
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Message string `json:"message,omitempty"`
	// Deadline is when every hold ends at the latest. Only a long job can keep a node past it.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`

	// HardDeadline is when AWS takes the instance, whatever we do. It is read from the Node's notices.
	// +optional
	HardDeadline *metav1.Time `json:"hardDeadline,omitempty"`

	// NodeName is the node that leaves, or the one that runs the pod that leaves.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	NodeName string `json:"nodeName,omitempty"`
	// InstanceID is that node's EC2 instance, read from its providerID.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	InstanceID string `json:"instanceID,omitempty"`

	// Workload is that of a pod, as in deployment/cart.
	// +optional
	// +kubebuilder:validation:MaxLength=320
	Workload string `json:"workload,omitempty"`

	// Claim is for every balancer that is not in Balancers.
	// +optional
	Claim *Claim `json:"claim,omitempty"`
	// Balancers has those that a granted claim leaves out, each with the state of its own claim.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	Balancers []BalancerClaim `json:"balancers,omitempty"`
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2048
	Targets []TargetStatus `json:"targets,omitempty"`
	// PutBackAt is when the targets last had to be put back, because a balancer had too few others.
	// +optional
	PutBackAt *metav1.MicroTime `json:"putBackAt,omitempty"`
	// +optional
	Hook *LifecycleHook `json:"hook,omitempty"`
	// +optional
	Turn *Turn `json:"turn,omitempty"`
	// +optional
	CatchUp *CatchUp `json:"catchUp,omitempty"`
	// Exposure is set, in place of a claim, where offramp only observes.
	// +optional
	Exposure *Exposure `json:"exposure,omitempty"`
	// Pods has those of a node that offramp drains itself.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Pods []PodRecord `json:"pods,omitempty"`

	// Replacement is a pod that would take over from the held one, but cannot start.
	// +optional
	Replacement *StuckPod `json:"replacement,omitempty"`
	// Outage is set while the hold is heading for one.
	// +optional
	Outage *ExpectedOutage `json:"outage,omitempty"`

	// IsolatedAt is when offramp began to take a pod that cannot wait by itself out of its Services.
	// +optional
	IsolatedAt *metav1.MicroTime `json:"isolatedAt,omitempty"`
	// GateOpenedAt is when the pod's eviction or deletion was first allowed. Its
	// stop hook may go on waiting after that.
	// +optional
	GateOpenedAt *metav1.MicroTime `json:"gateOpenedAt,omitempty"`
	// Release says when and why the last hold was ended.
	// +optional
	Release *Moment `json:"release,omitempty"`
	// StoppedAt is when the pod was told to stop or went, or the node was left to its remover.
	// +optional
	StoppedAt *metav1.MicroTime `json:"stoppedAt,omitempty"`
	// +optional
	FinishedAt *metav1.MicroTime `json:"finishedAt,omitempty"`

	// Verdict says whether requests may have been lost. Every finished departure has one. AtRisk is final.
	// +optional
	Verdict Verdict `json:"verdict,omitempty"`
	// Risk says when and why the verdict became AtRisk.
	// +optional
	Risk *Moment `json:"risk,omitempty"`

	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Timeline holds the latest transitions, oldest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Timeline []Moment `json:"timeline,omitempty"`
}

// ExpectedRelease is when the last target is due, or the deadline if that comes first. It is zero
// while that is not known: before every target is leaving, and while pods have yet to be moved.
func (s *DepartureStatus) ExpectedRelease() (at time.Time) {
	if s.Release != nil || slices.ContainsFunc(s.Balancers, BalancerClaim.Awaited) ||
		meta.IsStatusConditionFalse(s.Conditions, ConditionEvicted) {
		return at
	}
	for _, t := range s.Targets {
		switch {
		case t.DueAt == nil:
			return time.Time{}
		case t.DueAt.After(at):
			at = t.DueAt.Time
		}
	}
	if s.Deadline != nil && s.Deadline.Time.Before(at) {
		return s.Deadline.Time
	}
	return at
}

// ClaimState is how far a claim has come.
// +kubebuilder:validation:Enum=Blocked;Proposed;Confirmed;Refused;Revoked
type ClaimState string

const (
	// ClaimBlocked waits for the floor to allow it.
	ClaimBlocked ClaimState = "Blocked"
	// ClaimProposed is written but not yet checked against concurrent claims.
	ClaimProposed ClaimState = "Proposed"
	// ClaimConfirmed allows the targets to be removed.
	ClaimConfirmed ClaimState = "Confirmed"
	// ClaimRefused can never be granted: the subject goes with its targets registered.
	ClaimRefused ClaimState = "Refused"
	// ClaimRevoked is being undone.
	ClaimRevoked ClaimState = "Revoked"
)

// Claim is a departure's right, under the floor, to remove its targets.
type Claim struct {
	// +required
	State  ClaimState `json:"state"`
	Moment `json:",inline"`
}

// Is reports whether there is a claim, in one of the given states.
func (c *Claim) Is(states ...ClaimState) bool { return c != nil && slices.Contains(states, c.State) }

// BalancerClaim is the claim on one balancer that the node or pod cannot leave with the others. It is Blocked, Proposed
// or Refused. Once it is confirmed, it becomes part of the departure's claim.
type BalancerClaim struct {
	// Balancer is left out where it has not been found.
	// +optional
	Balancer BalancerRef `json:"balancer,omitzero"`
	// Service is NAMESPACE/NAME. It is set only in place of Balancer.
	// +optional
	// +kubebuilder:validation:MaxLength=127
	Service string `json:"service,omitempty"`
	Claim   `json:",inline"`
	// Targets has those that are proposed.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Targets []TargetStatus `json:"targets,omitempty"`
}

// Awaited reports whether the departure waits to leave the balancer too.
func (c BalancerClaim) Awaited() bool { return c.State != ClaimRefused }

// Moment is something that happened, and why.
type Moment struct {
	// +required
	At metav1.MicroTime `json:"at"`
	// +required
	Reason Reason `json:"reason"`
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Message string `json:"message,omitempty"`
}

// TargetRef names one target of one balancer, as AWS knows it.
type TargetRef struct {
	// +required
	Balancer BalancerRef `json:"balancer"`
	Target   `json:",inline"`
}

// TargetState is how far one target has come.
// +kubebuilder:validation:Enum=Registered;Draining;Quiet;Drained;Restoring;Restored
type TargetState string

// The states of a departure's target.
const (
	TargetRegistered TargetState = "Registered"
	TargetDraining   TargetState = "Draining"
	TargetQuiet      TargetState = "Quiet"
	TargetDrained    TargetState = "Drained"
	TargetRestoring  TargetState = "Restoring"
	TargetRestored   TargetState = "Restored"
)

// TargetStatus follows one claimed target.
type TargetStatus struct {
	TargetRef `json:",inline"`
	// +required
	State TargetState `json:"state"`
	// Counted is set if the target was capacity, or about to be, when claimed. It stays in
	// the floor's denominator.
	// +optional
	Counted bool `json:"counted,omitempty"`
	// LastInZone is set if cross-zone balancing is off and no other target served the
	// zone. Clients then keep the zone's address for a while, which adds to settle.
	// +optional
	LastInZone bool `json:"lastInZone,omitempty"`
	// Owed is set while an undo would have to register the target again.
	// +optional
	Owed bool `json:"owed,omitempty"`
	// Returns counts how often someone else registered the target in mid-wait.
	// +optional
	Returns int32 `json:"returns,omitempty"`
	// IdleSince is since when the target has been seen failing its health check,
	// with no pod behind it, beside a healthy target.
	// +optional
	IdleSince *metav1.MicroTime `json:"idleSince,omitempty"`
	// DeregisteredAt is when AWS was first seen to report the target as leaving.
	// +optional
	DeregisteredAt *metav1.MicroTime `json:"deregisteredAt,omitempty"`
	// QuietAt is when settle is over, or later if a witness still sees traffic. It may lie ahead.
	// +optional
	QuietAt *metav1.MicroTime `json:"quietAt,omitempty"`
	// +optional
	DrainedAt *metav1.MicroTime `json:"drainedAt,omitempty"`
	// DrainedEarly is set if no connection was left, so that the rest of AWS's draining time was not waited for.
	// +optional
	DrainedEarly bool `json:"drainedEarly,omitempty"`
	// DueAt is when the target is expected to give no more reason to wait. A Classic balancer may drain sooner.
	// +optional
	DueAt *metav1.MicroTime `json:"dueAt,omitempty"`
	// RestoringAt is when the undo began, or last met our exclusion label. Only a later read can show it done.
	// +optional
	RestoringAt *metav1.MicroTime `json:"restoringAt,omitempty"`

	Receipt `json:",inline"`
}

// LeftAt is when settle began. It is zero until then.
func (t TargetStatus) LeftAt() time.Time {
	if left := cmp.Or(t.IdleSince, t.DeregisteredAt); left != nil {
		return left.Time
	}
	return time.Time{}
}

// Undoing reports whether the target is being registered again, or has been.
func (t TargetStatus) Undoing() bool { return t.State == TargetRestoring || t.State == TargetRestored }

// Reached reports whether the target is at least Quiet, or at least Drained.
func (t TargetStatus) Reached(state TargetState) bool {
	return t.State == state || t.State == TargetDrained || t.Undoing()
}

// CatchUp is the time that kube-proxy gets, after an outage of the API server, to learn of a pod's departure.
type CatchUp struct {
	// Until is when kube-proxy is taken to be current again.
	// +required
	Until metav1.MicroTime `json:"until"`
	// Limit is set once the pod has stopped. No further outage moves Until past it.
	// +optional
	Limit *metav1.MicroTime `json:"limit,omitempty"`
}

// LifecycleHook is our Auto Scaling hook, seen holding the instance. It is part
// of the status so that whoever may create a Departure cannot set a hard
// deadline or name an instance.
type LifecycleHook struct {
	// +required
	// +kubebuilder:validation:MaxLength=255
	Group string `json:"group"`
	// +required
	// +kubebuilder:validation:MaxLength=255
	Name string `json:"name"`
	// Cause is why Auto Scaling terminates the instance, in its own words.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Cause string `json:"cause,omitempty"`
	// GroupAtZero is set if the group wants no instance at all, and so launches none in this one's place.
	// +optional
	GroupAtZero bool `json:"groupAtZero,omitempty"`
	// HardDeadline is the earliest time at which the hook's global timeout can end.
	// +required
	HardDeadline metav1.Time `json:"hardDeadline"`
	// +optional
	CompletedAt *metav1.MicroTime `json:"completedAt,omitempty"`
}
