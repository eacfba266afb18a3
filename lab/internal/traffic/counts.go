package traffic

import (
	"github.com/offramp-dev/offramp/internal/cli/probe"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

// Counts keeps the requests that no controller could have saved apart from the dropped ones.
type Counts struct {
	probe.Counts
	// OutlastedDraining counts the requests on a kept-alive connection through a node under the policy
	// Cluster, which was cut after the balancer had drained that node for its full time.
	OutlastedDraining int `json:"outlastedDraining"`
	// NewTarget counts the connections that an NLB sent to a new node, or that a new NLB sent to any node,
	// before it knew that the node cannot serve.
	NewTarget int `json:"newTarget"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Counts.Add(other.Counts)
	c.OutlastedDraining += other.OutlastedDraining
	c.NewTarget += other.NewTarget
}

// judge counts a request that failed, by what the balancer knows of its connection.
func (c Config) judge(route Route, r probe.Result, loss cloud.Loss) Counts {
	one := Counts{Counts: probe.Counts{Sent: 1}}
	switch {
	// Anywhere else the connection ends with the target's own pod, which a controller can stop in time.
	case loss.OutlastedDraining && r.Reused && c.PassesOn(route.Service):
		one.OutlastedDraining = 1
	case loss.NewTarget:
		one.NewTarget = 1
	case loss.ClosedAfter != nil && c.ClosedByProxy(loss.ClosedAfter.Get(probe.ConnectionHeader)):
		one.ReuseClosed = 1
	default:
		one.Counts = r.Counts()
	}
	return one
}
