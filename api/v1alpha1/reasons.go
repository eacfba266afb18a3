package v1alpha1

import "slices"

// Condition types.
const (
	// ConditionQuiet is true on a Departure when no new connections arrive.
	ConditionQuiet = "Quiet"
	// ConditionDrained is true on a Departure that is quiet, once connection
	// draining has ended too.
	ConditionDrained = "Drained"
	// ConditionEvicted is true once the pods that offramp must move are gone. It
	// is present only where offramp evicts.
	ConditionEvicted = "Evicted"
	// ConditionPodStopped is true on a node's Departure once one of its pods has been told to stop.
	// It is absent until then.
	ConditionPodStopped = "PodStopped"
	// ConditionObserved is true on a Balancer whose last read succeeded.
	ConditionObserved = "Observed"
)

// Reason is a stable word for programs. Readers must accept new ones.
// +kubebuilder:validation:MaxLength=63
type Reason string

// Why a claim waits.
const (
	ReasonReadingBalancers   Reason = "ReadingBalancers"
	ReasonBalancerUnreadable Reason = "BalancerUnreadable"
	ReasonBalancerNotFound   Reason = "BalancerNotFound"
	ReasonFloorReached       Reason = "FloorReached"
	ReasonAwaitingCapacity   Reason = "AwaitingCapacity"
	ReasonAwaitingTurn       Reason = "AwaitingTurn"
	ReasonDisruptionBudget   Reason = "DisruptionBudget"
	ReasonAwaitingDrain      Reason = "AwaitingDrain"
	ReasonDrainingOff        Reason = "DrainingOff"
)

// Why a claim was granted or taken back.
const (
	ReasonClaimed        Reason = "Claimed"
	ReasonHardDeadline   Reason = "HardDeadline"
	ReasonFloorBroken    Reason = "FloorBroken"
	ReasonGivenUp        Reason = "GivenUp"
	ReasonWithdrawn      Reason = "Withdrawn"
	ReasonTargetsChanged Reason = "TargetsChanged"
)

// What a departure with a claim waits for.
const (
	ReasonDeregistering       Reason = "Deregistering"
	ReasonWriteFailed         Reason = "WriteFailed"
	ReasonSettling            Reason = "Settling"
	ReasonTrafficArriving     Reason = "TrafficArriving"
	ReasonConnectionDraining  Reason = "ConnectionDraining"
	ReasonAwaitingHealthCheck Reason = "AwaitingHealthCheck"
	ReasonAwaitingTermination Reason = "AwaitingTermination"
	ReasonAwaitingNode        Reason = "AwaitingNode"
	ReasonMovingDaemonSetPod  Reason = "MovingDaemonSetPod"
	ReasonIsolated            Reason = "Isolated"
	ReasonIsolating           Reason = "Isolating"
	ReasonEvicting            Reason = "Evicting"
	ReasonLettingFinish       Reason = "LettingFinish"
	ReasonPodsUnreadable      Reason = "PodsUnreadable"
	ReasonRestoring           Reason = "Restoring"
	ReasonWatching            Reason = "Watching"
)

// Why a departure was released.
const (
	ReasonQuiet           Reason = "Quiet"
	ReasonDrained         Reason = "Drained"
	ReasonNoTargets       Reason = "NoTargets"
	ReasonSiblingServes   Reason = "SiblingServes"
	ReasonLastTarget      Reason = "LastTarget"
	ReasonDeadlineReached Reason = "DeadlineReached"
	ReasonSubjectGone     Reason = "SubjectGone"
	ReasonReleasedByHand  Reason = "ReleasedByHand"
	ReasonPaused          Reason = "Paused"
	ReasonNoTraffic       Reason = "NoTraffic"
)

// ForcedReasons are those of a release that did not wait for everything, so that requests may have been dropped.
var ForcedReasons = []Reason{
	ReasonLastTarget, ReasonDeadlineReached, ReasonHardDeadline, ReasonSubjectGone,
	ReasonWriteFailed, ReasonReleasedByHand, ReasonPaused, ReasonNoTraffic, ReasonBalancerNotFound,
}

// Forced reports whether it is one of ForcedReasons.
func (r Reason) Forced() bool { return slices.Contains(ForcedReasons, r) }

// Why a verdict is AtRisk, beside a forced release, DrainingOff and Observed.
const (
	ReasonStoppedEarly    Reason = "StoppedEarly"
	ReasonNoHealthyTarget Reason = "NoHealthyTarget"
	ReasonReturnedEmpty   Reason = "ReturnedEmpty"
	ReasonTargetFailed    Reason = "TargetFailed"
	// ReasonDrainingTimedOut is for a Classic balancer, which then cuts the connections that are left.
	ReasonDrainingTimedOut Reason = "DrainingTimedOut"
	// ReasonTrafficAfterStop is the one that a witness has seen. The others are inferred.
	ReasonTrafficAfterStop Reason = "TrafficAfterStop"
)

// RiskReasons are all those of the verdict AtRisk.
var RiskReasons = slices.Concat(ForcedReasons,
	[]Reason{
		ReasonStoppedEarly, ReasonNoHealthyTarget, ReasonTargetFailed, ReasonReturnedEmpty, ReasonDrainingOff, ReasonObserved,
		ReasonTrafficAfterStop, ReasonDrainingTimedOut,
	})

// What else a timeline or a Kubernetes Event can show.
const (
	ReasonOpened             Reason = "Opened"
	ReasonRegisteredAgain    Reason = "RegisteredAgain"
	ReasonReplacing          Reason = "Replacing"
	ReasonOutageAhead        Reason = "OutageAhead"
	ReasonPodStopped         Reason = "PodStopped"
	ReasonNoStopHook         Reason = "NoStopHook"
	ReasonRestoreRejected    Reason = "RestoreRejected"
	ReasonHookCompleted      Reason = "HookCompleted"
	ReasonDone               Reason = "Done"
	ReasonCancelled          Reason = "Cancelled"
	ReasonPlaceholderRefused Reason = "PlaceholderRefused"
	ReasonInvalidAnnotation  Reason = "InvalidAnnotation"
	ReasonWebhookUnreachable Reason = "WebhookUnreachable"
	ReasonPassedUnchecked    Reason = "PassedUnchecked"
	ReasonCertificateRotated Reason = "CertificateRotated"
)

// The reasons of a departure that offramp only observes: while it lasts, and once it is over.
const (
	ReasonObserving Reason = "Observing"
	ReasonObserved  Reason = "Observed"
)

// Why a node serves, or does not.
const (
	ReasonServing         Reason = "Serving"
	ReasonNodeNotReady    Reason = "NodeNotReady"
	ReasonWarmingUp       Reason = "WarmingUp"
	ReasonDaemonsNotReady Reason = "DaemonsNotReady"
	ReasonNotHealthy      Reason = "NotHealthy"
	ReasonLeaving         Reason = "Leaving"
	// ReasonLaunchedUnfit is the Event for a launch hook that was completed at its limit.
	ReasonLaunchedUnfit Reason = "LaunchedUnfit"
)

// ReasonNotYet is the reason of a false Quiet or Drained condition.
const ReasonNotYet Reason = "NotYet"
