package model

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Balancer is a Classic balancer or a target group, with the settings that its Service asks for.
type Balancer struct {
	v1alpha1.BalancerSpec
	settings.Overrides
	// Stored has the members as the leader last stored them, if that read succeeded. Every replica has these.
	Stored []v1alpha1.Member
	// PodNodes and Addresses are as in its status.
	PodNodes, Addresses []string
	// LongestLag is that of its latest departures.
	LongestLag time.Duration
	// Deleted is set, on the leader only, if it has not been found because AWS has no balancer of its host name.
	Deleted bool
}

// Key is what Pod.Behind has for the pods that the balancer leads to.
func (b *Balancer) Key() types.UID { return cmp.Or(b.Service.UID, types.UID(b.ID)) }

// Found is false for a stand-in, of which nothing is known but its Service and its kind.
func (b *Balancer) Found() bool { return b.ID != "" }

// ServiceName is NAMESPACE/NAME.
func (b *Balancer) ServiceName() string { return b.Service.Namespace + "/" + b.Service.Name }

// Name names the balancer in a message.
func (b *Balancer) Name() string {
	switch {
	case b.Service.Name == "":
		return fmt.Sprintf("%s %s", b.Kind, b.ID)
	case !b.Found(), b.Kind == "":
		return "Service " + b.ServiceName()
	}
	return fmt.Sprintf("the %s of %s", b.Kind, b.ServiceName())
}
