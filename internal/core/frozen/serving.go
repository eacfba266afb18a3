package frozen

import (
	"fmt"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// registrationTime is how long a node that is no target of a balancer is still expected to become one.
// A Service can select its nodes, and nothing says so.
const registrationTime = 2 * time.Minute

// Fitness is what a node's own state says of whether it can serve.
type Fitness struct {
	// ReadySince is zero for a node that is not Ready.
	ReadySince time.Time
	// UnreadyDaemons names its DaemonSet pods that are not Ready.
	UnreadyDaemons []string
}

// Verdict says whether a node can serve.
type Verdict struct {
	Serves  bool
	Reason  v1alpha1.Reason
	Message string
	// Wake is when to look again if nothing else happens. Zero is never.
	Wake time.Time
}

// Serving judges a node, and adds to reads the balancers that a new one is waiting for.
func (w *World) Serving(node Node, fitness Fitness, reads Reads) Verdict {
	// Some DaemonSet pods are created only once the node is Ready.
	switch warm := fitness.ReadySince.Add(w.Settings.WarmUp); {
	case fitness.ReadySince.IsZero():
		return Verdict{Reason: v1alpha1.ReasonNodeNotReady, Message: "The node is not Ready."}
	case node.Exclusion == Ours || node.Tainted:
		return Verdict{Reason: v1alpha1.ReasonLeaving, Message: "The node is leaving."}
	case len(fitness.UnreadyDaemons) > 0:
		return Verdict{Reason: v1alpha1.ReasonDaemonsNotReady, Message: fmt.Sprintf("Not Ready: %s.", listed(fitness.UnreadyDaemons))}
	case w.Now.Before(warm):
		return Verdict{Reason: v1alpha1.ReasonWarmingUp, Message: "The node has only just become Ready.", Wake: warm}
	}
	expectedUntil := fitness.ReadySince.Add(registrationTime)
	var waiting []string
	for _, b := range w.Balancers {
		// A group registers an instance only after its launch hooks.
		if !b.spread() || b.Source == v1alpha1.SourceGroup || node.InstanceID == "" || node.Exclusion == Theirs {
			continue
		}
		member, healthy := false, true
		for target, m := range w.Readings[b.BalancerRef].Members {
			if target.ID == node.InstanceID && m.Health != v1alpha1.HealthGone {
				member, healthy = true, healthy && m.Health == v1alpha1.HealthHealthy
			}
		}
		young := w.Now.Before(expectedUntil)
		if member && !healthy || !member && young {
			if waiting = append(waiting, balancerName(b)); young {
				reads.ask(b.BalancerRef, w.nextPoll(b.BalancerRef))
			}
		}
	}
	if len(waiting) > 0 {
		return Verdict{Reason: v1alpha1.ReasonNotHealthy, Message: fmt.Sprintf("Not healthy in %s.", listed(waiting)), Wake: expectedUntil}
	}
	return Verdict{Serves: true, Reason: v1alpha1.ReasonServing, Message: "The node and its DaemonSet pods are Ready, and it is healthy in its balancers."}
}
