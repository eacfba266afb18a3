package lbc

import "k8s.io/apimachinery/pkg/runtime/schema"

// Flavour is the names that one of the two controllers goes by.
type Flavour struct {
	// Bindings is its TargetGroupBinding.
	Bindings schema.GroupVersionResource
	// ServiceClass is a Service's loadBalancerClass, and IngressController an IngressClass's controller.
	ServiceClass, IngressController string

	// takesAnnotated is set if it also takes objects that have no class, by their annotations.
	takesAnnotated bool
	// defaultTargetType applies where no annotation gives one.
	defaultTargetType string

	clusterTag, serviceTags, ingressTags string
}

// The flavours.
var (
	OpenSource = Flavour{
		Bindings:     schema.GroupVersionResource{Group: "elbv2.k8s.aws", Version: "v1beta1", Resource: "targetgroupbindings"},
		ServiceClass: "service.k8s.aws/nlb", IngressController: "ingress.k8s.aws/alb",
		takesAnnotated: true, defaultTargetType: "instance",
		clusterTag: "elbv2.k8s.aws/cluster", serviceTags: "service.k8s.aws/", ingressTags: "ingress.k8s.aws/",
	}
	AutoMode = Flavour{
		Bindings:     schema.GroupVersionResource{Group: "eks.amazonaws.com", Version: "v1", Resource: "targetgroupbindings"},
		ServiceClass: "eks.amazonaws.com/nlb", IngressController: "eks.amazonaws.com/alb",
		defaultTargetType: "ip",
		clusterTag:        "eks:eks-cluster-name", serviceTags: "service.eks.amazonaws.com/", ingressTags: "ingress.eks.amazonaws.com/",
	}
)
