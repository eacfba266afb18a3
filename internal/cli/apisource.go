package cli

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/healthz"

	"github.com/offramp-dev/offramp/internal/preview"
	"github.com/offramp-dev/offramp/internal/status/store"
	"github.com/offramp-dev/offramp/internal/status/tokens"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// syncWait is how long a request waits for a cache that is still filling.
const syncWait = 500 * time.Millisecond

// clusterSource answers the HTTP API from the manager's cache.
type clusterSource struct {
	state    store.Reader
	previews preview.Source
	// reviewer is nil where the API is open, and webhooksUp where the webhooks are off.
	reviewer   *tokens.Reviewer
	webhooksUp healthz.Checker
	filled     atomic.Bool
}

// Start is called by the manager once every one of its caches has filled.
func (c *clusterSource) Start(context.Context) error {
	c.filled.Store(true)
	return nil
}

// NeedLeaderElection has Start called on every replica.
func (*clusterSource) NeedLeaderElection() bool { return false }

func (c *clusterSource) Snapshot(ctx context.Context) (view.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWait)
	defer cancel()
	return c.state.Snapshot(ctx)
}

func (c *clusterSource) Node(ctx context.Context, name string) (*view.NodeIdentity, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWait)
	defer cancel()
	return c.state.Node(ctx, name)
}

func (c *clusterSource) Preview(ctx context.Context, request view.PreviewRequest) (view.Preview, error) {
	s, err := c.Snapshot(ctx)
	if err != nil {
		return view.Preview{}, err
	}
	return c.previews.Preview(ctx, s, request)
}

func (c *clusterSource) Authorize(ctx context.Context, token string) (int, error) {
	if c.reviewer == nil {
		return http.StatusOK, nil
	}
	return c.reviewer.Status(ctx, token)
}

// Ready does not depend on AWS or on the lease: an unready replica could not even let requests pass.
func (c *clusterSource) Ready(r *http.Request) error {
	if !c.filled.Load() {
		return errors.New("the cache of the cluster is still filling")
	}
	if c.webhooksUp == nil {
		return nil
	}
	return c.webhooksUp(r)
}
