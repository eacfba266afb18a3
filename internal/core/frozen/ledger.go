package frozen

import (
	"slices"
	"sync"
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
	// willEnd: the holder is about to make room for a replacement. cordoned: it can be put back.
	willEnd, cordoned bool
	// deregisteredAt is the latest that a confirmed holder has recorded.
	deregisteredAt time.Time
}

type entries map[v1alpha1.BalancerRef]map[v1alpha1.Target]entry

// ledger is the world as one departure must see it: with every claim but its own.
type ledger struct {
	*World
	// entries is worked out on first use, since it grows with the departures and the balancers together.
	entries func() entries
	// leaving has the pods and nodes, by UID, that nobody may count on.
	leaving map[types.UID]bool
	// named has those with any removal, even one that still waits for its claim.
	named map[types.UID]bool
	// claimed has those with a claim, and confirmedFor those whose claim is confirmed.
	claimed, confirmedFor map[types.UID]bool
	// ending has the nodes whose instances are about to be terminated. goesFirst is set if the departure's own node is one.
	ending    map[types.UID]bool
	goesFirst bool
}

// ledger leaves out the departure named except. A cordon, which can wait for
// ever, also does not count on what a removal is still waiting to take.
func (w *World) ledger(except string, class v1alpha1.FloorClass) ledger {
	l := ledger{
		World:   w,
		leaving: map[types.UID]bool{}, named: map[types.UID]bool{},
		claimed: map[types.UID]bool{}, confirmedFor: map[types.UID]bool{}, ending: map[types.UID]bool{},
	}
	if w.index == nil {
		w.index = newIndex(w)
	}
	var own types.UID
	for i := range w.Departures {
		d := &w.Departures[i]
		if subject := d.Spec.Subject; Evicts(d) || subject.Kind == v1alpha1.SubjectNode && w.Nodes[subject.Name].Chosen {
			l.ending[d.Spec.Subject.UID] = true
		}
		if d.Name == except {
			own = w.subject(d).node.UID
		}
	}
	l.goesFirst = l.ending[own] && class == v1alpha1.FloorOne
	for i := range w.Departures {
		if d := &w.Departures[i]; d.Name != except {
			l.record(d, class)
		}
	}
	l.entries = sync.OnceValue(func() entries {
		all := entries{}
		for i := range w.Departures {
			if d := &w.Departures[i]; d.Name != except {
				l.recordTargets(all, d)
			}
		}
		return all
	})
	return l
}

func (l ledger) record(d *v1alpha1.Departure, class v1alpha1.FloorClass) {
	claim, release := d.Status.Claim, d.Status.Release
	holds := claimIs(claim, v1alpha1.ClaimProposed, v1alpha1.ClaimConfirmed)
	confirmed := claimIs(claim, v1alpha1.ClaimConfirmed)
	letGo := release != nil || claimIs(claim, v1alpha1.ClaimRefused) || reached(Deadline(d), l.Now)
	uid := d.Spec.Subject.UID
	l.leaving[uid] = l.leaving[uid] || holds || removal(d) && letGo && !l.countsOn(d) || class == v1alpha1.FloorHalf && (removal(d) || l.ending[uid])
	l.named[uid] = l.named[uid] || removal(d)
	l.claimed[uid], l.confirmedFor[uid] = l.claimed[uid] || holds, l.confirmedFor[uid] || confirmed
}

// onlyDrained reports whether a node is being removed by someone who may yet leave it running, and in its balancers.
func (l ledger) onlyDrained(node Node) bool {
	d := l.removalOf(node.UID)
	return d != nil && !l.ending[node.UID] && !node.keptOut(d) && node.NotReadySince.IsZero()
}

// countsOn reports whether another departure's node can take over from one that is certain to go.
func (l ledger) countsOn(d *v1alpha1.Departure) bool {
	return l.goesFirst && d.Spec.Subject.Kind == v1alpha1.SubjectNode && l.onlyDrained(l.Nodes[d.Spec.Subject.Name])
}

func (l ledger) recordTargets(all entries, d *v1alpha1.Departure) {
	claim, release, removed := d.Status.Claim, d.Status.Release, removal(d)
	holds, confirmed := claimIs(claim, v1alpha1.ClaimProposed, v1alpha1.ClaimConfirmed), claimIs(claim, v1alpha1.ClaimConfirmed)
	longReleased := release != nil && l.Now.Sub(release.At.Time) >= l.Settings.Holds.ReplacementGrace
	returnable := !removed || l.countsOn(d)
	for _, t := range d.Status.Targets {
		own := all[t.Balancer]
		if own == nil {
			own = map[v1alpha1.Target]entry{}
			all[t.Balancer] = own
		}
		e := own[t.Target]
		held := holds && !undoing(t)
		e.held = e.held || held
		e.confirmed = e.confirmed || held && confirmed
		e.returning = e.returning || !held && t.Owed
		e.counted = e.counted || t.Counted && (held || t.Owed)
		e.owed = e.owed || t.Owed
		e.heir = e.heir || held && confirmed && t.Owed
		e.removing = e.removing || held && t.Counted && removed && release == nil
		e.willEnd = e.willEnd || held && t.Counted && removed && !longReleased
		e.cordoned = e.cordoned || held && t.Counted && returnable
		if held && confirmed && t.DeregisteredAt != nil && !cameBack(t, l.Readings[t.Balancer].Member(t.Target)) {
			e.deregisteredAt = latest(e.deregisteredAt, t.DeregisteredAt.Time)
		}
		own[t.Target] = e
	}
}

func (l ledger) entry(ref v1alpha1.TargetRef) entry { return l.entries()[ref.Balancer][ref.Target] }

func undoing(t v1alpha1.TargetStatus) bool {
	return t.State == v1alpha1.TargetRestoring || t.State == v1alpha1.TargetRestored
}

// stays reports whether a pod can be counted on, once it is Ready.
func (l ledger) stays(pod Pod) bool { return !pod.Terminating && !l.leaving[pod.UID] }

// serving returns the Ready pods that stay on a node, behind a balancer.
func (l ledger) serving(b Balancer, nodeName string) (pods []Pod) {
	for _, pod := range l.podsBehind[b.Key()] {
		if pod.NodeName == nodeName && pod.Ready && l.stays(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// siblingServes reports whether another pod takes over a pod's node. One that is to go too does
// not, or each of the two would leave the node to the other. Nor can two share a host port.
func (l ledger) siblingServes(b Balancer, s subject) bool {
	if b.byAddress() || b.byHostPort() && s.present {
		return false
	}
	return slices.ContainsFunc(l.serving(b, s.node.Name), func(pod Pod) bool { return pod.UID != s.pod.UID && !l.named[pod.UID] })
}
