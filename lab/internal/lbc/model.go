package lbc

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

// model is the balancer that one Service, Ingress or Gateway asks for.
type model struct {
	owner     *metav1.ObjectMeta
	balancer  cloud.BalancerSpec
	crossZone bool
	listeners []listener
	// gateway is set for one whose address the imitation does not publish.
	gateway bool
}

type listener struct {
	port       int32
	group      cloud.GroupSpec
	attributes map[string]string
	service    serviceRef
	// labels lead from the binding back to its owner.
	labels map[string]string
}

// annotations reads those with one prefix.
type annotations struct {
	all    map[string]string
	prefix string
}

func serviceAnnotations(service *corev1.Service) annotations {
	return annotations{service.Annotations, "service.beta.kubernetes.io/aws-load-balancer-"}
}

func (a annotations) text(name string) string { return a.all[a.prefix+name] }

func (a annotations) number(name string, fallback int32) int32 {
	if n, err := strconv.ParseInt(a.text(name), 10, 32); err == nil {
		return int32(n)
	}
	return fallback
}

func (a annotations) seconds(name string, fallback int32) time.Duration {
	return time.Duration(a.number(name, fallback)) * time.Second
}

func (a annotations) pairs(name string) map[string]string {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(a.text(name), ",") {
		if key, value, found := strings.Cut(pair, "="); found {
			pairs[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return pairs
}

func (c *Controller) models() (all []model) {
	services, _ := c.services.List(labels.Everything())
	for _, service := range services {
		if c.takesService(service) {
			all = append(all, c.serviceModel(service))
		}
	}
	ingresses, _ := c.ingresses.List(labels.Everything())
	for _, ingress := range ingresses {
		if c.takesIngress(ingress) {
			all = append(all, c.ingressModel(ingress))
		}
	}
	return append(all, c.gatewayModels()...)
}

func (c *Controller) takesService(service *corev1.Service) bool {
	if class := service.Spec.LoadBalancerClass; class != nil {
		return *class == c.config.Flavour.ServiceClass
	}
	a := serviceAnnotations(service)
	external := a.text("type") == "external" && slices.Contains([]string{"ip", "instance"}, a.text("nlb-target-type"))
	return c.config.Flavour.takesAnnotated && (external || a.text("type") == "nlb-ip")
}

func (c *Controller) takesIngress(ingress *networkingv1.Ingress) bool {
	if name := ingress.Spec.IngressClassName; name != nil {
		class, err := c.classes.Get(*name)
		return err == nil && class.Spec.Controller == c.config.Flavour.IngressController
	}
	return c.config.Flavour.takesAnnotated && ingress.Annotations["kubernetes.io/ingress.class"] == "alb"
}

func (c *Controller) serviceModel(service *corev1.Service) model {
	a, prefix := serviceAnnotations(service), c.config.Flavour.serviceTags
	m := c.newModel(&service.ObjectMeta, prefix)
	m.crossZone = cmp.Or(a.text("cross-zone-load-balancing-enabled"), a.pairs("attributes")["load_balancing.cross_zone.enabled"]) == "true"
	targetType := a.text("nlb-target-type")
	if a.text("type") == "nlb-ip" {
		targetType = "ip"
	}
	for _, port := range service.Spec.Ports {
		l := c.newListener(&m, prefix, fmt.Sprintf("%s/%s:%d", service.Namespace, service.Name, port.Port), service, port, targetType)
		l.port, l.attributes = port.Port, a.pairs("target-group-attributes")
		l.group.HealthCheck = serviceCheck(service, l.group.TargetType)
		m.listeners = append(m.listeners, l)
	}
	return m
}

func serviceCheck(service *corev1.Service, targetType cloud.TargetType) cloud.HealthCheck {
	a := serviceAnnotations(service)
	var port, timeout, threshold int32 = 0, 10, 3
	protocol, path := "TCP", "/"
	if targetType == cloud.InstanceTargets && service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		port, timeout, threshold, protocol, path = service.Spec.HealthCheckNodePort, 6, 2, "HTTP", "/healthz"
	}
	check := cloud.HealthCheck{
		Interval: a.seconds("healthcheck-interval", 10), Timeout: a.seconds("healthcheck-timeout", timeout),
		HealthyThreshold:   int(a.number("healthcheck-healthy-threshold", threshold)),
		UnhealthyThreshold: int(a.number("healthcheck-unhealthy-threshold", threshold)),
	}
	if strings.EqualFold(cmp.Or(a.text("healthcheck-protocol"), protocol), "HTTP") {
		check.Path = cmp.Or(a.text("healthcheck-path"), path)
	}
	if a.text("healthcheck-port") != "traffic-port" {
		check.Port = a.number("healthcheck-port", port)
	}
	return check
}

// ingressModel gives each backend a listener of its own, from port 80 on: the stand-in has no listener rules.
func (c *Controller) ingressModel(ingress *networkingv1.Ingress) model {
	a, prefix := annotations{ingress.Annotations, "alb.ingress.kubernetes.io/"}, c.config.Flavour.ingressTags
	m := c.newModel(&ingress.ObjectMeta, prefix)
	m.balancer.Application = true
	for _, backend := range backends(ingress) {
		service, _ := c.services.Services(ingress.Namespace).Get(backend.Name)
		port, found := portOf(service, backend.Port)
		if !found {
			continue
		}
		resource := fmt.Sprintf("%s/%s-%s:%s", ingress.Namespace, ingress.Name, backend.Name, &backend.Port)
		l := c.newListener(&m, prefix, resource, service, port, a.text("target-type"))
		l.port, l.service, l.attributes = 80+int32(len(m.listeners)), backend, a.pairs("target-group-attributes") //nolint:gosec // a few backends
		l.group.HTTP, l.group.HealthCheck = true, cloud.HealthCheck{
			Port: a.number("healthcheck-port", 0), Path: cmp.Or(a.text("healthcheck-path"), "/"),
			Interval: a.seconds("healthcheck-interval-seconds", 15), Timeout: a.seconds("healthcheck-timeout-seconds", 5),
			HealthyThreshold: int(a.number("healthy-threshold-count", 2)), UnhealthyThreshold: int(a.number("unhealthy-threshold-count", 2)),
		}
		m.listeners = append(m.listeners, l)
	}
	return m
}

func backends(ingress *networkingv1.Ingress) (refs []serviceRef) {
	add := func(backend *networkingv1.IngressBackend) {
		if backend == nil || backend.Service == nil {
			return
		}
		ref := serviceRef{Name: backend.Service.Name, Port: intstr.FromInt32(backend.Service.Port.Number)}
		if name := backend.Service.Port.Name; name != "" {
			ref.Port = intstr.FromString(name)
		}
		if !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	add(ingress.Spec.DefaultBackend)
	for _, rule := range ingress.Spec.Rules {
		for _, path := range cmp.Or(rule.HTTP, &networkingv1.HTTPIngressRuleValue{}).Paths {
			add(&path.Backend)
		}
	}
	return refs
}

func (c *Controller) newModel(owner *metav1.ObjectMeta, prefix string) model {
	return model{owner: owner, balancer: cloud.BalancerSpec{
		Name: resourceName(owner.Namespace, owner.Name, string(owner.UID)), Tags: c.tags(owner, prefix, "LoadBalancer"),
	}}
}

func (c *Controller) newListener(m *model, prefix, resource string, service *corev1.Service, port corev1.ServicePort, targetType string) listener {
	group := cloud.GroupSpec{Tags: c.tags(m.owner, prefix, resource), Port: port.NodePort}
	if cmp.Or(targetType, c.config.Flavour.defaultTargetType) == "ip" {
		// A named port can differ from pod to pod, so the group's own is then 1, which no target has.
		group.TargetType, group.Port = cloud.IPv4Targets, max(port.TargetPort.IntVal, 1)
		if slices.Contains(service.Spec.IPFamilies, corev1.IPv6Protocol) {
			group.TargetType = cloud.IPv6Targets
		}
	}
	// What AWS cannot change in a group is in its name, so that a change replaces the group.
	group.Name = resourceName(service.Namespace, service.Name, fmt.Sprint(m.owner.UID, resource, group.Port, int(group.TargetType)))
	return listener{
		group: group, service: serviceRef{Name: service.Name, Port: intstr.FromInt32(port.Port)},
		labels: map[string]string{prefix + "stack-namespace": m.owner.Namespace, prefix + "stack-name": m.owner.Name},
	}
}

func (c *Controller) tags(owner *metav1.ObjectMeta, prefix, resource string) cloud.Tags {
	return cloud.Tags{c.config.Flavour.clusterTag: c.config.ClusterName, prefix + "stack": owner.Namespace + "/" + owner.Name, prefix + "resource": resource}
}

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

func resourceName(namespace, name, identity string) string {
	sum := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("k8s-%.8s-%.8s-%x", notAlphanumeric.ReplaceAllString(namespace, ""), notAlphanumeric.ReplaceAllString(name, ""), sum[:5])
}
