// Package autoscaling speaks to Auto Scaling: its groups, lifecycle hooks and scale-in protection.
package autoscaling

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"
)

const (
	terminating = "autoscaling:EC2_INSTANCE_TERMINATING"
	launching   = "autoscaling:EC2_INSTANCE_LAUNCHING"
)

// AWS publishes no limit for Auto Scaling, so this stays inside that of the load balancer APIs.
const callsPerSecond, callBurst = 9, 30

// The SDK decodes a 200 with no body as a success, which would say that nothing waits.
var errEmptyReply = errors.New("AWS sent an empty reply")

// Action is an instance that our lifecycle hook holds.
type Action struct {
	InstanceID, Group, Hook string
	// State is the instance's lifecycle state. Launch is set if it is the launch hook that holds it.
	State  string
	Launch bool
	// Cause is why the group terminates it, if the group says.
	Cause string
	// HeartbeatTimeout and GlobalTimeout are the hook's.
	HeartbeatTimeout, GlobalTimeout time.Duration
	// SeenAt is when this process first saw the wait. AWS does not say when it began.
	SeenAt time.Time
}

// HookNames are those of our lifecycle hooks. Launch may be empty.
type HookNames struct {
	Termination, Launch string
	// Unused is set where no wait is to be looked for, and so none extended.
	Unused bool
}

func (n HookNames) of(action Action) *string {
	if action.Launch {
		return &n.Launch
	}
	return &n.Termination
}

// Hooks finds, extends and completes the waits of our lifecycle hooks.
// It never names another, whatever the Action that it is given says.
type Hooks struct {
	api         *autoscaling.Client
	cluster     string
	names       HookNames
	callTimeout time.Duration

	mu      sync.Mutex
	actions map[string]Action
	// groups is nil until they have been listed, at listedAt.
	groups   []types.AutoScalingGroup
	listedAt time.Time
}

// NewHooks has a client of its own, so that no heartbeat waits for the load balancers' budget.
func NewHooks(config aws.Config, cluster string, names HookNames, callTimeout time.Duration) *Hooks {
	limiter := rate.NewLimiter(callsPerSecond, callBurst)
	pace := middleware.FinalizeMiddlewareFunc("Pace", func(ctx context.Context, in middleware.FinalizeInput,
		next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		if err := limiter.Wait(ctx); err != nil {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, err
		}
		return next.HandleFinalize(ctx, in)
	})
	api := autoscaling.NewFromConfig(config, autoscaling.WithAPIOptions(func(stack *middleware.Stack) error {
		return stack.Finalize.Insert(pace, "Retry", middleware.After)
	}))
	return &Hooks{api: api, cluster: cluster, names: names, callTimeout: callTimeout}
}

// Action returns the wait that the last Poll saw for an instance.
func (h *Hooks) Action(instanceID string) (Action, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	action, ok := h.actions[instanceID]
	return action, ok
}

// Heartbeat restarts the hook's timer. A wait that is already over is no error.
func (h *Hooks) Heartbeat(ctx context.Context, action Action) error {
	_, err := h.heartbeat(ctx, action)
	return err
}

func (h *Hooks) heartbeat(ctx context.Context, action Action) (waits bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, h.callTimeout)
	defer cancel()
	_, err = h.api.RecordLifecycleActionHeartbeat(ctx, &autoscaling.RecordLifecycleActionHeartbeatInput{
		AutoScalingGroupName: &action.Group, LifecycleHookName: h.names.of(action), InstanceId: &action.InstanceID,
	})
	if err != nil && !over(err) {
		return false, fmt.Errorf("send a heartbeat for %s to %s: %w", action.InstanceID, action.Group, err)
	}
	return err == nil, nil
}

// Complete lets the launch or the termination go on. A wait that is already over is no error.
func (h *Hooks) Complete(ctx context.Context, action Action) error {
	ctx, cancel := context.WithTimeout(ctx, h.callTimeout)
	defer cancel()
	_, err := h.api.CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: &action.Group, LifecycleHookName: h.names.of(action), InstanceId: &action.InstanceID,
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
		(strings.Contains(apiErr.ErrorMessage(), "No active Lifecycle Action found") ||
			strings.Contains(apiErr.ErrorMessage(), "not found"))
}
