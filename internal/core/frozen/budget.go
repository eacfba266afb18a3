package frozen

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Budget is a PodDisruptionBudget.
type Budget struct {
	// Name is NAMESPACE/NAME.
	Name string
	// Allowed is its own count, which takes every pod that we hold for healthy.
	Allowed int
}

// disrupts returns the pods that a departure takes out of service, with an eviction to follow.
// A deletion asks no budget, and a node under Cluster leaves its pods in service.
func (l ledger) disrupts(d *v1alpha1.Departure) []Pod {
	s := l.subject(d)
	if s.isPod {
		if s.pod.Ready && !s.pod.Terminating && !deleted(d) {
			return []Pod{s.pod}
		}
		return nil
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(l.Pods)), func(pod Pod) bool {
		return pod.NodeName != s.node.Name || !pod.Ready || pod.Terminating || !l.leavesWithNode(pod)
	})
}

func (w *World) leavesWithNode(pod Pod) bool {
	return slices.ContainsFunc(w.Balancers, func(b Balancer) bool { return pod.behind(b) && (b.local() || b.byAddress() && pod.DaemonSet != "") })
}

// spent reports whether a pod is as good as disrupted, though its budget does not know yet.
func (l ledger) spent(pod Pod) bool {
	// The budget's cache may be behind the pod's.
	if !pod.Ready || pod.Terminating && l.longTerminating(pod) {
		return false
	}
	// A cordon that cannot be put back would block every drain but its own.
	node := l.Nodes[pod.NodeName]
	return l.leaving[pod.UID] || l.leaving[node.UID] && l.leavesWithNode(pod) && (node.Exclusion != Theirs || l.named[node.UID])
}

// budget keeps a pod in service until it can be evicted. One disruption is enough for a
// drain, which evicts the node's pods one by one. A cordon needs one for each.
func (a applicant) budget() *objection {
	own := a.disrupts(a.departure)
	var exhausted []string
	needed := map[types.UID]int{}
	for _, pod := range own {
		if a.confirmedFor[pod.UID] || a.confirmedFor[a.node.UID] && a.leavesWithNode(pod) {
			continue
		}
		for _, uid := range pod.Budgets {
			if needed[uid]++; a.class == v1alpha1.FloorOne {
				needed[uid] = 1
			}
			if a.allowance(uid, own) < needed[uid] {
				exhausted = append(exhausted, a.Budgets[uid].Name)
			}
		}
	}
	if len(exhausted) == 0 {
		return nil
	}
	return &objection{reason: v1alpha1.ReasonDisruptionBudget, message: fmt.Sprintf(
		"Nothing is deregistered until PodDisruptionBudget %s allows another disruption. The pods that offramp already holds count against it.", listed(exhausted))}
}

func (l ledger) allowance(budget types.UID, except []Pod) int {
	allowed := l.Budgets[budget].Allowed
	for _, pod := range l.Pods {
		excepted := slices.ContainsFunc(except, func(other Pod) bool { return other.UID == pod.UID })
		// A node that is let go with no claim takes no pod out of service, and each of its pods would wait for the others.
		if len(except) > 0 && pod.NodeName == except[0].NodeName && !l.claimed[l.Nodes[pod.NodeName].UID] && !l.leaving[pod.UID] {
			continue
		}
		allowed -= count(slices.Contains(pod.Budgets, budget) && !excepted && l.spent(pod))
	}
	return allowed
}

// blocksEviction returns the budget that a bare cordon uses up while a real removal waits for it.
// The cordon's own drain, if one follows, gets a moment to show itself.
func (l ledger) blocksEviction(cordon *v1alpha1.Departure) (Budget, bool) {
	if l.Now.Before(cordon.Status.Claim.At.Add(l.Settings.Holds.CauseGrace)) {
		return Budget{}, false
	}
	var used []types.UID
	for _, pod := range l.disrupts(cordon) {
		if !l.named[pod.UID] {
			used = append(used, pod.Budgets...)
		}
	}
	for i := range l.Departures {
		d := &l.Departures[i]
		if !removal(d) || d.Status.Release != nil || !claimIs(d.Status.Claim, v1alpha1.ClaimBlocked) || d.Status.Claim.Reason != v1alpha1.ReasonDisruptionBudget {
			continue
		}
		for _, pod := range l.disrupts(d) {
			for _, uid := range pod.Budgets {
				if slices.Contains(used, uid) && l.Budgets[uid].Allowed > 0 {
					return l.Budgets[uid], true
				}
			}
		}
	}
	return Budget{}, false
}

// Postponed returns a departure's causes with their ceilings later by the time that a budget has blocked it, if that is worth a write.
// patience is the cause that the evictor would get now. One with a limit of its own gets no more time.
func Postponed(d *v1alpha1.Departure, patience v1alpha1.Cause, s *settings.Settings, now time.Time) (causes []v1alpha1.Cause, due bool) {
	claim, hold := d.Status.Claim, s.Holds.Eviction
	if !claimIs(claim, v1alpha1.ClaimBlocked) || claim.Reason != v1alpha1.ReasonDisruptionBudget || d.Status.Release != nil || patience.Ceiling.Sub(patience.Since.Time) < hold {
		return nil, false
	}
	// These are stored in whole seconds.
	now, causes = now.Truncate(time.Second), slices.Clone(standing(d))
	for i, cause := range causes {
		if cause.Ceiling == nil || byOfframp(cause) || cause.Controller != "" || cause.Type == v1alpha1.CauseTermination {
			continue
		}
		from := latest(claim.At.Time, cause.Since.Time).Truncate(time.Second)
		if cause.PostponedAt != nil {
			from = latest(from, cause.PostponedAt.Time)
		}
		if blocked := now.Sub(from); blocked >= max(hold/20, time.Second) {
			causes[i].Ceiling, causes[i].PostponedAt, due = seconds(cause.Ceiling.Add(blocked)), seconds(now), true
		}
	}
	return causes, due
}
