package lb

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// Monitor keeps one watcher per balancer, shared by all who ask about it. No
// method waits for AWS: callers say what they need, and are told when a
// Reading has changed.
type Monitor struct {
	driver func(v1alpha1.BalancerKind) driver
	start  func(*watcher)

	mu          sync.Mutex
	watchers    map[v1alpha1.BalancerRef]*watcher
	subscribers []func(v1alpha1.BalancerRef)
}

// Monitor returns a Monitor that works until ctx ends. It calls AWS only when asked to.
func (c *Client) Monitor(ctx context.Context) *Monitor {
	return newMonitor(ctx, c.driver, c.callLimiter)
}

func newMonitor(ctx context.Context, drivers func(v1alpha1.BalancerKind) driver, budget *callLimiter) *Monitor {
	return &Monitor{
		driver:   drivers,
		start:    func(w *watcher) { go w.run(ctx, budget) },
		watchers: map[v1alpha1.BalancerRef]*watcher{},
	}
}

// Subscribe has changed called after every read, failed or not. It must not block.
func (m *Monitor) Subscribe(changed func(v1alpha1.BalancerRef)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.subscribers = append(m.subscribers, changed)
}

// Reading returns what is known of a balancer now.
func (m *Monitor) Reading(ref v1alpha1.BalancerRef) model.Reading { return m.watcher(ref).snapshot() }

// ReadAt asks for a read that begins at the given time, or as soon after it as
// the budget allows. Only the earliest request is kept, so ask again after each change.
func (m *Monitor) ReadAt(ref v1alpha1.BalancerRef, at time.Time) { m.watcher(ref).requestRead(at) }

// ReadAll asks for each of the reads.
func (m *Monitor) ReadAll(reads model.Reads) {
	for ref, at := range reads {
		m.ReadAt(ref, at)
	}
}

// Deregister queues one attempt to remove a target, in place of any write still queued for it.
func (m *Monitor) Deregister(target v1alpha1.TargetRef) {
	m.DeregisterWithin(target, model.BatchWindow{})
}

// DeregisterWithin is Deregister for a target that others are about to follow.
func (m *Monitor) DeregisterWithin(target v1alpha1.TargetRef, patience model.BatchWindow) {
	m.watcher(target.Balancer).requestWrite(target.Target, deregistration, patience)
}

// Recall drops a target's deregistration, if that has never been sent. A read then follows.
func (m *Monitor) Recall(target v1alpha1.TargetRef) { m.watcher(target.Balancer).recall(target.Target) }

// Register queues one attempt to add a target, in place of any write still queued for it.
func (m *Monitor) Register(target v1alpha1.TargetRef) {
	m.watcher(target.Balancer).requestWrite(target.Target, registration, model.BatchWindow{})
}

func (m *Monitor) watcher(ref v1alpha1.BalancerRef) *watcher {
	m.mu.Lock()
	defer m.mu.Unlock()
	w, ok := m.watchers[ref]
	if !ok {
		m.forgetUnused()
		w = newWatcher(ref.ID, m.driver(ref.Kind), func() { m.notify(ref) })
		m.watchers[ref] = w
		m.start(w)
	}
	w.lastUsed = time.Now()
	return w
}

func (m *Monitor) forgetUnused() {
	for ref, w := range m.watchers {
		if time.Since(w.lastUsed) > memory {
			close(w.stop)
			delete(m.watchers, ref)
		}
	}
}

func (m *Monitor) notify(ref v1alpha1.BalancerRef) {
	m.mu.Lock()
	subscribers := slices.Clone(m.subscribers)
	m.mu.Unlock()
	for _, changed := range subscribers {
		changed(ref)
	}
}
