package lb

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

const (
	// batchSize is what the cloud controller sends. AWS publishes no limit.
	batchSize = 100

	firstBackoff = 500 * time.Millisecond
	// maxBackoff stays well below every hold's ceiling.
	maxBackoff = 8 * time.Second
)

type write int

const (
	deregistration write = iota
	registration
)

// watcher makes all of one balancer's calls, one after another. So every read
// that begins after a write was taken from the queue shows that write.
type watcher struct {
	id      string
	driver  driver
	changed func()
	wake    chan struct{}
	stop    chan struct{}
	// lastUsed belongs to the Monitor, under its lock.
	lastUsed time.Time

	mu        sync.Mutex
	reading   model.Reading
	readDue   time.Time
	queued    map[v1alpha1.Target]write
	gathering gathering
	// sent has the writes that no read has followed yet.
	sent map[v1alpha1.Target]write
	// missed has the writes that a read showed to have had no effect. Repeating
	// one waits until repeatAt, and holds up neither reads nor other writes.
	missed        map[v1alpha1.Target]write
	repeatAt      time.Time
	repeatBackoff time.Duration
}

func newWatcher(id string, d driver, changed func()) *watcher {
	return &watcher{
		id: id, driver: d, changed: changed,
		wake: make(chan struct{}, 1), stop: make(chan struct{}),
		reading: model.Reading{Failures: map[v1alpha1.Target]model.Failure{}},
		queued:  map[v1alpha1.Target]write{}, sent: map[v1alpha1.Target]write{}, missed: map[v1alpha1.Target]write{},
	}
}

func (w *watcher) snapshot() model.Reading {
	w.mu.Lock()
	defer w.mu.Unlock()
	reading := w.reading
	reading.Failures = maps.Clone(reading.Failures)
	reading.Pending = make(map[v1alpha1.Target]bool, len(w.queued)+len(w.sent))
	for target := range w.queued {
		reading.Pending[target] = true
	}
	for target := range w.sent {
		reading.Pending[target] = true
	}
	return reading
}

func (w *watcher) requestRead(at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if at.After(w.reading.At) && (w.readDue.IsZero() || at.Before(w.readDue)) {
		w.readDue = at
		w.nudge()
	}
}

func (w *watcher) requestWrite(target v1alpha1.Target, kind write, patience model.BatchWindow) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.gathering.add(time.Now(), patience)
	w.queued[target] = kind
	w.nudge()
}

func (w *watcher) recall(target v1alpha1.Target) {
	w.mu.Lock()
	defer w.mu.Unlock()
	kind, queued := w.queued[target]
	if _, tried := w.missed[target]; queued && kind == deregistration && !tried {
		delete(w.queued, target)
		w.readDue = time.Now()
		w.nudge()
	}
}

func (w *watcher) nudge() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *watcher) run(ctx context.Context, budget *callLimiter) {
	var backoff time.Duration
	for w.awaitWork(ctx) {
		writes := w.hasWrites()
		if writes {
			w.flush(budget.prepay(ctx, false))
		}
		// Settle begins only with the read that shows a write, so that one does not wait behind the polls.
		succeeded := w.read(budget.prepay(ctx, !writes))
		w.changed()
		if succeeded {
			backoff = 0
			continue
		}
		backoff = longer(backoff)
		if !w.pause(ctx, time.After(backoff), nil) {
			return
		}
	}
}

func longer(backoff time.Duration) time.Duration {
	return min(max(2*backoff, firstBackoff), maxBackoff)
}

// awaitWork returns false when the watcher is to stop.
func (w *watcher) awaitWork(ctx context.Context) bool {
	for {
		var timer <-chan time.Time
		switch at, wanted := w.nextWork(); {
		case wanted && !time.Now().Before(at):
			return ctx.Err() == nil
		case wanted:
			timer = time.After(time.Until(at))
		}
		if !w.pause(ctx, timer, w.wake) {
			return false
		}
	}
}

func (w *watcher) nextWork() (at time.Time, wanted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.dueWrites()) > 0 {
		return w.gathering.next(w.reading.At, w.readDue), true
	}
	w.gathering = gathering{}
	switch {
	case len(w.sent) > 0:
		return time.Now(), true
	case len(w.queued) > 0 && (w.readDue.IsZero() || w.repeatAt.Before(w.readDue)):
		return w.repeatAt, true
	}
	return w.readDue, !w.readDue.IsZero()
}

func (w *watcher) pause(ctx context.Context, timer <-chan time.Time, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-w.stop:
		return false
	case <-timer:
	case <-wake:
	}
	return true
}

func (w *watcher) hasWrites() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.dueWrites()) > 0 && !time.Now().Before(w.gathering.sendAt)
}

// dueWrites needs the lock.
func (w *watcher) dueWrites() map[v1alpha1.Target]write {
	due := maps.Clone(w.queued)
	if time.Now().Before(w.repeatAt) {
		maps.DeleteFunc(due, func(target v1alpha1.Target, kind write) bool {
			missedKind, missed := w.missed[target]
			return missed && missedKind == kind
		})
	}
	return due
}

func (w *watcher) flush(ctx context.Context) {
	var byKind [2][]v1alpha1.Target
	w.mu.Lock()
	for target, kind := range w.dueWrites() {
		byKind[kind] = append(byKind[kind], target)
		w.sent[target] = kind
		delete(w.queued, target)
	}
	w.gathering = gathering{}
	w.mu.Unlock()

	// Capacity goes in before any comes out.
	for batch := range slices.Chunk(byKind[registration], batchSize) {
		w.send(ctx, w.driver.register, batch)
	}
	for batch := range slices.Chunk(byKind[deregistration], batchSize) {
		w.send(ctx, w.driver.deregister, batch)
	}
}

func (w *watcher) send(
	ctx context.Context, call func(context.Context, string, []v1alpha1.Target) error, batch []v1alpha1.Target,
) {
	err := call(ctx, w.id, batch)
	// One vanished instance fails its whole batch, and AWS names it only in prose.
	if errors.Is(err, model.ErrInvalidTarget) && len(batch) > 1 {
		w.send(ctx, call, batch[:len(batch)/2])
		w.send(ctx, call, batch[len(batch)/2:])
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, target := range batch {
		if err != nil {
			w.reading.Failures[target] = model.Failure{At: time.Now(), Err: err}
		} else {
			delete(w.reading.Failures, target)
		}
	}
}

// read reports whether it succeeded.
func (w *watcher) read(ctx context.Context) bool {
	began := time.Now()
	seen, err := w.health(ctx)
	missing := errors.Is(err, errNotFound)

	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && !missing {
		w.reading.Err = err
		return false
	}
	now := time.Now()
	served := !w.reading.At.IsZero() && !w.reading.Missing && !w.reading.LacksHealthy()
	w.reading.At, w.reading.Missing, w.reading.Err = began, missing, nil
	w.reading.Members = nextMembers(w.reading.Members, seen, now)
	if served && w.reading.LacksHealthy() {
		w.reading.EmptiedAt = now
	}
	maps.DeleteFunc(w.reading.Failures, func(_ v1alpha1.Target, f model.Failure) bool { return now.Sub(f.At) > memory })
	if !w.readDue.After(began) {
		w.readDue = time.Time{}
	}
	w.checkWrites(now)
	return true
}

// health asks twice if a target that had gone is draining. Either it was registered and has left
// again, which starts its wait over, or the reply is from before it went.
func (w *watcher) health(ctx context.Context) (map[v1alpha1.Target]v1alpha1.Health, error) {
	seen, err := w.driver.health(ctx, w.id)
	if err != nil || !w.showsGoneAsDraining(seen) {
		return seen, err
	}
	if again, err := w.driver.health(ctx, w.id); err == nil {
		return again, nil
	}
	return seen, nil
}

func (w *watcher) showsGoneAsDraining(seen map[v1alpha1.Target]v1alpha1.Health) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for target, health := range seen {
		if health == v1alpha1.HealthDraining && w.reading.Member(target).Health == v1alpha1.HealthGone {
			return true
		}
	}
	return false
}

// checkWrites compares the writes with the read that has followed them. It needs the lock.
func (w *watcher) checkWrites(now time.Time) {
	shown := func(target v1alpha1.Target, kind write) bool {
		return w.reading.Member(target).Health.Registered() == (kind == registration)
	}
	for target, kind := range w.missed {
		if !shown(target, kind) {
			continue
		}
		delete(w.missed, target)
		// It took effect late. A repeat could restart the target's draining or its health checks.
		if queuedKind, queued := w.queued[target]; queued && queuedKind == kind {
			delete(w.queued, target)
		}
	}
	// Every repeat comes due at repeatAt, so whatever is not asked for soon after has been given up.
	if now.Sub(w.repeatAt) > time.Minute {
		clear(w.missed)
	}
	if len(w.missed) == 0 {
		w.repeatBackoff = 0
	}
	maps.DeleteFunc(w.sent, shown)
	// A wait that is running is not extended, or new misses could put off the old ones for good.
	if len(w.sent) > 0 && !now.Before(w.repeatAt) {
		w.repeatBackoff = longer(w.repeatBackoff)
		w.repeatAt = now.Add(w.repeatBackoff)
	}
	maps.Copy(w.missed, w.sent)
	clear(w.sent)
}
