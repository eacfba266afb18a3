package cause

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/remover"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

// rescheduled is how far a hard deadline must move to count as a new one. The queue and the agent differ by seconds.
const rescheduled = time.Minute

// signs keeps a node's causes in step with its taints, its deletion and its notices.
func (s *Signals) signs(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	node := &corev1.Node{}
	if err := s.Cached.Get(ctx, req.NamespacedName, node); err != nil || notice.InstanceID(node.Spec.ProviderID) == "" {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	open, err := s.Departures.Open(ctx, node.UID)
	if err != nil {
		return reconcile.Result{}, err
	}
	signs := s.read(ctx, node)
	if missing, lapsed := compare(signs, open); len(missing)+len(lapsed) == 0 {
		return wake.At(signs.Again, s.delayDeletion(ctx, node, open))
	}
	// A stale cache must neither open a departure nor end one.
	node = &corev1.Node{}
	if err := s.Uncached.Get(ctx, req.NamespacedName, node); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return wake.At(s.follow(ctx, node, open))
}

// read goes on without Karpenter's deadline, which must not keep a hold from beginning. Nothing watches it, and
// Karpenter can set it late or bring it forward.
func (s *Signals) read(ctx context.Context, node *corev1.Node) remover.Signs {
	signs := remover.Read(node, s.Settings, s.Clock.Now())
	if node.DeletionTimestamp == nil || !s.Settings.EnforcesNodes() {
		return signs
	}
	end, err := remover.KarpenterDeadline(ctx, s.Uncached, node)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot tell how long Karpenter waits for the node")
	}
	signs.FitKarpenter(end, s.Settings.StopHook.ExitAllowance)
	signs.Again = model.Earliest(signs.Again, s.Clock.Now().Add(s.Settings.AutoScaling.PollInterval))
	return signs
}

// moved reports whether a cause's deadline is no longer the stored one.
func moved(old, cause v1alpha1.Cause) bool {
	if old.Ceiling == nil || cause.Ceiling == nil {
		return false
	}
	sooner := old.Ceiling.Sub(cause.Ceiling.Time)
	return model.ByOfframp(cause) && sooner.Abs() > rescheduled ||
		cause.Type == v1alpha1.CauseNodeDeletion && sooner > 0 && old.PostponedAt == nil
}

func compare(signs remover.Signs, open []v1alpha1.Departure) (missing []v1alpha1.Cause, lapsed []v1alpha1.CauseType) {
	stored := map[v1alpha1.CauseType]v1alpha1.Cause{}
	for _, d := range open {
		for _, cause := range d.Spec.Causes {
			stored[cause.Type] = cause
		}
	}
	for _, cause := range signs.Causes {
		old, exists := stored[cause.Type]
		delete(stored, cause.Type)
		if !exists || moved(old, cause) {
			missing = append(missing, cause)
		}
	}
	for _, causeType := range remover.Types {
		if _, left := stored[causeType]; left {
			lapsed = append(lapsed, causeType)
		}
	}
	return missing, lapsed
}

// follow adds before it withdraws, so that one cause giving way to another undoes nothing.
func (s *Signals) follow(
	ctx context.Context, node *corev1.Node, open []v1alpha1.Departure,
) (again time.Time, err error) {
	signs := s.read(ctx, node)
	missing, lapsed := compare(signs, open)
	again = signs.Again
	for _, cause := range missing {
		added, addErr := s.addPaced(ctx, request.Node(node.Name, node.UID, notice.InstanceID(node.Spec.ProviderID)), cause)
		if err = errors.Join(err, addErr); !added {
			again = s.Clock.Now().Add(s.Settings.AutoScaling.PollInterval)
		}
	}
	if err != nil || len(lapsed) == 0 {
		return again, err
	}
	if !node.Spec.Unschedulable && !slices.ContainsFunc(signs.Causes, func(c v1alpha1.Cause) bool {
		return c.Floor == v1alpha1.FloorOne
	}) {
		err = s.callOffEvictions(ctx, node.Name)
	}
	for i := range open {
		err = errors.Join(err, s.Departures.Withdraw(ctx, &open[i], lapsed...))
	}
	return again, err
}

// addPaced turns a rebalance away while enough nodes are out for one. AWS may recommend it for every spot node at once.
func (s *Signals) addPaced(ctx context.Context, subject request.Subject, cause v1alpha1.Cause) (added bool, err error) {
	if cause.Type == v1alpha1.CauseRebalance {
		s.pacing.Lock()
		defer s.pacing.Unlock()
		stored, err := s.Stored(ctx)
		out := slices.DeleteFunc(stored, func(d v1alpha1.Departure) bool {
			return d.Cause(cause.Type) == nil || d.Spec.Subject.UID == subject.UID
		})
		if err != nil || len(out) >= s.Settings.Notices.RebalanceAtOnce {
			return false, err
		}
	}
	write := s.Departures.Add
	if model.ByOfframp(cause) || cause.Type == v1alpha1.CauseNodeDeletion {
		write = s.Departures.Renew
	}
	_, err = write(ctx, subject, cause)
	return true, err
}

func (s *Signals) delayDeletion(ctx context.Context, node *corev1.Node, open []v1alpha1.Departure) error {
	released := slices.ContainsFunc(open, func(d v1alpha1.Departure) bool { return d.Status.Release != nil })
	marked := node.DeepCopy()
	marks.DelayDeletion(marked, s.Settings.EnforcesNodes() && remover.DelaysDeletion(node, released))
	return marks.Store(ctx, s.Cached, node, marked)
}
