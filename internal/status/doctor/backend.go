package doctor

import (
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/settings"
)

// backend is a workload that a Service could select, with what other objects say of it.
type backend struct {
	*Workload
	proxy settings.Proxy
	// options is ingress-nginx's ConfigMap. It is nil unless that is known.
	options *corev1.ConfigMap
	scaler  *autoscalingv2.HorizontalPodAutoscaler
	// gated is set if its pods wait for the balancer's health check before they are Ready.
	budgeted, gated bool
	// examinedFor is the last front for which it was.
	examinedFor *stance
}

// stance is all that the checks of a backend read of a front, but for its name.
type stance struct {
	kind                                          v1alpha1.BalancerKind
	kindGuessed, byAddress, local, http, enforced bool
	draining, settle                              time.Duration
	check                                         healthCheck
	ports                                         string
}

func (e *exam) stanceOf(f front) *stance {
	var ports []string
	for _, port := range f.ports {
		ports = append(ports, port.String())
	}
	return &stance{
		f.kind, f.kindGuessed, f.byAddress, f.local(), f.speaksHTTP(),
		e.settings.EnforcesService(f.service.Namespace, f.service.Name), f.draining, e.settle(f), f.check,
		strings.Join(ports, ","),
	}
}

// proxyOf takes the workload to be behind a balancer, as every one is that gets examined.
func (e *exam) proxyOf(w *Workload, namespace labels.Set) settings.Proxy {
	proxy, _ := e.settings.Proxy(w.Template.Labels, w.Template.Annotations)
	inherits, _ := e.settings.ProtectsNamespace(w.Namespace, namespace)
	proxy.Protected = proxy.Protected || inherits && !proxy.Declines
	return proxy
}

func (e *exam) indexBackends() (index byLabel) {
	var (
		options  byName[*corev1.ConfigMap]
		scalers  byName[*autoscalingv2.HorizontalPodAutoscaler]
		labelled byName[labels.Set]
	)
	for i := range e.ConfigMaps {
		options.add(e.ConfigMaps[i].Namespace, e.ConfigMaps[i].Name, &e.ConfigMaps[i])
	}
	for i := range e.Scalers {
		target := e.Scalers[i].Spec.ScaleTargetRef
		scalers.add(e.Scalers[i].Namespace, strings.ToLower(target.Kind)+"/"+target.Name, &e.Scalers[i])
	}
	for _, namespace := range e.Namespaces {
		labelled.add(namespace.Name, "", namespace.Labels)
	}
	for i := range e.Workloads {
		w := &backend{Workload: &e.Workloads[i]}
		if !w.rolls() {
			continue
		}
		namespace := labelled.first(w.Namespace, "")
		w.proxy = e.proxyOf(w.Workload, namespace)
		w.scaler, w.gated = scalers.first(w.Namespace, w.Kind+"/"+w.Name), injectsReadinessGates(namespace)
		if named := w.nginxConfig(); named.name != "" {
			w.options = options.first(named.namespace, named.name)
		}
		index.insert(w)
	}
	for i := range e.Budgets {
		if selector, err := metav1.LabelSelectorAsSelector(e.Budgets[i].Spec.Selector); err == nil {
			for _, w := range index.selected(e.Budgets[i].Namespace, selector) {
				w.budgeted = true
			}
		}
	}
	return index
}

// serving has the containers that take a front's traffic. A container need not declare its ports, so it may be a guess.
func (w *backend) serving(f front) (found []*corev1.Container) {
	containers := w.Template.Spec.Containers
	for i := range containers {
		if slices.ContainsFunc(containers[i].Ports, func(p corev1.ContainerPort) bool {
			return slices.Contains(f.ports, intstr.FromInt32(p.ContainerPort)) ||
				slices.Contains(f.ports, intstr.FromString(p.Name))
		}) {
			found = append(found, &containers[i])
		}
	}
	if len(found) > 0 {
		return found
	}
	if nginx := w.nginx(); nginx != nil {
		return []*corev1.Container{nginx}
	}
	return []*corev1.Container{stophook.Serving(w.pod(), w.proxy)}
}

// pod shares the template's containers.
func (w *backend) pod() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: w.Template.ObjectMeta, Spec: w.Template.Spec}
}
