package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// History sums up those Departures of one workload's pods for which there is no room any more.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec.namespace`
// +kubebuilder:printcolumn:name="Workload",type=string,JSONPath=`.spec.workload`
// +kubebuilder:printcolumn:name="Through",type=string,JSONPath=`.spec.through`
type History struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec HistorySpec `json:"spec"`
}

// HistoryList is a list of Histories.
//
// +kubebuilder:object:root=true
type HistoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []History `json:"items"`
}

// HistorySpec is written by offramp.
type HistorySpec struct {
	// +required
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// Workload is as in deployment/cart. It is empty for the namespace's pods that have none.
	// +optional
	// +kubebuilder:validation:MaxLength=320
	Workload string `json:"workload,omitempty"`
	// Through is when the last Departure finished that is counted here.
	// +required
	Through metav1.MicroTime `json:"through"`
	// Summaries has the oldest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=200
	Summaries []Summary `json:"summaries,omitempty"`
}

// MaxSummaries is as in the CRD.
const MaxSummaries = 200

// Summary stands for Departures that had one cause and followed each other closely, as those of a rollout do.
type Summary struct {
	// Cause is empty where summaries with different causes had to be joined.
	// +optional
	Cause CauseType `json:"cause,omitempty"`
	// +required
	StartedAt metav1.Time `json:"startedAt"`
	// +required
	FinishedAt metav1.Time `json:"finishedAt"`
	// +required
	Departures int32 `json:"departures"`
	// AtRisk and Cancelled count the Departures with those verdicts. The others were Clean.
	// +optional
	AtRisk int32 `json:"atRisk,omitempty"`
	// +optional
	Cancelled int32 `json:"cancelled,omitempty"`
	// Risk is that of the first that was AtRisk.
	// +optional
	Risk *Moment `json:"risk,omitempty"`
	// ArrivedAfterStop adds up the receipts that have that count.
	// +optional
	ArrivedAfterStop *int32 `json:"arrivedAfterStop,omitempty"`
}
