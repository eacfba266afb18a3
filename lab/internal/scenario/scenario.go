// Package scenario reads the files that say what a lab run sets up, does and expects.
package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
)

// Scenario is one file. docs/development.md explains each field.
type Scenario struct {
	// Name is the file's name without its extension.
	Name string `yaml:"-"`
	// RealTime is set by InRealTime.
	RealTime    bool   `yaml:"-"`
	Description string `yaml:"description"`
	Tags        []Tag  `yaml:"tags"`

	// Nodes is the number of EC2 nodes, which are named by NodeName.
	Nodes        int           `yaml:"nodes"`
	ForeignNodes []ForeignNode `yaml:"foreignNodes"`
	// Zones get the nodes in turn.
	Zones     int       `yaml:"zones"`
	DataPlane DataPlane `yaml:"dataPlane"`
	// Bindings is when the TargetGroupBinding CRD arrives. If empty, it does when a balancer first needs it.
	Bindings Arrival `yaml:"bindings"`
	// Ingress is nil in a cluster that starts empty.
	Ingress *Ingress `yaml:"ingress"`
	Cloud   Cloud    `yaml:"cloud"`
	Group   Group    `yaml:"group"`
	Offramp Offramp  `yaml:"offramp"`
	Traffic Traffic  `yaml:"traffic"`
	Always  Always   `yaml:"always"`
	Steps   []Step   `yaml:"steps"`
}

// Tag sorts scenarios into groups.
type Tag string

const (
	// TagCI marks a scenario that CI runs: in make test, and on real nodes if make e2e has it.
	TagCI Tag = "ci"
	// TagGuard marks a scenario about offramp's own conduct. Any other must drop requests, or do harm, without offramp.
	TagGuard Tag = "guard"
	// TagDrops marks a guard scenario in which offramp is not meant to prevent drops.
	TagDrops Tag = "drops"
	// TagReal marks a scenario that needs offramp's pods, and so real nodes.
	TagReal Tag = "real"
	// TagE2E marks a scenario that make e2e runs on real nodes, though it does not need them.
	TagE2E Tag = "e2e"
	// TagPreview marks a scenario whose first drain or rollout is previewed, and must then end as offramp said.
	TagPreview Tag = "preview"
)

// ForeignNode is a node that is not an EC2 instance.
type ForeignNode struct {
	Name       string `yaml:"name"`
	ProviderID string `yaml:"providerID"`
}

// DataPlane is what forwards from a node's port to a pod.
type DataPlane string

// The data planes. The other one never forwards to a terminating pod.
const (
	KubeProxy      DataPlane = "kube-proxy"
	OtherDataPlane DataPlane = "other"
)

// Arrival is when something is installed.
type Arrival string

// Early is before offramp starts, and Late is once it leads.
const (
	Early Arrival = "early"
	Late  Arrival = "late"
)

// Cloud holds what no Kubernetes object can set. A lag that is left out has the stand-in's default.
type Cloud struct {
	// DeregistrationDelay is given to every target group.
	DeregistrationDelay time.Duration `yaml:"deregistrationDelay"`

	ClassicLag      *time.Duration `yaml:"classicLag"`
	NetworkLag      *time.Duration `yaml:"networkLag"`
	ApplicationLag  *time.Duration `yaml:"applicationLag"`
	RegistrationLag *time.Duration `yaml:"registrationLag"`
	DNSTTL          *time.Duration `yaml:"dnsTTL"`
	Tail            Tail           `yaml:"tail"`
	// TargetGroupAttributes are given to every new target group that has such keys.
	TargetGroupAttributes map[string]string `yaml:"targetGroupAttributes"`
	// SecurityGroups has, by node, the name of one that it is in instead of its Auto Scaling group's.
	SecurityGroups map[string]string `yaml:"securityGroups"`

	// Foreign is how many balancers of each kind belong to others. If it is set, pages have AWS's own sizes.
	Foreign int `yaml:"foreign"`
	// GroupFollowsBalancers gives the Auto Scaling group the health check type ELB.
	GroupFollowsBalancers bool `yaml:"groupFollowsBalancers"`
}

// Tail is one more node in every balancer and zone, with a lag of its own and a share of the connections.
type Tail struct {
	Lag   time.Duration `yaml:"lag"`
	Share float64       `yaml:"share"`
}

// Group says which lifecycle hooks the Auto Scaling group has.
type Group struct {
	// NoHook leaves offramp's out, and LaunchHook adds its second one.
	NoHook     bool `yaml:"noHook"`
	LaunchHook bool `yaml:"launchHook"`
	// Managed adds EKS's.
	Managed bool `yaml:"managed"`
	// Drainer has a handler that cordons take offramp's place, where that does not run.
	Drainer bool `yaml:"drainer"`
}

// Traffic is the requests that are sent.
type Traffic struct {
	// Rate is in requests a second to each listener.
	Rate int `yaml:"rate"`
	// Slow is how long a slow response takes.
	Slow time.Duration `yaml:"slow"`
	// NoKeepAlive gives every request a connection of its own.
	NoKeepAlive bool `yaml:"noKeepAlive"`
}

// Always is what must hold from the first step to the last.
type Always struct {
	// Serving is the least number, in every balancer, of Ready pods whose target is healthy.
	Serving int `yaml:"serving"`

	// The rest is harm, which counts with or without offramp, as a dropped request does.

	// Lossless has the Services, as NAMESPACE/NAME, that must drop nothing even where others may.
	Lossless []string `yaml:"lossless"`
	// Finishing has the beginnings of the names of pods that must not be killed.
	Finishing []string   `yaml:"finishing"`
	Ready     *ReadyPods `yaml:"ready"`
	// Resizes is how often the group's desired size may change.
	Resizes int `yaml:"resizes"`
	// InServiceOnlyIfServing names a node that must be able to serve by the time that its group counts on it.
	InServiceOnlyIfServing string `yaml:"inServiceOnlyIfServing"`
}

// ReadyPods is the least number of Ready pods whose names begin alike.
type ReadyPods struct {
	Pods  string `yaml:"pods"`
	Least int    `yaml:"least"`
}

// Offramp says how offramp is run.
type Offramp struct {
	// Replicas, if left out, is 1 beside simulated nodes and the chart's default on real ones.
	Replicas int `yaml:"replicas"`
	// DefaultLease keeps several replicas from getting a short one. AllLead turns the election off.
	DefaultLease bool `yaml:"defaultLease"`
	AllLead      bool `yaml:"allLead"`
	// WatchLag is how late its caches hear of every change.
	WatchLag time.Duration `yaml:"watchLag"`
	// Queue and Agent give it AWS's notices. The agent is also its witness.
	Queue bool `yaml:"queue"`
	Agent bool `yaml:"agent"`
	// WithKubectl installs it on real nodes as helm template | kubectl apply does.
	WithKubectl bool `yaml:"withKubectl"`
	// From is a commit to install on real nodes, in place of the checkout. A helm step can then upgrade it.
	From string `yaml:"from"`
	// These are laid over the lab's values for the chart.
	Mode              string    `yaml:"mode"`
	Settings          yaml.Node `yaml:"settings"`
	IngressNamespaces []string  `yaml:"ingressNamespaces"`
}

// Bare returns the scenario that an empty file would be: three nodes and nothing on them.
func Bare() Scenario {
	return Scenario{Name: "bare", Nodes: 3, Zones: 1, DataPlane: KubeProxy, Traffic: Traffic{Rate: 60, Slow: 1500 * time.Millisecond}, Cloud: Cloud{DeregistrationDelay: 6 * time.Second}}
}

// Has reports whether the scenario carries the tag.
func (s *Scenario) Has(tag Tag) bool { return slices.Contains(s.Tags, tag) }

// NodeName names the EC2 node with the given number, counted from 1.
func NodeName(number int) string { return fmt.Sprintf("node-%d", number) }

// NeedsSimulatedNodes names the first thing that real nodes lack, or is empty.
func (s *Scenario) NeedsSimulatedNodes() string {
	switch i := s.Ingress; {
	case s.DataPlane != KubeProxy:
		return "a data plane other than kube-proxy"
	case s.Offramp.AllLead, s.Offramp.WatchLag > 0, s.SlowsAPI(), AnyStep(s.Steps, func(step Step) bool { return step.Outage > 0 || step.Depose }):
		return "offramp as a process"
	case AnyStep(s.Steps, func(step Step) bool { return step.Stall == ProxyRules }):
		return "a kube-proxy that can be stalled"
	case AnyStep(s.Steps, func(step Step) bool { return step.Unready != "" }):
		return "probes that can be made to fail"
	case s.Offramp.Agent && AnyStep(s.Steps, func(step Step) bool { return len(step.Spot)+len(step.Rebalance) > 0 }):
		return "instance metadata"
	case AnyStep(s.Steps, func(step Step) bool { return step.Crash == Witnesses }):
		return "agents that stay down"
	case len(s.Always.Finishing) > 0 || AnyStep(s.Steps, func(step Step) bool {
		return step.Kured+step.Maintenance+step.ReplaceRootVolume != "" || step.Expect != nil && len(step.Expect.Ended) > 0
	}):
		return "reboots, or a record of how programs end"
	case i == nil:
	case i.Gateway:
		return "a Gateway"
	case i.Proxy == EnvoyGateway:
		return "the proxy " + string(i.Proxy)
	case i.Targets == IPv6:
		return "IPv6"
	case i.Network == HostPort:
		return "hostPort"
	}
	return ""
}

// SlowsAPI reports whether any step is a slowAPI.
func (s *Scenario) SlowsAPI() bool {
	return AnyStep(s.Steps, func(step Step) bool { return step.SlowAPI != nil })
}

// AnyStep looks into each meanwhile too.
func AnyStep(steps []Step, is func(Step) bool) bool {
	return slices.ContainsFunc(steps, func(step Step) bool { return is(step) || AnyStep(step.Meanwhile, is) })
}

func (s *Scenario) fillDefaults() {
	if s.Ingress == nil {
		return
	}
	if s.Ingress.fillDefaults(s.Nodes); s.Ingress.HasBindings() {
		s.Bindings = cmp.Or(s.Bindings, Early)
	}
}
