package plan

import (
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/claim"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/target"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// balancerWaits is for the claim, and then for its targets.
func balancerWaits(v *model.View, p model.Progress) model.Waits {
	return append(claim.Waits(v, p, target.Trouble(v, p)), target.Waits(v, p)...)
}

// unreadBalancers waits for a read of each balancer that the subject must leave, but has no target in. The balancer
// may be new, or a sibling may have gone since the claim.
func unreadBalancers(v *model.View, routes route.Routes, p model.Progress) (waits model.Waits, reads model.Checks) {
	for _, r := range routes.Found() {
		claimed := slices.ContainsFunc(p.In(r.BalancerRef), func(t v1alpha1.TargetStatus) bool { return !t.Undoing() })
		if p.Confirmed() && p.Entry(r.Balancer) == nil && !claimed && !r.Fresh() && r.Leaves() {
			reads = append(reads, v.Refresh(r.BalancerRef))
		}
	}
	if len(reads) == 0 {
		return nil, nil
	}
	wait := model.NewWait(model.BlocksGate, v1alpha1.PhaseDraining, v1alpha1.ReasonReadingBalancers, claim.ReadingMessage)
	wait.Until = v.Poll()
	return model.Waits{wait}, reads
}

// unfoundBalancers gives each one settle, from when the label began to take a removed node out of it.
func unfoundBalancers(v *model.View, routes route.Routes, p model.Progress) (waits model.Waits) {
	if !p.Confirmed() || !model.IsRemoval(v.Departure) || !route.MayLabel(v, p) {
		return nil
	}
	since := model.Latest(p.Claim.At.Time, model.RemovalSince(v.Departure))
	for _, r := range routes.Unfound() {
		if until := since.Add(r.SettleTime(false)); v.Now.Before(until) {
			wait := model.NewWait(model.BlocksGate, v1alpha1.PhaseDraining, v1alpha1.ReasonBalancerNotFound,
				"Waiting until %s for the exclusion label to take the node out of the load balancer of %s, "+
					"which has not been found. The Service's events say why.", words.Clock(until), r.Name())
			wait.Until = until
			waits = append(waits, wait)
		}
	}
	return waits
}

// afterNode adds a pod's wait for its node, while that is being removed: the node may forward to the pod until quiet.
func afterNode(v *model.View, routes route.Routes, p model.Progress, waits model.Waits) model.Waits {
	node := awaitedNode(v)
	if node == nil || !p.Confirmed() || !routes.Any(route.Route.ThroughNode) {
		return waits
	}
	// The node's wait for its claim can outlast the stop hook's cap.
	blocks := model.BlocksGate
	registered := func(t v1alpha1.TargetStatus) bool { return t.State == v1alpha1.TargetRegistered }
	if claimedFor(v, node) && !slices.ContainsFunc(node.Status.Targets, registered) {
		blocks = model.BlocksRelease
	}
	// It would be misleading to say that the pod may terminate.
	waits = slices.DeleteFunc(waits, func(w model.Wait) bool { return w.Reason == v1alpha1.ReasonAwaitingTermination })
	return append(waits, model.NewWait(blocks, v1alpha1.PhaseDraining, v1alpha1.ReasonAwaitingNode,
		"Waiting for node %s to be quiet.", v.Node.Name))
}

// awaitedNode returns the departure of a pod's node while that is being removed and is not yet quiet. A disruption
// budget can keep another of the node's pods, and so the node, for as long as it likes.
func awaitedNode(v *model.View) *v1alpha1.Departure {
	d := v.RemovalOf(v.Node.UID)
	if d == nil || d.Status.Release != nil || model.BlockedByBudget(d) {
		return nil
	}
	p, wasStopping := model.ProgressOf(d), v.Pod.Terminating && v.Pod.TerminatingSince.Before(model.RemovalSince(d))
	if wasStopping || p.Refused() || claimedFor(v, d) && target.AsQuietAsPossible(v.As(d, v1alpha1.FloorOne), p) {
		return nil
	}
	return d
}

// claimedFor reports whether a node's claim awaits none of the balancers that lead to the view's pod.
func claimedFor(v *model.View, node *v1alpha1.Departure) bool {
	p := model.ProgressOf(node)
	return p.Confirmed() && !route.For(v, v.Subject).Any(func(r route.Route) bool {
		entry := p.Entry(r.Balancer)
		return entry != nil && entry.Awaited()
	})
}

// kubeProxyWaits gives kube-proxy time to learn of the sibling that a pod's claim rests on. After an outage of the
// API server that can outlast the stop hook's cap.
func kubeProxyWaits(v *model.View, routes route.Routes, p model.Progress) (waits model.Waits) {
	if !p.Confirmed() {
		return nil
	}
	if !v.CaughtUp() && routes.Found().Any(route.Route.HandsOver) {
		waits = append(waits, model.NewWait(model.BlocksGate, v1alpha1.PhaseDraining, v1alpha1.ReasonSettling,
			"The API server was down, so kube-proxy gets until %s to catch up.", words.Clock(v.CaughtUpAt())))
	}
	if knownAt := p.Claim.At.Add(v.Settings.StopHook.KubeProxyLag); v.Now.Before(knownAt) {
		wait := model.NewWait(model.BlocksRelease, v1alpha1.PhaseDraining, v1alpha1.ReasonSettling,
			"Waiting for kube-proxy to catch up.")
		wait.Until = knownAt
		waits = append(waits, wait)
	}
	return waits
}
