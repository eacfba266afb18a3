package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Turn is a node's time for moving its pods. Only so many nodes have one at once.
type Turn struct {
	// +required
	StartedAt metav1.MicroTime `json:"startedAt"`
	// EndedAt is when the pods were Ready elsewhere, or the deadline came.
	// +optional
	EndedAt *metav1.MicroTime `json:"endedAt,omitempty"`
}

// Running reports whether there is a turn, and it has not ended.
func (t *Turn) Running() bool { return t != nil && t.EndedAt == nil }

// Outcome is how a pod ended. Readers must accept new ones.
// +kubebuilder:validation:MaxLength=63
type Outcome string

// The outcomes.
const (
	// OutcomeFinished is a pod that succeeded.
	OutcomeFinished Outcome = "Finished"
	// OutcomeFailed is one that failed by itself.
	OutcomeFailed Outcome = "Failed"
	// OutcomeStopped is one that was told to stop, and exited within its grace period.
	OutcomeStopped Outcome = "Stopped"
	// OutcomeOutOfTime is one that was not seen to exit before its grace period ended.
	OutcomeOutOfTime Outcome = "OutOfTime"
	// OutcomeCutOff is one that still ran when its node went.
	OutcomeCutOff Outcome = "CutOff"
	// OutcomeGone is one that someone else removed, between two looks.
	OutcomeGone Outcome = "Gone"
)

// PodRecord is what became of one pod of a node that offramp drained.
type PodRecord struct {
	// +required
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	UID types.UID `json:"uid"`
	// LongJob is set if it was left to run to its end.
	// +optional
	LongJob bool `json:"longJob,omitempty"`
	// Replacements is a label selector for the pods that take its place, if it was Ready and any will.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Replacements string `json:"replacements,omitempty"`

	// ToldToStopAt is when it was evicted or deleted, by anyone. GraceSeconds is how long it then had.
	// +optional
	ToldToStopAt *metav1.Time `json:"toldToStopAt,omitempty"`
	// +optional
	GraceSeconds int64 `json:"graceSeconds,omitempty"`
	// EndedAt is when it was first seen to have ended.
	// +optional
	EndedAt *metav1.Time `json:"endedAt,omitempty"`
	// +optional
	Outcome Outcome `json:"outcome,omitempty"`
}

// StuckPod is one that does not become Ready, in the namespace of the departure's pod.
type StuckPod struct {
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Problem follows its name, as in "is unschedulable".
	// +required
	// +kubebuilder:validation:MaxLength=128
	Problem string `json:"problem"`
	// Scheduler has the scheduler's own words, for one that is unschedulable.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Scheduler string `json:"scheduler,omitempty"`
}

// ExpectedOutage is what comes of a hold unless a replacement starts: the last pod that serves is let go.
type ExpectedOutage struct {
	// +required
	At metav1.Time `json:"at"`
	// Of is the workload that goes down, as in shop/cart.
	// +required
	// +kubebuilder:validation:MaxLength=320
	Of string `json:"of"`
}
