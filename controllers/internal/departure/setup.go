package departure

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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
	"github.com/offramp-dev/offramp/internal/kube/podcache"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

const workers = 8

// Setup adds the reconciler, and the pruning of finished departures, to the manager.
func (r *Reconciler) Setup(mgr manager.Manager, placeholders cache.Cache) error {
	onNode := func(locate func(client.Object) (node, namespace string)) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			node, namespace := locate(o)
			return r.unfinished(ctx, namespace, func(d *v1alpha1.Departure) bool { return NodeName(d) == node })
		})
	}
	ofPlaceholder := func(o client.Object) (string, string) { return o.(*corev1.Pod).Spec.NodeName, anywhere }
	ofNode := func(o client.Object) (string, string) { return o.GetName(), anywhere }
	ofDeparture := func(o client.Object) (string, string) {
		d := o.(*v1alpha1.Departure)
		return NodeName(d), d.Spec.Subject.Namespace
	}
	departures := builder.ControllerManagedBy(mgr)
	if r.Settings.Witness {
		departures = departures.Watches(&v1alpha1.Witness{}, &handler.EnqueueRequestForObject{})
	}
	err := r.Pods.Watch(departures, wake.OnChange(r.onPod)).
		Watches(&v1alpha1.Balancer{}, r.onLostEndpoints()).
		For(&v1alpha1.Departure{}).WithOptions(wake.Options(workers)).
		Watches(&v1alpha1.Departure{}, onNode(ofDeparture)).
		Watches(&corev1.Node{}, onNode(ofNode), builder.WithPredicates(wake.NodeChanged())).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(
			func(ctx context.Context, o client.Object) []reconcile.Request {
				return r.unfinished(ctx, anywhere, func(*v1alpha1.Departure) bool { return o.GetName() == v1alpha1.PauseName })
			})).
		WatchesRawSource(source.Kind[client.Object](placeholders, &corev1.Pod{}, onNode(ofPlaceholder))).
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
	return errors.Join(err, r.setupPruning(mgr))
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
		for _, request := range r.unfinished(ctx, anywhere, func(d *v1alpha1.Departure) bool {
			return d.Status.Release == nil && !slices.Contains(after, NodeName(d))
		}) {
			queue.Add(request)
		}
	}}
}

func (r *Reconciler) onReading(among func(*v1alpha1.Departure) bool) source.Source {
	return wake.OnReading(r.Monitor, func(ctx context.Context, ref v1alpha1.BalancerRef) []reconcile.Request {
		emptied, namespace := r.Monitor.Reading(ref).LacksHealthy(), anywhere
		if named, _ := r.Balancers(ctx, ref.ID); len(named) == 1 && named[0].Spec.TargetType == v1alpha1.TargetTypeIP {
			namespace = named[0].Spec.Service.Namespace
		}
		return r.unfinished(ctx, namespace, func(d *v1alpha1.Departure) bool {
			// With no target it has no label either, so nothing else keeps it out of a balancer that is found later.
			unaware := model.IsNode(d) && model.ProgressOf(d).Confirmed() && len(d.Status.Targets) == 0
			return among(d) && (d.Status.Exposure != nil || unaware || emptied && d.Status.Risk == nil ||
				slices.ContainsFunc(d.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.Balancer == ref }))
		})
	})
}

// siblingsWait lets one step answer all the changes of a rollout's batch of pods.
const siblingsWait = 250 * time.Millisecond

// onPod wakes a pod's own departure, its node's, and those of the pods beside it: it may be a replacement, or the last
// sibling. The loss of a pod may cost requests, which the verdict of any node must show too.
func (r *Reconciler) onPod(ctx context.Context, o client.Object, queue wake.Queue) {
	pod := o.(*corev1.Pod)
	groups, err := r.Beside(ctx, pod)
	lost, beside := err != nil || !snapshot.FailedAt(pod).IsZero(), sets.New(pod.UID)
	for _, group := range groups {
		ready := func(other *corev1.Pod) bool { return snapshot.HasCondition(other, corev1.PodReady) }
		lost = lost || !slices.ContainsFunc(group, ready)
		for _, other := range group {
			beside.Insert(other.UID)
		}
	}
	namespace := pod.Namespace
	if podcache.OnHostPort(pod) {
		namespace = anywhere
	}
	for _, d := range r.departuresIn(ctx, namespace) {
		near, sameNode := beside.Has(d.Spec.Subject.UID), NodeName(&d) == pod.Spec.NodeName
		switch {
		case d.Spec.Subject.UID == pod.UID, sameNode && (near || model.IsNode(&d)),
			lost && d.Status.Risk == nil && (near || model.IsNode(&d)):
			queue.Add(requestFor(&d))
		case near && d.Status.Release == nil:
			queue.AddAfter(requestFor(&d), siblingsWait)
		}
	}
}

const anywhere = metav1.NamespaceAll

// departuresIn has the unfinished ones of the nodes, and at least those of a namespace's pods.
func (r *Reconciler) departuresIn(ctx context.Context, namespace string) []v1alpha1.Departure {
	departures, err := r.UnfinishedIn(ctx, namespace)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot tell which departures a change concerns")
	}
	return departures
}

func (r *Reconciler) unfinished(
	ctx context.Context, namespace string, concerned func(*v1alpha1.Departure) bool,
) (requests []reconcile.Request) {
	departures := r.departuresIn(ctx, namespace)
	for i := range departures {
		if concerned(&departures[i]) {
			requests = append(requests, requestFor(&departures[i]))
		}
	}
	return requests
}

func requestFor(d *v1alpha1.Departure) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: d.Name}}
}
