package plan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/target"
)

// isolation takes a pod out of its Services before it terminates. It is for one that cannot wait by itself, as every
// pod that is older than offramp.
type isolation struct {
	since *metav1.MicroTime
	waits model.Waits
	mark  Wish
}

// outrunsKubeProxy reports whether a pod that is free to go would close its port while kube-proxy still forwards to it.
func outrunsKubeProxy(v *model.View, routes route.Routes, others model.Waits) bool {
	return v.Pod.StopsAtOnce && !others.Block(model.BlocksRelease) && routes.Found().Any(route.Route.HandsOver)
}

// settlesOutside reports whether a pod is to spend its settle outside its Services. As an endpoint, its address would
// be registered again at every step of a rollout. Outside, it no longer counts for its ReplicaSet, so the rollout goes
// on. Cilium and Calico have policies of their own, which may go by the label that it loses.
func settlesOutside(v *model.View, routes route.Routes, targets target.Result) bool {
	return v.Pod.Isolable && !v.Node.SkipsTerminating && !v.Pod.ReplacedInPlace() && targets.MayLeave &&
		len(targets.Targets) > 0 &&
		routes.Every(func(r route.Route) bool { return r.Found() && (r.FollowsEndpoints() || r.ForwardsClusterWide()) })
}

func isolate(
	v *model.View, routes route.Routes, targets target.Result, others model.Waits, waitsByItself bool,
) isolation {
	stored, p := &v.Departure.Status, targets.Progress
	wanted := outrunsKubeProxy(v, routes, others) || !waitsByItself && settlesOutside(v, routes, targets)
	switch {
	// A terminating pod gets no traffic, whatever its labels. Without them, the scheduler would not notice that its
	// end makes room for a pod with an anti-affinity to it.
	case !v.Present, v.Pod.Terminating:
		return isolation{since: stored.IsolatedAt, mark: Clear}
	case !p.Complete() || routes.Any(route.Route.NoPodTakesOver):
		return isolation{mark: Clear}
	case stored.IsolatedAt == nil && (!wanted || !model.IsRemoval(v.Departure) || stored.Release != nil):
		return isolation{}
	// An isolated pod is outside its budget too, which could then not refuse the eviction.
	case stored.IsolatedAt == nil && !model.DeletedByController(v.Departure) &&
		slices.ContainsFunc(v.Pod.Budgets, func(uid types.UID) bool { return v.Budgets[uid].Allowed <= 0 }):
		wait := model.NewWait(model.BlocksGate, v1alpha1.PhaseDraining, v1alpha1.ReasonDisruptionBudget,
			"The pod stays in its Services until its PodDisruptionBudget allows another disruption.")
		wait.Until = v.Poll()
		return isolation{waits: model.Waits{wait}}
	}
	since := stored.IsolatedAt
	if since == nil {
		since = model.Stamp(v.Now)
	}
	// A policy may refuse the change.
	until := since.Add(v.Settings.Holds.CauseGrace)
	if !v.Pod.IsolatedAt.IsZero() {
		until = v.Pod.IsolatedAt.Add(v.Settings.StopHook.KubeProxyLag)
	}
	if v.Reached(until) {
		return isolation{since: since}
	}
	wait := model.NewWait(model.BlocksGate, v1alpha1.PhaseDraining, v1alpha1.ReasonIsolating,
		"The pod would stop too soon, so it is taken out of its Services first. Waiting for kube-proxy to learn that.")
	wait.Until = until
	return isolation{since, model.Waits{wait}, Set}
}
