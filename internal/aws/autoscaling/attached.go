package autoscaling

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Attachment is how a balancer hangs on the cluster's Auto Scaling groups.
type Attachment struct {
	// ReplacesUnhealthy is set if a group goes by the balancer's health checks. It
	// may then also replace an instance that has been deregistered.
	ReplacesUnhealthy bool
}

// Attached returns the balancers that the last Poll saw on the groups, by Classic
// name or target group ARN. It returns nil until the groups have been listed.
func (h *Hooks) Attached() map[string]Attachment {
	groups, _ := h.listed()
	if groups == nil {
		return nil
	}
	found := map[string]Attachment{}
	for _, group := range groups {
		replaces := slices.Contains(strings.Split(aws.ToString(group.HealthCheckType), ","), "ELB")
		for _, id := range slices.Concat(group.LoadBalancerNames, group.TargetGroupARNs) {
			found[id] = Attachment{ReplacesUnhealthy: replaces || found[id].ReplacesUnhealthy}
		}
	}
	return found
}
