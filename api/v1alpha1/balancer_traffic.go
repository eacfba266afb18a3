package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Traffic is what a witness needs to tell a balancer's requests from its health checks.
type Traffic struct {
	// LoadBalancer is the name that the descriptions of its network interfaces have.
	// +required
	// +kubebuilder:validation:MaxLength=255
	LoadBalancer string `json:"loadBalancer"`
	// Ports are a Classic balancer's instance ports. Any other target has its own.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Ports []int32 `json:"ports,omitempty"`
	// Pooled is set if the balancer reuses its connections to a target for the requests of any client.
	// +optional
	Pooled bool `json:"pooled,omitempty"`
	// +optional
	KeepsClientAddress bool `json:"keepsClientAddress,omitempty"`
	// CheckPort is left out where the health check uses the traffic's port.
	// +optional
	CheckPort int32 `json:"checkPort,omitempty"`
	// CheckSendsData is set unless the check only opens a connection, and closes it.
	// +optional
	CheckSendsData bool `json:"checkSendsData,omitempty"`
	// +optional
	CheckSeconds int32 `json:"checkSeconds,omitempty"`
}

// Lag is how long a balancer was seen to go on sending to a target that AWS had reported as leaving or unhealthy.
type Lag struct {
	// Target is an instance's id or an IP address.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Target string `json:"target"`
	// +required
	LastTrafficAt metav1.MicroTime `json:"lastTrafficAt"`
	// +required
	Millis int32 `json:"millis"`
}

// Duration is the lag's length.
func (l Lag) Duration() time.Duration { return time.Duration(l.Millis) * time.Millisecond }

// LongestLag is zero for none.
func LongestLag(lags []Lag) (longest time.Duration) {
	for _, lag := range lags {
		longest = max(longest, lag.Duration())
	}
	return longest
}
