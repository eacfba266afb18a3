package cause

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

// caretaker runs on every replica. While none leads, it takes our label off a node whose removal has been
// called off, so that the balancers' owners register it again. It writes no status, and its only call to AWS
// repeats a registration that a balancer may have ignored.
type caretaker struct{ *Signals }

func (caretaker) NeedLeaderElection() bool { return false }

func (c caretaker) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if !c.Leaderless(ctx, 1) {
			return
		}
		if err := c.makeRound(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "No replica leads, and a node that was taken out cannot be checked")
		}
	}, c.Settings.LeaderElection.LeaseDuration/3)
	return nil
}

func (c caretaker) makeRound(ctx context.Context) error {
	var nodes corev1.NodeList
	err := c.Cached.List(ctx, &nodes, client.MatchingLabels{corev1.LabelNodeExcludeBalancers: v1alpha1.ExclusionValue},
		client.UnsafeDisableDeepCopy)
	for i := range nodes.Items {
		if node := &nodes.Items[i]; !node.Spec.Unschedulable {
			err = errors.Join(err, c.putBack(ctx, client.ObjectKeyFromObject(node)))
		}
	}
	cached, cacheErr := c.Snapshot(ctx)
	for _, target := range plan.MissedReturns(&cached) {
		c.Monitor.Register(target)
	}
	return errors.Join(err, cacheErr)
}

// putBack reads the Node before the departures, so that its patch fails if a drain has begun since.
func (c caretaker) putBack(ctx context.Context, key client.ObjectKey) error {
	for _, follow := range []reconcile.Func{c.signs, c.cordon} {
		if _, err := follow(ctx, reconcile.Request{NamespacedName: key}); err != nil {
			return err
		}
	}
	node := &corev1.Node{}
	if err := c.Uncached.Get(ctx, key, node); err != nil {
		return client.IgnoreNotFound(err)
	}
	if stored, err := c.Stored(ctx); err != nil ||
		!plan.ExcludedForNothing(&model.Snapshot{Departures: stored}, snapshot.Node(node, c.Settings, c.Clock.Now())) {
		return err
	}
	marked := node.DeepCopy()
	marks.Exclude(marked, false)
	log.FromContext(ctx).Info("Taking the exclusion label off a node that stays, since no replica leads", "node",
		node.Name)
	// A conflict is most often with another replica's caretaker.
	if err := marks.Store(ctx, c.Cached, node, marked); !apierrors.IsConflict(err) {
		return err
	}
	return nil
}
