// Package scenario reads the files that say what a lab run sets up, does and expects.
package scenario

import (
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
)

// Scenario is one file. docs/lab.md explains each field.
type Scenario struct {
	// Name is the file's name without its extension.
	Name        string `yaml:"-"`
	Description string `yaml:"description"`
	Tags        []Tag  `yaml:"tags"`

	// Nodes is the number of EC2 nodes, which are named by NodeName.
	Nodes        int           `yaml:"nodes"`
	ForeignNodes []ForeignNode `yaml:"foreignNodes"`
	// Ingress is nil in a cluster that starts empty.
	Ingress *Ingress `yaml:"ingress"`
	Cloud   Cloud    `yaml:"cloud"`
	Offramp Offramp  `yaml:"offramp"`
	Steps   []Step   `yaml:"steps"`
}

// Tag sorts scenarios into groups.
type Tag string

const (
	// TagCI marks a scenario that make test runs.
	TagCI Tag = "ci"
	// TagGuard marks a scenario about offramp's own conduct. Any other must drop requests without offramp.
	TagGuard Tag = "guard"
	// TagReal marks a scenario that needs offramp's pods, and so real nodes.
	TagReal Tag = "real"
	// TagE2E marks a scenario that make e2e runs on real nodes, though it does not need them.
	TagE2E Tag = "e2e"
)

// ForeignNode is a node that is not an EC2 instance.
type ForeignNode struct {
	Name       string `yaml:"name"`
	ProviderID string `yaml:"providerID"`
}

// Ingress is an ingress-nginx Deployment and its LoadBalancer Service.
type Ingress struct {
	Balancer Balancer `yaml:"balancer"`
	Policy   Policy   `yaml:"policy"`
	Replicas int      `yaml:"replicas"`
	// ConnectionDraining is a Classic balancer's timeout. Zero turns draining off.
	ConnectionDraining *time.Duration `yaml:"connectionDraining"`
}

// Balancer is a kind of load balancer.
type Balancer string

// The kinds of balancer.
const (
	CLB Balancer = "clb"
	NLB Balancer = "nlb"
)

// Policy is a Service's externalTrafficPolicy.
type Policy string

// The policies.
const (
	Cluster Policy = "Cluster"
	Local   Policy = "Local"
)

// Cloud holds what no Kubernetes object can set.
type Cloud struct {
	// DeregistrationDelay is given to every target group.
	DeregistrationDelay time.Duration `yaml:"deregistrationDelay"`
}

// Offramp says how offramp is run.
type Offramp struct {
	// Replicas, if left out, is 1 beside simulated nodes and the chart's default on real ones.
	Replicas int `yaml:"replicas"`
	// These are laid over the lab's values for the chart.
	Settings          yaml.Node `yaml:"settings"`
	IngressNamespaces []string  `yaml:"ingressNamespaces"`
}

// Bare returns the scenario that an empty file would be: three nodes and nothing on them.
func Bare() Scenario {
	return Scenario{Name: "bare", Nodes: 3, Cloud: Cloud{DeregistrationDelay: 6 * time.Second}}
}

// Has reports whether the scenario carries the tag.
func (s *Scenario) Has(tag Tag) bool { return slices.Contains(s.Tags, tag) }

// NodeName names the EC2 node with the given number, counted from 1.
func NodeName(number int) string { return fmt.Sprintf("node-%d", number) }

// DrainingTimeout returns ConnectionDraining, or its default.
func (i *Ingress) DrainingTimeout() time.Duration {
	if i.ConnectionDraining == nil {
		return 10 * time.Second
	}
	return *i.ConnectionDraining
}
