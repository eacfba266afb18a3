// Package snapshot turns the cluster into the snapshot that the decisions take.
package snapshot

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/store"
)

const (
	unfinishedIndex   = "unfinished"
	loadBalancerIndex = "loadBalancer"
	instanceIndex     = "instance"
	yes               = "true"
)

// Observer reads the cluster. What it returns from the cache is shared, and must not be changed.
type Observer struct {
	// Cached has no pods.
	Cached client.Client
	Pods   PodCaches
	// Workers has the pods of the namespaces that are allowed long jobs, made Slim. It is nil if none is.
	Workers  cache.Cache
	Uncached client.Reader
	Settings *settings.Settings
	// Clock gives every decision its time.
	Clock clock.PassiveClock
	// Self names the pod that this replica runs in, if any.
	Self client.ObjectKey
	// NodesVersion is from StoreVersion, or nil.
	NodesVersion func() string
	// Outages may be nil.
	Outages *Outages
	// DeletedHostnames has those that Services name, and no balancer in AWS has. Only the leader knows any.
	DeletedHostnames atomic.Pointer[[]string]
	// SecurityGroups is nil where no node is taken out.
	SecurityGroups atomic.Pointer[model.SecurityGroups]

	snapshot nodeSnapshot
}

// Index prepares the cache, and so also starts it for these kinds on every replica.
func Index(ctx context.Context, indexer client.FieldIndexer) error {
	when := func(holds bool) []string {
		if holds {
			return []string{yes}
		}
		return nil
	}
	if err := indexer.IndexField(ctx, &v1alpha1.Departure{}, unfinishedIndex, func(o client.Object) []string {
		return when(!o.(*v1alpha1.Departure).Finished())
	}); err != nil {
		return err
	}
	if err := indexer.IndexField(ctx, &corev1.Node{}, instanceIndex, func(o client.Object) []string {
		return []string{notice.InstanceID(o.(*corev1.Node).Spec.ProviderID)}
	}); err != nil {
		return err
	}
	return indexer.IndexField(ctx, &corev1.Service{}, loadBalancerIndex, func(o client.Object) []string {
		return when(o.(*corev1.Service).Spec.Type == corev1.ServiceTypeLoadBalancer)
	})
}

// Snapshot returns a snapshot of the caches.
func (o *Observer) Snapshot(ctx context.Context) (model.Snapshot, error) {
	now := o.Clock.Now()
	nodes, err := o.nodes(ctx, now)
	if err != nil {
		return model.Snapshot{}, err
	}
	pods, err := o.Pods.List(ctx)
	if err != nil {
		return model.Snapshot{}, err
	}
	around, err := o.indexServices(ctx)
	if err != nil {
		return model.Snapshot{}, err
	}
	w := model.Snapshot{
		Now: now, Settings: o.Settings, Balancers: around.balancers, Unfound: around.unfound,
		Nodes: nodes, Pods: map[types.UID]model.Pod{}, Budgets: map[types.UID]model.Budget{},
	}
	if o.Outages != nil {
		w.Outage = o.Outages.Latest()
	}
	if groups := o.SecurityGroups.Load(); groups != nil {
		w.SecurityGroups = *groups
	}
	for _, pod := range pods {
		if !Stopped(pod) {
			w.Pods[pod.UID] = around.pod(pod)
		}
	}
	for _, budgets := range around.budgets {
		for _, b := range budgets {
			w.Budgets[b.uid] = b.Budget
		}
	}
	if w.PausedUntil, err = o.PausedUntil(ctx); err != nil {
		return w, err
	}
	unfinished, err := o.Unfinished(ctx)
	setDepartures(&w, unfinished)
	return w, err
}

// setDepartures keeps the observed ones from every decision.
func setDepartures(w *model.Snapshot, unfinished []v1alpha1.Departure) {
	w.Departures = slices.DeleteFunc(unfinished, func(d v1alpha1.Departure) bool { return w.OnlyObserved(&d) })
}

// PausedUntil is zero, or past, unless offramp is paused.
func (o *Observer) PausedUntil(ctx context.Context) (time.Time, error) {
	return store.Reader{Kube: o.Cached, Namespace: o.Settings.Namespace}.PausedUntil(ctx)
}

// Reduce turns pods, which need not be in the cache, into what the decisions need.
func (o *Observer) Reduce(ctx context.Context, pods ...corev1.Pod) ([]model.Pod, error) {
	around, err := o.indexServices(ctx)
	if err != nil {
		return nil, err
	}
	reduced := make([]model.Pod, len(pods))
	for i := range pods {
		reduced[i] = around.pod(&pods[i])
	}
	return reduced, nil
}

// LoadBalancerServices returns the Services of that type.
func (o *Observer) LoadBalancerServices(ctx context.Context) ([]*corev1.Service, error) {
	var list corev1.ServiceList
	if err := o.Cached.List(ctx, &list, client.MatchingFields{loadBalancerIndex: yes},
		client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list Services: %w", err)
	}
	services := make([]*corev1.Service, len(list.Items))
	for i := range list.Items {
		services[i] = &list.Items[i]
	}
	return services, nil
}

// NodeOfInstance returns an instance's Node from the cache, or nil.
func (o *Observer) NodeOfInstance(ctx context.Context, instanceID string) (*corev1.Node, error) {
	var list corev1.NodeList
	if err := o.Cached.List(ctx, &list, client.MatchingFields{instanceIndex: instanceID},
		client.UnsafeDisableDeepCopy); err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

// Unfinished returns the unfinished departures, from the cache.
func (o *Observer) Unfinished(ctx context.Context) ([]v1alpha1.Departure, error) {
	var list v1alpha1.DepartureList
	if err := o.Cached.List(ctx, &list, client.MatchingFields{unfinishedIndex: yes},
		client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list departures: %w", err)
	}
	return list.Items, nil
}

// RefreshDepartures replaces the snapshot's departures with those that are stored now.
func (o *Observer) RefreshDepartures(ctx context.Context, w *model.Snapshot) error {
	const phase = "status.phase"
	unfinished := fields.AndSelectors(
		fields.OneTermNotEqualSelector(phase, string(v1alpha1.PhaseDone)),
		fields.OneTermNotEqualSelector(phase, string(v1alpha1.PhaseCancelled)),
	)
	var list v1alpha1.DepartureList
	if err := o.Uncached.List(ctx, &list, client.MatchingFieldsSelector{Selector: unfinished}); err != nil {
		return fmt.Errorf("list departures: %w", err)
	}
	setDepartures(w, list.Items)
	return nil
}

// RefreshPod brings one pod of the snapshot up to date, and returns it, or nil if it has stopped.
func (o *Observer) RefreshPod(
	ctx context.Context, w *model.Snapshot, key client.ObjectKey, uid types.UID,
) (*corev1.Pod, error) {
	delete(w.Pods, uid)
	pod := &corev1.Pod{}
	if err := o.Uncached.Get(ctx, key, pod); err != nil || pod.UID != uid || Stopped(pod) {
		return nil, client.IgnoreNotFound(err)
	}
	reduced, err := o.Reduce(ctx, *pod)
	if err != nil {
		return nil, err
	}
	w.Pods[uid] = reduced[0]
	return pod, nil
}
