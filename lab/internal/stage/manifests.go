package stage

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

const (
	// IngressNamespace has the scenario's ingress.
	IngressNamespace = "ingress"
	// InstanceLabel is on every pod of the scenario's ingress, whatever its proxy.
	InstanceLabel = "app.kubernetes.io/instance"

	servicePrefix = "service.beta.kubernetes.io/aws-load-balancer-"
	ingressPrefix = "alb.ingress.kubernetes.io/"
	httpPort      = 80
	checkTimeout  = 2
)

//go:embed workload.yaml
var workloadManifest string

var workloadTemplate = template.Must(template.New("workload").Funcs(template.FuncMap{
	"add": func(a, b int) int { return a + b },
	"json": func(labels map[string]string) (string, error) {
		text, err := json.Marshal(labels)
		return string(text), err
	},
}).Parse(workloadManifest))

var proxyLabels = map[scenario.Proxy]map[string]string{
	scenario.IngressNginx: IngressLabels,
	scenario.HAProxy:      {"app.kubernetes.io/name": "haproxy"},
	scenario.Traefik:      {"app.kubernetes.io/name": "traefik"},
	scenario.EnvoyGateway: {"app.kubernetes.io/name": "envoy", "app.kubernetes.io/component": "proxy"},
	scenario.Plain:        {"app.kubernetes.io/name": "plain-proxy"},
}

// ingress is one of a scenario's. The template reads its exported fields.
type ingress struct {
	*scenario.Ingress
	Name             string
	Selector, Labels map[string]string
	// Sleep is in seconds, and Budget is MinAvailable.
	Sleep, Budget int
}

func (st *Stage) ingresses() (all []ingress) {
	spec := st.Scenario.Ingress
	if spec == nil {
		return nil
	}
	for _, name := range spec.Names() {
		i := ingress{Ingress: spec, Name: name, Budget: *spec.MinAvailable, Labels: maps.Clone(proxyLabels[spec.Proxy])}
		i.Selector = map[string]string{InstanceLabel: strings.Replace(name, "ingress", ClusterName, 1)}
		maps.Copy(i.Labels, spec.PodLabels)
		maps.Copy(i.Labels, i.Selector)
		if st.With == WithSleep {
			i.Sleep = int(math.Ceil(st.Sleep.Seconds()))
		}
		all = append(all, i)
	}
	return all
}

func (i ingress) workload() (string, error) {
	var manifest strings.Builder
	err := workloadTemplate.Execute(&manifest, i)
	return manifest.String(), err
}

// exposure returns the objects from which a controller makes the balancers.
func (i ingress) exposure() (objects []client.Object) {
	switch {
	case !i.HasService():
	case i.Owner == scenario.ByBinding, i.Gateway:
		objects = append(objects, i.service(i.Name, corev1.ServiceTypeClusterIP, nil))
	case i.Balancer == scenario.ALB && i.Targets == scenario.Instances:
		objects = append(objects, i.service(i.Name, corev1.ServiceTypeNodePort, nil), i.ingressClass(), i.applicationIngress())
	case i.Balancer == scenario.ALB:
		objects = append(objects, i.service(i.Name, corev1.ServiceTypeClusterIP, nil), i.ingressClass(), i.applicationIngress())
	case i.Owner == scenario.ByCloudController:
		objects = append(objects, i.service(i.Name, corev1.ServiceTypeLoadBalancer, i.cloudControllerSettings(i.Balancer)))
	default:
		objects = append(objects, i.networkService())
	}
	if i.Internal != "" {
		settings := i.cloudControllerSettings(i.Internal)
		settings["internal"] = "true"
		objects = append(objects, i.service(i.Name+"-internal", corev1.ServiceTypeLoadBalancer, settings))
	}
	return objects
}

func prefixed(prefix string, settings map[string]string) map[string]string {
	annotations := map[string]string{}
	for name, value := range settings {
		annotations[prefix+name] = value
	}
	return annotations
}

func (i ingress) service(name string, kind corev1.ServiceType, settings map[string]string) *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: IngressNamespace, Name: name, Annotations: prefixed(servicePrefix, settings)},
		Spec: corev1.ServiceSpec{
			Type: kind, Selector: i.Selector,
			Ports: []corev1.ServicePort{{Name: "http", Port: httpPort, TargetPort: intstr.FromString("http")}},
		},
	}
	maps.Copy(service.Annotations, i.Annotations)
	if kind != corev1.ServiceTypeClusterIP {
		service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicy(i.Policy)
	}
	if i.Targets == scenario.IPv6 && name == i.Name {
		service.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
	}
	return service
}

// serviceSettings are the annotations that both controllers read, without their prefix.
func (i ingress) serviceSettings() map[string]string {
	settings := map[string]string{
		"healthcheck-interval": fmt.Sprint(i.HealthCheck.Interval.Seconds()), "healthcheck-timeout": strconv.Itoa(checkTimeout),
		"healthcheck-healthy-threshold": strconv.Itoa(i.HealthCheck.Healthy), "healthcheck-unhealthy-threshold": strconv.Itoa(i.HealthCheck.Unhealthy),
	}
	if i.CrossZone {
		settings["cross-zone-load-balancing-enabled"] = "true"
	}
	return settings
}

func (i ingress) cloudControllerSettings(kind scenario.Balancer) map[string]string {
	settings := i.serviceSettings()
	if kind == scenario.NLB {
		settings["type"] = "nlb"
	} else if timeout := i.DrainingTimeout(); timeout > 0 {
		settings["connection-draining-enabled"], settings["connection-draining-timeout"] = "true", fmt.Sprint(timeout.Seconds())
	}
	return settings
}

func (i ingress) targetSettings(targetTypeName string) map[string]string {
	settings := map[string]string{"scheme": "internet-facing", targetTypeName: i.targetType().String()}
	if i.Targets == scenario.IPv6 {
		settings["ip-address-type"] = "dualstack"
	}
	return settings
}

func (i ingress) networkService() *corev1.Service {
	settings := i.serviceSettings()
	maps.Copy(settings, i.targetSettings("nlb-target-type"))
	if i.Owner == scenario.ByBalancerController {
		settings["type"] = "external"
	}
	service := i.service(i.Name, corev1.ServiceTypeLoadBalancer, settings)
	if i.Owner == scenario.ByAutoMode {
		service.Spec.LoadBalancerClass = new(flavourOf(i.Ingress).ServiceClass)
	}
	return service
}

func (i ingress) ingressClass() *networkingv1.IngressClass {
	return &networkingv1.IngressClass{
		ObjectMeta: metav1.ObjectMeta{Name: i.Name + "-alb"},
		Spec:       networkingv1.IngressClassSpec{Controller: flavourOf(i.Ingress).IngressController},
	}
}

func (i ingress) applicationIngress() *networkingv1.Ingress {
	settings := i.targetSettings("target-type")
	settings["healthcheck-interval-seconds"], settings["healthcheck-timeout-seconds"] = fmt.Sprint(i.HealthCheck.Interval.Seconds()), strconv.Itoa(checkTimeout)
	settings["healthy-threshold-count"], settings["unhealthy-threshold-count"] = strconv.Itoa(i.HealthCheck.Healthy), strconv.Itoa(i.HealthCheck.Unhealthy)
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Namespace: IngressNamespace, Name: i.Name, Annotations: prefixed(ingressPrefix, settings)},
		Spec: networkingv1.IngressSpec{
			IngressClassName: &i.ingressClass().Name,
			DefaultBackend: &networkingv1.IngressBackend{
				Service: &networkingv1.IngressServiceBackend{Name: i.Name, Port: networkingv1.ServiceBackendPort{Number: httpPort}},
			},
		},
	}
}
