package controlplane

import (
	"context"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// Outage kills the API server, and returns once it has been down for so long and is ready again. The new one runs until ctx ends.
func (c *ControlPlane) Outage(ctx context.Context, length time.Duration) error {
	c.mu.Lock()
	server := c.server
	c.processes = slices.DeleteFunc(c.processes, func(p *sandbox.Process) bool { return p == server })
	c.mu.Unlock()
	server.Kill()
	if err := sandbox.Sleep(ctx, length); err != nil {
		return err
	}
	return c.startAPIServer(ctx, c.etcd)
}
