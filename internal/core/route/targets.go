package route

import (
	"cmp"
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// Targets lists what the subject must leave: what is registered, what has left too lately to be quiet, and what
// another departure has yet to put back.
func (rs Routes) Targets() (targets []v1alpha1.TargetStatus) {
	for _, r := range rs {
		if !r.Found() || !r.Leaves() {
			continue
		}
		lastInZone := r.LastInZone()
		for target, counted := range r.targets(lastInZone) {
			targets = append(targets, v1alpha1.TargetStatus{
				TargetRef: r.Ref(target), State: v1alpha1.TargetRegistered, Counted: counted, LastInZone: lastInZone,
			})
		}
	}
	return Sorted(targets)
}

// Sorted puts targets in a fixed order, each once.
func Sorted(targets []v1alpha1.TargetStatus) []v1alpha1.TargetStatus {
	slices.SortFunc(targets, func(a, b v1alpha1.TargetStatus) int { return Compare(a.TargetRef, b.TargetRef) })
	// Two Services can name one balancer.
	return slices.CompactFunc(targets, func(a, b v1alpha1.TargetStatus) bool { return a.TargetRef == b.TargetRef })
}

// Compare orders targets, so that an unchanged list causes no write.
func Compare(a, b v1alpha1.TargetRef) int {
	return cmp.Or(cmp.Compare(a.Balancer.ID, b.Balancer.ID), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Port, b.Port))
}

// targets says of each whether it stays in the floor's total.
func (r Route) targets(lastInZone bool) map[v1alpha1.Target]bool {
	found, ids := map[v1alpha1.Target]bool{}, r.IDs()
	for target, member := range r.Members() {
		if member.Health != v1alpha1.HealthGone || r.view.Now.Before(member.LeftAt.Add(r.SettleTime(lastInZone))) {
			found[target] = member.Health == v1alpha1.HealthHealthy || r.onItsWayIn(target, member)
		}
	}
	for target, holders := range r.view.HoldersIn(r.BalancerRef) {
		if (holders.Owed || holders.Held) && slices.Contains(ids, target.ID) {
			found[target] = found[target] || holders.Counted
		}
	}
	return found
}

func (r Route) onItsWayIn(target v1alpha1.Target, member model.Member) bool {
	pods, backed := r.backends(&r.subject.Node, target.ID)
	// With no other capacity, counting one that fails would have it put back at once.
	return backed && (model.Live(member.Health) ||
		member.Health == v1alpha1.HealthUnhealthy && r.counter(EveryZone).recovering(member, pods) && r.HasCapacity())
}

// CanSpareFailing reports whether a balancer with no other capacity can do without the subject's failing target.
// Only a real removal may take one, and only if it leaves another that could serve as well.
func (r Route) CanSpareFailing() bool {
	// A pod that terminates still answers what a balancer sends it by failing open.
	answers := r.failsOpen() && r.AnyPod(func(pod *model.Pod) bool { return pod.Ready && r.LeadsTo(pod) })
	return model.IsRemoval(r.view.Departure) && !r.subject.Pod.Terminating &&
		(!answers && !r.HasReadyOrUnknownPod() || r.HasStandby(r.Count(EveryZone)))
}

// HasStandby reports whether the balancer's other failing targets can take the subject's place. Where it does not
// fail open, nothing shows that they work, so they do not stand for one that is known to have a Ready pod.
func (r Route) HasStandby(c Counts) bool { return c.Standby > 0 && (r.failsOpen() || !r.HasReadyPod()) }

// Deserted reports whether nothing serves the balancer, or is about to.
func (r Route) Deserted() bool {
	if r.TargetType == "" || r.Reading().At.IsZero() || r.HasCapacity() {
		return false
	}
	c := r.Count(EveryZone)
	return c.Coming+c.Standby == 0
}
