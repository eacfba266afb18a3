package autoscaling

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// ownMetadata is the record of a hook that we created, and so may change and delete.
const ownMetadata = "created by offramp"

// Ensure puts our hooks on a group that lacks them, and names those that it put.
// One that someone else made is left as it is.
func (h *Hooks) Ensure(ctx context.Context, group string, heartbeatTimeout time.Duration) (put []string, err error) {
	seconds := int32(heartbeatTimeout / time.Second) //nolint:gosec // the settings bound it
	hooks, err := h.describe(ctx, group)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, h.callTimeout)
	defer cancel()
	for _, wanted := range []struct{ name, transition string }{
		{h.names.Termination, terminating}, {h.names.Launch, launching},
	} {
		if wanted.name == "" || slices.ContainsFunc(hooks, func(hook types.LifecycleHook) bool {
			return aws.ToString(hook.LifecycleHookName) == wanted.name &&
				(!isOwn(hook) || aws.ToInt32(hook.HeartbeatTimeout) == seconds)
		}) {
			continue
		}
		_, err := h.api.PutLifecycleHook(ctx, &autoscaling.PutLifecycleHookInput{
			AutoScalingGroupName: &group, LifecycleHookName: &wanted.name, LifecycleTransition: &wanted.transition,
			HeartbeatTimeout: &seconds, DefaultResult: aws.String("CONTINUE"), NotificationMetadata: aws.String(ownMetadata),
		})
		if over(err) {
			break
		}
		if err != nil {
			return put, fmt.Errorf("put the hook %s on %s: %w", wanted.name, group, err)
		}
		put = append(put, wanted.name)
	}
	return put, nil
}

func isOwn(hook types.LifecycleHook) bool {
	return aws.ToString(hook.NotificationMetadata) == ownMetadata
}

// Own names the hooks that Ensure has put on a group.
func (h *Hooks) Own(ctx context.Context, group string) (names []string, err error) {
	hooks, err := h.describe(ctx, group)
	for _, hook := range hooks {
		name := aws.ToString(hook.LifecycleHookName)
		if isOwn(hook) && (name == h.names.Termination || name == h.names.Launch) {
			names = append(names, name)
		}
	}
	return names, err
}

// Remove undoes Ensure, and names the hooks that it deleted. Complete their waits first:
// AWS abandons a launch whose hook is deleted.
func (h *Hooks) Remove(ctx context.Context, group string) (deleted []string, err error) {
	names, err := h.Own(ctx, group)
	ctx, cancel := context.WithTimeout(ctx, h.callTimeout)
	defer cancel()
	for _, name := range names {
		if _, err := h.api.DeleteLifecycleHook(ctx, &autoscaling.DeleteLifecycleHookInput{AutoScalingGroupName: &group,
			LifecycleHookName: &name}); err != nil && !over(err) {
			return deleted, fmt.Errorf("delete the hook %s of %s: %w", name, group, err)
		}
		deleted = append(deleted, name)
	}
	return deleted, err
}
