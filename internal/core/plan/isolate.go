package plan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// isolation takes a pod out of its Services just before it terminates. It is for one that has no stop hook, and so
// would close its port while kube-proxy still forwards to it. Every pod that is older than offramp is like that.
type isolation struct {
	since *metav1.MicroTime
	waits model.Waits
	mark  Wish
}

// isolate comes after every other wait.
func isolate(v *model.View, routes route.Routes, p model.Progress, others model.Waits) isolation {
	stored := &v.Departure.Status
	switch {
	// A terminating pod gets no traffic, whatever its labels. Without them, the scheduler would not notice that its
	// end makes room for a pod with an anti-affinity to it.
	case !v.Present, v.Pod.Terminating:
		return isolation{since: stored.IsolatedAt, mark: Clear}
	case !p.Complete() || routes.Any(route.Route.NoPodTakesOver):
		return isolation{mark: Clear}
	case stored.IsolatedAt == nil && (!v.Pod.StopsAtOnce || !model.IsRemoval(v.Departure) || stored.Release != nil ||
		others.Block(model.BlocksRelease) || !routes.Found().Any(route.Route.HandsOver)):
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
		"The pod has no stop hook, so it is taken out of its Services first. Waiting for kube-proxy to learn that.")
	wait.Until = until
	return isolation{since, model.Waits{wait}, Set}
}
