package plan

import (
	"fmt"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// registrationTime is how long a node that is no target of a balancer is still expected to become one. A Service can
// select its nodes, and nothing says so.
const registrationTime = 2 * time.Minute

// Fitness is what a node's own state says of whether it can serve.
type Fitness struct {
	// ReadySince is zero for a node that is not Ready.
	ReadySince time.Time
	// UnreadyDaemons names its DaemonSet pods that are not Ready.
	UnreadyDaemons []string
}

// ServingStatus says whether a node can serve.
type ServingStatus struct {
	Serves  bool
	Reason  v1alpha1.Reason
	Message string
	model.Schedule
}

// Serving judges a node, for its condition and for a launch hook.
func Serving(v *model.View, node model.Node, fitness Fitness) ServingStatus {
	not := func(reason v1alpha1.Reason, message string, checks ...model.Check) ServingStatus {
		return ServingStatus{Reason: reason, Message: message, Schedule: model.Checks(checks).Schedule(v.Now)}
	}
	// Some DaemonSet pods are created only once the node is Ready.
	switch warm := fitness.ReadySince.Add(v.Settings.WarmUp); {
	case fitness.ReadySince.IsZero():
		return not(v1alpha1.ReasonNodeNotReady, "The node is not Ready.")
	case node.Exclusion == model.Ours || node.Tainted:
		return not(v1alpha1.ReasonLeaving, "The node is leaving.")
	case len(fitness.UnreadyDaemons) > 0:
		return not(v1alpha1.ReasonDaemonsNotReady, fmt.Sprintf("Not Ready: %s.", words.List(fitness.UnreadyDaemons)))
	case v.Now.Before(warm):
		return not(v1alpha1.ReasonWarmingUp, "The node has only just become Ready.", model.At(warm))
	}
	expectedUntil := fitness.ReadySince.Add(registrationTime)
	young := v.Now.Before(expectedUntil)
	var names []string
	var reads model.Checks
	for _, r := range route.For(v, &model.Subject{Node: node}).Found() {
		// A group registers an instance only after its launch hooks.
		if r.ForwardsClusterWide() && r.Source != v1alpha1.SourceGroup && node.Exclusion != model.Theirs && awaits(r, young) {
			names, reads = append(names, r.Name()), append(reads, v.NextRead(r.BalancerRef))
		}
	}
	if len(names) > 0 {
		return not(v1alpha1.ReasonNotHealthy, fmt.Sprintf("Not healthy in %s.", words.List(names)),
			append(reads.If(young), model.At(expectedUntil))...)
	}
	return ServingStatus{Serves: true, Reason: v1alpha1.ReasonServing,
		Message: "The node and its DaemonSet pods are Ready, and it is healthy in its balancers."}
}

// awaits reports whether a node has yet to become healthy in a balancer, or a young one to be registered.
func awaits(r route.Route, young bool) bool {
	member, healthy := false, true
	for _, m := range r.Members() {
		if m.Health != v1alpha1.HealthGone {
			member, healthy = true, healthy && m.Health == v1alpha1.HealthHealthy
		}
	}
	return !healthy || !member && young
}
