package cause

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/internal/fleet"
)

const (
	// heartbeatsPerTimeout lets two heartbeats in a row fail.
	heartbeatsPerTimeout = 3
	// heartbeatTick is how often due heartbeats are looked for.
	heartbeatTick = time.Second
	// heartbeatsPerTick leaves room in the limit on Auto Scaling calls for polls and completions.
	heartbeatsPerTick = 6
)

// heart extends lifecycle hooks, from a loop that waits for neither a poll nor the API server.
type heart struct {
	hooks *fleet.Hooks
	// ceiling is when an action's heartbeats stop, so that a stuck offramp blocks no scale-in.
	ceiling func(fleet.Action) time.Time

	mu sync.Mutex
	// waits has the actions that still need heartbeats, by instance id.
	waits map[string]fleet.Action
	// changed wakes the loop, since a leader may not last until its next tick.
	changed chan struct{}
	// lastBeat and lastTry belong to the loop.
	lastBeat, lastTry map[string]time.Time
}

func newHeart(hooks *fleet.Hooks, ceiling func(fleet.Action) time.Time) *heart {
	return &heart{hooks: hooks, ceiling: ceiling, changed: make(chan struct{}, 1), lastBeat: map[string]time.Time{}, lastTry: map[string]time.Time{}}
}

// keepAlive replaces the actions that get heartbeats.
func (h *heart) keepAlive(waits map[string]fleet.Action) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waits = waits
	select {
	case h.changed <- struct{}{}:
	default:
	}
}

func (h *heart) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.changed:
		case <-time.After(heartbeatTick):
		}
		h.beat(ctx)
	}
}

// beat sends the first heartbeat at once, since AWS does not say how long the hook has run.
func (h *heart) beat(ctx context.Context) {
	h.mu.Lock()
	waits := h.waits
	h.mu.Unlock()
	over := func(id string, _ time.Time) bool { return waits[id].InstanceID == "" }
	maps.DeleteFunc(h.lastBeat, over)
	maps.DeleteFunc(h.lastTry, over)
	var calls sync.WaitGroup
	now, sent := time.Now(), make(chan string, len(waits))
	for _, action := range h.due(waits, now) {
		h.lastTry[action.InstanceID] = now
		// Together, so that one stalled call does not cost the other instances their hooks.
		calls.Go(func() {
			if err := h.hooks.Heartbeat(ctx, action); err != nil {
				log.FromContext(ctx).Error(err, "Cannot extend a lifecycle hook")
				return
			}
			sent <- action.InstanceID
		})
	}
	calls.Wait()
	close(sent)
	for id := range sent {
		h.lastBeat[id] = now
	}
}

// due has those that were tried longest ago, so that one which keeps failing starves no other.
func (h *heart) due(waits map[string]fleet.Action, now time.Time) []fleet.Action {
	due := slices.DeleteFunc(slices.Collect(maps.Values(waits)), func(action fleet.Action) bool {
		return now.Sub(h.lastBeat[action.InstanceID]) < action.HeartbeatTimeout/heartbeatsPerTimeout || now.After(h.ceiling(action))
	})
	slices.SortFunc(due, func(a, b fleet.Action) int { return h.lastTry[a.InstanceID].Compare(h.lastTry[b.InstanceID]) })
	return due[:min(len(due), heartbeatsPerTick)]
}
