package observe

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/controllers/internal/stophook"
	"github.com/offramp-dev/offramp/internal/fleet"
	"github.com/offramp-dev/offramp/internal/marks"
	"github.com/offramp-dev/offramp/internal/settings"
)

const scaleDownTaint = "ToBeDeletedByClusterAutoscaler"

// Node reduces a Node to what the decisions need. mode applies unless the node's annotation overrides it.
func Node(node *corev1.Node, mode settings.CordonMode) plan.Node {
	if own := settings.CordonMode(node.Annotations[v1alpha1.CordonAnnotation]); own.Valid() {
		mode = own
	}
	return plan.Node{
		Name: node.Name, UID: node.UID, InstanceID: fleet.InstanceID(node.Spec.ProviderID),
		Cordoned: node.Spec.Unschedulable, CordonMode: mode, Exclusion: exclusion(node),
		Tainted: hasTaint(node, v1alpha1.EvictingTaint), ScalingDown: hasTaint(node, scaleDownTaint),
	}
}

func exclusion(node *corev1.Node) plan.Owner {
	switch {
	case node.Labels[corev1.LabelNodeExcludeBalancers] == v1alpha1.ExclusionValue:
		return plan.Ours
	case marks.ExcludedByOthers(node):
		return plan.Theirs
	}
	return plan.Nobody
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// Pod reduces an ingress pod to what the decisions need.
func Pod(pod *corev1.Pod, services []corev1.Service) plan.Pod {
	result := plan.Pod{
		UID: pod.UID, NodeName: pod.Spec.NodeName, Terminating: pod.DeletionTimestamp != nil,
		Ready: HasCondition(pod, corev1.PodReady), Hooked: stophook.Present(pod),
	}
	for i := range services {
		if Selects(&services[i], pod) {
			result.Services = append(result.Services, services[i].UID)
		}
	}
	return result
}

// Selects reports whether a Service sends traffic to a pod.
func Selects(service *corev1.Service, pod *corev1.Pod) bool {
	return service.Namespace == pod.Namespace && len(service.Spec.Selector) > 0 &&
		labels.ValidatedSetSelector(service.Spec.Selector).Matches(labels.Set(pod.Labels))
}

// Stopped reports whether all of a pod's containers have ended for good.
func Stopped(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// HasCondition reports whether a pod's condition is true.
func HasCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == conditionType && c.Status == corev1.ConditionTrue
	})
}

// Hostname returns the name of a Service's load balancer. It is empty until that is provisioned.
func Hostname(service *corev1.Service) string {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if ingress.Hostname != "" {
			return ingress.Hostname
		}
	}
	return ""
}

// ServiceRef names a Service that has so many balancers.
func ServiceRef(service *corev1.Service, balancers int) v1alpha1.ServiceRef {
	policy := v1alpha1.PolicyCluster
	if service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		policy = v1alpha1.PolicyLocal
	}
	return v1alpha1.ServiceRef{
		Namespace: service.Namespace, Name: service.Name, UID: service.UID, TrafficPolicy: policy,
		Balancers: int32(balancers), //nolint:gosec // a load balancer has at most 100 target groups
	}
}
