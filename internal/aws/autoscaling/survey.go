package autoscaling

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Group is how one of the cluster's Auto Scaling groups is set up.
type Group struct {
	Name string
	// GlobalTimeout is that of our termination hook, and zero without one.
	GlobalTimeout time.Duration
	// OtherHook is set if someone else has one.
	OtherHook bool
	// Rebalances is set if it spans zones, and AZRebalance is not suspended.
	Rebalances bool
}

// Survey reads the cluster's groups and their hooks. It changes nothing, and sends no heartbeat.
func (h *Hooks) Survey(ctx context.Context) (surveyed []Group, err error) {
	groups, err := h.listGroups(ctx)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		if group.Status != nil {
			continue
		}
		suspended := slices.ContainsFunc(group.SuspendedProcesses, func(p types.SuspendedProcess) bool {
			return aws.ToString(p.ProcessName) == "AZRebalance"
		})
		g := Group{Name: aws.ToString(group.AutoScalingGroupName), Rebalances: len(group.AvailabilityZones) > 1 && !suspended}
		hooks, err := h.describe(ctx, g.Name)
		if err != nil {
			return nil, err
		}
		for _, hook := range hooks {
			switch {
			case aws.ToString(hook.LifecycleTransition) != terminating:
			case aws.ToString(hook.LifecycleHookName) == h.names.Termination:
				g.GlobalTimeout = time.Duration(aws.ToInt32(hook.GlobalTimeout)) * time.Second
			default:
				g.OtherHook = true
			}
		}
		surveyed = append(surveyed, g)
	}
	return surveyed, nil
}
