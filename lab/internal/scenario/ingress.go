package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"
)

const maxIngresses = 50

// Ingress is a proxy's workload, and the balancer in front of it. Parse fills the defaults in.
type Ingress struct {
	// Count makes that many, each with balancers of its own. See Names.
	Count int `yaml:"count"`

	Proxy    Proxy    `yaml:"proxy"`
	Workload Workload `yaml:"workload"`
	// Replicas is the number of nodes for a DaemonSet.
	Replicas       int               `yaml:"replicas"`
	MaxSurge       string            `yaml:"maxSurge"`
	MaxUnavailable string            `yaml:"maxUnavailable"`
	Placement      Placement         `yaml:"placement"`
	Network        Network           `yaml:"network"`
	PodLabels      map[string]string `yaml:"podLabels"`
	// NamespaceLabels go on the pods' namespace.
	NamespaceLabels map[string]string `yaml:"namespaceLabels"`
	// OwnPreStop names the one plain ingress whose image has a program that its preStop runs.
	OwnPreStop string `yaml:"ownPreStop"`
	// MinAvailable is the PodDisruptionBudget's. With 0 there is none.
	MinAvailable *int `yaml:"minAvailable"`
	// Older starts the pods before offramp, so that they have no stop hook.
	Older bool `yaml:"older"`

	Balancer Balancer `yaml:"balancer"`
	Owner    Owner    `yaml:"owner"`
	Targets  Targets  `yaml:"targets"`
	Policy   Policy   `yaml:"policy"`
	// Gateway makes the ALB from a Gateway and an HTTPRoute, in place of an Ingress.
	Gateway bool `yaml:"gateway"`
	// Internal adds a second Service over the same pods, with a balancer from the cloud controller.
	Internal  Balancer `yaml:"internal"`
	CrossZone bool     `yaml:"crossZone"`
	// ConnectionDraining is a Classic balancer's timeout. Zero turns draining off.
	ConnectionDraining *time.Duration `yaml:"connectionDraining"`
	HealthCheck        HealthCheck    `yaml:"healthCheck"`
	// Annotations go on the Services.
	Annotations map[string]string `yaml:"annotations"`
}

// HealthCheck is the timing of a balancer's checks. The default is the fastest that AWS allows.
type HealthCheck struct {
	Interval  time.Duration `yaml:"interval"`
	Healthy   int           `yaml:"healthy"`
	Unhealthy int           `yaml:"unhealthy"`
}

// FastestHealthCheck is the default.
var FastestHealthCheck = HealthCheck{Interval: 5 * time.Second, Healthy: 2, Unhealthy: 2}

// Proxy is the program in the pods.
type Proxy string

// The proxies. Plain has no shell and no preStop, and no preset knows it.
const (
	IngressNginx Proxy = "ingress-nginx"
	Traefik      Proxy = "traefik"
	EnvoyGateway Proxy = "envoy-gateway"
	Plain        Proxy = "plain"
	// HAProxy runs only on real nodes.
	HAProxy Proxy = "haproxy"
)

// Workload is the kind of the pods' controller.
type Workload string

// The workloads.
const (
	Deployment  Workload = "Deployment"
	DaemonSet   Workload = "DaemonSet"
	StatefulSet Workload = "StatefulSet"
)

// Placement is where the pods may run.
type Placement string

const (
	// Apart is a node for each.
	Apart Placement = "apart"
	// ByZone is Apart, with each revision spread evenly over the zones.
	ByZone Placement = "zones"
	// Together starts them all on the first node, and lets later ones go anywhere.
	Together Placement = "together"
	// Pinned keeps them all on the first node.
	Pinned Placement = "pinned"
)

// Network is how a connection gets from a node to a pod.
type Network string

// The ways. The last two need no Service.
const (
	PodNetwork  Network = "pod"
	HostNetwork Network = "hostNetwork"
	HostPort    Network = "hostPort"
)

// Balancer is a kind of load balancer.
type Balancer string

// The kinds of balancer.
const (
	CLB Balancer = "clb"
	NLB Balancer = "nlb"
	ALB Balancer = "alb"
)

// Owner is who makes a balancer and keeps its members.
type Owner string

const (
	// ByCloudController takes a Service.
	ByCloudController Owner = "cloud-controller"
	// ByBalancerController takes a Service, or an Ingress for an ALB.
	ByBalancerController Owner = "balancer-controller"
	// ByAutoMode is ByBalancerController under EKS Auto Mode's names.
	ByAutoMode Owner = "auto-mode"
	// ByBinding is a balancer made elsewhere, with a hand-made TargetGroupBinding.
	ByBinding Owner = "binding"
	// ByGroup is a balancer that is tagged for the cluster and attached to the Auto Scaling group.
	ByGroup Owner = "group"
	// ByNobody is a balancer with no tags, with which the nodes were registered once.
	ByNobody Owner = "nobody"
)

// Targets is what a balancer's members are.
type Targets string

// The kinds of member.
const (
	Instances Targets = "instance"
	IPv4      Targets = "ip"
	IPv6      Targets = "ipv6"
)

// Policy is a Service's externalTrafficPolicy.
type Policy string

// The policies.
const (
	Cluster Policy = "Cluster"
	Local   Policy = "Local"
)

// Names has "ingress", or with a count "ingress-1" and so on.
func (i *Ingress) Names() []string {
	if i.Count == 0 {
		return []string{"ingress"}
	}
	var names []string
	for n := range min(i.Count, maxIngresses) {
		names = append(names, fmt.Sprintf("ingress-%d", n+1))
	}
	return names
}

// DrainingTimeout returns ConnectionDraining, or its default.
func (i *Ingress) DrainingTimeout() time.Duration {
	if i.ConnectionDraining == nil {
		return 10 * time.Second
	}
	return *i.ConnectionDraining
}

// Hosts is how many nodes the pods start on.
func (i *Ingress) Hosts() int {
	if i.Placement == Together || i.Placement == Pinned {
		return 1
	}
	return i.Replicas
}

// HasBindings reports whether the balancer's members come from a TargetGroupBinding.
func (i *Ingress) HasBindings() bool {
	return i.Owner == ByBalancerController || i.Owner == ByAutoMode || i.Owner == ByBinding
}

// HasService is false where the balancer reaches the pods on their nodes' own ports.
func (i *Ingress) HasService() bool { return i.Owner != ByGroup && i.Owner != ByNobody }

func (i *Ingress) fillDefaults(nodes int) {
	i.Proxy, i.Workload = cmp.Or(i.Proxy, IngressNginx), cmp.Or(i.Workload, Deployment)
	i.Placement, i.Network, i.Targets = cmp.Or(i.Placement, Apart), cmp.Or(i.Network, PodNetwork), cmp.Or(i.Targets, Instances)
	if i.Balancer == ALB || i.Targets != Instances {
		i.Owner = cmp.Or(i.Owner, ByBalancerController)
	}
	i.Owner = cmp.Or(i.Owner, ByCloudController)
	if i.Targets != Instances || !i.HasService() {
		i.Policy = cmp.Or(i.Policy, Cluster)
	}
	if i.Workload == DaemonSet {
		i.Replicas = cmp.Or(i.Replicas, nodes)
	}
	if i.MinAvailable == nil {
		i.MinAvailable = new(0)
		if i.Replicas > 1 && i.Workload != DaemonSet {
			i.MinAvailable = new(1)
		}
	}
	check, usual := &i.HealthCheck, FastestHealthCheck
	check.Interval, check.Healthy, check.Unhealthy = cmp.Or(check.Interval, usual.Interval), cmp.Or(check.Healthy, usual.Healthy), cmp.Or(check.Unhealthy, usual.Unhealthy)
}

var countOrShare = regexp.MustCompile(`^(\d{1,3}%?)?$`)

func (i *Ingress) validate(nodes int) error {
	mostReplicas := nodes
	if i.Hosts() == 1 {
		mostReplicas = maxNodes
	}
	return cmp.Or(
		oneOf("ingress.balancer", i.Balancer, CLB, NLB, ALB), optional("ingress.internal", i.Internal, CLB, NLB),
		oneOf("ingress.owner", i.Owner, ByCloudController, ByBalancerController, ByAutoMode, ByBinding, ByGroup, ByNobody),
		oneOf("ingress.targets", i.Targets, Instances, IPv4, IPv6),
		oneOf("ingress.policy", i.Policy, Cluster, Local),
		oneOf("ingress.proxy", i.Proxy, IngressNginx, Traefik, EnvoyGateway, Plain, HAProxy),
		oneOf("ingress.workload", i.Workload, Deployment, DaemonSet, StatefulSet),
		oneOf("ingress.placement", i.Placement, Apart, ByZone, Together, Pinned),
		oneOf("ingress.network", i.Network, PodNetwork, HostNetwork, HostPort),
		between("ingress.count", i.Count, 0, maxIngresses),
		between("ingress.replicas", i.Replicas, 1, mostReplicas),
		between("ingress.minAvailable", *i.MinAvailable, 0, i.Replicas),
		wholeSeconds("ingress.connectionDraining", i.DrainingTimeout()),
		between("ingress.healthCheck.interval", i.HealthCheck.Interval, 5*time.Second, 5*time.Minute),
		wholeSeconds("ingress.healthCheck.interval", i.HealthCheck.Interval),
		between("ingress.healthCheck.healthy", i.HealthCheck.Healthy, 2, 10),
		between("ingress.healthCheck.unhealthy", i.HealthCheck.Unhealthy, 2, 10),
		i.validateTogether(nodes),
	)
}

// validateTogether refuses values that are each valid, but that no cluster could combine.
func (i *Ingress) validateTogether(nodes int) error {
	onHost := i.Network != PodNetwork
	switch {
	case i.Balancer != CLB && i.Internal != CLB && i.ConnectionDraining != nil:
		return errors.New("ingress.connectionDraining is for a clb; for an nlb or alb, set cloud.deregistrationDelay")
	case !countOrShare.MatchString(i.MaxSurge) || !countOrShare.MatchString(i.MaxUnavailable):
		return errors.New("ingress.maxSurge and maxUnavailable take a number, or a share such as 25%")
	case i.Workload == StatefulSet && i.MaxSurge+i.MaxUnavailable != "":
		return errors.New("a StatefulSet replaces one pod at a time; remove ingress.maxSurge and maxUnavailable")
	case i.Workload == DaemonSet && (i.Replicas != nodes || i.Placement != Apart):
		return errors.New("a DaemonSet has a pod on every node; remove ingress.replicas and placement")
	case i.Balancer == CLB && i.HasBindings(), i.Balancer == ALB && i.Owner == ByCloudController:
		return fmt.Errorf("the owner %s has no %s; change ingress.owner, balancer or targets", i.Owner, i.Balancer)
	case i.Targets != Instances && !i.HasBindings(), i.Targets == Instances && i.Owner == ByBinding:
		return fmt.Errorf("the owner %s has no %s targets here; change ingress.owner or targets", i.Owner, i.Targets)
	case !i.HasService() && (!onHost || i.Internal != "" || len(i.Annotations) > 0):
		return fmt.Errorf("with the owner %s there is no Service; set ingress.network to hostNetwork or hostPort, and remove internal and annotations", i.Owner)
	case i.OwnPreStop != "" && (i.Proxy != Plain || !slices.Contains(i.Names(), i.OwnPreStop)):
		return errors.New("ingress.ownPreStop takes the name of one ingress, whose proxy is plain")
	case i.Gateway && (i.Balancer != ALB || i.Owner != ByBalancerController || i.Targets != IPv4):
		return errors.New("ingress.gateway is for an alb with ip targets, whose owner is balancer-controller")
	case onHost && (i.Count > 1 || i.Hosts() < i.Replicas || i.Targets == IPv6):
		return errors.New("a node's port takes one pod, on IPv4; remove ingress.count, placement or targets")
	}
	return nil
}
