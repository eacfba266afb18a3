// Package fleet speaks to Auto Scaling. It knows nothing of Kubernetes.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go"
)

const terminating = "autoscaling:EC2_INSTANCE_TERMINATING"

// The SDK decodes a 200 with no body as a success, which would say that nothing waits.
var errEmptyReply = errors.New("AWS sent an empty reply")

// Action is an instance that our lifecycle hook holds.
type Action struct {
	InstanceID, Group, Hook string
	// HeartbeatTimeout and GlobalTimeout are the hook's.
	HeartbeatTimeout, GlobalTimeout time.Duration
	// SeenAt is when this process first saw the wait. AWS does not say when it began.
	SeenAt time.Time
}

// Hooks finds, extends and completes the waits of our one lifecycle hook.
// It never names another, whatever the Action that it is given says.
type Hooks struct {
	api           *autoscaling.Client
	cluster, name string
	callTimeout   time.Duration

	mu      sync.Mutex
	actions map[string]Action
	// attached is nil until the groups have been listed.
	attached map[string]Attachment
}

// NewHooks has a client of its own, so that no heartbeat waits for the load balancers' budget.
func NewHooks(config aws.Config, cluster, name string, callTimeout time.Duration) *Hooks {
	return &Hooks{api: autoscaling.NewFromConfig(config), cluster: cluster, name: name, callTimeout: callTimeout}
}

// Action returns the wait that the last Poll saw for an instance.
func (h *Hooks) Action(instanceID string) (Action, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	action, ok := h.actions[instanceID]
	return action, ok
}

// Poll returns the waits by instance id: those in Terminating:Wait, in the
// cluster's groups that have our hook. If the groups cannot be listed, it still
// returns the waits that it knew before, since their heartbeats must go on.
func (h *Hooks) Poll(ctx context.Context) (map[string]Action, error) {
	groups, listErr := h.listGroups(ctx)
	found, faults := map[string]Action{}, []error{listErr}
	for _, group := range groups {
		faults = append(faults, h.pollGroup(ctx, group, found))
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if listErr != nil {
		maps.Copy(found, h.actions)
	} else {
		h.attached = attachments(groups)
	}
	h.actions = found
	return maps.Clone(found), errors.Join(faults...)
}

// listGroups returns, beside an error, the pages that came before it.
func (h *Hooks) listGroups(ctx context.Context) ([]types.AutoScalingGroup, error) {
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(h.api, &autoscaling.DescribeAutoScalingGroupsInput{
		Filters:    []types.Filter{{Name: aws.String("tag-key"), Values: []string{"kubernetes.io/cluster/" + h.cluster}}},
		MaxRecords: aws.Int32(100),
	})
	var groups []types.AutoScalingGroup
	for pages.HasMorePages() {
		callCtx, cancel := context.WithTimeout(ctx, h.callTimeout)
		page, err := pages.NextPage(callCtx)
		cancel()
		if err == nil && page.AutoScalingGroups == nil {
			err = errEmptyReply
		}
		if err != nil {
			return groups, fmt.Errorf("list Auto Scaling groups: %w", err)
		}
		groups = append(groups, page.AutoScalingGroups...)
	}
	return groups, nil
}

func (h *Hooks) pollGroup(ctx context.Context, group types.AutoScalingGroup, found map[string]Action) error {
	var fresh []string
	for _, instance := range group.Instances {
		if instance.LifecycleState != types.LifecycleStateTerminatingWait {
			continue
		}
		id := aws.ToString(instance.InstanceId)
		if known, ok := h.Action(id); ok {
			found[id] = known
		} else {
			fresh = append(fresh, id)
		}
	}
	if len(fresh) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, h.callTimeout)
	defer cancel()
	reply, err := h.api.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: group.AutoScalingGroupName})
	if over(err) {
		return nil
	}
	if err == nil && reply.LifecycleHooks == nil {
		err = errEmptyReply
	}
	if err != nil {
		return fmt.Errorf("list the hooks of %s: %w", aws.ToString(group.AutoScalingGroupName), err)
	}
	for _, hook := range reply.LifecycleHooks {
		if aws.ToString(hook.LifecycleHookName) != h.name || aws.ToString(hook.LifecycleTransition) != terminating {
			continue
		}
		for _, id := range fresh {
			found[id] = Action{
				InstanceID: id, Group: aws.ToString(group.AutoScalingGroupName), Hook: h.name, SeenAt: time.Now(),
				HeartbeatTimeout: time.Duration(aws.ToInt32(hook.HeartbeatTimeout)) * time.Second,
				GlobalTimeout:    time.Duration(aws.ToInt32(hook.GlobalTimeout)) * time.Second,
			}
		}
	}
	return nil
}

// Heartbeat restarts the hook's timer. A wait that is already over is no error.
func (h *Hooks) Heartbeat(ctx context.Context, action Action) error {
	ctx, cancel := context.WithTimeout(ctx, h.callTimeout)
	defer cancel()
	_, err := h.api.RecordLifecycleActionHeartbeat(ctx, &autoscaling.RecordLifecycleActionHeartbeatInput{
		AutoScalingGroupName: &action.Group, LifecycleHookName: &h.name, InstanceId: &action.InstanceID,
	})
	if err != nil && !over(err) {
		return fmt.Errorf("send a heartbeat for %s to %s: %w", action.InstanceID, action.Group, err)
	}
	return nil
}

// Complete lets the termination go on. A wait that is already over is no error.
func (h *Hooks) Complete(ctx context.Context, action Action) error {
	ctx, cancel := context.WithTimeout(ctx, h.callTimeout)
	defer cancel()
	_, err := h.api.CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: &action.Group, LifecycleHookName: &h.name, InstanceId: &action.InstanceID,
		// ABANDON would skip the group's other hooks.
		LifecycleActionResult: aws.String("CONTINUE"),
	})
	if err != nil && !over(err) {
		return fmt.Errorf("complete the hook of %s in %s: %w", action.InstanceID, action.Group, err)
	}
	return nil
}

// over matches on text because AWS gives a finished action, and a deleted group, only the untyped ValidationError.
func over(err error) bool {
	apiErr, ok := errors.AsType[smithy.APIError](err)
	return ok && apiErr.ErrorCode() == "ValidationError" &&
		(strings.Contains(apiErr.ErrorMessage(), "No active Lifecycle Action found") || strings.Contains(apiErr.ErrorMessage(), "not found"))
}
