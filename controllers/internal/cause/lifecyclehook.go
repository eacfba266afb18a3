package cause

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/fleet"
	"github.com/offramp-dev/offramp/internal/marks"
	"github.com/offramp-dev/offramp/internal/request"
)

// completionMargin is kept free before a hook's global timeout, for the call that completes it.
const completionMargin = 10 * time.Second

// hookPoller finds the instances that our lifecycle hook holds.
type hookPoller struct {
	*Signals
	heart *heart

	// polling lets the queue's listener and the polling loop take turns.
	polling sync.Mutex
	mu      sync.Mutex
	// freed has the waits that were completed here, and not by a departure. mu guards it.
	freed map[fleet.Action]bool
	// ensured belongs to the polling loop. It has when each group's hook was last looked for.
	ensured map[string]time.Time
}

func newHookPoller(s *Signals) *hookPoller {
	p := &hookPoller{Signals: s, freed: map[fleet.Action]bool{}}
	p.heart = newHeart(s.Hooks, func(action fleet.Action) time.Time { return p.end(action, p.longestHold(action)) })
	return p
}

// Start runs on the leader until ctx ends.
func (p *hookPoller) Start(ctx context.Context) error {
	var beating sync.WaitGroup
	defer beating.Wait()
	beating.Go(func() { p.heart.run(ctx) })
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := errors.Join(p.poll(ctx), p.ensureHooks(ctx)); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot follow every lifecycle hook")
		}
	}, p.Settings.AutoScaling.PollInterval)
	return nil
}

func (p *hookPoller) poll(ctx context.Context) error {
	p.polling.Lock()
	defer p.polling.Unlock()
	actions, err := p.Hooks.Poll(ctx)
	p.mu.Lock()
	maps.DeleteFunc(p.freed, func(action fleet.Action, _ bool) bool { return actions[action.InstanceID] != action })
	p.mu.Unlock()
	p.heart.keepAlive(actions)

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// Together, so that the nodes of one scale-in share their calls to the balancers.
	var following errgroup.Group
	following.SetLimit(2 * workers)
	for _, action := range actions {
		following.Go(func() error { return p.follow(ctx, action) })
	}
	return errors.Join(err, following.Wait(), p.welcomeBack(ctx))
}

func (p *hookPoller) follow(ctx context.Context, action fleet.Action) error {
	p.mu.Lock()
	freed := p.freed[action]
	p.mu.Unlock()
	switch node, err := p.NodeOfInstance(ctx, action.InstanceID); {
	case err != nil, freed:
		return err
	case action.Launch:
		return p.launch(ctx, node, action)
	case node != nil:
		return p.addCause(ctx, node, action)
	}
	return p.free(ctx, action)
}

func (p *hookPoller) addCause(ctx context.Context, node *corev1.Node, action fleet.Action) error {
	d, err := p.Desk.With(ctx, node.UID, v1alpha1.CauseLifecycleHook)
	if d != nil && d.Status.Hook != nil && d.Status.Hook.CompletedAt != nil && action.SeenAt.After(d.Status.Hook.CompletedAt.Time) {
		// It was drained on its way into a warm pool, and is now terminated from there.
		return p.complete(ctx, action)
	}
	if d != nil || err != nil {
		return err
	}
	cause := request.OwnDrain(v1alpha1.CauseLifecycleHook, action.SeenAt, p.end(action, p.Settings.Holds.LifecycleHook))
	if len(p.Settings.LongJobs.Namespaces) > 0 {
		cause.FinishBy = &metav1.Time{Time: p.end(action, p.Settings.LongJobs.Limit)}
	}
	_, err = p.Desk.Add(ctx, request.Node(node.Name, node.UID, action.InstanceID), cause)
	return err
}

func (p *hookPoller) complete(ctx context.Context, action fleet.Action) error {
	err := p.Hooks.Complete(ctx, action)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.freed[action] = err == nil
	return err
}

// launch lets an instance into service once its node serves. At the limit it does so all the
// same: abandoning it would have the group launch one instance after another.
func (p *hookPoller) launch(ctx context.Context, node *corev1.Node, action fleet.Action) error {
	serving := corev1.NodeCondition{Message: "It has not joined the cluster."}
	if node != nil {
		serving = marks.Condition(node, v1alpha1.NodeServing)
	}
	switch {
	case action.ForWarmPool(), serving.Status == corev1.ConditionTrue:
	case time.Now().Before(p.end(action, p.Settings.Serving.LaunchLimit)):
		return nil
	default:
		p.Events.LaunchedUnfit(p.Settings.Namespace, node, action.InstanceID, serving.Message)
	}
	return p.complete(ctx, action)
}

// free completes the hook of an instance that is no Node, once no balancer has it.
func (p *hookPoller) free(ctx context.Context, action fleet.Action) error {
	world, err := p.World(ctx)
	if err != nil {
		return err
	}
	world.Read(p.Monitor.Reading)
	move := plan.InstanceWithoutNode(&world, action.InstanceID, action.SeenAt, p.end(action, p.Settings.Holds.LifecycleHook))
	for _, target := range move.Deregister {
		p.Monitor.Deregister(target)
	}
	p.Monitor.ReadAll(move.Reads)
	if move.Free {
		return p.complete(ctx, action)
	}
	return nil
}

// welcomeBack ends the departure of a node whose instance went to a warm pool, and is in service again.
func (p *hookPoller) welcomeBack(ctx context.Context) error {
	departures, err := p.Unfinished(ctx)
	for i := range departures {
		d := &departures[i]
		// A listing may lag, and show the state from before the wait.
		if release := d.Status.Release; release != nil && d.Cause(v1alpha1.CauseLifecycleHook) != nil &&
			p.Hooks.Serving(d.Status.InstanceID, release.At.Add(p.Settings.Holds.CauseGrace)) {
			err = errors.Join(err, p.Desk.Withdraw(ctx, d.DeepCopy(), v1alpha1.CauseLifecycleHook))
		}
	}
	return err
}

// ensureHooks looks at a new group at once, and at the others as seldom as discovery does.
func (p *hookPoller) ensureHooks(ctx context.Context) (err error) {
	if !p.Settings.AutoScaling.CreateHook {
		return nil
	}
	before := p.ensured
	p.ensured = map[string]time.Time{}
	for _, group := range p.Hooks.Groups() {
		if p.ensured[group] = before[group]; time.Since(before[group]) < p.Settings.AWS.DiscoveryInterval {
			continue
		}
		put, putErr := p.Hooks.Ensure(ctx, group, p.Settings.AutoScaling.HeartbeatTimeout)
		if err = errors.Join(err, putErr); putErr == nil {
			p.ensured[group] = time.Now()
		}
		for _, hook := range put {
			log.FromContext(ctx).Info("Put a lifecycle hook on a group", "hook", hook, "group", group)
		}
	}
	return err
}

// end is when a hold of so long ends, inside the hook's global timeout.
func (p *hookPoller) end(action fleet.Action, hold time.Duration) time.Time {
	return action.SeenAt.Add(min(hold, action.GlobalTimeout-p.Settings.AutoScaling.PollInterval-completionMargin))
}

func (p *hookPoller) longestHold(action fleet.Action) time.Duration {
	switch s := p.Settings; {
	case action.Launch:
		return s.Serving.LaunchLimit
	case len(s.LongJobs.Namespaces) > 0:
		return max(s.Holds.LifecycleHook, s.LongJobs.Limit)
	default:
		return s.Holds.LifecycleHook
	}
}
