// Package lifecycle works with Auto Scaling: its lifecycle hooks, scale-in protection, and whether a new node serves.
package lifecycle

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
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/lb"
)

// completionMargin is kept free before a hook's global timeout, for the call that completes it.
const completionMargin = 10 * time.Second

// Poller finds the instances that our lifecycle hook holds.
type Poller struct {
	*snapshot.Observer
	Departures *request.Writer
	Hooks      *autoscaling.Hooks
	Monitor    *lb.Monitor
	Events     notify.Events

	heartbeats *heartbeats

	// polling lets the queue's listener and the polling loop take turns.
	polling sync.Mutex
	mu      sync.Mutex
	// freed has the waits that were completed here, and not by a departure. mu guards it.
	freed map[autoscaling.Action]bool
	// ensured belongs to the polling loop. It has the last look for each group's hook.
	ensured map[string]look
}

// look is an attempt to give a group its hook.
type look struct {
	next time.Time
	// backoff is zero unless it failed.
	backoff time.Duration
}

// Setup adds the poller to the manager, where offramp holds scale-ins.
func (p *Poller) Setup(mgr manager.Manager) error {
	p.freed = map[autoscaling.Action]bool{}
	p.heartbeats = &heartbeats{
		hooks: p.Hooks, clock: p.Clock, queue: workqueue.NewTypedDelayingQueue[string](),
		extended: map[string]time.Time{},
		ceiling:  func(action autoscaling.Action) time.Time { return p.end(action, p.longestHold(action)) },
	}
	if !p.Settings.EnforcesNodes() || !p.Settings.AutoScaling.Enabled {
		return nil
	}
	return mgr.Add(p)
}

// Start runs on the leader until ctx ends.
func (p *Poller) Start(ctx context.Context) error {
	var beating sync.WaitGroup
	defer beating.Wait()
	beating.Go(func() { p.heartbeats.run(ctx) })
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := errors.Join(p.Poll(ctx), p.ensureHooks(ctx)); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot follow every lifecycle hook")
		}
	}, p.Settings.AutoScaling.PollInterval)
	return nil
}

// Poll lists the waiting instances, and follows each.
func (p *Poller) Poll(ctx context.Context) error {
	p.polling.Lock()
	defer p.polling.Unlock()
	actions, err := p.Hooks.Poll(ctx)
	p.mu.Lock()
	maps.DeleteFunc(p.freed, func(action autoscaling.Action, _ bool) bool { return actions[action.InstanceID] != action })
	p.mu.Unlock()
	p.heartbeats.keepAlive(actions)

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// Together, so that the nodes of one scale-in share their calls to the balancers.
	var following errgroup.Group
	following.SetLimit(8)
	for _, action := range actions {
		following.Go(func() error { return p.follow(ctx, action) })
	}
	return errors.Join(err, following.Wait(), p.welcomeBack(ctx))
}

func (p *Poller) follow(ctx context.Context, action autoscaling.Action) error {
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

func (p *Poller) addCause(ctx context.Context, node *corev1.Node, action autoscaling.Action) error {
	d, err := p.Departures.With(ctx, node.UID, v1alpha1.CauseLifecycleHook)
	if d != nil && d.Status.Hook != nil && d.Status.Hook.CompletedAt != nil &&
		action.SeenAt.After(d.Status.Hook.CompletedAt.Time) {
		// It was drained on its way into a warm pool, and is now terminated from there.
		return p.complete(ctx, action)
	}
	if d != nil && d.Spec.ExtendedUntil != nil {
		p.heartbeats.extend(action.InstanceID, model.Deadline(d))
	}
	if d != nil || err != nil {
		return err
	}
	cause := request.OwnDrain(v1alpha1.CauseLifecycleHook, action.SeenAt, p.end(action, p.Settings.Holds.LifecycleHook))
	request.Limit(&cause, p.end(action, action.GlobalTimeout))
	if len(p.Settings.LongJobs.Namespaces) > 0 {
		cause.FinishBy = &metav1.Time{Time: p.end(action, p.Settings.LongJobs.Limit)}
	}
	_, err = p.Departures.Add(ctx, request.Node(node.Name, node.UID, action.InstanceID), cause)
	return err
}

func (p *Poller) complete(ctx context.Context, action autoscaling.Action) error {
	err := p.Hooks.Complete(ctx, action)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.freed[action] = err == nil
	return err
}

// launch lets an instance into service once its node serves. At the limit it does so all the
// same: abandoning it would have the group launch one instance after another.
func (p *Poller) launch(ctx context.Context, node *corev1.Node, action autoscaling.Action) error {
	serving := corev1.NodeCondition{Message: "It has not joined the cluster."}
	if node != nil {
		serving = marks.Condition(node, v1alpha1.NodeServing)
	}
	switch {
	case action.ForWarmPool(), serving.Status == corev1.ConditionTrue:
	case p.Clock.Now().Before(p.end(action, p.Settings.Serving.LaunchLimit)):
		return nil
	default:
		p.Events.LaunchedUnfit(p.Settings.Namespace, node, action.InstanceID, serving.Message)
	}
	return p.complete(ctx, action)
}

// free completes the hook of an instance that is no Node, once no balancer has it.
func (p *Poller) free(ctx context.Context, action autoscaling.Action) error {
	snap, err := p.Snapshot(ctx)
	if err != nil {
		return err
	}
	snap.Read(p.Monitor.Reading)
	move := plan.InstanceWithoutNode(&snap, action.InstanceID, action.SeenAt,
		p.end(action, p.Settings.Holds.LifecycleHook))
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
func (p *Poller) welcomeBack(ctx context.Context) error {
	departures, err := p.Unfinished(ctx)
	for i := range departures {
		d := &departures[i]
		// A listing may lag, and show the state from before the wait.
		if release := d.Status.Release; release != nil && d.Cause(v1alpha1.CauseLifecycleHook) != nil &&
			p.Hooks.Serving(d.Status.InstanceID, release.At.Add(p.Settings.Holds.CauseGrace)) {
			err = errors.Join(err, p.Departures.Withdraw(ctx, d.DeepCopy(), v1alpha1.CauseLifecycleHook))
		}
	}
	return err
}

// ensureHooks looks at a new group at once, and at the others as seldom as discovery does.
// IAM may refuse for good, so it backs off to that pace too, and returns only the first of a group's failures in a row.
func (p *Poller) ensureHooks(ctx context.Context) (err error) {
	s, before := p.Settings, p.ensured
	if !s.AutoScaling.CreateHook {
		return nil
	}
	p.ensured = map[string]look{}
	for _, group := range p.Hooks.Groups() {
		last := before[group]
		if p.ensured[group] = last; p.Clock.Now().Before(last.next) {
			continue
		}
		put, putErr := p.Hooks.Ensure(ctx, group, s.AutoScaling.HeartbeatTimeout)
		p.ensured[group] = look{next: p.Clock.Now().Add(s.AWS.DiscoveryInterval)}
		if putErr != nil {
			backoff := min(max(4*last.backoff, s.AutoScaling.PollInterval), s.AWS.DiscoveryInterval)
			p.ensured[group] = look{p.Clock.Now().Add(backoff), backoff}
		}
		if last.backoff == 0 {
			err = errors.Join(err, putErr)
		}
		for _, hook := range put {
			log.FromContext(ctx).Info("Put a lifecycle hook on a group", "hook", hook, "group", group)
		}
	}
	return err
}

// end is when a hold of so long ends, inside the hook's global timeout.
func (p *Poller) end(action autoscaling.Action, hold time.Duration) time.Time {
	return action.SeenAt.Add(min(hold, action.GlobalTimeout-p.Settings.AutoScaling.PollInterval-completionMargin))
}

func (p *Poller) longestHold(action autoscaling.Action) time.Duration {
	switch s := p.Settings; {
	case action.Launch:
		return s.Serving.LaunchLimit
	case len(s.LongJobs.Namespaces) > 0:
		return max(s.Holds.LifecycleHook, s.LongJobs.Limit)
	default:
		return s.Holds.LifecycleHook
	}
}
