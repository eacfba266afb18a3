package cause

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/fleet"
	"github.com/offramp-dev/offramp/internal/marks"
	"github.com/offramp-dev/offramp/internal/request"
)

const (
	// completionMargin is kept free before a hook's global timeout, for the call that completes it.
	completionMargin = 10 * time.Second
	// heartbeatsPerTimeout lets two heartbeats in a row fail.
	heartbeatsPerTimeout = 3
	// heartbeatTick is how often due heartbeats are looked for.
	heartbeatTick = time.Second
	// heartbeatsPerTick leaves room in the limit on Auto Scaling calls for polls and completions.
	heartbeatsPerTick = 6
)

// hookPoller finds the instances that our lifecycle hook holds. It sends the
// heartbeats too, from a loop that waits for neither a poll nor the API server.
type hookPoller struct {
	*Signals

	mu sync.Mutex
	// waits has the actions that still need heartbeats, by instance id.
	waits map[string]fleet.Action
	// polled wakes the heartbeat loop, since a leader may not last until its next tick.
	polled chan struct{}
	// lastBeat and lastTry belong to the heartbeat loop.
	lastBeat, lastTry map[string]time.Time

	// polling lets the queue's listener and the polling loop take turns.
	polling sync.Mutex
	// freed has the waits that were completed here, and not by a departure. mu guards it.
	freed map[fleet.Action]bool
	// ensured belongs to the polling loop. It has when each group's hook was last looked for.
	ensured map[string]time.Time
}

func newHookPoller(s *Signals) *hookPoller {
	return &hookPoller{Signals: s, polled: make(chan struct{}, 1), lastBeat: map[string]time.Time{}, lastTry: map[string]time.Time{}, freed: map[fleet.Action]bool{}}
}

// Start runs on the leader until ctx ends.
func (p *hookPoller) Start(ctx context.Context) error {
	var loops sync.WaitGroup
	loops.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := errors.Join(p.poll(ctx), p.ensureHooks(ctx)); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot follow every lifecycle hook")
			}
		}, p.Settings.AutoScaling.PollInterval)
	})
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-p.polled:
		case <-time.After(heartbeatTick):
		}
		p.beat(ctx)
	}
	loops.Wait()
	return nil
}

func (p *hookPoller) poll(ctx context.Context) error {
	p.polling.Lock()
	defer p.polling.Unlock()
	actions, err := p.Hooks.Poll(ctx)
	p.mu.Lock()
	maps.DeleteFunc(p.freed, func(action fleet.Action, _ bool) bool { return actions[action.InstanceID] != action })
	p.waits = actions
	p.mu.Unlock()
	select {
	case p.polled <- struct{}{}:
	default:
	}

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
	move := world.Stray(action.InstanceID, action.SeenAt, p.end(action, p.Settings.Holds.LifecycleHook))
	for _, target := range move.Deregister {
		p.Monitor.Deregister(target)
	}
	for ref, at := range move.Reads {
		p.Monitor.ReadAt(ref, at)
	}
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

// beat sends the first heartbeat at once, since AWS does not say how long the
// hook has run. It stops at the ceiling, so that a stuck offramp blocks no scale-in.
func (p *hookPoller) beat(ctx context.Context) {
	p.mu.Lock()
	waits := p.waits
	p.mu.Unlock()
	maps.DeleteFunc(p.lastBeat, func(id string, _ time.Time) bool { return waits[id].InstanceID == "" })
	var calls sync.WaitGroup
	now, sent := time.Now(), make(chan string, len(waits))
	for _, action := range p.dueBeats(waits, now) {
		id := action.InstanceID
		// Together, so that one stalled call does not cost the other instances their hooks.
		calls.Go(func() {
			if err := p.Hooks.Heartbeat(ctx, action); err != nil {
				log.FromContext(ctx).Error(err, "Cannot extend a lifecycle hook")
				return
			}
			sent <- id
		})
	}
	calls.Wait()
	close(sent)
	for id := range sent {
		p.lastBeat[id] = now
	}
}

// dueBeats has those that were tried longest ago, so that one which keeps failing starves no other.
func (p *hookPoller) dueBeats(waits map[string]fleet.Action, now time.Time) []fleet.Action {
	maps.DeleteFunc(p.lastTry, func(id string, _ time.Time) bool { return waits[id].InstanceID == "" })
	due := slices.DeleteFunc(slices.Collect(maps.Values(waits)), func(action fleet.Action) bool {
		return now.Sub(p.lastBeat[action.InstanceID]) < action.HeartbeatTimeout/heartbeatsPerTimeout || now.After(p.end(action, p.longestHold(action)))
	})
	slices.SortFunc(due, func(a, b fleet.Action) int { return p.lastTry[a.InstanceID].Compare(p.lastTry[b.InstanceID]) })
	due = due[:min(len(due), heartbeatsPerTick)]
	for _, action := range due {
		p.lastTry[action.InstanceID] = now
	}
	return due
}
