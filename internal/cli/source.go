package cli

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/fleet"
	"github.com/offramp-dev/offramp/internal/view"
)

// syncWait is how long a request waits for a cache that is still filling.
const syncWait = 500 * time.Millisecond

// clusterSource answers the HTTP API from the manager's cache.
type clusterSource struct {
	cache cache.Cache
	// webhooksUp is nil where the webhooks are off.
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

func (c *clusterSource) Departures(ctx context.Context) ([]v1alpha1.Departure, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWait)
	defer cancel()
	var list v1alpha1.DepartureList
	err := c.cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

func (c *clusterSource) Node(ctx context.Context, name string) (*view.NodeIdentity, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWait)
	defer cancel()
	var node corev1.Node
	if err := c.cache.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &view.NodeIdentity{Name: node.Name, UID: node.UID, InstanceID: fleet.InstanceID(node.Spec.ProviderID)}, nil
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
