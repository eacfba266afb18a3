package doctor

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

const (
	albPrefix     = "alb.ingress.kubernetes.io/"
	albController = "ingress.k8s.aws/alb"
	albAutoMode   = "eks.amazonaws.com/alb"
)

type ingressClassParams struct {
	metav1.PartialObjectMetadata
	Spec struct{ TargetType string }
}

// routing has the manifests from which the Load Balancer Controller would make bindings.
type routing struct {
	services       byName[*corev1.Service]
	ingresses      []*networkingv1.Ingress
	ingressClasses byName[*networkingv1.IngressClass]
	defaultClass   string
	classParams    byName[*ingressClassParams]
	routes         []*gatewayRoute
	gateways       byName[*gateway]
	gatewayClasses byName[*gatewayClass]
	// configurations are by the Service that they are for.
	configurations byName[*groupConfiguration]
}

func (r *routing) add(object client.Object) {
	namespace, name := object.GetNamespace(), object.GetName()
	switch o := object.(type) {
	case *corev1.Service:
		r.services.add(namespace, name, o)
	case *networkingv1.Ingress:
		r.ingresses = append(r.ingresses, o)
	case *networkingv1.IngressClass:
		if r.ingressClasses.add("", name, o); isTrue(o.Annotations[networkingv1.AnnotationIsDefaultIngressClass]) {
			r.defaultClass = name
		}
	case *ingressClassParams:
		r.classParams.add("", name, o)
	case *gatewayRoute:
		r.routes = append(r.routes, o)
	case *gateway:
		r.gateways.add(namespace, name, o)
	case *gatewayClass:
		r.gatewayClasses.add("", name, o)
	case *groupConfiguration:
		r.configurations.add(namespace, o.Spec.TargetReference.Name, o)
	}
}

// bind notes a Service that is missing, since its pods are targets all the same.
func (r *routing) bind(inventory *Inventory, b Binding) {
	if r.services.first(b.Namespace, b.Service) == nil {
		inventory.skipped.add("Service", b.Namespace, b.Service, "a balancer leads to it, and it is not among the manifests.")
	}
	inventory.Bindings = append(inventory.Bindings, b)
}

func (r *routing) bindIngresses(inventory *Inventory) {
	for _, ingress := range r.ingresses {
		class := r.classOf(ingress)
		if class.Controller != albController && class.Controller != albAutoMode {
			inventory.skipped.add("Ingress", ingress.Namespace, ingress.Name,
				"its class is not known to be an ALB's. Behind a proxy, the proxy's pods are the targets.")
			continue
		}
		for _, b := range backendsOf(ingress) {
			r.bind(inventory, r.configured(b, ingress, class))
		}
	}
}

// classOf goes by the name and the annotations if the class is not among the manifests.
func (r *routing) classOf(ingress *networkingv1.Ingress) networkingv1.IngressClassSpec {
	name := cmp.Or(ingress.Annotations["kubernetes.io/ingress.class"], ptr.Deref(ingress.Spec.IngressClassName, ""),
		r.defaultClass)
	if class := r.ingressClasses.first("", name); class != nil {
		return class.Spec
	}
	annotated := slices.ContainsFunc(slices.Collect(maps.Keys(ingress.Annotations)), func(key string) bool {
		return strings.HasPrefix(key, albPrefix)
	})
	if annotated || hasWord(name, "alb") {
		return networkingv1.IngressClassSpec{Controller: albController}
	}
	return networkingv1.IngressClassSpec{}
}

func hasWord(name string, words ...string) bool {
	return slices.ContainsFunc(strings.Split(name, "-"), func(part string) bool { return slices.Contains(words, part) })
}

// configured follows the controller: the class counts above the Service, and that above the Ingress.
func (r *routing) configured(b Binding, ingress *networkingv1.Ingress, class networkingv1.IngressClassSpec) Binding {
	service := cmp.Or(r.services.first(b.Namespace, b.Service), &corev1.Service{})
	annotation := func(name string) string {
		return cmp.Or(service.Annotations[albPrefix+name], ingress.Annotations[albPrefix+name])
	}
	number := func(name string, fallback int) int {
		n, _ := strconv.Atoi(annotation(name))
		return cmp.Or(n, fallback)
	}
	b.Kind, b.TargetType = v1alpha1.KindALB, annotation("target-type")
	if class.Parameters != nil {
		if params := r.classParams.first("", class.Parameters.Name); params != nil {
			b.TargetType = cmp.Or(params.Spec.TargetType, b.TargetType)
		}
	}
	if class.Controller == albAutoMode {
		b.TargetType = cmp.Or(b.TargetType, v1alpha1.TargetTypeIP)
	}
	b.check = healthCheck{
		interval: time.Duration(number("healthcheck-interval-seconds", 15)) * time.Second,
		healthy:  number("healthy-threshold-count", 2), unhealthy: number("unhealthy-threshold-count", 2),
	}
	return b
}

// backendsOf has each Service's port once.
func backendsOf(ingress *networkingv1.Ingress) (found []Binding) {
	backends := []*networkingv1.IngressBackend{ingress.Spec.DefaultBackend}
	for _, rule := range ingress.Spec.Rules {
		for _, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			backends = append(backends, &path.Backend)
		}
	}
	seen := map[serviceTarget]bool{}
	for _, backend := range backends {
		for _, target := range targetsOf(ingress, backend) {
			if target.ServiceName != "" && !seen[target] {
				seen[target] = true
				found = append(found, Binding{Namespace: ingress.Namespace, Service: target.ServiceName, Port: target.ServicePort})
			}
		}
	}
	return found
}

// serviceTarget has the fields' names in the annotation of an action.
type serviceTarget struct {
	ServiceName string
	ServicePort intstr.IntOrString
}

func targetsOf(ingress *networkingv1.Ingress, backend *networkingv1.IngressBackend) []serviceTarget {
	if backend == nil || backend.Service == nil {
		return nil
	}
	name, port := backend.Service.Name, backend.Service.Port
	if port.Name != "use-annotation" {
		return []serviceTarget{{name, intstr.Parse(cmp.Or(port.Name, strconv.Itoa(int(port.Number))))}}
	}
	var action struct {
		ForwardConfig struct{ TargetGroups []serviceTarget }
	}
	// The controller makes no target group of an action that it cannot read.
	_ = json.Unmarshal([]byte(ingress.Annotations[albPrefix+"actions."+name]), &action)
	targets := action.ForwardConfig.TargetGroups
	for i := range targets {
		targets[i].ServicePort = intstr.Parse(targets[i].ServicePort.String())
	}
	return targets
}
