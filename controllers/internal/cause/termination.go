package cause

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/kube/workload"
)

// termination covers a protected pod that stops without having been held at the
// gate, and one that was held there and is then left to stay.
func (s *Signals) termination(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	pod, err := s.pod(ctx, req.NamespacedName)
	if pod == nil {
		return reconcile.Result{}, err
	}
	open, err := s.Departures.Open(ctx, pod.UID)
	if err != nil {
		return reconcile.Result{}, err
	}
	if pod.DeletionTimestamp != nil {
		return wake.At(time.Time{}, s.terminating(ctx, pod, open))
	}
	if changed, err := s.forewarn(ctx, pod, open); changed || err != nil {
		return wake.At(time.Time{}, err)
	}
	return wake.At(s.staying(ctx, pod, open))
}

// forewarn gives a balancer's last pod a cause while its node is picked for removal, so that its
// replacement starts in time.
func (s *Signals) forewarn(ctx context.Context, pod *corev1.Pod, open []v1alpha1.Departure) (changed bool, err error) {
	warned := slices.IndexFunc(open, func(d v1alpha1.Departure) bool { return d.Cause(v1alpha1.CauseNodeChosen) != nil })
	if warned < 0 && !s.picked(ctx, pod.Spec.NodeName) {
		return false, nil
	}
	snap, err := s.Snapshot(ctx, snapshot.OfPod(pod))
	if err != nil {
		return false, err
	}
	switch picked, replace := plan.Forewarned(&snap, snap.Pods[pod.UID]); {
	case warned < 0 && replace:
		_, err = s.Departures.Add(ctx, request.Pod(pod), request.Hint(v1alpha1.CauseNodeChosen, s.Clock.Now()))
		return true, err
	case warned >= 0 && !picked:
		return true, s.withdraw(ctx, pod, &open[warned], v1alpha1.CauseNodeChosen)
	}
	return false, nil
}

// picked saves a snapshot of the cluster at every change of a pod.
func (s *Signals) picked(ctx context.Context, nodeName string) bool {
	node := &corev1.Node{}
	if s.Cached.Get(ctx, client.ObjectKey{Name: nodeName}, node, client.UnsafeDisableDeepCopy) != nil {
		return false
	}
	return snapshot.Node(node, s.Settings, s.Clock.Now()).MarkedForRemoval()
}

func (s *Signals) podsOfNode(_ context.Context, node client.Object) (requests []reconcile.Request) {
	for _, pod := range s.Pods.On(node.GetName()) {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(pod)})
	}
	return requests
}

// pod looks past the cache for one that has lost its label in mid-hold, or its departure would never end.
func (s *Signals) pod(ctx context.Context, key client.ObjectKey) (*corev1.Pod, error) {
	if pod := s.Pods.Get(key); pod != nil {
		return pod, nil
	}
	if d, err := s.DepartureOf(ctx, key); d == nil {
		return nil, err
	}
	pod := &corev1.Pod{}
	if err := s.Uncached.Get(ctx, key, pod); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}

func (s *Signals) terminating(ctx context.Context, pod *corev1.Pod, open []v1alpha1.Departure) error {
	if len(open) > 0 && open[0].Cause(v1alpha1.CauseTermination) != nil {
		return nil
	}
	snap, err := s.Snapshot(ctx, snapshot.OfPod(pod))
	if err != nil {
		return err
	}
	// A pod that is not protected is worth no call.
	if _, known := snap.Pods[pod.UID]; !known && len(open) == 0 {
		return nil
	}
	pod, err = s.RefreshPod(ctx, &snap, client.ObjectKeyFromObject(pod), pod.UID)
	if pod == nil || len(open) == 0 && !gate.NeedsDeparture(&snap, snap.Pods[pod.UID]) &&
		!plan.Watches(&snap, snap.Pods[pod.UID]) {
		return err
	}
	cause := request.Removal(v1alpha1.CauseTermination, snap.Pods[pod.UID].TerminatingSince,
		min(snapshot.GracePeriod(pod), s.Settings.StopHook.Cap))
	request.Limit(&cause, cause.Ceiling.Time)
	_, err = s.Departures.Add(ctx, request.Pod(pod), cause)
	return err
}

// staying withdraws the causes of a remover that has lost interest. None of them says so.
func (s *Signals) staying(ctx context.Context, pod *corev1.Pod, open []v1alpha1.Departure) (time.Time, error) {
	if len(open) == 0 {
		return time.Time{}, nil
	}
	snap, err := s.Snapshot(ctx, snapshot.OfPod(pod))
	if err != nil {
		return time.Time{}, err
	}
	var next time.Time
	for i := range open {
		d := &open[i]
		abandoned, again := plan.Abandoned(&snap, d)
		if abandoned {
			return time.Time{}, s.withdraw(ctx, pod, d, v1alpha1.CauseRollout, v1alpha1.CauseEviction, v1alpha1.CauseNodeRemoval)
		}
		if next = again; d.Cause(v1alpha1.CauseRollout) != nil {
			return s.checkRollout(ctx, pod, d)
		}
	}
	return next, nil
}

// checkRollout notices a rollout that is undone, or a workload that is scaled back up, before the pod is let go.
func (s *Signals) checkRollout(ctx context.Context, pod *corev1.Pod, d *v1alpha1.Departure) (time.Time, error) {
	// The controller may have seen pods that our cache has not.
	if due := d.Cause(v1alpha1.CauseRollout).Since.Add(s.Settings.Holds.CauseGrace); s.Clock.Now().Before(due) {
		return due, nil
	}
	owner, err := workload.Of(ctx, s.Observer, pod)
	if err != nil || !owner.Content {
		return s.Clock.Now().Add(s.Settings.AWS.PollInterval), err
	}
	return time.Time{}, s.withdraw(ctx, pod, d, v1alpha1.CauseRollout)
}

// withdraw checks the cache's word that the pod is not terminating.
func (s *Signals) withdraw(
	ctx context.Context, pod *corev1.Pod, d *v1alpha1.Departure, causes ...v1alpha1.CauseType,
) error {
	current := &corev1.Pod{}
	if err := s.Uncached.Get(ctx, client.ObjectKeyFromObject(pod), current); err != nil || current.UID != pod.UID ||
		current.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	return s.Departures.Withdraw(ctx, d, causes...)
}
