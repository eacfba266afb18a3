package verdict

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// stoppedEarly is the risk of a node or pod that stopped serving while a balancer could still be using it.
func stoppedEarly(v *model.View, routes route.Routes, facts Facts) *v1alpha1.Moment {
	what := stop(v, routes, facts)
	if what == "" {
		return nil
	}
	return v.Moment(v1alpha1.ReasonStoppedEarly, "%s Requests may have been dropped.", what)
}

func stop(v *model.View, routes route.Routes, facts Facts) string {
	stored := &v.Departure.Status
	released, anyInUse := stored.Release != nil, slices.ContainsFunc(facts.Targets, inUse)
	switch gone := !v.IsPod && !v.Present; {
	case (gone || facts.CompletesHook) && runsEndpoint(v, routes):
		return "The node is being terminated while other nodes still forward to its ingress pod."
	case gone && released && !meta.IsStatusConditionTrue(stored.Conditions, v1alpha1.ConditionQuiet):
		return "The node went before it was quiet."
	case released || !v.Present:
	case !v.Node.Ready() && anyInUse:
		return "The node stopped being Ready before it was quiet."
	case v.IsPod && !v.Pod.Ready && (anyInUse || v.Pod.Terminating && !facts.AllAt(v1alpha1.TargetQuiet)):
		return "The pod stopped being Ready before it was quiet."
	case v.Pod.Terminating:
		if cut := routes.Where(func(r route.Route) bool { return cutByTermination(v, r, facts) }); len(cut) > 0 {
			return "The pod began to terminate before it was quiet, which can cut its connections." + cut[0].Correction.Excuse()
		}
	}
	return ""
}

func inUse(t v1alpha1.TargetStatus) bool { return t.Counted && !t.Reached(v1alpha1.TargetQuiet) }

// runsEndpoint reports whether a node's pod gets traffic through other nodes, so that the node's deregistration does
// not take it out of use.
func runsEndpoint(v *model.View, routes route.Routes) bool {
	return routes.Where(route.Route.ForwardsClusterWide).Any(func(r route.Route) bool {
		return r.AnyPod(func(pod *model.Pod) bool { return pod.NodeName == v.Departure.Spec.Subject.Name && pod.Serves() })
	})
}

func cutByTermination(v *model.View, r route.Route, facts Facts) bool {
	if !r.TerminationCuts() || !r.Leaves() {
		return false
	}
	// It may have no claim yet, and a slow leader may see it only once its check has failed.
	for _, member := range r.Members() {
		failedSince := member.Health == v1alpha1.HealthUnhealthy && member.Since.After(v.Pod.TerminatingSince)
		if member.Health == v1alpha1.HealthHealthy || failedSince {
			return true
		}
	}
	return slices.ContainsFunc(facts.In(r.BalancerRef), inUse)
}
