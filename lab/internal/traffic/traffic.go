// Package traffic sends requests through every balancer of a lab.
package traffic

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/offramp-dev/offramp/internal/cli/probe"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/nginx"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const lookInterval = 200 * time.Millisecond

// Route is one listener of a balancer.
type Route struct {
	cloud.Entrance
	// Service is the NAMESPACE/NAME of what it leads to.
	Service string
}

// Config is what Traffic needs.
type Config struct {
	Routes func() []Route
	// Rate is in requests a second to each.
	Rate int
	// Slow is how long a slow response takes.
	Slow          time.Duration
	NoKeepAlive   bool
	ClosedByProxy func(connection string) bool
	// PassesOn reports whether a Service's nodes pass connections on to the pods of others: its policy is Cluster.
	PassesOn func(service string) bool
	// Log is told of each dropped request, and Began of each route whose traffic begins.
	Log   *slog.Logger
	Began func(service string)
}

// Traffic is one probe for each route. It begins once the route has a
// healthy member, and ends if the route does.
type Traffic struct {
	config  Config
	cancel  context.CancelFunc
	running sync.WaitGroup
	began   time.Time

	mu      sync.Mutex
	streams map[Route]stream
	counts  map[string]Counts
	drops   []Drop
}

// Drop is one dropped request.
type Drop struct {
	Service      string
	Began, Ended time.Time
	// Unanswered is set if it needed a new connection to the target, and that got no answer.
	Unanswered bool
}

type stream struct {
	began  time.Time
	cancel context.CancelFunc
}

// Start sends until ctx ends or Stop is called.
func Start(ctx context.Context, config Config) *Traffic {
	t := &Traffic{config: config, began: time.Now(), streams: map[Route]stream{}, counts: map[string]Counts{}}
	ctx, t.cancel = context.WithCancel(ctx)
	t.follow(ctx)
	t.running.Go(func() {
		for sandbox.Sleep(ctx, lookInterval) == nil {
			t.follow(ctx)
		}
	})
	return t
}

func (t *Traffic) follow(ctx context.Context) {
	for _, service := range t.update(ctx, t.config.Routes()) {
		t.config.Began(service)
	}
}

func (t *Traffic) update(ctx context.Context, routes []Route) (began []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for route, s := range t.streams {
		if !slices.Contains(routes, route) {
			s.cancel()
		}
	}
	for _, route := range routes {
		if _, begun := t.streams[route]; !begun && len(route.Healthy()) > 0 {
			t.streams[route] = t.begin(ctx, route)
			began = append(began, fmt.Sprintf("%s, port %d", route.Service, route.Port))
		}
	}
	return began
}

func (t *Traffic) begin(ctx context.Context, route Route) (s stream) {
	ctx, s.cancel = context.WithCancel(ctx)
	s.began = time.Now()
	p := probe.New(probe.Config{
		Address: route.Addr(), Rate: t.config.Rate, NoKeepAlive: t.config.NoKeepAlive, SlowPath: nginx.SlowPath(t.config.Slow), ClosedByProxy: t.config.ClosedByProxy,
		OnResult: func(r probe.Result) { t.record(route, r) },
	})
	t.running.Go(func() { p.Run(ctx) })
	return s
}

// Stop sends no more, and waits for the requests under way.
func (t *Traffic) Stop() {
	t.cancel()
	t.running.Wait()
}

// ByService returns the counts so far, by NAMESPACE/NAME.
func (t *Traffic) ByService() map[string]Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := map[string]Counts{}
	for route := range t.streams {
		service, counts := route.Service, t.counts[route.Service]
		counts.DroppedBy = maps.Clone(counts.DroppedBy)
		all[service] = counts
	}
	return all
}

// Unsent returns, by NAMESPACE/NAME, the requests that were not sent before a route had a healthy member.
func (t *Traffic) Unsent() map[string]int {
	routes := t.config.Routes()
	t.mu.Lock()
	defer t.mu.Unlock()
	all := map[string]int{}
	for _, route := range routes {
		began := cmp.Or(t.streams[route].began, time.Now())
		all[route.Service] += int(began.Sub(t.began).Truncate(lookInterval).Seconds() * float64(t.config.Rate))
	}
	return all
}

// Counts returns the counts so far.
func (t *Traffic) Counts() Counts {
	var total Counts
	for _, counts := range t.ByService() {
		total.Add(counts)
	}
	return total
}

func (t *Traffic) record(route Route, r probe.Result) {
	one := Counts{Counts: r.Counts()}
	if r.Failure != "" {
		one = t.config.judge(route, r, route.LossOf(r.From))
	}
	if one.Dropped > 0 {
		t.config.Log.Warn("Dropped a request", "service", route.Service, "failure", r.Failure, "error", r.Err, "reused", r.Reused)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	counts := t.counts[route.Service]
	counts.Add(one)
	t.counts[route.Service] = counts
	if one.Dropped > 0 {
		t.drops = append(t.drops, Drop{Service: route.Service, Began: r.Began, Ended: r.Began.Add(r.Took), Unanswered: r.Failure != probe.CutIdle && r.Failure != probe.CutResponse})
	}
}

// Drops returns those so far. The caller must not change them.
func (t *Traffic) Drops() []Drop {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(t.drops)
}

// Outage is the time from the first dropped request to the last.
func (t *Traffic) Outage() (from, to time.Time) {
	for _, drop := range t.Drops() {
		if from.IsZero() || drop.Began.Before(from) {
			from = drop.Began
		}
		if drop.Began.After(to) {
			to = drop.Began
		}
	}
	return from, to
}
