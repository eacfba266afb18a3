package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

// serviceIndex is what leads to pods, and what covers them.
type serviceIndex struct {
	settings *settings.Settings
	// services has those that have a balancer, or may get one.
	services  []*corev1.Service
	balancers []model.Balancer
	unfound   []model.Balancer
	deleted   []string
	// budgets are by namespace.
	budgets map[string][]budget
}

type budget struct {
	model.Budget
	uid      types.UID
	selector labels.Selector
}

func (o *Observer) indexServices(ctx context.Context) (*serviceIndex, error) {
	var (
		balancers v1alpha1.BalancerList
		budgets   policyv1.PodDisruptionBudgetList
	)
	for _, list := range []client.ObjectList{&balancers, &budgets} {
		if err := o.Cached.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("read the cache: %w", err)
		}
	}
	services, err := o.servicesOf(ctx, balancers.Items)
	if err != nil {
		return nil, err
	}
	s := &serviceIndex{settings: o.Settings, services: services, budgets: map[string][]budget{}}
	if deleted := o.DeletedHostnames.Load(); deleted != nil {
		s.deleted = *deleted
	}
	s.match(balancers.Items)
	for i := range budgets.Items {
		pdb := &budgets.Items[i]
		// The API server, too, takes a selector that it cannot read to match nothing.
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil {
			found := model.Budget{Name: pdb.Namespace + "/" + pdb.Name, Allowed: int(pdb.Status.DisruptionsAllowed)}
			s.budgets[pdb.Namespace] = append(s.budgets[pdb.Namespace], budget{found, pdb.UID, selector})
		}
	}
	return s, nil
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
			service); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read Service %s/%s: %w", ref.Namespace, ref.Name, err)
		}
		if service.UID == ref.UID {
			services = append(services, service)
		}
	}
	return services, nil
}

// match takes the traffic policy from the Service itself, which changes before the Balancer does.
func (s *serviceIndex) match(balancers []v1alpha1.Balancer) {
	byService := map[types.UID][]*v1alpha1.Balancer{}
	for i := range balancers {
		uid := balancers[i].Spec.Service.UID
		byService[uid] = append(byService[uid], &balancers[i])
	}
	s.balancers = make([]model.Balancer, 0, len(balancers))
	for _, b := range byService[""] {
		if b.Spec.TargetType == v1alpha1.TargetTypeInstance {
			s.balancers = append(s.balancers, balancerOf(b))
		}
	}
	for _, service := range s.services {
		s.matchService(service, byService[service.UID])
	}
	// A cache lists in no fixed order, and messages must not change with it.
	slices.SortFunc(s.balancers, func(a, b model.Balancer) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Key(), b.Key()))
	})
	slices.SortFunc(s.unfound, func(a, b model.Balancer) int { return cmp.Compare(a.Key(), b.Key()) })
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
		if b.TargetType == v1alpha1.TargetTypeInstance || b.TargetType == v1alpha1.TargetTypeIP {
			s.balancers = append(s.balancers, b)
		}
	}
	if hostname := Hostname(service); own < expected && v1alpha1.IsAWSHostname(hostname) {
		spec := v1alpha1.BalancerSpec{Service: ServiceRef(service)}
		spec.Kind = v1alpha1.KindOfHostname(hostname)
		s.unfound = append(s.unfound, model.Balancer{
			BalancerSpec: spec, Overrides: overrides, Deleted: slices.Contains(s.deleted, hostname),
		})
	}
}
