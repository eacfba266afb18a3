package claim

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// disrupts returns the pods that a departure takes out of service, with an eviction to follow. A deletion asks no
// budget, and a node under Cluster leaves its pods in service.
func disrupts(v *model.View) []*model.Pod {
	switch {
	case !v.IsPod:
		return slices.DeleteFunc(slices.Clone(v.PodsOn(v.Node.Name)), func(pod *model.Pod) bool {
			return !pod.Serves() || !route.LeavesWithNode(v, pod)
		})
	case v.Pod.Serves() && !model.DeletedByController(v.Departure):
		return []*model.Pod{&v.Pod}
	}
	return nil
}

// budget keeps a pod in service until it can be evicted. One disruption is enough for a drain, which evicts the
// node's pods one by one. A cordon needs one for each.
func (q request) budget() *denial {
	own := disrupts(q.View)
	needed := map[types.UID]int{}
	for _, pod := range own {
		if q.Confirmed(pod.UID) || q.Confirmed(q.Node.UID) && route.LeavesWithNode(q.View, pod) {
			continue
		}
		for _, uid := range pod.Budgets {
			if q.isCordon() || needed[uid] == 0 {
				needed[uid]++
			}
		}
	}
	var exhausted []string
	for uid, disruptions := range needed {
		if q.allowance(uid, own) < disruptions {
			exhausted = append(exhausted, q.Budgets[uid].Name)
		}
	}
	if len(exhausted) == 0 {
		return nil
	}
	return deny(v1alpha1.ReasonDisruptionBudget, "Nothing is deregistered until PodDisruptionBudget %s allows another "+
		"disruption. The pods that offramp already holds count against it.", words.List(exhausted))
}

// allowance is what a budget would allow if it knew of our other holds. The departure's own pods share one node.
func (q request) allowance(budget types.UID, own []*model.Pod) int {
	allowed := q.Budgets[budget].Allowed
	for _, pod := range q.Pods {
		// A node that is released with no claim takes no pod out of service, or each of its pods would wait for the others.
		inService := pod.NodeName == own[0].NodeName && !q.Claimed(q.Nodes[pod.NodeName].UID) && !q.isOut(pod.UID)
		isOwn := slices.ContainsFunc(own, func(other *model.Pod) bool { return other.UID == pod.UID })
		allowed -= model.OneIf(slices.Contains(pod.Budgets, budget) && !isOwn && !inService && q.countsAsDisrupted(&pod))
	}
	return allowed
}

// countsAsDisrupted reports whether a pod is out of service, or about to be, though its budget does not know yet.
func (q request) countsAsDisrupted(pod *model.Pod) bool {
	// The budget's cache may be behind the pod's.
	if !pod.Ready || q.TerminationKnown(pod) {
		return false
	}
	// A cordon that cannot be put back would block every drain but its own.
	node := q.Nodes[pod.NodeName]
	return q.isOut(pod.UID) || q.isOut(node.UID) && route.LeavesWithNode(q.View, pod) &&
		(node.Exclusion != model.Theirs || q.BeingRemoved(node.UID))
}

func (q request) isOut(uid types.UID) bool { return q.Claimed(uid) || q.Leaving(uid) }

// usedUpBy returns the budget that a bare cordon uses up while a real removal waits for it. The cordon's own drain,
// if one follows, gets a moment to show itself.
func usedUpBy(cordon *model.View) (model.Budget, bool) {
	if cordon.Now.Before(cordon.Departure.Status.Claim.At.Add(cordon.Settings.Holds.CauseGrace)) {
		return model.Budget{}, false
	}
	removed := func(pod *model.Pod) bool { return cordon.BeingRemoved(pod.UID) }
	used := budgetsOf(slices.DeleteFunc(disrupts(cordon), removed))
	for i := range cordon.Departures {
		d := &cordon.Departures[i]
		if !model.IsRemoval(d) || d.Status.Release != nil || !model.BlockedByBudget(d) {
			continue
		}
		for _, uid := range budgetsOf(disrupts(cordon.As(d, v1alpha1.FloorOne))) {
			if budget := cordon.Budgets[uid]; slices.Contains(used, uid) && budget.Allowed > 0 {
				return budget, true
			}
		}
	}
	return model.Budget{}, false
}

func budgetsOf(pods []*model.Pod) (budgets []types.UID) {
	for _, pod := range pods {
		budgets = append(budgets, pod.Budgets...)
	}
	return budgets
}
