package marks

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// PolicySelectors has the pod selectors of NetworkPolicies, by the namespace that each applies to.
type PolicySelectors map[string][]labels.Selector

// On returns those that apply to a namespace's pods.
func (p PolicySelectors) On(namespace string) []labels.Selector {
	return slices.Concat(p[namespace], p[metav1.NamespaceAll])
}

// PolicySelectorsOf takes all of the cluster's.
func PolicySelectorsOf(policies []networkingv1.NetworkPolicy) PolicySelectors {
	found := PolicySelectors{}
	add := func(namespace string, stored *metav1.LabelSelector) {
		if selector, err := metav1.LabelSelectorAsSelector(stored); stored != nil && err == nil {
			found[namespace] = append(found[namespace], selector)
		}
	}
	for i := range policies {
		policy := &policies[i]
		add(policy.Namespace, &policy.Spec.PodSelector)
		for _, peer := range peersOf(policy) {
			if peer.NamespaceSelector == nil {
				add(policy.Namespace, peer.PodSelector)
			} else {
				add(metav1.NamespaceAll, peer.PodSelector)
			}
		}
	}
	return found
}

func peersOf(policy *networkingv1.NetworkPolicy) (peers []networkingv1.NetworkPolicyPeer) {
	for _, rule := range policy.Spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Spec.Egress {
		peers = append(peers, rule.To...)
	}
	return peers
}
