package lifecycle

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
)

const (
	// heartbeatsPerTimeout lets two heartbeats in a row fail.
	heartbeatsPerTimeout = 3
	// heartbeatsPerSecond leaves room in the limit on Auto Scaling calls for polls and completions.
	heartbeatsPerSecond = 6
	heartbeatRetry      = time.Second
)

// heartbeats extends lifecycle hooks. It waits for neither a poll nor the API server.
type heartbeats struct {
	hooks *autoscaling.Hooks
	clock clock.PassiveClock
	// ceiling is when an action's heartbeats stop, so that a stuck offramp blocks no scale-in.
	ceiling func(autoscaling.Action) time.Time
	// queue has instance ids.
	queue workqueue.TypedDelayingInterface[string]

	mu    sync.Mutex
	waits map[string]autoscaling.Action
	// extended has the deadlines that an operator has moved, by instance id.
	extended map[string]time.Time
}

// extend has an instance's heartbeats go on until a time, even if they have stopped.
func (h *heartbeats) extend(id string, until time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.extended[id].Equal(until) {
		h.extended[id] = until
		h.queue.Add(id)
	}
}

// keepAlive replaces the actions that get heartbeats. A new one's is due at once: AWS does not say when its wait began.
func (h *heartbeats) keepAlive(waits map[string]autoscaling.Action) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, action := range waits {
		if h.waits[id] != action {
			h.queue.Add(id)
		}
	}
	h.waits = waits
	maps.DeleteFunc(h.extended, func(id string, _ time.Time) bool { return waits[id].InstanceID == "" })
}

func (h *heartbeats) run(ctx context.Context) {
	context.AfterFunc(ctx, h.queue.ShutDown)
	var calls sync.WaitGroup
	defer calls.Wait()
	for limit := rate.NewLimiter(heartbeatsPerSecond, heartbeatsPerSecond); limit.Wait(ctx) == nil; {
		if id, shutDown := h.queue.Get(); !shutDown {
			// Side by side, so that one stalled call does not cost the other instances their hooks.
			calls.Go(func() { h.send(ctx, id) })
		}
	}
}

func (h *heartbeats) send(ctx context.Context, id string) {
	defer h.queue.Done(id)
	h.mu.Lock()
	action, waiting := h.waits[id]
	extended := h.extended[id]
	h.mu.Unlock()
	if now := h.clock.Now(); !waiting || now.After(h.ceiling(action)) && now.After(extended) {
		return
	}
	next := h.clock.Now().Add(action.HeartbeatTimeout / heartbeatsPerTimeout)
	if err := h.hooks.Heartbeat(ctx, action); err != nil {
		log.FromContext(ctx).Error(err, "Cannot extend a lifecycle hook")
		next = h.clock.Now().Add(heartbeatRetry)
	}
	h.queue.AddAfter(id, next.Sub(h.clock.Now()))
}
