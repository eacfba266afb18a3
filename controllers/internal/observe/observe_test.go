package observe

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/internal/settings"
)

func TestWhoExcludesANode(t *testing.T) {
	for value, want := range map[string]plan.Owner{"offramp": plan.Ours, "true": plan.Theirs, "": plan.Theirs, "karpenter": plan.Theirs, "false": plan.Nobody} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelNodeExcludeBalancers: value}}}
		if got := Node(node, "").Exclusion; got != want {
			t.Errorf("with the value %q the owner is %d, not %d", value, got, want)
		}
	}
}

func TestOnlyAValidAnnotationOverridesTheCordonMode(t *testing.T) {
	for value, want := range map[string]settings.CordonMode{"on-drain": settings.CordonOnDrain, "never": settings.CordonImmediately} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.CordonAnnotation: value}}}
		if got := Node(node, settings.CordonImmediately).CordonMode; got != want {
			t.Errorf("with the value %q the mode is %s", value, got)
		}
	}
}

func TestAServiceIsUnfoundUntilAllItsBalancersAreKnown(t *testing.T) {
	const aws = "a1-2.elb.eu-west-1.amazonaws.com"
	group := func(targetType string, of int32) v1alpha1.Balancer {
		return v1alpha1.Balancer{Spec: v1alpha1.BalancerSpec{TargetType: targetType, Service: v1alpha1.ServiceRef{UID: "web", Balancers: of}}}
	}
	for name, test := range map[string]struct {
		hostname       string
		balancers      []v1alpha1.Balancer
		found, unfound int
	}{
		"not provisioned":        {"", nil, 0, 0},
		"not AWS's":              {"lb.example.com", nil, 0, 0},
		"none known":             {aws, nil, 0, 1},
		"one of two known":       {aws, []v1alpha1.Balancer{group("instance", 2)}, 1, 1},
		"both known":             {aws, []v1alpha1.Balancer{group("instance", 2), group("instance", 2)}, 2, 0},
		"known, with ip targets": {aws, []v1alpha1.Balancer{group("ip", 1)}, 0, 0},
	} {
		service := corev1.Service{ObjectMeta: metav1.ObjectMeta{UID: "web"}}
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: test.hostname}}
		if found, unfound := match([]corev1.Service{service}, test.balancers); len(found) != test.found || len(unfound) != test.unfound {
			t.Errorf("%s: found %v, unfound %v", name, found, unfound)
		}
	}
}
