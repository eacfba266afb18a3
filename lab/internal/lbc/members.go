package lbc

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

// checkpoint is what a binding wanted at its last sync. While that stays the same, AWS is not asked.
type checkpoint struct {
	group      cloud.TargetGroup
	generation int64
	wanted     []cloud.Target
}

func (c *Controller) syncMembers(bindings []binding) {
	maps.DeleteFunc(c.checkpoints, func(uid types.UID, last checkpoint) bool {
		gone := !slices.ContainsFunc(bindings, func(b binding) bool { return b.UID == uid })
		if gone {
			last.group.Deregister(last.group.Registered()...)
		}
		return gone
	})
	for _, b := range bindings {
		c.complain(b.UID, b.Name, c.syncBinding(&b))
	}
}

// syncBinding is a plain set difference, in which a draining target counts as absent. The real
// controller remembers healthy targets for 5 minutes; this one acts as if they had just run out.
func (c *Controller) syncBinding(b *binding) error {
	group, found := c.config.Cloud.TargetGroupWithARN(b.Spec.TargetGroupARN)
	if !found {
		return fmt.Errorf("there is no target group %s", b.Spec.TargetGroupARN)
	}
	wanted, err := c.wantedBy(b, group.TargetType())
	if err != nil {
		return err
	}
	slices.SortFunc(wanted, func(a, b cloud.Target) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Port, b.Port)) })
	if last := c.checkpoints[b.UID]; last.group == group && last.generation == b.Generation && slices.Equal(last.wanted, wanted) {
		return nil
	}
	registered := group.Registered()
	group.Deregister(without(registered, wanted)...)
	if err := group.Register(without(wanted, registered)...); err != nil {
		delete(c.checkpoints, b.UID)
		return err
	}
	c.checkpoints[b.UID] = checkpoint{group: group, generation: b.Generation, wanted: wanted}
	return nil
}

func without(targets, others []cloud.Target) []cloud.Target {
	return slices.DeleteFunc(slices.Clone(targets), func(t cloud.Target) bool { return slices.Contains(others, t) })
}

// wantedBy wants nothing for a Service or a port that is not there.
func (c *Controller) wantedBy(b *binding, targetType cloud.TargetType) ([]cloud.Target, error) {
	service, _ := c.services.Services(b.Namespace).Get(b.Spec.ServiceRef.Name)
	port, found := portOf(service, b.Spec.ServiceRef.Port)
	switch {
	case !found:
		return nil, nil
	case targetType == cloud.InstanceTargets:
		return c.nodeTargets(b, port)
	case targetType == cloud.IPv6Targets:
		return c.podTargets(service, port, discoveryv1.AddressTypeIPv6), nil
	}
	return c.podTargets(service, port, discoveryv1.AddressTypeIPv4), nil
}

func portOf(service *corev1.Service, named intstr.IntOrString) (corev1.ServicePort, bool) {
	if service != nil {
		for _, port := range service.Spec.Ports {
			if named == intstr.FromInt32(port.Port) || named == intstr.FromString(port.Name) {
				return port, true
			}
		}
	}
	return corev1.ServicePort{}, false
}

// podTargets leaves a terminating pod out at once, even the last one.
func (c *Controller) podTargets(service *corev1.Service, port corev1.ServicePort, family discoveryv1.AddressType) (targets []cloud.Target) {
	all, _ := c.endpoints.EndpointSlices(service.Namespace).List(labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: service.Name}))
	for _, slice := range all {
		n := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == port.Name })
		if n < 0 || slice.AddressType != family {
			continue
		}
		for _, e := range slice.Endpoints {
			if ptr.Deref(e.Conditions.Ready, false) || !ptr.Deref(e.Conditions.Terminating, false) && c.containersReady(e.TargetRef) {
				targets = append(targets, cloud.Target{ID: e.Addresses[0], Port: ptr.Deref(slice.Ports[n].Port, 0)})
			}
		}
	}
	return targets
}

// containersReady lets in a pod that waits only for its readiness gates.
func (c *Controller) containersReady(ref *corev1.ObjectReference) bool {
	if ref == nil {
		return false
	}
	pod, err := c.pods.Pods(ref.Namespace).Get(ref.Name)
	return err == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.ContainersReady && c.Status == corev1.ConditionTrue
	})
}

// nodeTargets falls back to the nodes whose readiness is unknown, if none is Ready.
func (c *Controller) nodeTargets(b *binding, port corev1.ServicePort) ([]cloud.Target, error) {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(b.Spec.NodeSelector, &metav1.LabelSelector{}))
	if err != nil {
		return nil, err
	}
	nodes, _ := c.nodes.List(selector)
	byReadiness := map[corev1.ConditionStatus][]cloud.Target{}
	for _, node := range nodes {
		id := path.Base(node.Spec.ProviderID)
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady && strings.HasPrefix(id, "i-") && !excluded(node) {
				byReadiness[condition.Status] = append(byReadiness[condition.Status], cloud.Target{ID: id, Port: port.NodePort})
			}
		}
	}
	if ready := byReadiness[corev1.ConditionTrue]; len(ready) > 0 {
		return ready, nil
	}
	return byReadiness[corev1.ConditionUnknown], nil
}

// excluded looks at no label's value, and ignores a cordon.
func excluded(node *corev1.Node) bool {
	labelled := slices.ContainsFunc([]string{
		corev1.LabelNodeExcludeBalancers, "alpha.service-controller.kubernetes.io/exclude-balancer", "node-role.kubernetes.io/master",
	}, labels.Set(node.Labels).Has)
	return labelled || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == "ToBeDeletedByClusterAutoscaler" || t.Key == "karpenter.sh/disrupted"
	})
}
