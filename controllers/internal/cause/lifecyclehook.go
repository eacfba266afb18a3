package cause

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/fleet"
	"github.com/offramp-dev/offramp/internal/request"
)

const (
	// completionMargin is kept free before a hook's global timeout, for the call that completes it.
	completionMargin = 10 * time.Second
	// heartbeatsPerTimeout lets two heartbeats in a row fail.
	heartbeatsPerTimeout = 3
	// heartbeatTick is how often due heartbeats are looked for.
	heartbeatTick = time.Second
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
	// lastBeat belongs to the heartbeat loop.
	lastBeat map[string]time.Time

	// polling lets the queue's listener and the polling loop take turns, and guards freed.
	polling sync.Mutex
	// freed has the instances with no Node whose hook is completed.
	freed map[string]bool
	// ensured belongs to the polling loop. It has when each group's hook was last looked for.
	ensured map[string]time.Time
}

func newHookPoller(s *Signals) *hookPoller {
	return &hookPoller{Signals: s, polled: make(chan struct{}, 1), lastBeat: map[string]time.Time{}, freed: map[string]bool{}}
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
	maps.DeleteFunc(p.freed, func(id string, _ bool) bool { return actions[id].InstanceID == "" })
	p.mu.Lock()
	p.waits = actions
	p.mu.Unlock()
	select {
	case p.polled <- struct{}{}:
	default:
	}

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for id, action := range actions {
		switch node, findErr := p.NodeOfInstance(ctx, id); {
		case findErr != nil:
			err = errors.Join(err, findErr)
		case node != nil:
			err = errors.Join(err, p.addCause(ctx, node, action))
		case !p.freed[id]:
			err = errors.Join(err, p.free(ctx, action))
		}
	}
	return errors.Join(err, p.welcomeBack(ctx))
}

func (p *hookPoller) addCause(ctx context.Context, node *corev1.Node, action fleet.Action) error {
	if d, err := p.Desk.With(ctx, node.UID, v1alpha1.CauseLifecycleHook); d != nil || err != nil {
		return err
	}
	cause := request.OwnDrain(v1alpha1.CauseLifecycleHook, action.SeenAt, action.SeenAt.Add(p.hold(action)))
	_, err := p.Desk.Add(ctx, request.Node(node.Name, node.UID, action.InstanceID), cause)
	return err
}

// free completes the hook of an instance that is no Node, once no balancer has it.
func (p *hookPoller) free(ctx context.Context, action fleet.Action) error {
	world, err := p.World(ctx)
	if err != nil {
		return err
	}
	world.Read(p.Monitor.Reading)
	move := world.Stray(action.InstanceID, action.SeenAt, action.SeenAt.Add(p.hold(action)))
	for _, target := range move.Deregister {
		p.Monitor.Deregister(target)
	}
	for ref, at := range move.Reads {
		p.Monitor.ReadAt(ref, at)
	}
	if move.Free {
		err = p.Hooks.Complete(ctx, action)
		p.freed[action.InstanceID] = err == nil
	}
	return err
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
		if put {
			log.FromContext(ctx).Info("Put the lifecycle hook on a group", "group", group)
		}
	}
	return err
}

func (p *hookPoller) hold(action fleet.Action) time.Duration {
	return min(p.Settings.Holds.LifecycleHook, action.GlobalTimeout-p.Settings.AutoScaling.PollInterval-completionMargin)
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
	for id, action := range waits {
		if now.Sub(p.lastBeat[id]) < action.HeartbeatTimeout/heartbeatsPerTimeout || now.Sub(action.SeenAt) > p.hold(action) {
			continue
		}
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
