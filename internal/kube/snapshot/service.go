package snapshot

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Selects reports whether a Service sends traffic to a pod.
func Selects(service *corev1.Service, pod *corev1.Pod) bool {
	return service.Namespace == pod.Namespace && len(service.Spec.Selector) > 0 &&
		labels.ValidatedSetSelector(service.Spec.Selector).Matches(labels.Set(pod.Labels))
}

// rolloutHash is what Argo Rollouts adds to a Service's selector, and changes to switch it to another revision.
const rolloutHash = "rollouts-pod-template-hash"

// anyRevision is a Service's selector without that, unless it has nothing else.
func anyRevision(service *corev1.Service) labels.Set {
	selector := service.Spec.Selector
	if _, pinned := selector[rolloutHash]; pinned && len(selector) > 1 {
		selector = maps.Clone(selector)
		delete(selector, rolloutHash)
	}
	return selector
}

// Hostname returns the name of a Service's load balancer. It is empty until that is provisioned.
func Hostname(service *corev1.Service) string {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if ingress.Hostname != "" && service.Spec.Type == corev1.ServiceTypeLoadBalancer {
			return ingress.Hostname
		}
	}
	return ""
}

// ServiceRef names a Service.
func ServiceRef(service *corev1.Service) v1alpha1.ServiceRef {
	policy := v1alpha1.PolicyCluster
	if service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		policy = v1alpha1.PolicyLocal
	}
	return v1alpha1.ServiceRef{Namespace: service.Namespace, Name: service.Name, UID: service.UID, TrafficPolicy: policy}
}
