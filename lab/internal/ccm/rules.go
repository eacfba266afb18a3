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

// members returns the instances that belong in every balancer. A cordon changes nothing.
func members(nodes []*corev1.Node) []string {
	var ids []string
	for _, node := range nodes {
		scalingDown := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == scaleDownTaint })
		id := path.Base(node.Spec.ProviderID)
		if strings.HasPrefix(id, "i-") && node.DeletionTimestamp == nil && !excluded(node) && !scalingDown {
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
	return before == nil || !maps.Equal(before.Annotations, after.Annotations) || !reflect.DeepEqual(before.Spec.Ports, after.Spec.Ports) ||
		before.Spec.Type != after.Spec.Type || before.Spec.ExternalTrafficPolicy != after.Spec.ExternalTrafficPolicy
}

// managed leaves out the Services that belong to another controller.
func managed(service *corev1.Service) bool {
	kind := annotation(service, "type")
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil && kind != "external" && kind != "nlb-ip"
}

func annotation(service *corev1.Service, name string) string {
	return service.Annotations["service.beta.kubernetes.io/aws-load-balancer-"+name]
}
