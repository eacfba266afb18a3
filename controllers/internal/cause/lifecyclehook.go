package cause

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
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

	// lastBeat belongs to the heartbeat loop, and nodeless to the polling loop.
	lastBeat map[string]time.Time
	nodeless map[string]bool
}

func newHookPoller(s *Signals) *hookPoller {
	return &hookPoller{Signals: s, polled: make(chan struct{}, 1), lastBeat: map[string]time.Time{}, nodeless: map[string]bool{}}
}

// Start runs on the leader until ctx ends.
func (p *hookPoller) Start(ctx context.Context) error {
	var loops sync.WaitGroup
	loops.Go(func() { wait.UntilWithContext(ctx, p.poll, p.Settings.AutoScaling.PollInterval) })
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

func (p *hookPoller) poll(ctx context.Context) {
	actions, err := p.Hooks.Poll(ctx)
	maps.DeleteFunc(p.nodeless, func(id string, _ bool) bool { return actions[id].InstanceID == "" })
	p.mu.Lock()
	p.waits = actions
	p.mu.Unlock()
	select {
	case p.polled <- struct{}{}:
	default:
	}
	if len(actions) > 0 {
		err = errors.Join(err, p.record(ctx, actions))
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot follow every lifecycle hook")
	}
}

func (p *hookPoller) record(ctx context.Context, actions map[string]fleet.Action) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	world, err := p.World(ctx)
	if err != nil {
		return err
	}
	nodes := map[string]plan.Node{}
	for _, node := range world.Nodes {
		nodes[node.InstanceID] = node
	}
	for id, action := range actions {
		if node, joined := nodes[id]; joined {
			err = errors.Join(err, p.addCause(ctx, node, action))
		} else if !p.nodeless[id] {
			// With no Node there is nothing to deregister or to evict.
			completion := p.Hooks.Complete(ctx, action)
			p.nodeless[id], err = completion == nil, errors.Join(err, completion)
		}
	}
	return err
}

func (p *hookPoller) addCause(ctx context.Context, node plan.Node, action fleet.Action) error {
	if d, err := p.Desk.With(ctx, node.UID, v1alpha1.CauseLifecycleHook); d != nil || err != nil {
		return err
	}
	cause := request.Removal(v1alpha1.CauseLifecycleHook, action.SeenAt, p.hold(action))
	cause.Evictor = v1alpha1.EvictorOfframp
	_, err := p.Desk.Add(ctx, request.Node(node.Name, node.UID, node.InstanceID), cause)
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
