package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Exposure is what observe mode saw of a departure that it did not protect.
type Exposure struct {
	// StoppedAt is when the subject stopped serving, as far as the cluster shows that.
	// +optional
	StoppedAt *metav1.MicroTime `json:"stoppedAt,omitempty"`
	// Targets has those that were healthy until then.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2048
	Targets []ExposedTarget `json:"targets,omitempty"`
	// Seconds is for how long after StoppedAt some balancer still counted a target as healthy.
	// It is final once the departure is Done.
	// +optional
	Seconds int32 `json:"seconds"`
}

// ExposedTarget is one target that nobody took out in time.
type ExposedTarget struct {
	TargetRef `json:",inline"`
	// Until is when it was first seen not to be healthy, or another pod took it over.
	// +optional
	Until *metav1.MicroTime `json:"until,omitempty"`
}
