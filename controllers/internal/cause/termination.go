package cause

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/request"
)

// termination covers an ingress pod that stops without having been held at the
// gate, and one that was let through the gate and then did not stop.
func (s *Signals) termination(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	pod := &corev1.Pod{}
	if err := s.Cached.Get(ctx, req.NamespacedName, pod); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	open, err := s.Desk.Open(ctx, pod.UID)
	if err != nil {
		return reconcile.Result{}, err
	}
	if pod.DeletionTimestamp != nil {
		return wake.At(time.Time{}, s.terminating(ctx, pod, open))
	}
	return wake.At(s.staying(ctx, pod, open))
}

func (s *Signals) terminating(ctx context.Context, pod *corev1.Pod, open []v1alpha1.Departure) error {
	if len(open) > 0 && open[0].Cause(v1alpha1.CauseTermination) != nil {
		return nil
	}
	world, err := s.World(ctx)
	if err != nil {
		return err
	}
	pod, err = s.RefreshPod(ctx, &world, client.ObjectKeyFromObject(pod), pod.UID)
	if pod == nil || len(open) == 0 && !world.NeedsDeparture(world.Pods[pod.UID]) {
		return err
	}
	// The deletion timestamp is the end of the grace period.
	var grace time.Duration
	if seconds := pod.DeletionGracePeriodSeconds; seconds != nil {
		grace = time.Duration(*seconds) * time.Second
	}
	cause := request.Removal(v1alpha1.CauseTermination, pod.DeletionTimestamp.Add(-grace), min(grace, s.Settings.StopHook.Cap))
	_, err = s.Desk.Add(ctx, request.Pod(pod), cause)
	return err
}

func (s *Signals) staying(ctx context.Context, pod *corev1.Pod, open []v1alpha1.Departure) (time.Time, error) {
	for i := range open {
		due, released := plan.Abandoned(&open[i], s.Settings.Holds.WithdrawAfter)
		if !released {
			continue
		}
		if time.Now().Before(due) {
			return due, nil
		}
		current := &corev1.Pod{}
		if err := s.Uncached.Get(ctx, client.ObjectKeyFromObject(pod), current); err != nil || current.DeletionTimestamp != nil {
			return time.Time{}, client.IgnoreNotFound(err)
		}
		if err := s.Desk.Withdraw(ctx, &open[i], v1alpha1.CauseRollout, v1alpha1.CauseEviction); err != nil {
			return time.Time{}, err
		}
	}
	return time.Time{}, nil
}
