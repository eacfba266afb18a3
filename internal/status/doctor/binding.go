package doctor

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Binding leads a target group to a Service's port. It is a TargetGroupBinding, or the one that the Load Balancer
// Controller would make for an Ingress or a Gateway's route.
type Binding struct {
	Namespace, Service string
	Port               intstr.IntOrString
	// The rest is empty where it is not known.
	ARN        string
	Kind       v1alpha1.BalancerKind
	TargetType string
	check      healthCheck
}

type targetGroupBinding struct {
	metav1.PartialObjectMetadata
	Spec struct {
		TargetGroupARN, TargetGroupProtocol string
		TargetType                          string
		ServiceRef                          struct {
			Name string
			Port intstr.IntOrString
		}
	}
}

func (t *targetGroupBinding) binding() Binding {
	b := Binding{
		Namespace: t.Namespace, Service: t.Spec.ServiceRef.Name, Port: t.Spec.ServiceRef.Port,
		ARN: t.Spec.TargetGroupARN, TargetType: t.Spec.TargetType,
	}
	if t.Spec.TargetGroupProtocol != "" {
		b.Kind = v1alpha1.KindNLB
	}
	if strings.HasPrefix(t.Spec.TargetGroupProtocol, "HTTP") {
		b.Kind = v1alpha1.KindALB
	}
	// The controller labels its own with what it made them for.
	for label := range t.Labels {
		if strings.HasPrefix(label, "ingress.") && strings.Contains(label, "/stack") ||
			strings.HasPrefix(label, "gateway.k8s.aws.alb/") {
			b.Kind = v1alpha1.KindALB
		}
	}
	return b
}

func injectsReadinessGates(namespace labels.Set) bool {
	return namespace["elbv2.k8s.aws/pod-readiness-gate-inject"] == "enabled" ||
		namespace["eks.amazonaws.com/pod-readiness-gate-inject"] == "enabled"
}

// boundFronts has one for each kind of target group that is bound to a Service, and is not its own.
func boundFronts(own front, bindings []Binding) (fronts []front) {
	for _, b := range bindings {
		if slices.Contains(own.arns, b.ARN) || own.owner == balancerController && b.ARN != "" && b.Kind != v1alpha1.KindALB {
			continue
		}
		// An NLB needs the longer waits.
		f := front{
			service: own.service, owner: someoneElse, kind: cmp.Or(b.Kind, v1alpha1.KindNLB), check: b.check,
			boundOnly: true, kindGuessed: b.Kind == "", byAddress: b.byAddress(own.service),
		}
		i := slices.IndexFunc(fronts, func(met front) bool { return met.kind == f.kind && met.byAddress == f.byAddress })
		if i < 0 {
			i, fronts = len(fronts), append(fronts, f)
		}
		fronts[i].bind(b.Port)
	}
	return fronts
}

// byAddress takes a Service with no node ports to mean that ip is the controller's default.
func (b Binding) byAddress(service *corev1.Service) bool {
	return b.TargetType == v1alpha1.TargetTypeIP ||
		b.TargetType == "" && cmp.Or(service.Spec.Type, corev1.ServiceTypeClusterIP) == corev1.ServiceTypeClusterIP
}

// bind adds one of the Service's ports, by its name or its number.
func (f *front) bind(wanted intstr.IntOrString) {
	for _, port := range f.service.Spec.Ports {
		if names := []intstr.IntOrString{intstr.FromString(port.Name), intstr.FromInt32(port.Port)}; slices.Contains(
			names, wanted) && !slices.Contains(f.ports, podPort(port)) {
			f.ports = append(f.ports, podPort(port))
		}
	}
}

func podPort(port corev1.ServicePort) intstr.IntOrString {
	return cmp.Or(port.TargetPort, intstr.FromInt32(port.Port))
}
