package plan

import (
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lb"
)

// everyZone counts a whole balancer.
const everyZone = ""

// tally counts one balancer's targets for the floor.
type tally struct {
	// capacity is healthy, can serve and is not spoken for.
	capacity int
	// coming will be capacity if all goes well.
	coming int
	// total has our own removals in it, or "half" would ratchet down to one.
	total int
	// uncordoned is the part of capacity and coming that nobody means to take away.
	uncordoned int
	removing   int
	willEnd    int
}

func (t tally) keeps(b Balancer, left int) bool { return left >= b.Floor.Of(t.total) }

// tally counts everything but the targets of one subject.
func (l ledger) tally(b Balancer, except subject, zone string) tally {
	var t tally
	counts := func(id string) bool {
		return !except.is(b, id) && (zone == everyZone || l.nodeOfTarget(b, id).Zone == zone)
	}
	for ref, e := range l.entries {
		if ref.Balancer != b.BalancerRef || !e.counted || !counts(ref.ID) {
			continue
		}
		t.total++
		t.removing += count(e.removing)
		t.willEnd += count(e.willEnd)
		t.coming += count(!e.held)
	}
	reading := l.Readings[b.BalancerRef]
	for target, member := range reading.Members {
		e := l.entries[v1alpha1.TargetRef{Balancer: b.BalancerRef, Target: target}]
		if e.held || e.counted || !counts(target.ID) {
			continue
		}
		// A node of ours that is gone still passes for healthy for some time.
		node := l.nodeOfTarget(b, target.ID)
		pods, backed := l.backends(b, node, target.ID)
		if node.Name == "" || !backed || node.Exclusion == Theirs && b.obeysLabel() || !live(member.Health) && !recovering(member, pods) {
			continue
		}
		t.total++
		t.uncordoned += count(!node.Cordoned && !l.leaving[node.UID])
		warm := len(pods) == 0 || slices.ContainsFunc(pods, l.warm)
		switch {
		case l.leaving[node.UID] && (!b.byAddress() || pods[0].DaemonSet != ""):
		case member.Health == v1alpha1.HealthHealthy && warm && !e.returning && !reading.Pending[target]:
			t.capacity++
		default:
			t.coming++
		}
	}
	return t
}

// nodeOfTarget returns the zero Node for a target that is none of this cluster's.
func (l ledger) nodeOfTarget(b Balancer, id string) Node {
	if !b.byAddress() {
		return l.nodeOfInstance[id]
	}
	for _, pod := range l.podsBehind[b.Key()] {
		if slices.Contains(pod.Addresses, id) {
			return l.Nodes[pod.NodeName]
		}
	}
	return Node{}
}

// backends returns the pods on which a target depends, and whether it has what it needs. It
// knows sooner than a health check when a target has lost its pod. Behind a balancer that is
// not an ingress's we see no pods, and trust the check.
func (l ledger) backends(b Balancer, node Node, id string) (pods []Pod, backed bool) {
	if b.spread() || b.local() && len(l.podsBehind[b.Key()]) == 0 {
		return nil, true
	}
	pods = slices.DeleteFunc(l.serving(b, node.Name), func(pod Pod) bool { return b.byAddress() && !slices.Contains(pod.Addresses, id) })
	return pods, len(pods) > 0
}

// warm reports whether a pod has been Ready for long enough. A proxy passes its probe before it serves at full speed.
func (w *World) warm(pod Pod) bool {
	return pod.Ready && !w.Now.Before(pod.ReadySince.Add(w.Settings.WarmUp))
}

// recovering reports whether a failing target has got a Ready pod since, and is about to pass its checks.
func recovering(member lb.Member, pods []Pod) bool {
	return member.Health == v1alpha1.HealthUnhealthy && slices.ContainsFunc(pods, func(pod Pod) bool { return pod.ReadySince.After(member.Since) })
}

// live reports whether a target takes traffic, or may at any moment.
func live(health v1alpha1.Health) bool {
	return health.Registered() && health != v1alpha1.HealthUnhealthy
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
