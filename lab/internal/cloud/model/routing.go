package model

import (
	"cmp"
	"hash/maphash"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"
)

// balancerNode is one of the machines that a balancer is made of. Each learns of a change in its own time.
type balancerNode struct {
	zone string
	// number is an index of lagTenths, or one past them for the tail.
	number int
}

// lagTenths spreads the nodes of a zone as runs on real NLBs did: mostly from 74 s to 121 s.
var lagTenths = []time.Duration{10, 8, 6}

var hashSeed = maphash.MakeSeed()

// caller is a client's connection, at the node that it has reached.
type caller struct {
	from netip.AddrPort
	port int32
	node balancerNode
	// http is set if the listener routes each request by itself.
	http bool
}

//nolint:gosec // load balancing needs no secrecy
func (b *Balancer) nextNode() balancerNode {
	node := balancerNode{zone: b.nextZone(), number: rand.IntN(len(lagTenths))}
	if rand.Float64() < b.cloud.options.Tail.Share {
		node.number = len(lagTenths)
	}
	return node
}

// unaware reports whether a node has yet to learn of what happened at that time.
func (p *pool) unaware(node balancerNode, at time.Time) bool {
	lag := p.cloud.options.Tail.Lag
	if node.number < len(lagTenths) {
		lag = p.lag * lagTenths[node.number] / 10
	}
	return p.cloud.now.Before(at.Add(lag))
}

// route chooses where a node sends a new connection, or a request. The target is nil if there is none.
func (b *Balancer) route(c caller) (t *target, instancePort int32) {
	p := b.poolOn(c.port)
	if p == nil {
		return nil, 0
	}
	if t = p.choose(c, p.candidates(c.node, b.reachOf(p, c.node.zone))); t == nil {
		return nil, 0
	}
	return t, cmp.Or(t.port, b.listeners[b.listenerOn(c.port)].InstancePort)
}

// candidates are the targets that a node sends to. A zone limits them.
func (p *pool) candidates(node balancerNode, zone string) []*target {
	c := p.cloud
	// A node that keeps to its own zone is shifted only by leaving DNS.
	shifted := zone == "" && !p.classic && !p.unaware(node, c.shiftedAt)
	inReach := func(t *target) bool { return t.within(zone) && (!shifted || t.instance.zone != c.shifted) }
	serves := func(t *target) bool { return t.state() == Healthy || t.wasServing && p.unaware(node, t.changedAt) }
	serving := p.where(func(t *target) bool { return inReach(t) && serves(t) })
	if !p.classic && p.failOpen.unmet(len(serving), p.registeredIn(zone)) {
		return p.where(func(t *target) bool { return inReach(t) && (serves(t) || p.sharesFailOpen(node, t)) })
	}
	return p.where(func(t *target) bool { return inReach(t) && (serves(t) || p.stillOnTrial(node, t)) })
}

func (p *pool) sharesFailOpen(node balancerNode, t *target) bool {
	unverified := p.cloud.options.Unverified
	known := unverified.FailOpenUsesRegistering || !p.cloud.now.Before(t.knownAt)
	return t.phase == registered && known || p.unaware(node, t.changedAt) || t.phase == draining && !unverified.FailOpenSparesDraining
}

// choose goes by a hash of the flow on an NLB, and in turn elsewhere.
func (p *pool) choose(c caller, candidates []*target) *target {
	if len(candidates) == 0 {
		return nil
	}
	if p.classic || p.http {
		if p.turns == nil {
			p.turns = map[balancerNode]int{}
		}
		p.turns[c.node]++
		return candidates[p.turns[c.node]%len(candidates)]
	}
	type pairing struct {
		client   netip.Addr
		sequence uint64
		target   *target
	}
	key := pairing{client: c.from.Addr()}
	if !p.sticky {
		// The hash takes in the port and the first sequence number, so no two flows have the same.
		key.sequence = rand.Uint64() //nolint:gosec // load balancing needs no secrecy
	}
	weight := func(t *target) uint64 {
		key.target = t
		return maphash.Comparable(hashSeed, key)
	}
	return slices.MaxFunc(candidates, func(a, b *target) int { return cmp.Compare(weight(a), weight(b)) })
}

// threshold is the least of a group's targets that must be healthy. Either part is off at 0.
type threshold struct{ count, percent int }

func (t threshold) unmet(healthy, registered int) bool {
	return healthy < t.count || healthy*100 < t.percent*registered
}

func (p *pool) registeredIn(zone string) int {
	return len(p.where(func(t *target) bool { return t.within(zone) && t.phase == registered }))
}

func (p *pool) fallsShort(of threshold, zone string) bool {
	return of.unmet(len(p.where(func(t *target) bool { return t.within(zone) && t.state() == Healthy })), p.registeredIn(zone))
}

// failsOpen reports whether the balancer's nodes in a zone find too few healthy targets.
func (p *pool) failsOpen(zone string) bool {
	b := p.balancer()
	return !p.classic && b != nil && p.fallsShort(p.failOpen, b.reachOf(p, zone))
}
