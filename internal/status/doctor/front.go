package doctor

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

const (
	annotationPrefix = "service.beta.kubernetes.io/aws-load-balancer-"
	groupAttributes  = "target-group-attributes"

	crossZoneKey = "load_balancing.cross_zone.enabled"
	delayKey     = "deregistration_delay.timeout_seconds"
	proxyKey     = "proxy_protocol_v2.enabled"

	awsDraining = 300 * time.Second
)

// owner is who sets a balancer up. Each reads its own annotations, and has its own defaults.
type owner int

const (
	cloudController owner = iota
	// balancerController stands for EKS Auto Mode too.
	balancerController
	// someoneElse has made a target group, which is bound to the Service.
	someoneElse
)

// front is a Service's balancer, and the workloads behind it.
type front struct {
	service *corev1.Service
	// backends is filled in only while the front is examined, since many Services may select the same workloads.
	backends []*backend
	// ports are those of the pods to which the balancer's traffic goes.
	ports []intstr.IntOrString
	owner owner
	kind  v1alpha1.BalancerKind
	// boundOnly is set if only a Binding tells of it, so that its attributes are not known.
	boundOnly, kindGuessed bool
	// arns has its target groups, where they are known.
	arns []string
	// actual is set if AWS has been read. correction is one that offramp has not made, if there is any.
	actual     bool
	correction *v1alpha1.Correction

	byAddress, crossZone, resetsUnhealthy, proxyProtocol bool
	// draining is 0 where that is off.
	draining time.Duration
	check    healthCheck
}

type healthCheck struct {
	interval           time.Duration
	healthy, unhealthy int
}

func (c healthCheck) timeToFail() time.Duration { return c.interval * time.Duration(c.unhealthy) }

func (f front) ref() ref { return ref{"service", f.service.Namespace, f.service.Name} }

func (f front) name() string {
	if f.kindGuessed {
		return "target group of " + f.service.Name
	}
	return string(f.kind) + " of " + f.service.Name
}

func (f front) local() bool {
	return !f.byAddress && f.service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// replacesGroups reports whether a new protocol or interval for the check, and so a new traffic policy, is an outage:
// the cloud controller then makes new target groups, and switches to them before any target is healthy.
func (f front) replacesGroups() bool { return f.owner == cloudController && f.kind == v1alpha1.KindNLB }

func (f front) annotation(name string) string { return f.service.Annotations[annotationPrefix+name] }

func (f front) number(name string, fallback int) int {
	if n, err := strconv.Atoi(f.annotation(name)); err == nil {
		return n
	}
	return fallback
}

// attribute reads one key of an annotation that has KEY=VALUE between commas.
func (f front) attribute(annotation, key string) (value string) {
	for pair := range strings.SplitSeq(f.annotation(annotation), ",") {
		if k, v, _ := strings.Cut(pair, "="); strings.TrimSpace(k) == key {
			value = strings.TrimSpace(v)
		}
	}
	return value
}

func isTrue(text string) bool {
	on, _ := strconv.ParseBool(text)
	return on
}

func (e *exam) findFronts() (fronts []front) {
	var (
		balancers byName[v1alpha1.BalancerSpec]
		bindings  byName[Binding]
	)
	for _, b := range e.Balancers {
		balancers.add(b.Service.Namespace, b.Service.Name, b)
	}
	for _, b := range e.Bindings {
		bindings.add(b.Namespace, b.Service, b)
	}
	for i := range e.Services {
		service := &e.Services[i]
		f, owned := frontOf(service)
		bound := slices.Collect(bindings.all(service.Namespace, service.Name))
		f.takeActual(slices.Collect(balancers.all(service.Namespace, service.Name)))
		if owned || f.actual {
			f.findPorts(bound)
			fronts = append(fronts, f)
		}
		fronts = append(fronts, boundFronts(f, bound)...)
	}
	return fronts
}

// findPorts takes all of the Service's, unless bindings say which are used.
func (f *front) findPorts(bound []Binding) {
	if f.owner == someoneElse && len(bound) > 0 {
		for _, b := range bound {
			f.bind(b.Port)
		}
		return
	}
	for _, port := range f.service.Spec.Ports {
		f.ports = append(f.ports, podPort(port))
	}
}

// frontOf goes by the annotations. owned is false if no AWS controller makes a balancer for the Service.
func frontOf(service *corev1.Service) (f front, owned bool) {
	f = front{service: service, kind: v1alpha1.KindNLB, draining: awsDraining, resetsUnhealthy: true}
	class, kind := ptr.Deref(service.Spec.LoadBalancerClass, ""), f.annotation("type")
	switch status := service.Status.LoadBalancer.Ingress; {
	case len(status) > 0 && !v1alpha1.IsAWSHostname(status[0].Hostname):
	case class == "service.k8s.aws/nlb", class == "eks.amazonaws.com/nlb", class == "" &&
		(kind == "external" || kind == "nlb-ip"):
		f.readAsBalancerController()
		return f, true
	case class == "" && service.Spec.Type == corev1.ServiceTypeLoadBalancer:
		f.readAsCloudController()
		return f, true
	}
	f.owner = someoneElse
	return f, false
}

func (f *front) readAsCloudController() {
	f.crossZone = isTrue(f.annotation("cross-zone-load-balancing-enabled"))
	if f.annotation("type") == "nlb" {
		// On an NLB it reads neither the proxy-protocol annotation nor any other attribute that matters here.
		f.proxyProtocol = isTrue(f.attribute(groupAttributes, proxyKey))
		if f.readCheck(30, 3, 3); f.local() {
			f.readCheck(10, 2, 2)
		}
		return
	}
	f.kind, f.proxyProtocol, f.draining = v1alpha1.KindCLB, f.annotation("proxy-protocol") == "*", 0
	if isTrue(f.annotation("connection-draining-enabled")) {
		f.draining = time.Duration(f.number("connection-draining-timeout", seconds(awsDraining))) * time.Second
	}
	f.readCheck(10, 2, 6)
}

func (f *front) readAsBalancerController() {
	f.owner = balancerController
	targets := f.annotation("nlb-target-type")
	f.byAddress = targets == "ip" || f.annotation("type") == "nlb-ip" ||
		targets == "" && ptr.Deref(f.service.Spec.LoadBalancerClass, "") == "eks.amazonaws.com/nlb"
	f.crossZone = isTrue(
		cmp.Or(f.annotation("cross-zone-load-balancing-enabled"), f.attribute("attributes", crossZoneKey)))
	if own, err := strconv.ParseBool(f.attribute(groupAttributes, crossZoneKey)); err == nil {
		f.crossZone = own
	}
	if delay, err := strconv.Atoi(f.attribute(groupAttributes, delayKey)); err == nil {
		f.draining = time.Duration(delay) * time.Second
	}
	f.resetsUnhealthy = f.attribute(groupAttributes, v1alpha1.TerminationAttribute) != "false" ||
		cmp.Or(f.attribute(groupAttributes, v1alpha1.IntervalAttribute), "0") == "0"
	f.proxyProtocol = f.annotation("proxy-protocol") == "*" || f.annotation("proxy-protocol-per-target-group") != "" ||
		isTrue(f.attribute(groupAttributes, proxyKey))
	if f.readCheck(10, 3, 3); f.local() {
		f.readCheck(10, 2, 2)
	}
}

func (f *front) readCheck(interval, healthy, unhealthy int) {
	f.check = healthCheck{
		interval:  time.Duration(f.number("healthcheck-interval", interval)) * time.Second,
		healthy:   f.number("healthcheck-healthy-threshold", healthy),
		unhealthy: f.number("healthcheck-unhealthy-threshold", unhealthy),
	}
}

// takeActual goes by the worst of the Service's target groups.
func (f *front) takeActual(actual []v1alpha1.BalancerSpec) {
	if len(actual) == 0 {
		return
	}
	f.kind, f.byAddress = actual[0].Kind, actual[0].TargetType == v1alpha1.TargetTypeIP
	f.actual, f.crossZone, f.resetsUnhealthy, f.draining = true, true, false, 0
	for _, b := range actual {
		if f.correction == nil && b.Correction.Excuse() != "" {
			f.correction = b.Correction
		}
		f.crossZone, f.resetsUnhealthy = f.crossZone && !b.CrossZoneOff, f.resetsUnhealthy || b.ResetsUnhealthy
		if f.draining = max(f.draining, time.Duration(b.DrainingSeconds)*time.Second); b.Kind != v1alpha1.KindCLB {
			f.arns = append(f.arns, b.ID)
		}
	}
	if slices.Sort(f.arns); f.kind != v1alpha1.KindCLB {
		f.proxyProtocol = slices.ContainsFunc(actual, func(b v1alpha1.BalancerSpec) bool { return b.ProxyProtocol })
	}
}

// nodeWait is how long a node takes to leave. A Classic balancer ends its draining once the connections have closed.
func (e *exam) nodeWait(f front) time.Duration {
	if f.kind == v1alpha1.KindCLB {
		return e.settle(f)
	}
	return max(e.settle(f), f.draining)
}

func (e *exam) settle(f front) time.Duration {
	asked, _ := e.settings.Overrides(f.service.Annotations)
	return e.settings.Applied(f.kind, asked).Settle.Duration
}
