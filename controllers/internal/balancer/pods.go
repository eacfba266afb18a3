package balancer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

// locator stores where the pods behind each balancer run. A node with an ip target is not safe to terminate,
// and under Local one with no pod has no connection left.
type locator struct{ *snapshot.Observer }

func locates(spec v1alpha1.BalancerSpec) bool {
	return spec.Service.Name != "" &&
		(spec.TargetType == v1alpha1.TargetTypeIP || spec.Service.TrafficPolicy == v1alpha1.PolicyLocal)
}

// setup watches only the slices' metadata, so that memory does not grow with the cluster's pods.
func (r locator) setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("target-pods").WithOptions(wake.Options(1)).
		For(&v1alpha1.Balancer{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesMetadata(&discoveryv1.EndpointSlice{}, handler.EnqueueRequestsFromMapFunc(r.leadingTo)).
		Complete(r)
}

func (r locator) leadingTo(ctx context.Context, slice client.Object) (requests []reconcile.Request) {
	balancers, err := r.Balancers(ctx, slice.GetNamespace()+"/"+slice.GetLabels()[discoveryv1.LabelServiceName])
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot tell which Balancers a change of endpoints concerns")
	}
	for i := range balancers {
		if b := &balancers[i]; locates(b.Spec) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: b.Name}})
		}
	}
	return requests
}

func (r locator) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	b := &v1alpha1.Balancer{}
	if err := r.Cached.Get(ctx, request.NamespacedName, b); err != nil || !locates(b.Spec) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// A cache that is behind our last write could show no difference.
	if err := r.Uncached.Get(ctx, request.NamespacedName, b); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var list discoveryv1.EndpointSliceList
	if err := r.Uncached.List(ctx, &list, client.InNamespace(b.Spec.Service.Namespace),
		client.MatchingLabels{discoveryv1.LabelServiceName: b.Spec.Service.Name}); err != nil {
		return reconcile.Result{}, fmt.Errorf("list the endpoints of Service %s/%s: %w",
			b.Spec.Service.Namespace, b.Spec.Service.Name, err)
	}
	before := b.Status
	if b.Spec.TargetType == v1alpha1.TargetTypeIP {
		b.Status.Pods = targetPods(list.Items)
	} else {
		b.Status.PodNodes = podNodes(list.Items)
	}
	if slices.Equal(before.Pods, b.Status.Pods) && slices.Equal(before.PodNodes, b.Status.PodNodes) {
		return reconcile.Result{}, nil
	}
	return wake.At(time.Time{}, client.IgnoreNotFound(r.Cached.Status().Update(ctx, b)))
}

// targetPods has the unready and the terminating too: a balancer uses them until it has caught up.
func targetPods(endpoints []discoveryv1.EndpointSlice) (pods []v1alpha1.TargetPod) {
	for i := range endpoints {
		for _, e := range endpoints[i].Endpoints {
			if e.TargetRef != nil && e.NodeName != nil && len(e.Addresses) > 0 {
				pods = append(pods, v1alpha1.TargetPod{
					Name: e.TargetRef.Name, NodeName: *e.NodeName, Address: v1alpha1.CanonicalID(e.Addresses[0]),
				})
			}
		}
	}
	slices.SortFunc(pods, func(a, b v1alpha1.TargetPod) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Address, b.Address), cmp.Compare(a.NodeName, b.NodeName))
	})
	return slices.Compact(pods)
}

func podNodes(endpoints []discoveryv1.EndpointSlice) (nodes []string) {
	for i := range endpoints {
		for _, e := range endpoints[i].Endpoints {
			if e.NodeName != nil {
				nodes = append(nodes, *e.NodeName)
			}
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}
