package v1alpha1

import (
	"crypto/sha256"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Witness asks the agent on a node to watch the traffic of one Departure's targets, and has its reports.
// It has the Departure's name, and exists only for as long as a target is watched.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name="Reported",type=date,JSONPath=`.status.at`
// +kubebuilder:printcolumn:name="Problem",type=string,JSONPath=`.status.problem`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Witness struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec WitnessSpec `json:"spec"`
	// +optional
	Status WitnessStatus `json:"status,omitzero"`
}

// WitnessList is a list of Witnesses.
//
// +kubebuilder:object:root=true
type WitnessList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Witness `json:"items"`
}

// WitnessNodeLabel lets an agent watch only its own node's Witnesses. Its value is from WitnessNode.
const WitnessNodeLabel = "offramp.dev/witness-node"

// WitnessNode fits a node's name into a label's value.
func WitnessNode(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x", sum[:16])
}

const (
	// ReportInterval is the longest that an agent goes without reporting on a Witness.
	ReportInterval = 10 * time.Second
	// ShortestSilence is how long a target must have been watched with no traffic before that means anything.
	ShortestSilence = 3 * time.Second
)

// WitnessSpec is the leader's to write.
type WitnessSpec struct {
	// +required
	// +kubebuilder:validation:MaxLength=253
	NodeName string `json:"nodeName"`
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2048
	Watches []Watch `json:"watches"`
}

// Watch says how to tell one target's traffic from all else that reaches its node.
type Watch struct {
	TargetRef `json:",inline"`
	// Address and Ports are where the balancer sends to.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Address string `json:"address"`
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Ports []int32 `json:"ports"`
	// From has the balancer's own addresses, where the cluster's callers use the same port.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	From []string `json:"from,omitempty"`
	// PublicOnly leaves those callers out where the balancer keeps its clients' addresses.
	// +optional
	PublicOnly bool `json:"publicOnly,omitempty"`

	// CountsNew is set if a new connection that sends data is traffic, since no health check would.
	// +optional
	CountsNew bool `json:"countsNew,omitempty"`
	// CountsReuse is set if data on a connection that has been open for a while is traffic.
	// +optional
	CountsReuse bool `json:"countsReuse,omitempty"`
	// Checks is how many health checks are expected on these ports in each CheckSeconds.
	// +optional
	Checks int32 `json:"checks,omitempty"`
	// +optional
	CheckSeconds int32 `json:"checkSeconds,omitempty"`

	// Due is when the leader next needs a report.
	// +optional
	Due *metav1.MicroTime `json:"due,omitempty"`
	// StoppedAt is when the node or pod was let go.
	// +optional
	StoppedAt *metav1.MicroTime `json:"stoppedAt,omitempty"`
}

// WitnessStatus is the agent's to write. The patterns keep one node from storing what no reader could list.
type WitnessStatus struct {
	// At is when the counters were read.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$`
	At *metav1.MicroTime `json:"at,omitempty"`
	// Problem is why a watch has no report.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Problem string `json:"problem,omitempty"`
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2048
	Reports []Report `json:"reports,omitempty"`
}

// Report is what the agent has seen of one watch.
type Report struct {
	TargetRef `json:",inline"`
	// Since is when it began to count.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$`
	Since metav1.MicroTime `json:"since"`
	// Sighted is set if the kernel then knew of connections to the target, open or lately closed.
	// +optional
	Sighted bool `json:"sighted,omitempty"`
	// Arrivals counts the traffic since then.
	// +optional
	Arrivals int64 `json:"arrivals,omitempty"`
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$`
	LastTrafficAt *metav1.MicroTime `json:"lastTrafficAt,omitempty"`
	// PauseMillis is the longest gap between the last few arrivals.
	// +optional
	PauseMillis int32 `json:"pauseMillis,omitempty"`

	// Open is how many connections were open at CountedAt. EmptyCounts is how many counts in a row have found none.
	// +optional
	Open int32 `json:"open,omitempty"`
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$`
	CountedAt *metav1.MicroTime `json:"countedAt,omitempty"`
	// +optional
	EmptyCounts int32 `json:"emptyCounts,omitempty"`

	// These are left out until the watch has its StoppedAt.
	// +optional
	OpenAtStop *int32 `json:"openAtStop,omitempty"`
	// +optional
	ArrivedAfterStop *int32 `json:"arrivedAfterStop,omitempty"`
}

// EmptySince reports whether two counts in a row have found no connection open, the later not before a time.
func (r *Report) EmptySince(at time.Time) bool {
	return r.EmptyCounts >= 2 && r.CountedAt != nil && !r.CountedAt.Time.Before(at)
}
