package removers

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const (
	watchPeriod = 500 * time.Millisecond
	// surplusTime is how long a node too many stays.
	surplusTime = 6 * time.Second
)

// ReplaceCordoned is an autoscaler that adds a node for each cordoned one, and later
// removes the oldest while there are more than the load needs. It runs until ctx ends.
func (r Removers) ReplaceCordoned(ctx context.Context, needed int) error {
	replaced := map[string]bool{}
	for changed := time.Now(); sandbox.Sleep(ctx, watchPeriod) == nil; {
		var nodes corev1.NodeList
		if err := r.Kube.List(ctx, &nodes); err != nil {
			return unlessEnded(ctx, err)
		}
		serving := slices.DeleteFunc(slices.Clone(nodes.Items), func(node corev1.Node) bool {
			return r.Group.LifecycleState(r.InstanceID(node.Name)) != cloud.InService
		})
		var err error
		if i := slices.IndexFunc(nodes.Items, func(node corev1.Node) bool { return node.Spec.Unschedulable && !replaced[node.Name] }); i >= 0 {
			replaced[nodes.Items[i].Name], changed = true, time.Now()
			r.Tell("The autoscaler adds a node for %s, which is cordoned.", nodes.Items[i].Name)
			err = r.ScaleOut(ctx, fmt.Sprintf("added-%d", len(replaced)), true)
		} else if len(serving) > needed && len(replaced) > 0 && time.Since(changed) > surplusTime {
			changed = time.Now()
			err = r.ScaleIn(r.NodeOf(r.Group.Oldest()), "")
		}
		if err != nil {
			return unlessEnded(ctx, err)
		}
	}
	return nil
}

// DrainOnHook is a handler of lifecycle hooks that cordons, as most do. It runs until ctx ends.
func (r Removers) DrainOnHook(ctx context.Context) error {
	var draining errgroup.Group
	for seen := map[string]bool{}; sandbox.Sleep(ctx, watchPeriod) == nil; {
		for _, name := range r.Nodes() {
			if id := r.InstanceID(name); !seen[id] && r.Group.Holds(stage.DrainerHook, id) {
				seen[id] = true
				draining.Go(func() error {
					defer r.Group.Complete(stage.DrainerHook, id)
					return unlessEnded(ctx, r.drain(ctx, name, "drainer", handlerLimit))
				})
			}
		}
	}
	return draining.Wait()
}

func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the run is over, which is what ended the work
	}
	return err
}
