package balancer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

// lead is a reason to ask AWS about balancers: a Service's host name, or one balancer's id.
type lead struct {
	source v1alpha1.Source
	// service is nil where only the balancer's ports can tell what it leads to.
	service *corev1.Service
	id      string
	// refusal, if set, is why the balancer is to be left alone.
	refusal error
}

// key is the same for a lead and for the Balancers that it has led to.
func (l lead) key() string {
	if l.source == v1alpha1.SourceService {
		return string(l.service.UID)
	}
	return l.id
}

func keyOf(spec v1alpha1.BalancerSpec) string {
	if spec.Source == v1alpha1.SourceService {
		return string(spec.Service.UID)
	}
	return spec.ID
}

// version changes when the lead is worth following anew.
func (l lead) version() string {
	if l.service == nil {
		return string(l.source)
	}
	return string(l.source) + l.service.ResourceVersion
}

func (r *discovery) hostnameLeads(ctx context.Context) ([]lead, error) {
	services, err := r.LoadBalancerServices(ctx)
	var leads []lead
	for _, service := range services {
		if snapshot.Hostname(service) != "" {
			leads = append(leads, lead{source: v1alpha1.SourceService, service: service})
		}
	}
	return leads, err
}

// idLeads has the most telling first. It also returns the sources that have not been read yet.
func (r *discovery) idLeads(ctx context.Context) (leads []lead, unread []v1alpha1.Source, err error) {
	if leads, unread, err = r.bindingLeads(ctx); err != nil {
		return nil, nil, err
	}
	for _, id := range r.Settings.Balancers {
		leads = append(leads, lead{source: v1alpha1.SourceSettings, id: id})
	}
	attached := r.groups.Attached()
	if attached == nil && r.Settings.AutoScaling.Enabled {
		unread = append(unread, v1alpha1.SourceGroup)
	}
	for _, id := range slices.Sorted(maps.Keys(attached)) {
		l := lead{source: v1alpha1.SourceGroup, id: id}
		if attached[id].ReplacesUnhealthy {
			l.refusal = fmt.Errorf(
				"an Auto Scaling group goes by the health checks of %s, and may replace an instance that is deregistered; "+
					"give the group the health check type EC2, or accept that by naming the balancer in the setting balancers", id)
		}
		leads = append(leads, l)
	}
	return leads, unread, nil
}

func (r *discovery) bindingLeads(ctx context.Context) (leads []lead, unread []v1alpha1.Source, err error) {
	for _, watch := range r.bindings {
		bindings, known := watch.list()
		if !known {
			unread = append(unread, v1alpha1.SourceBinding)
		}
		slices.SortFunc(bindings, func(a, b binding) int { return cmp.Compare(a.service.String(), b.service.String()) })
		for _, b := range bindings {
			service, err := r.boundService(ctx, b)
			if err != nil {
				return nil, nil, err
			}
			if service != nil {
				leads = append(leads, lead{source: v1alpha1.SourceBinding, service: service, id: b.arn})
			}
		}
	}
	return leads, unread, nil
}

// boundService returns nil for one that does not exist.
func (r *discovery) boundService(ctx context.Context, b binding) (*corev1.Service, error) {
	service := &corev1.Service{}
	if err := r.Cached.Get(ctx, b.service, service, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return service, nil
}

// serviceAt returns the Service that has one of these node ports, or nil.
func (r *discovery) serviceAt(ctx context.Context, ports []int32) (*corev1.Service, error) {
	var list corev1.ServiceList
	if err := r.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list Services: %w", err)
	}
	for _, port := range ports {
		for i := range list.Items {
			if slices.ContainsFunc(list.Items[i].Spec.Ports, func(p corev1.ServicePort) bool {
				return p.NodePort == port && port != 0
			}) {
				return &list.Items[i], nil
			}
		}
	}
	return nil, nil
}
