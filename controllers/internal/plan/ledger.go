package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// entry is what the other departures have recorded about one target.
type entry struct {
	// held: under a proposed or confirmed claim. returning: being registered again.
	held, confirmed, returning bool
	counted                    bool
	// owed by anyone; heir: owed by a confirmed holder, who will see to the undo.
	owed, heir bool
	// removing: held for a removal that is not released yet.
	removing bool
	// willEnd: the holder is about to make room for a replacement, or can be put back.
	willEnd bool
	// deregisteredAt is the latest that a confirmed holder has recorded.
	deregisteredAt time.Time
}

// ledger is the world as one departure must see it: with every claim but its own.
type ledger struct {
	*World
	entries map[v1alpha1.TargetRef]entry
	// leaving has the pods and nodes, by UID, that nobody may count on.
	leaving map[types.UID]bool
	// named has those with any removal, even one that still waits for its claim.
	named map[types.UID]bool

	nodeOfInstance map[string]Node
	podsOfService  map[types.UID][]Pod
}

// ledger leaves out the departure named except. A cordon, which can wait for
// ever, also does not count on what a removal is still waiting to take.
func (w *World) ledger(except string, class v1alpha1.FloorClass) ledger {
	l := ledger{
		World:   w,
		entries: map[v1alpha1.TargetRef]entry{}, leaving: map[types.UID]bool{}, named: map[types.UID]bool{},
		nodeOfInstance: make(map[string]Node, len(w.Nodes)), podsOfService: map[types.UID][]Pod{},
	}
	for _, node := range w.Nodes {
		l.nodeOfInstance[node.InstanceID] = node
	}
	for _, pod := range w.Pods {
		for _, service := range pod.Services {
			l.podsOfService[service] = append(l.podsOfService[service], pod)
		}
	}
	for i := range w.Departures {
		if d := &w.Departures[i]; d.Name != except {
			l.record(d, class)
		}
	}
	return l
}

func (l ledger) record(d *v1alpha1.Departure, class v1alpha1.FloorClass) {
	claim, release := d.Status.Claim, d.Status.Release
	holds := claimIs(claim, v1alpha1.ClaimProposed, v1alpha1.ClaimConfirmed)
	confirmed := claimIs(claim, v1alpha1.ClaimConfirmed)
	letGo := release != nil || claimIs(claim, v1alpha1.ClaimRefused) || reached(Deadline(d), l.Now)
	if holds || removal(d) && (letGo || class == v1alpha1.FloorHalf) {
		l.leaving[d.Spec.Subject.UID] = true
	}
	if removal(d) {
		l.named[d.Spec.Subject.UID] = true
	}
	longReleased := release != nil && l.Now.Sub(release.At.Time) >= l.Settings.Holds.ReplacementGrace
	for _, t := range d.Status.Targets {
		e := l.entries[t.TargetRef]
		held := holds && !undoing(t)
		e.held = e.held || held
		e.confirmed = e.confirmed || held && confirmed
		e.returning = e.returning || !held && t.Owed
		e.counted = e.counted || t.Counted && (held || t.Owed)
		e.owed = e.owed || t.Owed
		e.heir = e.heir || held && confirmed && t.Owed
		e.removing = e.removing || held && t.Counted && removal(d) && release == nil
		e.willEnd = e.willEnd || held && t.Counted && (!removal(d) || !longReleased)
		if held && confirmed && t.DeregisteredAt != nil && !cameBack(t, l.Readings[t.Balancer].Member(t.Target)) {
			e.deregisteredAt = latest(e.deregisteredAt, t.DeregisteredAt.Time)
		}
		l.entries[t.TargetRef] = e
	}
}

func undoing(t v1alpha1.TargetStatus) bool {
	return t.State == v1alpha1.TargetRestoring || t.State == v1alpha1.TargetRestored
}

// stays reports whether a pod can be counted on, once it is Ready.
func (l ledger) stays(pod Pod) bool { return !pod.Terminating && !l.leaving[pod.UID] }

// serving returns the Service's Ready pods that stay on a node.
func (l ledger) serving(service v1alpha1.ServiceRef, nodeName string) (pods []Pod) {
	for _, pod := range l.podsOfService[service.UID] {
		if pod.NodeName == nodeName && pod.Ready && l.stays(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// siblingServes reports whether another pod takes over a pod's node. One that
// is to go too does not, or each of the two would leave the node to the other.
func (l ledger) siblingServes(service v1alpha1.ServiceRef, nodeName string, of types.UID) bool {
	return slices.ContainsFunc(l.serving(service, nodeName), func(pod Pod) bool { return pod.UID != of && !l.named[pod.UID] })
}

// hasBackend knows sooner than a health check when a Local node has lost its
// pod. Of a Service that is not an ingress's we see no pods, and trust the check.
func (l ledger) hasBackend(b v1alpha1.BalancerSpec, node Node) bool {
	return !local(b) || len(l.podsOfService[b.Service.UID]) == 0 || len(l.serving(b.Service, node.Name)) > 0
}

// tally counts one balancer's targets for the floor.
type tally struct {
	// capacity is healthy, can serve and is not spoken for.
	capacity int
	// coming will be capacity if all goes well.
	coming int
	// total has our own removals in it, or "half" would ratchet down to one.
	total    int
	removing int
	willEnd  int
}

func (t tally) keepsHalf(left int) bool { return left >= 1 && 2*left >= t.total }

// tally counts everything but the targets of one instance.
func (l ledger) tally(b v1alpha1.BalancerSpec, except string) tally {
	var t tally
	for ref, e := range l.entries {
		if ref.Balancer != b.BalancerRef || ref.ID == except || !e.counted {
			continue
		}
		t.total++
		t.removing += count(e.removing)
		t.willEnd += count(e.willEnd)
		t.coming += count(!e.held)
	}
	for target, member := range l.Readings[b.BalancerRef].Members {
		e := l.entries[v1alpha1.TargetRef{Balancer: b.BalancerRef, Target: target}]
		// A node of ours that is gone still passes for healthy for some time.
		node, known := l.nodeOfInstance[target.ID]
		if target.ID == except || e.held || e.counted || !known || !live(member.Health) {
			continue
		}
		if node.Exclusion == Theirs || !l.hasBackend(b, node) {
			continue
		}
		t.total++
		switch {
		case l.leaving[node.UID]:
		case member.Health == v1alpha1.HealthHealthy && !e.returning && !l.Readings[b.BalancerRef].Pending[target]:
			t.capacity++
		default:
			t.coming++
		}
	}
	return t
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
