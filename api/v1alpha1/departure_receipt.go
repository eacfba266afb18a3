package v1alpha1

import (
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Receipt is what was seen of one target's traffic. What no witness has seen is left out.
type Receipt struct {
	// LastTrafficAt is when the balancer last sent it a new connection or, where it reuses them, a request.
	// +optional
	LastTrafficAt *metav1.MicroTime `json:"lastTrafficAt,omitempty"`
	// OpenAtStop counts the balancer's connections that were open when the node or pod was let go.
	// +optional
	OpenAtStop *int32 `json:"openAtStop,omitempty"`
	// ArrivedAfterStop counts those that it opened, or tried to open, after that.
	// +optional
	ArrivedAfterStop *int32 `json:"arrivedAfterStop,omitempty"`
	// +optional
	DecidedBy Decider `json:"decidedBy,omitempty"`
	// Witness is left out where none was asked.
	// +optional
	Witness WitnessState `json:"witness,omitempty"`
	// WatchEnded is set once the receipt is final.
	// +optional
	WatchEnded bool `json:"watchEnded,omitempty"`
	// LagMillis is how long the traffic went on after AWS had reported the target as leaving or unhealthy.
	// It is left out where that says nothing of the balancer, as with too little traffic.
	// +optional
	LagMillis *int32 `json:"lagMillis,omitempty"`
}

// Receipts has that of each target, held or only observed.
func (s *DepartureStatus) Receipts() iter.Seq2[TargetRef, Receipt] {
	return func(yield func(TargetRef, Receipt) bool) {
		for _, t := range s.Targets {
			if !yield(t.TargetRef, t.Receipt) {
				return
			}
		}
		for i := 0; s.Exposure != nil && i < len(s.Exposure.Targets); i++ {
			if t := s.Exposure.Targets[i]; !yield(t.TargetRef, t.Receipt) {
				return
			}
		}
	}
}

// ArrivedAfterStop is the sum over its targets. seen is false if no witness has counted.
func (s *DepartureStatus) ArrivedAfterStop() (connections int, seen bool) {
	for _, receipt := range s.Receipts() {
		if receipt.ArrivedAfterStop != nil {
			connections, seen = connections+int(*receipt.ArrivedAfterStop), true
		}
	}
	return connections, seen
}

// Decider is what set the end of the wait for a target.
// +kubebuilder:validation:Enum=Evidence;Timer
type Decider string

const (
	// DecidedByEvidence is for a wait that a witness made longer or shorter.
	DecidedByEvidence Decider = "Evidence"
	// DecidedByTimer is for any other.
	DecidedByTimer Decider = "Timer"
)

// WitnessState says whether the agent's reports count. Readers must accept new ones.
// +kubebuilder:validation:MaxLength=63
type WitnessState string

// The states of a witness. With any but Seeing, the timers apply.
const (
	WitnessSeeing WitnessState = "Seeing"
	// WitnessBlind has seen none of the target's traffic: there is none, or it bypasses the node's netfilter.
	WitnessBlind WitnessState = "Blind"
	// WitnessStale has stopped reporting, and WitnessMissing never has.
	WitnessStale   WitnessState = "Stale"
	WitnessMissing WitnessState = "Missing"
	// WitnessFailed may not, or cannot, read the kernel's tables.
	WitnessFailed WitnessState = "Failed"
)
