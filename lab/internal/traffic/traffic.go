// Package traffic sends requests through every balancer of a lab.
package traffic

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/offramp-dev/offramp/internal/probe"
	"github.com/offramp-dev/offramp/lab/internal/ccm"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/nginx"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const lookInterval = 200 * time.Millisecond

// Config is what Traffic needs.
type Config struct {
	Balancers     func() []*ccm.Balancer
	ClosedByProxy func(connection string) bool
	// Log is told of each dropped request, and Began of each Service whose traffic begins.
	Log   *slog.Logger
	Began func(service string)
}

// Traffic is one probe for each listener. It begins once the balancer has a
// healthy member, and ends if the balancer is deleted.
type Traffic struct {
	config  Config
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	streams map[*ccm.Balancer]stream
}

type stream struct {
	probes []*probe.Probe
	cancel context.CancelFunc
}

// Start sends until ctx ends or Stop is called.
func Start(ctx context.Context, config Config) *Traffic {
	t := &Traffic{config: config, streams: map[*ccm.Balancer]stream{}}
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
	for _, service := range t.update(ctx, t.config.Balancers()) {
		t.config.Began(service)
	}
}

func (t *Traffic) update(ctx context.Context, balancers []*ccm.Balancer) (began []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for b, s := range t.streams {
		if !slices.Contains(balancers, b) {
			s.cancel()
		}
	}
	for _, b := range balancers {
		if _, begun := t.streams[b]; !begun && serves(b) {
			t.streams[b] = t.begin(ctx, b)
			began = append(began, b.Service)
		}
	}
	return began
}

// serves reports whether some instance is healthy behind every listener.
func serves(b *ccm.Balancer) bool {
	healthy := map[string]bool{}
	for _, member := range b.Members() {
		soFar, seen := healthy[member.Instance]
		healthy[member.Instance] = (soFar || !seen) && member.State == cloud.Healthy
	}
	for _, everywhere := range healthy {
		if everywhere {
			return true
		}
	}
	return false
}

func (t *Traffic) begin(ctx context.Context, b *ccm.Balancer) (s stream) {
	ctx, s.cancel = context.WithCancel(ctx)
	for _, listener := range b.Listeners {
		p := probe.New(probe.Config{
			Address: b.Addr(listener.Port), SlowPath: nginx.SlowPath, ClosedByProxy: t.config.ClosedByProxy,
			OnDrop: func(failure probe.Failure, err error) {
				t.config.Log.Warn("Dropped a request", "service", b.Service, "failure", failure, "error", err)
			},
		})
		s.probes = append(s.probes, p)
		t.running.Go(func() { p.Run(ctx) })
	}
	return s
}

// Stop sends no more, and waits for the requests under way.
func (t *Traffic) Stop() {
	t.cancel()
	t.running.Wait()
}

// ByService returns the counts so far, by NAMESPACE/NAME.
func (t *Traffic) ByService() map[string]probe.Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := map[string]probe.Counts{}
	for b, s := range t.streams {
		counts := all[b.Service]
		for _, p := range s.probes {
			counts.Add(p.Counts())
		}
		all[b.Service] = counts
	}
	return all
}

// Counts returns the counts so far.
func (t *Traffic) Counts() probe.Counts {
	var total probe.Counts
	for _, counts := range t.ByService() {
		total.Add(counts)
	}
	return total
}
