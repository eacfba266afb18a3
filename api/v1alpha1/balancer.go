package v1alpha1

import (
	"net/netip"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Balancer is a Classic Load Balancer, or one target group, that offramp has
// found. offramp writes it; nobody else should.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.kind`
// +kubebuilder:printcolumn:name="Targets",type=string,JSONPath=`.spec.targetType`
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.spec.source`
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec.service.namespace`
// +kubebuilder:printcolumn:name="Service",type=string,JSONPath=`.spec.service.name`
// +kubebuilder:printcolumn:name="Policy",type=string,JSONPath=`.spec.service.trafficPolicy`
// +kubebuilder:printcolumn:name="Healthy",type=integer,JSONPath=`.status.healthy`
// +kubebuilder:printcolumn:name="Settle",type=string,JSONPath=`.spec.applied.settle`
// +kubebuilder:printcolumn:name="Draining",type=integer,JSONPath=`.spec.drainingSeconds`
// +kubebuilder:printcolumn:name="Correction",type=string,JSONPath=`.spec.correction.state`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Balancer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec BalancerSpec `json:"spec"`
	// +optional
	Status BalancerStatus `json:"status,omitzero"`
}

// BalancerList is a list of Balancers.
//
// +kubebuilder:object:root=true
type BalancerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Balancer `json:"items"`
}

// BalancerKind is the kind of AWS load balancer.
// +kubebuilder:validation:Enum=CLB;NLB;ALB
type BalancerKind string

// The kinds of balancer.
const (
	KindCLB BalancerKind = "CLB"
	KindNLB BalancerKind = "NLB"
	KindALB BalancerKind = "ALB"
)

// BalancerRef names a balancer, as AWS knows it.
type BalancerRef struct {
	// +required
	Kind BalancerKind `json:"kind"`
	// ID is a Classic balancer's name, or a target group's ARN.
	// +required
	// +kubebuilder:validation:MaxLength=512
	ID string `json:"id"`
}

// Target is one member of a balancer.
type Target struct {
	// ID is an instance's id or an IP address.
	// +required
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id"`
	// Port is left out on a Classic balancer, where an instance has none.
	// +optional
	Port int32 `json:"port,omitempty"`
}

// IsAddress reports whether the target is a pod's address, and not an instance.
func (t Target) IsAddress() bool {
	_, err := netip.ParseAddr(t.ID)
	return err == nil
}

// CanonicalID gives each address one spelling. IPv6 has many.
func CanonicalID(id string) string {
	if address, err := netip.ParseAddr(id); err == nil {
		return address.String()
	}
	return id
}

// BalancerSpec is how the balancer is set up.
type BalancerSpec struct {
	BalancerRef `json:",inline"`
	// +required
	Source Source `json:"source"`
	// Service is left out where the balancer leads to no Service, but to a host port.
	// +optional
	Service ServiceRef `json:"service,omitzero"`
	// Ports are the instances' ports that get the traffic. They are kept only where there is no Service.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Ports []int32 `json:"ports,omitempty"`
	// TargetType is AWS's word. Only instance and ip targets are taken out.
	// +required
	// +kubebuilder:validation:MaxLength=63
	TargetType string `json:"targetType"`
	// DrainingSeconds is the connection draining timeout or the deregistration
	// delay. It is 0 where draining is off.
	// +required
	DrainingSeconds int32 `json:"drainingSeconds"`
	// UnhealthyAfterSeconds is the longest that the health check takes to call a failing target unhealthy.
	// It is 0 where that is not known.
	// +optional
	UnhealthyAfterSeconds int32 `json:"unhealthyAfterSeconds,omitempty"`
	// CheckSeconds is the time between two health checks, and HealthyChecks how many in a row make a target healthy again.
	// +optional
	CheckSeconds int32 `json:"checkSeconds,omitempty"`
	// +optional
	HealthyChecks int32 `json:"healthyChecks,omitempty"`
	// ResetsUnhealthy is set where a failing health check cuts open connections.
	// +optional
	ResetsUnhealthy bool `json:"resetsUnhealthy,omitempty"`
	// UnhealthyDrainingSeconds is how long an NLB keeps those connections otherwise.
	// +optional
	UnhealthyDrainingSeconds int32 `json:"unhealthyDrainingSeconds,omitempty"`
	// FailOpenBelow is left out where a target group fails open only with no healthy target.
	// +optional
	FailOpenBelow Threshold `json:"failOpenBelow,omitzero"`
	// CrossZoneOff is set where each zone's traffic goes only to that zone's targets.
	// +optional
	CrossZoneOff bool `json:"crossZoneOff,omitempty"`
	// ProxyProtocol is set on a target group that sends it. It is not read of a Classic balancer.
	// +optional
	ProxyProtocol bool `json:"proxyProtocol,omitempty"`
	// Traffic is left out where no witness could count it, as with UDP.
	// +optional
	Traffic *Traffic `json:"traffic,omitempty"`
	// +optional
	Applied Applied `json:"applied,omitzero"`
	// Correction is left out where there is nothing to correct, or the setting correctBalancers is off.
	// +optional
	Correction *Correction `json:"correction,omitempty"`
}

// Threshold is the healthy targets that a target group needs. It has to meet both.
type Threshold struct {
	// +optional
	Targets int32 `json:"targets,omitempty"`
	// Percent is of the registered targets.
	// +optional
	Percent int32 `json:"percent,omitempty"`
}

// Of returns the number for so many registered targets.
func (t Threshold) Of(registered int) int {
	return max(int(t.Targets), (int(t.Percent)*registered+99)/100)
}

// Applied shows which of offramp's settings apply to a balancer, after its Service's annotations.
type Applied struct {
	// Settle is raised by a lag that has been seen to outlast it.
	// +optional
	Settle metav1.Duration `json:"settle,omitzero"`
	// With neither of these, the floor is half.
	// +optional
	FloorTargets int32 `json:"floorTargets,omitempty"`
	// +optional
	FloorPercent int32 `json:"floorPercent,omitempty"`
	// +optional
	NodeReleaseAt string `json:"nodeReleaseAt,omitempty"`
	// +optional
	PodReleaseAt string `json:"podReleaseAt,omitempty"`
}

// The target types whose members are nodes, and pods.
const (
	TargetTypeInstance = "instance"
	TargetTypeIP       = "ip"
)

// Source is what led offramp to a balancer.
// +kubebuilder:validation:Enum=Service;Binding;Group;Settings
type Source string

const (
	// SourceService is the host name in a Service's status.
	SourceService Source = "Service"
	// SourceBinding is a TargetGroupBinding.
	SourceBinding Source = "Binding"
	// SourceGroup is one of the cluster's Auto Scaling groups.
	SourceGroup Source = "Group"
	// SourceSettings is the setting balancers.
	SourceSettings Source = "Settings"
)

// Unowned reports whether no controller keeps the balancer's members, so that the exclusion label means nothing to it.
func (s Source) Unowned() bool { return s == SourceGroup || s == SourceSettings }

// TrafficPolicy is a Service's externalTrafficPolicy.
// +kubebuilder:validation:Enum=Cluster;Local
type TrafficPolicy string

// The traffic policies.
const (
	PolicyCluster TrafficPolicy = "Cluster"
	PolicyLocal   TrafficPolicy = "Local"
)

// ServiceRef is the Service that a balancer leads to.
type ServiceRef struct {
	// +required
	Namespace string `json:"namespace"`
	// +required
	Name string `json:"name"`
	// +required
	UID types.UID `json:"uid"`
	// +required
	TrafficPolicy TrafficPolicy `json:"trafficPolicy"`
	// Balancers is how many stand behind the Service's host name, so that a reader can tell when it has seen them all.
	// +optional
	Balancers int32 `json:"balancers,omitempty"`
}

// Health is a target's state in AWS, in the same words for every kind of balancer.
// +kubebuilder:validation:Enum=Initial;Healthy;Unhealthy;Unknown;Draining;Gone
type Health string

// The states of a member.
const (
	HealthInitial   Health = "Initial"
	HealthHealthy   Health = "Healthy"
	HealthUnhealthy Health = "Unhealthy"
	HealthUnknown   Health = "Unknown"
	HealthDraining  Health = "Draining"
	HealthGone      Health = "Gone"
)

// Registered reports whether a target in this state is a member that is not leaving.
func (h Health) Registered() bool { return h != HealthDraining && h != HealthGone }

// Member is a target and its health.
type Member struct {
	Target `json:",inline"`
	// +required
	Health Health `json:"health"`
	// Shifted is set on a healthy target that a zonal shift keeps new connections from.
	// +optional
	Shifted bool `json:"shifted,omitempty"`
	// Since is when offramp first saw this health. AWS does not say.
	// +required
	Since metav1.Time `json:"since"`
}

// TargetPod is a pod in the namespace of the balancer's Service, and where it runs.
type TargetPod struct {
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// +required
	// +kubebuilder:validation:MaxLength=253
	NodeName string `json:"nodeName"`
	// +required
	// +kubebuilder:validation:MaxLength=63
	Address string `json:"address"`
}

// BalancerStatus is the leader's last successful read.
type BalancerStatus struct {
	// +optional
	Healthy int32 `json:"healthy"`
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10000
	Members []Member `json:"members,omitempty"`
	// Pods has the endpoints of the Service, where the balancer has ip targets. A pod with two addresses is there twice.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10000
	Pods []TargetPod `json:"pods,omitempty"`
	// PodNodes names the nodes that have an endpoint of the Service, where the balancer has instance targets under Local.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10000
	PodNodes []string `json:"podNodes,omitempty"`
	// Addresses are the balancer's own, where a witness needs them to leave the cluster's callers out.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Addresses []string `json:"addresses,omitempty"`
	// Lags has those of its latest departures, the newest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Lags []Lag `json:"lags,omitempty"`
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// IsAWSHostname reports whether a host name is one that AWS gives to load balancers, in any partition.
func IsAWSHostname(hostname string) bool {
	return strings.Contains(strings.ToLower(hostname), ".elb.")
}

// KindOfHostname tells an NLB's host name, NAME.elb.REGION.amazonaws.com, from a Classic balancer's.
func KindOfHostname(hostname string) BalancerKind {
	if strings.Contains(strings.ToLower(hostname), ".elb.amazonaws.com") {
		return KindCLB
	}
	return KindNLB
}
