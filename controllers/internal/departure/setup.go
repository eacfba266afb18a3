package departure

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

const workers = 8

// Setup adds the reconciler, and the pruning of finished departures, to the manager.
func (r *Reconciler) Setup(mgr manager.Manager, placeholders cache.Cache) error {
	onNode := func(nodeName func(client.Object) string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return r.unfinished(ctx, func(d *v1alpha1.Departure) bool { return NodeName(d) == nodeName(o) })
		})
	}
	podsNode := func(o client.Object) string { return o.(*corev1.Pod).Spec.NodeName }
	// Any pod may be a held pod's replacement, or its last sibling.
	// The loss of one may cost requests, which a verdict must show.
	onPod := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
		lost := !snapshot.FailedAt(o.(*corev1.Pod)).IsZero() || r.noneReadyBeside(ctx, o.(*corev1.Pod))
		return r.unfinished(ctx, func(d *v1alpha1.Departure) bool {
			return NodeName(d) == podsNode(o) || d.Spec.Subject.Kind == v1alpha1.SubjectPod && d.Status.Release == nil ||
				lost && d.Status.Risk == nil
		})
	})
	departures := builder.ControllerManagedBy(mgr)
	if r.Settings.Witness {
		departures = departures.Watches(&v1alpha1.Witness{}, &handler.EnqueueRequestForObject{})
	}
	err := r.Pods.Watch(departures, onPod).
		Watches(&v1alpha1.Balancer{}, r.onLostEndpoints()).
		For(&v1alpha1.Departure{}).WithOptions(wake.Options(workers)).
		Watches(&v1alpha1.Departure{}, onNode(func(o client.Object) string { return NodeName(o.(*v1alpha1.Departure)) })).
		Watches(&corev1.Node{}, onNode(client.Object.GetName), builder.WithPredicates(wake.NodeChanged())).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(
			func(ctx context.Context, o client.Object) []reconcile.Request {
				return r.unfinished(ctx, func(*v1alpha1.Departure) bool { return o.GetName() == v1alpha1.PauseName })
			})).
		WatchesRawSource(source.Kind[client.Object](placeholders, &corev1.Pod{}, onNode(podsNode))).
		WatchesRawSource(source.Kind[client.Object](placeholders, &corev1.Pod{},
			handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &v1alpha1.Departure{}))).
		// Apart, so that a crowd of nodes that stay cordoned does not slow those on which someone waits.
		WatchesRawSource(r.onReading(func(d *v1alpha1.Departure) bool { return d.Status.Release == nil })).
		WatchesRawSource(r.onReading(func(d *v1alpha1.Departure) bool { return d.Status.Release != nil })).
		Complete(r)
	if r.Placeholders.Anchor != nil {
		err = errors.Join(err, builder.ControllerManagedBy(mgr).Named("placeholder").WithOptions(wake.Options(1)).
			WatchesRawSource(source.Kind[client.Object](placeholders, &corev1.Pod{}, &handler.EnqueueRequestForObject{})).
			Complete(reconcile.Func(r.Placeholders.Sweep)))
	}
	if err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).Named("prune").WithOptions(wake.Options(1)).
		Watches(&v1alpha1.Departure{}, wake.Always()).
		Complete(reconcile.Func(r.prune))
}

// onLostEndpoints wakes the departures on a node once its last endpoint of a Service has gone.
func (r *Reconciler) onLostEndpoints() handler.EventHandler {
	return handler.Funcs{UpdateFunc: func(
		ctx context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request],
	) {
		before, after := e.ObjectOld.(*v1alpha1.Balancer).Status.PodNodes, e.ObjectNew.(*v1alpha1.Balancer).Status.PodNodes
		if slices.Equal(before, after) {
			return
		}
		for _, request := range r.unfinished(ctx, func(d *v1alpha1.Departure) bool {
			return d.Status.Release == nil && !slices.Contains(after, NodeName(d))
		}) {
			queue.Add(request)
		}
	}}
}

func (r *Reconciler) onReading(among func(*v1alpha1.Departure) bool) source.Source {
	return wake.OnReading(r.Monitor, func(ctx context.Context, ref v1alpha1.BalancerRef) []reconcile.Request {
		emptied := r.Monitor.Reading(ref).LacksHealthy()
		return r.unfinished(ctx, func(d *v1alpha1.Departure) bool {
			// With no target it has no label either, so nothing else keeps it out of a balancer that is found later.
			unaware := model.IsNode(d) && model.ProgressOf(d).Confirmed() && len(d.Status.Targets) == 0
			return among(d) && (d.Status.Exposure != nil || unaware || emptied && d.Status.Risk == nil ||
				slices.ContainsFunc(d.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.Balancer == ref }))
		})
	})
}

// noneReadyBeside reports whether a Service that selects a pod has no Ready pod.
func (r *Reconciler) noneReadyBeside(ctx context.Context, pod *corev1.Pod) bool {
	var services corev1.ServiceList
	pods, err := r.Pods.List(ctx, client.InNamespace(pod.Namespace))
	if errors.Join(
		err, r.Cached.List(ctx, &services, client.InNamespace(pod.Namespace), client.UnsafeDisableDeepCopy)) != nil {
		return true
	}
	return slices.ContainsFunc(services.Items, func(service corev1.Service) bool {
		return snapshot.Selects(&service, pod) && !slices.ContainsFunc(pods, func(other *corev1.Pod) bool {
			return snapshot.HasCondition(other, corev1.PodReady) && snapshot.Selects(&service, other)
		})
	})
}

func (r *Reconciler) unfinished(ctx context.Context, concerned func(*v1alpha1.Departure) bool) []reconcile.Request {
	departures, err := r.Unfinished(ctx)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot tell which departures a change concerns")
	}
	var requests []reconcile.Request
	for i := range departures {
		if concerned(&departures[i]) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: departures[i].Name}})
		}
	}
	return requests
}
