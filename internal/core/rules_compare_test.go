package core_test

import (
	"slices"
	"strconv"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// This file holds a history with offramp against the same history without it.

// outages sums up the times for which a balancer has answered no request.
type outages struct{ total, longest time.Duration }

func (o *outages) add(length time.Duration) {
	o.total, o.longest = o.total+length, max(o.longest, length)
}

// stock is how things stand when an incident begins or ends, and at the end.
type stock struct {
	// places says which nodes there are, and which pods are where.
	places             string
	outages            []outages
	down               []bool
	forewarned, parted bool
}

func (s *simulation) takeStock() {
	var places []byte
	for _, node := range append([]string{""}, s.nodeNames...) {
		var pods []byte
		for _, l := range s.lives {
			if l.pod.NodeName == node {
				pods = append(pods, byte('a'+4*l.version+2*count(l.pod.Ready)+count(l.pod.Terminating))) //nolint:gosec // there are few versions
			}
		}
		slices.Sort(pods)
		places = append(strconv.AppendBool(places, s.nodes[node].Name != ""), pods...)
		places = strconv.AppendBool(places, s.nodes[node].ScalingDown)
	}
	now := stock{places: string(places), forewarned: s.forewarned, parted: s.parted}
	for _, r := range s.records {
		r.served.add(r.down.length(s.now))
		now.outages, now.down = append(now.outages, r.served), append(now.down, !r.down.since.IsZero())
	}
	s.stock = append(s.stock, now)
}

// compare reports whether the runs could be compared to their end. A hold moves a pod later than it would have moved, so
// an incident can meet the pods in other places. It is then another incident, for better or worse, and the comparison
// of outages stops there. The rules that need no comparison go on.
func compare(with, without *simulation) (whole bool) {
	checkNoPodOutlives(with, without)
	last := len(with.stock) - 1
	i := 0
	for i < last && with.stock[i].places == without.stock[i].places && !with.stock[i+1].parted {
		i++
	}
	ours, theirs := with.stock[i], without.stock[i]
	if ours.forewarned && i < last {
		// offramp acts ahead of a node's end, and so may bring forward an outage that is yet to come without it.
		theirs = without.stock[last]
	}
	// Each run lasts until it is at rest, so an outage that lasts is longer in the longer run.
	for j, b := range with.balancers[:len(ours.outages)] {
		switch {
		case theirs.down[j] && (i == last || ours.forewarned):
		case i == last && ours.down[j]:
			with.t.Fatalf("rules 1 and 2: %s ends up answering nothing, and without offramp it serves", b.ID)
		case ours.outages[j].longest > theirs.outages[j].total+with.toRecover(b):
			with.t.Fatalf("rules 1 and 2: %s answered nothing for %s on end, and without offramp for %s in all", b.ID, ours.outages[j].longest, theirs.outages[j].total)
		}
	}
	if with.settings.ReadOnly() && (i < last || ours.places != theirs.places || !slices.Equal(ours.down, theirs.down) || with.touched()) {
		with.t.Fatalf("observe mode has changed what happened")
	}
	return i == last
}

// toRecover is the price of having taken a target out ahead of a loss that nobody could foresee: offramp has to notice,
// and the target to pass its check. A Classic balancer takes it back only once it has drained.
func (s *simulation) toRecover(b *balancer) time.Duration {
	// With every target left in, a hold can only let a check fail that a quick restart would have passed.
	price := b.checkTime() + s.slack()
	if s.records[slices.Index(s.balancers, b)].tookOut {
		price = max(s.toNotice(b), time.Duration(count(b.Kind == v1alpha1.KindCLB))*b.drainingTime()+s.slack()) + b.checkTime()
	}
	if s.wasDown {
		// A stop hook that gets no answer cannot know that its pod is the last.
		price += s.toBeSureOfQuiet()
	}
	return price
}

func (s *simulation) touched() bool {
	return len(s.placeholders) > 0 || slices.ContainsFunc(s.records, func(r record) bool { return r.tookOut })
}

// checkNoPodOutlives: at rest, a pod that was taken from its ReplicaSet is of a version that would still run without
// offramp, unless its Deployment lacks pods that it wants.
func checkNoPodOutlives(with, without *simulation) {
	for _, l := range with.lives {
		stays := slices.ContainsFunc(without.lives, func(other *life) bool { return other.version == l.version })
		if l.pod.Replaced && !stays && with.ready(with.current()) >= with.replicas {
			with.t.Fatalf("rule 4: %s still runs, and without offramp no pod of its version does", l.pod.UID)
		}
	}
}
