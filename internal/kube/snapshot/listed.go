package snapshot

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Listed reduces objects as an Observer does, for a caller that has listed them itself.
type Listed struct {
	index      *serviceIndex
	namespaces map[string]*namespace
}

// NewListed takes every Service and Balancer.
func NewListed(s *settings.Settings, services []corev1.Service, balancers []v1alpha1.Balancer) *Listed {
	named := map[types.UID]bool{}
	for i := range balancers {
		named[balancers[i].Spec.Service.UID] = true
	}
	var balanced []*corev1.Service
	for i := range services {
		if service := &services[i]; service.Spec.Type == corev1.ServiceTypeLoadBalancer || named[service.UID] {
			balanced = append(balanced, service)
		}
	}
	return &Listed{newServiceIndex(s, balanced, balancers, nil), map[string]*namespace{}}
}

// AddNamespace must come before any of its pods.
func (l *Listed) AddNamespace(object *corev1.Namespace, budgets []policyv1.PodDisruptionBudget) {
	in := &namespace{budgets: budgetsOf(budgets)}
	in.protected, _ = l.index.settings.ProtectsNamespace(object.Name, object.Labels)
	l.namespaces[object.Name] = in
}

// Pod also reports whether a snapshot would have the pod.
func (l *Listed) Pod(pod *corev1.Pod) (reduced model.Pod, seen bool) {
	in, covered := cmp.Or(l.namespaces[pod.Namespace], &namespace{}), l.index.settings.Covers(pod.Namespace)
	reduced = l.index.pod(pod, in)
	reduced.OptedOut = reduced.OptedOut || !covered
	return reduced, covered && (in.protected || l.index.marked(pod))
}

// Balancers returns those that lead to any of the pods and, if asked, all those that a node can be a target of.
func (l *Listed) Balancers(pods []*corev1.Pod, ofNodes bool) (found, unfound []model.Balancer) {
	leading := map[types.UID]bool{}
	for _, pod := range pods {
		for _, key := range l.index.pod(pod, &namespace{}).BalancerKeys() {
			leading[key] = true
		}
	}
	for key := range leading {
		found = append(found, l.index.byAddress[key]...)
	}
	elsewhere := func(b model.Balancer) bool { return !ofNodes && !leading[b.Key()] }
	found = append(found, slices.DeleteFunc(slices.Clone(l.index.common), elsewhere)...)
	slices.SortFunc(found, compareBalancers)
	return found, slices.DeleteFunc(slices.Clone(l.index.unfound), elsewhere)
}

// Service returns nil for one that has no balancer.
func (l *Listed) Service(uid types.UID) *corev1.Service { return l.index.services[uid] }
