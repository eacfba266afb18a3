package ccm

import (
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const scaleDownTaint = "ToBeDeletedByClusterAutoscaler"

// eligible returns the nodes that may be in a balancer. A cordon changes nothing.
func eligible(nodes []*corev1.Node) []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool {
		scalingDown := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == scaleDownTaint })
		return node.DeletionTimestamp != nil || excluded(node) || scalingDown
	})
}

// providerIDs has the nodes that are no instances too, so one of those can cause a sync.
func providerIDs(nodes []*corev1.Node) map[string]string {
	ids := map[string]string{}
	for _, node := range nodes {
		ids[node.Name] = node.Spec.ProviderID
	}
	return ids
}

// members returns the instances, among eligible nodes, that belong in a Service's balancer.
func members(service *corev1.Service, nodes []*corev1.Node) []string {
	var ids []string
	for _, node := range nodes {
		if id := path.Base(node.Spec.ProviderID); strings.HasPrefix(id, "i-") && chooses(service, node) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func excluded(node *corev1.Node) bool {
	value, labelled := node.Labels[corev1.LabelNodeExcludeBalancers]
	yes, err := strconv.ParseBool(value)
	return labelled && (yes || err != nil)
}

// triggersNodeSync leaves out the taint and the deletion timestamp, which count only at the next sync.
func triggersNodeSync(before, after *corev1.Node) bool {
	return before == nil || after == nil || excluded(before) != excluded(after) || before.Spec.ProviderID != after.Spec.ProviderID
}

func triggersServiceSync(before, after *corev1.Service) bool {
	watched := func(s *corev1.ServiceSpec) []any {
		return []any{
			s.Type, s.Ports, s.ExternalTrafficPolicy, s.HealthCheckNodePort, s.LoadBalancerSourceRanges,
			s.LoadBalancerIP, s.ExternalIPs, s.SessionAffinity, s.SessionAffinityConfig, len(s.IPFamilies),
		}
	}
	return before == nil || !maps.Equal(before.Annotations, after.Annotations) || !reflect.DeepEqual(watched(&before.Spec), watched(&after.Spec))
}

// managed leaves out the Services that belong to another controller.
func managed(service *corev1.Service) bool {
	kind := annotation(service, "type")
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil && kind != "external" && kind != "nlb-ip"
}
