// Package protect keeps Auto Scaling from picking an instance while long jobs run on it.
package protect

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/observe"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/fleet"
	"github.com/offramp-dev/offramp/internal/marks"
)

type reconciler struct {
	*observe.Observer
	hooks *fleet.Hooks
}

// Setup adds the reconciler to the manager.
func Setup(mgr manager.Manager, observer *observe.Observer, hooks *fleet.Hooks) error {
	toNode := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: o.(*corev1.Pod).Spec.NodeName}}}
	})
	return builder.ControllerManagedBy(mgr).Named("protect").WithOptions(wake.Options(1)).
		For(&corev1.Node{}, builder.WithPredicates(wake.NodeChanged())).
		WatchesRawSource(source.Kind[client.Object](observer.Workers, &corev1.Pod{}, toNode)).
		Complete(&reconciler{observer, hooks})
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	node := &corev1.Node{}
	if err := r.Cached.Get(ctx, req.NamespacedName, node); err != nil || fleet.InstanceID(node.Spec.ProviderID) == "" {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	until, err := r.wantedUntil(ctx, node.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	return wake.At(r.follow(ctx, node, until))
}

// wantedUntil also counts a worker that has been told to stop, and is finishing its last job.
func (r *reconciler) wantedUntil(ctx context.Context, node string) (time.Time, error) {
	pods, err := observe.PodsOn(ctx, r.Workers, node)
	var began []time.Time
	for i := range pods {
		switch pod := &pods[i]; {
		case observe.IsLongJob(pod, r.Settings) && pod.Status.StartTime != nil:
			began = append(began, pod.Status.StartTime.Time)
		case observe.LetsFinish(pod, r.Settings) && pod.DeletionTimestamp != nil && !observe.Stopped(pod):
			began = append(began, pod.DeletionTimestamp.Add(-observe.GracePeriod(pod)))
		}
	}
	return drain.ProtectUntil(began, r.Settings.LongJobs.Limit), err
}

// follow notes the protection on the Node before it asks for it, and leaves alone one that it has not noted.
func (r *reconciler) follow(ctx context.Context, node *corev1.Node, until time.Time) (again time.Time, err error) {
	now, marked := time.Now(), node.DeepCopy()
	wanted, ours := now.Before(until), metav1.HasAnnotation(node.ObjectMeta, v1alpha1.ScaleInProtectedAnnotation)
	member, listed := r.hooks.Member(fleet.InstanceID(node.Spec.ProviderID))
	nextPoll := now.Add(r.Settings.AutoScaling.PollInterval)
	switch {
	case !wanted && !ours:
		return time.Time{}, nil
	case !listed:
		return nextPoll, nil
	case !wanted:
		if err := r.hooks.Protect(ctx, member, false); err != nil {
			return time.Time{}, err
		}
		delete(marked.Annotations, v1alpha1.ScaleInProtectedAnnotation)
		return time.Time{}, marks.Store(ctx, r.Cached, node, marked)
	case member.Protected && ours:
		return until, nil
	case member.Protected || !member.InService:
		return nextPoll, nil
	}
	metav1.SetMetaDataAnnotation(&marked.ObjectMeta, v1alpha1.ScaleInProtectedAnnotation, "true")
	if err := marks.Store(ctx, r.Cached, node, marked); err != nil {
		return time.Time{}, err
	}
	return nextPoll, r.hooks.Protect(ctx, member, true)
}
