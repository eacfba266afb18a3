package autoscaling

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Poll returns the waits by instance id, in the cluster's groups that have our hook and in their warm pools.
// What cannot be listed keeps the waits that it had before, since their heartbeats must go on.
func (h *Hooks) Poll(ctx context.Context) (map[string]Action, error) {
	began := time.Now()
	groups, listErr := h.listGroups(ctx)
	found, faults := map[string]Action{}, []error{listErr}
	for _, group := range groups {
		if !h.names.Unused {
			faults = append(faults, h.pollGroup(ctx, group, found))
		}
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if listErr != nil {
		maps.Copy(found, h.actions)
	} else {
		h.groups, h.listedAt = append([]types.AutoScalingGroup{}, groups...), began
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

// warmPool returns the instances that a group's own listing leaves out.
func (h *Hooks) warmPool(ctx context.Context, group types.AutoScalingGroup) (instances []types.Instance, err error) {
	pages := autoscaling.NewDescribeWarmPoolPaginator(h.api,
		&autoscaling.DescribeWarmPoolInput{AutoScalingGroupName: group.AutoScalingGroupName})
	for group.WarmPoolConfiguration != nil && pages.HasMorePages() {
		callCtx, cancel := context.WithTimeout(ctx, h.callTimeout)
		page, err := pages.NextPage(callCtx)
		cancel()
		if over(err) {
			break
		}
		if err != nil {
			return instances, fmt.Errorf("list the warm pool of %s: %w", aws.ToString(group.AutoScalingGroupName), err)
		}
		instances = append(instances, page.Instances...)
	}
	return instances, nil
}

func (h *Hooks) pollGroup(ctx context.Context, group types.AutoScalingGroup, found map[string]Action) error {
	name := aws.ToString(group.AutoScalingGroupName)
	warm, warmErr := h.warmPool(ctx, group)
	if warmErr != nil {
		h.keepWaits(name, found)
	}
	var fresh []types.Instance
	for _, instance := range slices.Concat(group.Instances, warm) {
		id := aws.ToString(instance.InstanceId)
		switch known, ok := h.Action(id); {
		case !h.mayHold(instance.LifecycleState):
			delete(found, id)
		case ok && known.State == string(instance.LifecycleState):
			found[id] = known
		default:
			fresh = append(fresh, instance)
		}
	}
	if len(fresh) == 0 {
		return warmErr
	}
	return errors.Join(warmErr, h.addWaits(ctx, name, fresh, found))
}

// mayHold reports whether one of our hooks can hold an instance in a state. Warmed:Pending:Wait
// is on the way into a warm pool, whether from a launch or from a scale-in.
func (h *Hooks) mayHold(state types.LifecycleState) bool {
	return state == types.LifecycleStatePendingWait && h.names.Launch != "" ||
		state == types.LifecycleStateTerminatingWait || state == types.LifecycleStateWarmedTerminatingWait ||
		state == types.LifecycleStateWarmedPendingWait || state == types.LifecycleStateReplacingRootVolumeWait
}

func (h *Hooks) addWaits(ctx context.Context, group string, instances []types.Instance, found map[string]Action) error {
	hooks, err := h.describe(ctx, group)
	var terminations []*Action
	for _, instance := range instances {
		for _, hook := range hooks {
			action := Action{
				InstanceID: aws.ToString(instance.InstanceId), Group: group, Hook: aws.ToString(hook.LifecycleHookName),
				SeenAt: time.Now(),
				State:  string(instance.LifecycleState), Launch: aws.ToString(hook.LifecycleTransition) == launching,
				HeartbeatTimeout: time.Duration(aws.ToInt32(hook.HeartbeatTimeout)) * time.Second,
				GlobalTimeout:    time.Duration(aws.ToInt32(hook.GlobalTimeout)) * time.Second,
			}
			holds, holdsErr := h.holds(ctx, action)
			if err = errors.Join(err, holdsErr); holds && action.Launch {
				found[action.InstanceID] = action
			} else if holds {
				terminations = append(terminations, &action)
			}
		}
	}
	if len(terminations) > 0 {
		err = errors.Join(err, h.addCauses(ctx, group, terminations))
	}
	for _, action := range terminations {
		found[action.InstanceID] = *action
	}
	return err
}

func (h *Hooks) holds(ctx context.Context, action Action) (bool, error) {
	switch state := types.LifecycleState(action.State); {
	case action.Hook != *h.names.of(action):
		return false, nil
	case state == types.LifecycleStateWarmedPendingWait, state == types.LifecycleStateReplacingRootVolumeWait:
		// Only a heartbeat tells which kind of hook it is.
		return h.heartbeat(ctx, action)
	default:
		return action.Launch == (state == types.LifecycleStatePendingWait), nil
	}
}

// ForWarmPool reports whether the instance is on its way to or from one, and not into service.
func (a Action) ForWarmPool() bool { return strings.HasPrefix(a.State, "Warmed:") }

// ForRootVolume reports whether an instance refresh replaces the instance's root volume. It reboots, and comes back.
func (a Action) ForRootVolume() bool {
	return a.State == string(types.LifecycleStateReplacingRootVolumeWait)
}

func (h *Hooks) keepWaits(group string, found map[string]Action) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, action := range h.actions {
		if action.Group == group {
			found[id] = action
		}
	}
}

// describe returns all of a group's hooks. One that is gone has none.
func (h *Hooks) describe(ctx context.Context, group string) ([]types.LifecycleHook, error) {
	ctx, cancel := context.WithTimeout(ctx, h.callTimeout)
	defer cancel()
	reply, err := h.api.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &group})
	if over(err) {
		return nil, nil
	}
	if err == nil && reply.LifecycleHooks == nil {
		err = errEmptyReply
	}
	if err != nil {
		return nil, fmt.Errorf("list the hooks of %s: %w", group, err)
	}
	return reply.LifecycleHooks, nil
}

// listed returns the groups of the last Poll that could list them. They must not be changed.
func (h *Hooks) listed() (groups []types.AutoScalingGroup, at time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.groups, h.listedAt
}

// Groups names the cluster's groups, but for those that are being deleted.
func (h *Hooks) Groups() (names []string) {
	groups, _ := h.listed()
	for _, group := range groups {
		if group.Status == nil {
			names = append(names, aws.ToString(group.AutoScalingGroupName))
		}
	}
	return names
}

// Serving reports whether a Poll that began after a time saw the instance in service, or on its way there.
func (h *Hooks) Serving(instanceID string, after time.Time) bool {
	groups, at := h.listed()
	return at.After(after) && slices.ContainsFunc(groups, func(group types.AutoScalingGroup) bool {
		return slices.ContainsFunc(group.Instances, func(i types.Instance) bool {
			return aws.ToString(i.InstanceId) == instanceID &&
				(i.LifecycleState == types.LifecycleStateInService || i.LifecycleState == types.LifecycleStatePendingWait)
		})
	})
}

// AtZero reports whether a group wanted no instance, when it was last listed.
func (h *Hooks) AtZero(group string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.groups, func(g types.AutoScalingGroup) bool {
		return aws.ToString(g.AutoScalingGroupName) == group && aws.ToInt32(g.DesiredCapacity) == 0
	})
}
