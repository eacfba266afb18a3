// Package snapshot turns the cluster into the snapshot that the decisions take.
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/podcache"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/store"
)

const (
	balancerIndex     = "leadsTo"
	loadBalancerIndex = "loadBalancer"
	instanceIndex     = "instance"
	yes               = "true"
)

// Observer reads the cluster. What it returns from the cache is shared, and must not be changed.
type Observer struct {
	// Cached has no pods.
	Cached client.Client
	Pods   *podcache.Cache
	// Workers has the pods of the namespaces that are allowed long jobs, made Slim. It is nil if none is.
	Workers  cache.Cache
	Uncached client.Reader
	Settings *settings.Settings
	// Clock gives every decision its time.
	Clock clock.PassiveClock
	// Self names the pod that this replica runs in, if any.
	Self     client.ObjectKey
	Versions Versions
	// Outages may be nil.
	Outages *Outages
	// DeletedHostnames has those that Services name, and no balancer in AWS has. Only the leader knows any.
	DeletedHostnames atomic.Pointer[[]string]
	// SecurityGroups is nil where no node is taken out.
	SecurityGroups atomic.Pointer[model.SecurityGroups]

	snapshot nodeSnapshot
	services keptIndex
}

// Index prepares the cache, and so also starts it for these kinds on every replica.
func Index(ctx context.Context, indexer client.FieldIndexer) error {
	when := func(holds bool) []string {
		if holds {
			return []string{yes}
		}
		return nil
	}
	return errors.Join(
		indexer.IndexField(ctx, &v1alpha1.Departure{}, unfinishedIndex, departureKeys),
		indexer.IndexField(ctx, &v1alpha1.Departure{}, evictedIndex, evictedKeys),
		indexer.IndexField(ctx, &corev1.Node{}, instanceIndex, func(o client.Object) []string {
			return []string{notice.InstanceID(o.(*corev1.Node).Spec.ProviderID)}
		}),
		indexer.IndexField(ctx, &corev1.Service{}, loadBalancerIndex, func(o client.Object) []string {
			return when(o.(*corev1.Service).Spec.Type == corev1.ServiceTypeLoadBalancer)
		}),
		indexer.IndexField(ctx, &v1alpha1.Balancer{}, balancerIndex, func(o client.Object) []string {
			spec := &o.(*v1alpha1.Balancer).Spec
			return []string{spec.ID, spec.Service.Namespace + "/" + spec.Service.Name}
		}),
	)
}

// Snapshot returns one of the caches, for some subjects.
func (o *Observer) Snapshot(ctx context.Context, subjects ...Subject) (w model.Snapshot, err error) {
	w = model.Snapshot{
		Now: o.Clock.Now(), Settings: o.Settings, Pods: map[types.UID]model.Pod{}, Budgets: map[types.UID]model.Budget{},
	}
	if w.Nodes, err = o.nodes(ctx, w.Now); err != nil {
		return w, err
	}
	if o.Outages != nil {
		w.Outage = o.Outages.Latest()
	}
	if groups := o.SecurityGroups.Load(); groups != nil {
		w.SecurityGroups = *groups
	}
	if w.PausedUntil, err = o.PausedUntil(ctx); err != nil {
		return w, err
	}
	s, err := o.newScope(ctx, &w)
	if err != nil {
		return w, err
	}
	s.addCommon()
	for _, subject := range subjects {
		subject(s)
	}
	keys := []string{everyDeparture}
	if !s.whole {
		keys = slices.AppendSeq([]string{commonDepartures}, maps.Keys(s.namespaces))
	}
	unfinished, err := o.departures(ctx, keys...)
	setDepartures(&w, unfinished)
	return w, cmp.Or(s.finish(), err)
}

// PausedUntil is zero, or past, unless offramp is paused.
func (o *Observer) PausedUntil(ctx context.Context) (time.Time, error) {
	return store.Reader{Kube: o.Cached, Namespace: o.Settings.Namespace}.PausedUntil(ctx)
}

// Reduce turns pods, which need not be in the cache, into what the decisions need.
func (o *Observer) Reduce(ctx context.Context, pods ...*corev1.Pod) ([]model.Pod, error) {
	s, err := o.newScope(ctx, &model.Snapshot{Budgets: map[types.UID]model.Budget{}})
	if err != nil {
		return nil, err
	}
	reduced := make([]model.Pod, len(pods))
	for i, pod := range pods {
		reduced[i] = s.reduce(pod)
	}
	return reduced, s.err
}

// Balancers returns those with an id, or those of a Service that is given as NAMESPACE/NAME.
func (o *Observer) Balancers(ctx context.Context, idOrService string) ([]v1alpha1.Balancer, error) {
	var list v1alpha1.BalancerList
	err := o.Cached.List(ctx, &list, client.MatchingFields{balancerIndex: idOrService}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("list Balancers: %w", err)
	}
	return list.Items, nil
}

// Beside returns the pods that may share a balancer with a pod: those of each of its Services, and those on host ports.
func (o *Observer) Beside(ctx context.Context, pod *corev1.Pod) (groups [][]*corev1.Pod, err error) {
	index, err := o.indexServices(ctx)
	if err != nil {
		return nil, err
	}
	own := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: marks.OwnLabels(pod)}}
	for _, service := range index.selecting(own) {
		groups = append(groups, o.Pods.Behind(service))
	}
	if podcache.OnHostPort(pod) {
		groups = append(groups, o.Pods.OnHostPorts())
	}
	return groups, nil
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

// RefreshPod brings one pod of the snapshot up to date, and returns it, or nil if it has stopped.
func (o *Observer) RefreshPod(
	ctx context.Context, w *model.Snapshot, key client.ObjectKey, uid types.UID,
) (*corev1.Pod, error) {
	delete(w.Pods, uid)
	pod := &corev1.Pod{}
	if err := o.Uncached.Get(ctx, key, pod); err != nil || pod.UID != uid || Stopped(pod) {
		return nil, client.IgnoreNotFound(err)
	}
	s, err := o.newScope(ctx, w)
	if err != nil {
		return nil, err
	}
	// The cache may have lacked it.
	w.Pods[uid] = s.reduce(pod)
	s.focus(pod)
	return pod, s.finish()
}
