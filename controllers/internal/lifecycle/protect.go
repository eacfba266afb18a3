package lifecycle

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
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

type protector struct {
	*snapshot.Observer
	hooks *autoscaling.Hooks
}

// SetupProtection adds the protector to the manager.
func SetupProtection(mgr manager.Manager, observer *snapshot.Observer, hooks *autoscaling.Hooks) error {
	toNode := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: o.(*corev1.Pod).Spec.NodeName}}}
	})
	return builder.ControllerManagedBy(mgr).Named("protect").WithOptions(wake.Options(1)).
		For(&corev1.Node{}, builder.WithPredicates(wake.NodeChanged())).
		WatchesRawSource(source.Kind[client.Object](observer.Workers, &corev1.Pod{}, toNode)).
		Complete(&protector{observer, hooks})
}

func (r *protector) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	node := &corev1.Node{}
	if err := r.Cached.Get(ctx, req.NamespacedName, node); err != nil || notice.InstanceID(node.Spec.ProviderID) == "" {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	until, err := r.wantedUntil(ctx, node.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	return wake.At(r.follow(ctx, node, until))
}

// wantedUntil also counts a worker that has been told to stop, and is finishing its last job.
func (r *protector) wantedUntil(ctx context.Context, node string) (time.Time, error) {
	pods, err := snapshot.PodsOn(ctx, r.Workers, node)
	var began []time.Time
	for i := range pods {
		switch pod := &pods[i]; {
		case snapshot.IsLongJob(pod, r.Settings) && pod.Status.StartTime != nil:
			began = append(began, pod.Status.StartTime.Time)
		case snapshot.LetsFinish(pod, r.Settings) && pod.DeletionTimestamp != nil && !snapshot.Stopped(pod):
			began = append(began, pod.DeletionTimestamp.Add(-snapshot.GracePeriod(pod)))
		}
	}
	return drain.ProtectUntil(began, r.Settings.LongJobs.Limit), err
}

// follow notes the protection on the Node before it asks for it, and leaves alone one that it has not noted.
func (r *protector) follow(ctx context.Context, node *corev1.Node, until time.Time) (again time.Time, err error) {
	now, marked := r.Clock.Now(), node.DeepCopy()
	wanted, ours := now.Before(until), metav1.HasAnnotation(node.ObjectMeta, v1alpha1.ScaleInProtectedAnnotation)
	member, listed := r.hooks.Member(notice.InstanceID(node.Spec.ProviderID))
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
