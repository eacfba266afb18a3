package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Exposure is what observe mode saw of a departure that it did not protect.
type Exposure struct {
	// StoppedAt is when the subject stopped serving, as far as the cluster shows that.
	// +optional
	StoppedAt *metav1.MicroTime `json:"stoppedAt,omitempty"`
	// Targets has those that were in use until then.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2048
	Targets []ExposedTarget `json:"targets,omitempty"`
	// Seconds is for how long after StoppedAt some balancer still sent to a target or, with no witness, may have.
	// It is final once the departure is Done.
	// +optional
	Seconds int32 `json:"seconds"`
	// Unknown is set if the targets of some balancer could not be told, so that Seconds may be too low.
	// +optional
	Unknown bool `json:"unknown,omitempty"`
}

// Witnessed reports whether Seconds was measured for every target, and not worked out from the timers.
func (e *Exposure) Witnessed() bool {
	timed := func(t ExposedTarget) bool { return t.DecidedBy != DecidedByEvidence }
	return len(e.Targets) > 0 && !slices.ContainsFunc(e.Targets, timed)
}

// ExposedTarget is one target that nobody took out in time.
type ExposedTarget struct {
	TargetRef `json:",inline"`
	// LeftAt is when it was first seen not to be healthy.
	// +optional
	LeftAt *metav1.MicroTime `json:"leftAt,omitempty"`
	// Until is one settle after that, or when another pod took it over.
	// +optional
	Until *metav1.MicroTime `json:"until,omitempty"`

	Receipt `json:",inline"`
}
