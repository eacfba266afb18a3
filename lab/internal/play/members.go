package play

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/stage"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

const servingInterval = 100 * time.Millisecond

func (s snapshot) serviceOf(route traffic.Route) *corev1.Service {
	if n := slices.IndexFunc(s.services, func(svc corev1.Service) bool { return svc.Namespace+"/"+svc.Name == route.Service }); n >= 0 {
		return &s.services[n]
	}
	return nil
}

// podsBehind returns the pods that a route's Service selects, or the scenario's own if it has no Service.
func (s snapshot) podsBehind(route traffic.Route) []corev1.Pod {
	namespace, _, _ := strings.Cut(route.Service, "/")
	pods := s.ingressPods()
	if service := s.serviceOf(route); service != nil {
		pods = s.podsWith(service.Spec.Selector)
	}
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Namespace != namespace })
}

// among reports whether the target through which a pod is reached is one of ids.
func (p *Play) among(ids []string, pod *corev1.Pod) bool {
	return slices.Contains(ids, p.InstanceID(pod.Spec.NodeName)) ||
		slices.ContainsFunc(pod.Status.PodIPs, func(ip corev1.PodIP) bool { return slices.Contains(ids, ip.IP) })
}

// addressLeftovers compares an ip group with its pods, both ways.
func (p *Play) addressLeftovers(s snapshot, route traffic.Route) (found []string) {
	pods, registered := s.podsBehind(route), route.Registered()
	for _, pod := range pods {
		if stage.Serves(&pod) && !s.cordoned(pod.Spec.NodeName) && !p.among(registered, &pod) {
			found = append(found, fmt.Sprintf("pod %s is not registered with the balancer of %s", pod.Name, route.Service))
		}
	}
	for _, id := range registered {
		if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return p.among([]string{id}, &pod) }) {
			found = append(found, fmt.Sprintf("the balancer of %s keeps %s, which is none of its pods", route.Service, id))
		}
	}
	return found
}

// keepServing returns the first moment at which a balancer has too few Ready pods with a healthy target, or nil when ctx ends.
func (p *Play) keepServing(ctx context.Context, least int) error {
	for sandbox.Sleep(ctx, servingInterval) == nil {
		var (
			pods     corev1.PodList
			services corev1.ServiceList
		)
		if p.Kube.List(ctx, &services, client.InNamespace(stage.IngressNamespace)) != nil || p.Kube.List(ctx, &pods, client.InNamespace(stage.IngressNamespace)) != nil {
			continue
		}
		s := snapshot{pods: pods.Items, services: services.Items}
		for _, route := range p.Routes() {
			healthy := route.Healthy()
			if n := count(s.podsBehind(route), func(pod corev1.Pod) bool { return stage.Serves(&pod) && p.among(healthy, &pod) }); n < least {
				return fmt.Errorf("only %d Ready pods had a healthy target in the balancer of %s, and %d must", n, route.Service, least)
			}
		}
	}
	return nil
}
