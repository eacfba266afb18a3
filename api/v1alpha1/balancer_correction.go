package v1alpha1

// Correction is what offramp has done about an AWS default that cuts requests, or why it has not.
type Correction struct {
	// +required
	State CorrectionState `json:"state"`
	// +required
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
	// Changes is what a cleanup would undo.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Changes []Change `json:"changes,omitempty"`
}

// CorrectionState says how far a correction has come.
// +kubebuilder:validation:Enum=Pending;Corrected;Declared;Skipped;Refused;GivenUp
type CorrectionState string

const (
	// CorrectionPending has not been made yet, or AWS does not show it yet.
	CorrectionPending CorrectionState = "Pending"
	// CorrectionMade has been read back from AWS.
	CorrectionMade CorrectionState = "Corrected"
	// CorrectionDeclared is not made, because the Service has a value of its own.
	CorrectionDeclared CorrectionState = "Declared"
	// CorrectionSkipped is not made, because it would not last, or would change something else too.
	CorrectionSkipped CorrectionState = "Skipped"
	// CorrectionRefused was refused by IAM, RBAC or an admission policy.
	CorrectionRefused CorrectionState = "Refused"
	// CorrectionGivenUp was reverted too often.
	CorrectionGivenUp CorrectionState = "GivenUp"
)

// Change is one attribute of a target group, or one annotation of a Service.
type Change struct {
	// +required
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key"`
	// From is left out where there was no value.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	From string `json:"from,omitempty"`
	// +required
	// +kubebuilder:validation:MaxLength=63
	To string `json:"to"`
}

// What a correction writes.
const (
	// DrainingAnnotation on a Service has the cloud controller turn a Classic balancer's connection draining on.
	DrainingAnnotation = "service.beta.kubernetes.io/aws-load-balancer-connection-draining-enabled"
	// TerminationAttribute has an NLB reset the connections of a target that fails its check.
	TerminationAttribute = "target_health_state.unhealthy.connection_termination.enabled"
	// IntervalAttribute is how long those connections last otherwise.
	IntervalAttribute = "target_health_state.unhealthy.draining_interval_seconds"
)

// CorrectionsName is that of the ConfigMap, in offramp's namespace, with the values from before each correction.
const CorrectionsName = "offramp-corrections"

// The reasons of a correction's Events.
const (
	ReasonBalancerCorrected    Reason = "BalancerCorrected"
	ReasonBalancerNotCorrected Reason = "BalancerNotCorrected"
	ReasonCorrectionUndone     Reason = "CorrectionUndone"
	ReasonCorrectionNotUndone  Reason = "CorrectionNotUndone"
)

// Thwarted reports whether offramp would make the correction, and cannot.
func (c *Correction) Thwarted() bool {
	return c != nil && (c.State == CorrectionRefused || c.State == CorrectionGivenUp)
}

// Excuse is a sentence on why a balancer still cuts requests, with a space before it; or nothing.
func (c *Correction) Excuse() string {
	if c == nil || c.State == CorrectionMade {
		return ""
	}
	return " " + c.Message
}
