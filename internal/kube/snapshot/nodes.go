package snapshot

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/remover"
)

// nodeSnapshot keeps the reduced nodes until the cache or the clock would change one. Reducing
// a thousand takes milliseconds, and a hundred departures ask many times a second.
type nodeSnapshot struct {
	mu      sync.Mutex
	version string
	until   time.Time
	nodes   map[string]model.Node
}

// nodes returns a map that is shared, and must not be changed.
func (o *Observer) nodes(ctx context.Context, now time.Time) (map[string]model.Node, error) {
	version, s := versionOf(o.Versions.Nodes), &o.snapshot
	s.mu.Lock()
	defer s.mu.Unlock()
	if version != "" && version == s.version && (s.until.IsZero() || now.Before(s.until)) {
		return s.nodes, nil
	}
	var list corev1.NodeList
	if err := o.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	s.version, s.until, s.nodes = version, time.Time{}, make(map[string]model.Node, len(list.Items))
	for i := range list.Items {
		node := &list.Items[i]
		signs := remover.Read(node, o.Settings, now)
		if s.nodes[node.Name] = reduce(node, o.Settings, signs); !signs.Again.IsZero() &&
			(s.until.IsZero() || signs.Again.Before(s.until)) {
			s.until = signs.Again
		}
	}
	return s.nodes, nil
}

// RefreshNode brings one node of the snapshot up to date, and returns it, or nil if it is gone.
func (o *Observer) RefreshNode(ctx context.Context, w *model.Snapshot, name string) (*corev1.Node, error) {
	if name == "" {
		return nil, nil
	}
	node := &corev1.Node{}
	if err := o.Uncached.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
		w.Nodes = maps.Clone(w.Nodes)
		delete(w.Nodes, name)
		return nil, client.IgnoreNotFound(err)
	}
	if reduced := Node(node, o.Settings, o.Clock.Now()); reduced != w.Nodes[name] {
		w.Nodes = maps.Clone(w.Nodes)
		w.Nodes[name] = reduced
	}
	return node, nil
}
