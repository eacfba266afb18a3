package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Departure is one node or one pod on its way out of its load balancers.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.subject.kind`
// +kubebuilder:printcolumn:name="Subject",type=string,JSONPath=`.spec.subject.name`
// +kubebuilder:printcolumn:name="Cause",type=string,JSONPath=`.status.cause`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Verdict",type=string,JSONPath=`.status.verdict`
// +kubebuilder:printcolumn:name="Deadline",type=string,JSONPath=`.status.deadline`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
type Departure struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec DepartureSpec `json:"spec"`
	// +optional
	Status DepartureStatus `json:"status,omitzero"`
}

// DepartureList is a list of Departures.
//
// +kubebuilder:object:root=true
type DepartureList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Departure `json:"items"`
}

// DepartureSpec says what leaves, and why.
type DepartureSpec struct {
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the subject cannot be changed"
	Subject Subject `json:"subject"`

	// Causes are the standing reasons to leave. With none left, the departure is undone.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Causes []Cause `json:"causes,omitempty"`

	// ExtendedUntil moves every earlier ceiling to this time, or to its cause's limit.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$`
	ExtendedUntil *metav1.Time `json:"extendedUntil,omitempty"`
}

// SubjectKind is the kind of object that leaves.
// +kubebuilder:validation:Enum=Node;Pod
type SubjectKind string

// The kinds of subject.
const (
	SubjectNode SubjectKind = "Node"
	SubjectPod  SubjectKind = "Pod"
)

// Subject names the node or pod that leaves.
// +kubebuilder:validation:XValidation:rule="(self.kind == 'Pod') == has(self.__namespace__)",message="a Pod needs a namespace, and a Node has none"
type Subject struct {
	// +required
	Kind SubjectKind `json:"kind"`
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// UID tells the subject from a later object of the same name.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	UID types.UID `json:"uid"`
}

// CauseType names a cause. It is a key and a label: what a cause does follows
// from its other fields, so readers must accept types that they do not know.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[A-Z][A-Za-z0-9]*$`
type CauseType string

// The causes that offramp finds by itself, and that of offramp drain.
const (
	CauseCordon        CauseType = "Cordon"
	CauseEviction      CauseType = "Eviction"
	CauseRollout       CauseType = "Rollout"
	CauseTermination   CauseType = "Termination"
	CauseLifecycleHook CauseType = "LifecycleHook"
	CauseAutoscaler    CauseType = "Autoscaler"
	CauseKarpenter     CauseType = "Karpenter"
	CauseNodeDeletion  CauseType = "NodeDeletion"
	CauseTaint         CauseType = "Taint"
	CauseSpot          CauseType = "Spot"
	CauseMaintenance   CauseType = "Maintenance"
	CauseRebalance     CauseType = "Rebalance"
	CauseShutdown      CauseType = "Shutdown"
	CauseInstanceGone  CauseType = "InstanceGone"
	CauseManual        CauseType = "Manual"
	CauseNodeRemoval   CauseType = "NodeRemoval"
	CauseNodeChosen    CauseType = "NodeChosen"
)

// FloorClass says how much of a balancer must stay healthy for a cause.
// +kubebuilder:validation:Enum=All;Half;One
type FloorClass string

const (
	// FloorAll is for an early hint. It takes nothing out, but has a hold ready.
	FloorAll FloorClass = "All"
	// FloorHalf is for a subject that may yet stay, such as a cordoned node.
	FloorHalf FloorClass = "Half"
	// FloorOne is for a subject that is really being removed.
	FloorOne FloorClass = "One"
)

// Evictor says who moves a node's pods.
// +kubebuilder:validation:Enum=Remover;Offramp
type Evictor string

// The evictors.
const (
	EvictorRemover Evictor = "Remover"
	EvictorOfframp Evictor = "Offramp"
)

// Cause is one reason for a departure.
// +kubebuilder:validation:XValidation:rule="self.floor != 'One' || has(self.ceiling)",message="a cause with floor One needs a ceiling, so that its hold ends"
type Cause struct {
	// +required
	Type CauseType `json:"type"`

	// The patterns keep out spellings that the API server accepts and Go cannot
	// read. One such object would stop every list of Departures.

	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$`
	Since metav1.Time `json:"since"`
	// Ceiling is when this cause's hold ends, whatever has happened by then.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$`
	Ceiling *metav1.Time `json:"ceiling,omitempty"`
	// Limit is when the remover stops waiting, if it ever does. No extension goes past it.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$`
	Limit *metav1.Time `json:"limit,omitempty"`
	// PostponedAt is up to when the ceiling allows for the time that a PodDisruptionBudget has blocked the departure.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$`
	PostponedAt *metav1.Time `json:"postponedAt,omitempty"`
	// GateBy is when the gate opens for a remover that would give up by the ceiling. A stop hook can wait on.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$`
	GateBy *metav1.Time `json:"gateBy,omitempty"`
	// FinishBy is how long past the ceiling offramp may hold a node that it drains, for the pods of
	// the namespaces that are allowed long jobs.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$`
	FinishBy *metav1.Time `json:"finishBy,omitempty"`
	// +required
	Floor FloorClass `json:"floor"`
	// Evictor is Remover if left out.
	// +optional
	Evictor Evictor `json:"evictor,omitempty"`
	// Controller is the UID of a workload controller that keeps asking to delete
	// the pod. The pod is latched as its choice, and it is told when to ask again.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	Controller types.UID `json:"controller,omitempty"`
	// GraceSeconds is the grace period that an evictor asks for, where that is shorter than the pod's own. The stop
	// hook may then be cut short, so the gate holds the pod to the end.
	// +optional
	GraceSeconds int64 `json:"graceSeconds,omitempty"`
	// WithNode is set on a pod's cause that stands for as long as its node is being removed.
	// +optional
	WithNode bool `json:"withNode,omitempty"`
}

// Finished reports whether the departure has ended. A finished one never reopens.
func (d *Departure) Finished() bool {
	return d.Status.Phase == PhaseDone || d.Status.Phase == PhaseCancelled
}

// Open reports whether the departure can still take causes.
func (d *Departure) Open() bool {
	return !d.Finished() && d.DeletionTimestamp == nil
}

// Cause returns the cause of the given type, or nil.
func (d *Departure) Cause(causeType CauseType) *Cause {
	for i := range d.Spec.Causes {
		if d.Spec.Causes[i].Type == causeType {
			return &d.Spec.Causes[i]
		}
	}
	return nil
}
