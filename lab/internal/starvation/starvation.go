// Package starvation tells when the machine gave the lab too little time for its counts to mean anything.
//
// The lab's own process is the clients, the balancers and the simulated nodes, and it competes
// for the processors on equal terms with offramp and the control plane. So how late its timers
// fire stands for all of them.
package starvation

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// tick is long enough that many short waits for a processor, which drop nothing, do not add up to the limit.
	tick = 100 * time.Millisecond
	// window is how long the API server waits for one of offramp's webhooks.
	window = 2 * time.Second
	// limit is all that the lab's settles have to spare over the stand-in's lags.
	limit = time.Second
)

// Meter measures for how long the process is held up.
type Meter struct {
	mu sync.Mutex
	// recent has the delays that ended within the last window.
	recent []delay
	// due is zero unless the meter runs.
	due   time.Time
	worst time.Duration
}

// delay is the time from when a timer was due to when it fired.
type delay struct{ from, to time.Time }

// Start measures until ctx ends.
func Start(ctx context.Context) *Meter {
	m := &Meter{}
	go func() {
		for ctx.Err() == nil {
			m.beat(time.Now(), tick)
			time.Sleep(tick)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.due = time.Time{}
	}()
	return m
}

// beat notes that the timer has fired, and when the next is due.
func (m *Meter) beat(now time.Time, next time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.catchUp(now)
	m.due = now.Add(next)
}

func (m *Meter) catchUp(now time.Time) {
	if m.due.IsZero() || !now.After(m.due) {
		return
	}
	m.recent, m.due = append(m.recent, delay{m.due, now}), now
	start := now.Add(-window)
	for m.recent[0].to.Before(start) {
		m.recent = m.recent[1:]
	}
	var lost time.Duration
	for _, d := range m.recent {
		lost += min(d.to.Sub(d.from), d.to.Sub(start))
	}
	m.worst = max(m.worst, lost)
}

// Worst is the most time that was lost within any one window, up to now.
func (m *Meter) Worst(now time.Time) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	// After a stall, the caller may get to run before the timer does.
	m.catchUp(now)
	return m.worst
}

// Judge returns an error if so great a loss can explain dropped requests.
func Judge(worst time.Duration) error {
	if worst < limit {
		return nil
	}
	return fmt.Errorf("the machine starved the lab: it was held up for %.1f s out of %.0f s, which by itself can drop requests", worst.Seconds(), window.Seconds())
}
