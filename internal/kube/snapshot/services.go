package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

// serviceIndex is what leads to pods. It is shared, and must not be changed.
type serviceIndex struct {
	settings *settings.Settings
	// marks select the pods that have a preset's labels or ours.
	marks []labels.Selector
	// services has those that have a balancer, or may get one.
	services    map[types.UID]*corev1.Service
	byNamespace map[string][]*corev1.Service
	// common has the balancers with instance targets, which any node may be in.
	common []model.Balancer
	// byAddress has those with ip targets, by their Service.
	byAddress map[types.UID][]model.Balancer
	serviceOf map[v1alpha1.BalancerRef]types.UID
	unfound   []model.Balancer
	// leading has the Services that an AWS balancer leads to, found or not.
	leading sets.Set[types.UID]
	deleted []string
}

func (s *serviceIndex) balanced(service types.UID) bool { return s.leading.Has(service) }

// keptIndex stands until a Service or a Balancer changes.
type keptIndex struct {
	mu      sync.Mutex
	version string
	index   *serviceIndex
}

func (o *Observer) indexServices(ctx context.Context) (*serviceIndex, error) {
	kept := &o.services
	kept.mu.Lock()
	defer kept.mu.Unlock()
	version, deleted := versionOf(o.Versions.Services, o.Versions.Balancers), ptr.Deref(o.DeletedHostnames.Load(), nil)
	if version != "" && version == kept.version && slices.Equal(deleted, kept.index.deleted) {
		return kept.index, nil
	}
	var balancers v1alpha1.BalancerList
	if err := o.Cached.List(ctx, &balancers, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list Balancers: %w", err)
	}
	services, err := o.servicesOf(ctx, balancers.Items)
	if err != nil {
		return nil, err
	}
	kept.version, kept.index = version, newServiceIndex(o.Settings, services, balancers.Items, deleted)
	return kept.index, nil
}

// servicesOf returns the Services of type LoadBalancer, and any others that the balancers lead to.
func (o *Observer) servicesOf(ctx context.Context, balancers []v1alpha1.Balancer) ([]*corev1.Service, error) {
	services, err := o.LoadBalancerServices(ctx)
	if err != nil {
		return nil, err
	}
	seen := map[types.UID]bool{"": true}
	for _, service := range services {
		seen[service.UID] = true
	}
	for i := range balancers {
		ref, service := balancers[i].Spec.Service, &corev1.Service{}
		if seen[ref.UID] {
			continue
		}
		seen[ref.UID] = true
		if err := o.Cached.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name},
			service, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read Service %s/%s: %w", ref.Namespace, ref.Name, err)
		}
		if service.UID == ref.UID {
			services = append(services, service)
		}
	}
	return services, nil
}

// newServiceIndex takes the traffic policy from the Service itself, which changes before the Balancer does.
func newServiceIndex(
	set *settings.Settings, services []*corev1.Service, balancers []v1alpha1.Balancer, deleted []string,
) *serviceIndex {
	s := &serviceIndex{
		settings: set, deleted: deleted, services: make(map[types.UID]*corev1.Service, len(services)),
		byNamespace: map[string][]*corev1.Service{}, byAddress: map[types.UID][]model.Balancer{},
		serviceOf: map[v1alpha1.BalancerRef]types.UID{}, leading: sets.New[types.UID](), marks: set.PodSelectors(),
	}
	byService := map[types.UID][]*v1alpha1.Balancer{}
	for i := range balancers {
		uid := balancers[i].Spec.Service.UID
		byService[uid] = append(byService[uid], &balancers[i])
	}
	for _, b := range byService[""] {
		if b.Spec.TargetType == v1alpha1.TargetTypeInstance {
			s.common = append(s.common, balancerOf(b))
		}
	}
	for _, service := range services {
		s.services[service.UID] = service
		s.byNamespace[service.Namespace] = append(s.byNamespace[service.Namespace], service)
		s.matchService(service, byService[service.UID])
	}
	slices.SortFunc(s.common, compareBalancers)
	slices.SortFunc(s.unfound, compareBalancers)
	return s
}

// compareBalancers gives them an order. A cache lists in none, and messages must not change with it.
func compareBalancers(a, b model.Balancer) int {
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Key(), b.Key()))
}

func balancerOf(stored *v1alpha1.Balancer) model.Balancer {
	status := &stored.Status
	b := model.Balancer{
		BalancerSpec: stored.Spec, PodNodes: status.PodNodes, Addresses: status.Addresses,
		LongestLag: v1alpha1.LongestLag(status.Lags),
	}
	if meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionObserved) {
		b.Stored = status.Members
	}
	return b
}

func (s *serviceIndex) matchService(service *corev1.Service, stored []*v1alpha1.Balancer) {
	overrides, _ := s.settings.Overrides(service.Annotations)
	var own, expected int32 = 0, 1
	for _, one := range stored {
		b := balancerOf(one)
		if b.Source == v1alpha1.SourceService {
			own, expected = own+1, max(expected, b.Service.Balancers)
		}
		b.Service, b.Overrides = ServiceRef(service), overrides
		switch b.TargetType {
		case v1alpha1.TargetTypeInstance:
			s.common = append(s.common, b)
		case v1alpha1.TargetTypeIP:
			s.byAddress[service.UID] = append(s.byAddress[service.UID], b)
			s.serviceOf[b.BalancerRef] = service.UID
		default:
			continue
		}
		s.leading.Insert(service.UID)
	}
	if hostname := Hostname(service); own < expected && v1alpha1.IsAWSHostname(hostname) {
		spec := v1alpha1.BalancerSpec{Service: ServiceRef(service)}
		spec.Kind = v1alpha1.KindOfHostname(hostname)
		s.leading.Insert(service.UID)
		s.unfound = append(s.unfound, model.Balancer{
			BalancerSpec: spec, Overrides: overrides, Deleted: slices.Contains(s.deleted, hostname),
		})
	}
}

// AddressGroups counts the target groups that have ip targets.
func (o *Observer) AddressGroups(ctx context.Context) (int, error) {
	index, err := o.indexServices(ctx)
	if err != nil {
		return 0, err
	}
	return len(index.serviceOf), nil
}

// Protects reports whether any pod of a Service is protected, or observed.
func (o *Observer) Protects(ctx context.Context, service types.UID) (bool, error) {
	w := model.Snapshot{Pods: map[types.UID]model.Pod{}, Budgets: map[types.UID]model.Budget{}}
	s, err := o.newScope(ctx, &w)
	if err != nil {
		return false, err
	}
	s.addServices(service)
	return len(w.Pods) > 0, s.err
}
