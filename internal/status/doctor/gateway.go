package doctor

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// These have what the doctor needs of Gateway API's kinds, and of the Load Balancer Controller's.
type (
	gatewayClass struct {
		metav1.PartialObjectMetadata
		Spec struct{ ControllerName string }
	}
	gateway struct {
		metav1.PartialObjectMetadata
		Spec struct {
			GatewayClassName string
			Infrastructure   struct{ ParametersRef struct{ Group string } }
		}
	}
	gatewayRoute struct {
		metav1.PartialObjectMetadata
		Spec struct {
			ParentRefs []routeRef
			Rules      []struct{ BackendRefs []routeRef }
		}
	}
	routeRef struct {
		Kind, Namespace, Name string
		Port                  int32
	}
	groupConfiguration struct {
		metav1.PartialObjectMetadata
		Spec struct {
			TargetReference      struct{ Name string }
			DefaultConfiguration struct{ TargetType string }
		}
	}
)

const gatewayGroup = "gateway.k8s.aws"

func (r *routing) bindGateways(inventory *Inventory) {
	for _, route := range r.routes {
		if !r.bindRoute(inventory, route) {
			inventory.skipped.add(route.Kind, route.Namespace, route.Name, "its Gateway is not known to be the Load Balancer "+
				"Controller's. Another's proxy pods are made in the cluster, so run the doctor there.")
		}
	}
}

// bindRoute also takes a Service's TargetGroupConfiguration as a sign, since an application's chart has no Gateway.
func (r *routing) bindRoute(inventory *Inventory, route *gatewayRoute) (bound bool) {
	attached := slices.ContainsFunc(route.Spec.ParentRefs, func(parent routeRef) bool {
		return r.makesBalancer(r.gateways.first(cmp.Or(parent.Namespace, route.Namespace), parent.Name))
	})
	kind := v1alpha1.KindNLB
	if route.Kind == "HTTPRoute" || route.Kind == "GRPCRoute" {
		kind = v1alpha1.KindALB
	}
	for _, rule := range route.Spec.Rules {
		for _, backend := range rule.BackendRefs {
			namespace := cmp.Or(backend.Namespace, route.Namespace)
			configuration := r.configurations.first(namespace, backend.Name)
			if cmp.Or(backend.Kind, "Service") != "Service" || !attached && configuration == nil {
				continue
			}
			bound = true
			r.bind(inventory, Binding{
				Namespace: namespace, Service: backend.Name, Port: intstr.FromInt32(backend.Port), Kind: kind,
				TargetType: cmp.Or(configuration, &groupConfiguration{}).Spec.DefaultConfiguration.TargetType,
			})
		}
	}
	return bound || attached
}

func (r *routing) makesBalancer(g *gateway) bool {
	if g == nil {
		return false
	}
	if class := r.gatewayClasses.first("", g.Spec.GatewayClassName); class != nil {
		return strings.HasPrefix(class.Spec.ControllerName, gatewayGroup+"/")
	}
	return g.Spec.Infrastructure.ParametersRef.Group == gatewayGroup || hasWord(g.Spec.GatewayClassName, "alb", "nlb")
}
