package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/lb"
)

// leaveGroups completes and deletes our hooks, and returns their groups, or nil.
// A hook times out by itself, so a fault is only told.
func (c *Cleanup) leaveGroups(ctx context.Context) *autoscaling.Hooks {
	s := c.Settings
	if !s.AutoScaling.Enabled {
		return nil
	}
	if s.ClusterName == "" {
		c.Say("Without --cluster-name, lifecycle hooks are left to time out.")
		return nil
	}
	cloud, err := c.AWS(ctx)
	if err != nil {
		c.say("Lifecycle hooks are left to time out: %v.", err)
		return nil
	}
	hooks := autoscaling.NewHooks(cloud, s.ClusterName,
		autoscaling.HookNames{Termination: s.AutoScaling.HookName, Launch: s.Serving.LaunchHook}, s.AWS.CallTimeout)
	held, err := hooks.Poll(ctx)
	for id, action := range held {
		completion := c.inAWS(func() error { return hooks.Complete(ctx, action) })
		if err = errors.Join(err, completion); completion == nil {
			c.did("Completed", "complete", "the lifecycle hook of %s.", id)
		}
	}
	if err != nil {
		c.say("Lifecycle hooks are left to time out: %v.", err)
	} else {
		c.removeHooks(ctx, hooks)
	}
	return hooks
}

// terminating reports whether our hook held the instance until just now.
func terminating(groups *autoscaling.Hooks, instanceID string) bool {
	if groups == nil {
		return false
	}
	action, held := groups.Action(instanceID)
	return held && !action.Launch && !action.ForWarmPool() && !action.ForRootVolume()
}

// unprotect ends our protection of an instance from scale-in, which nothing else would.
func (c *Cleanup) unprotect(ctx context.Context, groups *autoscaling.Hooks, node *corev1.Node) error {
	if !metav1.HasAnnotation(node.ObjectMeta, v1alpha1.ScaleInProtectedAnnotation) {
		return nil
	}
	if groups != nil {
		if member, listed := groups.Member(notice.InstanceID(node.Spec.ProviderID)); listed {
			err := c.inAWS(func() error { return groups.Protect(ctx, member, false) })
			if err == nil {
				c.did("Ended", "end", "the scale-in protection of %s.", node.Name)
			}
			return err
		}
	}
	return fmt.Errorf("%s is protected from scale-in, and its group is not known; "+
		"run this again with --cluster-name and the rights that offramp iam-policy prints", node.Name)
}

// removeHooks only tells of a fault, since a hook that is left delays a scale-in by no more than its timeout.
func (c *Cleanup) removeHooks(ctx context.Context, hooks *autoscaling.Hooks) {
	remove := hooks.Remove
	if c.dry {
		remove = hooks.Own
	}
	for _, group := range hooks.Groups() {
		deleted, err := remove(ctx, group)
		for _, hook := range deleted {
			c.did("Deleted", "delete", "the lifecycle hook %s, which offramp put on %s.", hook, group)
		}
		if err != nil {
			c.say("A lifecycle hook of offramp's may be left: %v.", err)
		}
	}
}

func (c *Cleanup) balancerClient(ctx context.Context) (*lb.Client, error) {
	cloud, err := c.AWS(ctx)
	if err != nil {
		return nil, err
	}
	s := c.Settings.AWS
	return lb.New(cloud, lb.Budget{CallsPerSecond: s.CallsPerSecond, Burst: s.Burst, CallTimeout: s.CallTimeout}), nil
}

// register returns once every target reads as registered, or can never be.
func (c *Cleanup) register(ctx context.Context, targets []v1alpha1.TargetRef) error {
	owed := map[v1alpha1.TargetRef]bool{}
	for _, t := range targets {
		if c.dry && !owed[t] {
			c.say("Would register %s with %s.", t.ID, t.Balancer.ID)
		}
		owed[t] = true
	}
	if len(owed) == 0 || c.dry {
		return nil
	}
	balancers, err := c.balancerClient(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	monitor := balancers.Monitor(ctx)
	return await(ctx, func() (complaint, fault error) {
		for t := range maps.Clone(owed) {
			reading := monitor.Reading(t.Balancer)
			failure, health := cmp.Or(reading.Failures[t.Target].Err, reading.Err), reading.Member(t.Target).Health
			switch {
			case model.Refusal(failure), errors.Is(failure, model.ErrExpired):
				return nil, fmt.Errorf("cannot register %s with %s: %w; "+
					"run this again with the rights that offramp iam-policy prints", t.ID, t.Balancer.ID, failure)
			case reading.Missing, errors.Is(failure, model.ErrInvalidTarget):
				c.say("%s or its balancer %s no longer exists.", t.ID, t.Balancer.ID)
				delete(owed, t)
				continue
			case health == v1alpha1.HealthUnknown:
				monitor.ReadAt(t.Balancer, reading.At.Add(time.Second))
			case health.Registered():
				c.say("%s is registered with %s.", t.ID, t.Balancer.ID)
				delete(owed, t)
				continue
			case !reading.Pending[t.Target]:
				monitor.Register(t)
			}
			complaint = fmt.Errorf("%s is not back in %s yet (%w); run this again",
				t.ID, t.Balancer.ID, cmp.Or(failure, errStillDraining))
		}
		return complaint, nil
	})
}

var errStillDraining = errors.New("a Classic balancer may take an instance back only once it has drained")
