package frozen

import (
	"fmt"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// review asks of the confirmed claims whether a balancer needs their targets back.
type review struct {
	*World
	reads Reads
	// Each claim is judged by the count that would grant it again.
	cordons, removals census
}

// census is a ledger, and the balancers that it has counted.
type census struct {
	ledger
	tallies map[v1alpha1.BalancerRef]tally
}

func (w *World) census(class v1alpha1.FloorClass) census {
	return census{w.ledger("", class), map[v1alpha1.BalancerRef]tally{}}
}

func (c census) of(b Balancer) tally {
	t, known := c.tallies[b.BalancerRef]
	if !known {
		t = c.tally(b, subject{}, everyZone)
		c.tallies[b.BalancerRef] = t
	}
	return t
}

// putBack revokes the least urgent claim that has come to stand in the way, with those that hold the same targets.
func (w *World) putBack(reads Reads) (revoked []v1alpha1.Departure) {
	r := review{World: w, reads: reads, cordons: w.census(v1alpha1.FloorHalf), removals: w.census(v1alpha1.FloorOne)}
	for i := range slices.Backward(w.Departures) {
		holders, claim := r.neededBack(&w.Departures[i])
		for _, d := range holders {
			d.Status.Claim, d.Status.Release, d.Status.GateOpenedAt = &claim, nil, nil
			revoked = append(revoked, *d)
		}
		if len(revoked) > 0 {
			break
		}
	}
	return revoked
}

// revocable leaves out what would not come back, and what is about to go for good.
func (w *World) revocable(d *v1alpha1.Departure) bool {
	status := &d.Status
	if !claimIs(status.Claim, v1alpha1.ClaimConfirmed) || status.Hook != nil && status.Release != nil {
		return false
	}
	s := w.subject(d)
	if status.Claim.Reason == v1alpha1.ReasonHardDeadline && w.doomOf(s.node).at.Sub(w.Now) <= timeToSpare {
		return false
	}
	byAddress := slices.ContainsFunc(status.Targets, func(t v1alpha1.TargetStatus) bool { return t.IsAddress() })
	return s.present && !s.pod.Terminating && (!s.node.keptOut(d) || s.isPod && byAddress)
}

// keptOut reports whether the balancers' owners keep a departure's node out, whatever we do.
func (n Node) keptOut(d *v1alpha1.Departure) bool {
	return n.Exclusion == Theirs || n.ScalingDown && removal(d)
}

func (r review) neededBack(d *v1alpha1.Departure) ([]*v1alpha1.Departure, v1alpha1.Claim) {
	if !r.revocable(d) {
		return nil, v1alpha1.Claim{}
	}
	s := r.subject(d)
	for _, b := range r.withUnfound() {
		owed := slices.ContainsFunc(d.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.Balancer == b.BalancerRef && t.Owed && !undoing(t) })
		if labelled := !s.isPod && s.node.Exclusion == Ours && b.obeysLabel(); !owed && !labelled || !r.needs(b, d, s) {
			continue
		}
		// A target stays out for as long as any departure holds it.
		holders := r.holders(b, d)
		if slices.ContainsFunc(holders, func(other *v1alpha1.Departure) bool {
			return !r.revocable(other) || !r.needs(b, other, r.subject(other))
		}) {
			continue
		}
		// While AWS cannot be read, the last read and the present pods have to do.
		if !r.unreadable(b) && !r.fresh(b.BalancerRef, time.Time{}) {
			r.reads.ask(b.BalancerRef, r.freshFrom(time.Time{}))
			continue
		}
		return holders, r.claim(v1alpha1.ClaimRevoked, v1alpha1.ReasonFloorBroken, fmt.Sprintf("It is being put back, because %s has too few other targets.", balancerName(b)))
	}
	if removal(d) || s.isPod {
		return nil, v1alpha1.Claim{}
	}
	if budget, blocks := r.cordons.blocksEviction(d); blocks {
		return []*v1alpha1.Departure{d}, r.claim(v1alpha1.ClaimRevoked, v1alpha1.ReasonDisruptionBudget,
			fmt.Sprintf("The node is being put back: an eviction needs what PodDisruptionBudget %s allows.", budget.Name))
	}
	return nil, v1alpha1.Claim{}
}

// holders returns a departure, and the others whose confirmed claims have one of its targets in a balancer.
func (w *World) holders(b Balancer, d *v1alpha1.Departure) (holders []*v1alpha1.Departure) {
	shared := func(t v1alpha1.TargetStatus) bool {
		return t.Balancer == b.BalancerRef && !undoing(t) && slices.ContainsFunc(d.Status.Targets, func(own v1alpha1.TargetStatus) bool { return own.TargetRef == t.TargetRef })
	}
	for i := range w.Departures {
		if other := &w.Departures[i]; other == d || claimIs(other.Status.Claim, v1alpha1.ClaimConfirmed) && slices.ContainsFunc(other.Status.Targets, shared) {
			holders = append(holders, other)
		}
	}
	return holders
}

// needs counts the targets on their way in, or one loss would undo every cordon.
func (r review) needs(b Balancer, d *v1alpha1.Departure, s subject) bool {
	c := r.cordons
	if removal(d) {
		c = r.removals
	}
	if reading := r.Readings[b.BalancerRef]; reading.At.IsZero() || reading.Missing {
		return !reading.Missing && c.strandsPods(b, s)
	}
	t := c.of(b)
	left := t.capacity + t.coming
	inTotal := slices.ContainsFunc(d.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.Balancer == b.BalancerRef && t.Counted && !undoing(t) })
	switch {
	// What seems to be on its way may never come. This holds once for each claim, so nothing goes out and in.
	case t.capacity+t.lingering == 0 && c.readySince(b, s, d.Status.Claim.At.Time) && c.wouldServe(b, s):
		return true
	// A drained node may run for a long time yet, and all the others are about to be terminated.
	case !s.isPod && c.onlyDrained(s.node) && inTotal && t.mayLast == 0 && left+t.lingering > 0:
		return c.couldServe(b, s)
	// Someone may be about to terminate the node, so it comes back only as the last resort.
	case removal(d):
		return left+t.lingering == 0 && c.couldServe(b, s) && (!c.standsBy(b, s, t) || inTotal && c.wouldServe(b, s))
	case left == 0:
		return c.mightServe(b, s)
	case inTotal:
		return (c.bereft(t) || !t.keeps(b, left)) && c.couldServe(b, s)
	}
	return c.lacks(b, t, left) && c.wouldServe(b, s)
}

// readySince reports whether a pod behind the subject's target has become Ready after a time.
func (l ledger) readySince(b Balancer, s subject, after time.Time) bool {
	return slices.ContainsFunc(l.podsBehind[b.Key()], func(pod Pod) bool { return pod.Ready && s.own(b, pod) && pod.ReadySince.After(after) })
}

// strandsPods judges by the pods alone, for a balancer of which AWS has told nothing.
func (l ledger) strandsPods(b Balancer, s subject) bool {
	return !b.spread() && l.wouldServe(b, s) && !slices.ContainsFunc(l.podsBehind[b.Key()], func(pod Pod) bool {
		return pod.Ready && l.stays(pod) && !s.own(b, pod) && l.reachable(b, pod) && !l.failsElsewhere(l.Nodes[pod.NodeName])
	})
}

// failsElsewhere reports whether a node fails the check of a balancer that other nodes pass, whatever pods they run.
func (l ledger) failsElsewhere(node Node) bool {
	for _, b := range l.Balancers {
		if !b.spread() {
			continue
		}
		for _, member := range l.membersWith(b, []string{node.InstanceID}) {
			if member.Health == v1alpha1.HealthUnhealthy && !l.Readings[b.BalancerRef].LacksHealthy() {
				return true
			}
		}
	}
	return false
}

// wasPutBack reports whether a cordon has had to give way to a broken floor.
func wasPutBack(d *v1alpha1.Departure) bool {
	broken := func(m v1alpha1.Moment) bool { return m.Reason == v1alpha1.ReasonFloorBroken }
	return !removal(d) && (d.Status.Claim != nil && broken(d.Status.Claim.Moment) || slices.ContainsFunc(d.Status.Timeline, broken))
}

// bereft reports whether a balancer has lost its floor, and has only cordoned nodes left. The dead drop
// out of the total, so half of the rest would be too little.
func (l ledger) bereft(t tally) bool {
	return t.uncordoned == 0 && slices.ContainsFunc(l.Departures, func(d v1alpha1.Departure) bool { return wasPutBack(&d) })
}
