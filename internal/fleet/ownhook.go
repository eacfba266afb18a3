package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
)

// ownMetadata is the record of a hook that we created, and so may change and delete.
const ownMetadata = "created by offramp"

// Ensure puts our hook on a group that lacks it. One that someone else made is left as it is.
func (h *Hooks) Ensure(ctx context.Context, group string, heartbeatTimeout time.Duration) (put bool, err error) {
	seconds := int32(heartbeatTimeout / time.Second) //nolint:gosec // the settings bound it
	hook, err := h.describe(ctx, group)
	if err != nil || hook != nil && (aws.ToString(hook.NotificationMetadata) != ownMetadata || aws.ToInt32(hook.HeartbeatTimeout) == seconds) {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, h.callTimeout)
	defer cancel()
	_, err = h.api.PutLifecycleHook(ctx, &autoscaling.PutLifecycleHookInput{
		AutoScalingGroupName: &group, LifecycleHookName: &h.name, LifecycleTransition: aws.String(terminating),
		HeartbeatTimeout: &seconds, DefaultResult: aws.String("CONTINUE"), NotificationMetadata: aws.String(ownMetadata),
	})
	if err != nil && !over(err) {
		return false, fmt.Errorf("put the hook %s on %s: %w", h.name, group, err)
	}
	return err == nil, nil
}

// Remove undoes Ensure.
func (h *Hooks) Remove(ctx context.Context, group string) (deleted bool, err error) {
	hook, err := h.describe(ctx, group)
	if hook == nil || aws.ToString(hook.NotificationMetadata) != ownMetadata {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, h.callTimeout)
	defer cancel()
	_, err = h.api.DeleteLifecycleHook(ctx, &autoscaling.DeleteLifecycleHookInput{AutoScalingGroupName: &group, LifecycleHookName: &h.name})
	if err != nil && !over(err) {
		return false, fmt.Errorf("delete the hook %s of %s: %w", h.name, group, err)
	}
	return err == nil, nil
}
