package simnode

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const (
	shutdownReadyPath = "/shutdown/ready"
	drainPoll         = 200 * time.Millisecond
)

func isEnvoyShutdown(command []string) bool {
	return len(command) >= 3 && slices.Equal(command[:3], []string{"envoy-gateway", "envoy", "shutdown"})
}

// drainEnvoy is the shutdown manager's own preStop. Readiness fails at once, though Envoy
// goes on accepting. It returns once the least time has passed and no connection is left.
func (c *container) drainEnvoy(ctx context.Context, command []string) error {
	proxy := c.pod.running(envoy)
	if proxy == nil || proxy.server == nil {
		return errors.New("the pod has no Envoy")
	}
	proxy.failing.Store(true)
	proxy.server.Drain()
	least, most := durationFlag(command, "--min-drain-duration", 10*time.Second), durationFlag(command, "--drain-timeout", time.Minute)
	for began := time.Now(); time.Since(began) < most && (time.Since(began) < least || proxy.server.Connections() > 0); {
		if err := sandbox.Sleep(ctx, drainPoll); err != nil {
			return err
		}
	}
	close(c.drained)
	return nil
}

// awaitDrained is Envoy's own preStop: a request that the shutdown manager answers once it has drained Envoy.
func (p *pod) awaitDrained(ctx context.Context) error {
	manager := p.running(shutdownManager)
	if manager == nil {
		return errors.New("nothing in the pod serves " + shutdownReadyPath)
	}
	select {
	case <-manager.drained:
		return nil
	case <-manager.exited:
		return errors.New("the shutdown manager exited before it answered")
	case <-ctx.Done():
		return ctx.Err()
	}
}
