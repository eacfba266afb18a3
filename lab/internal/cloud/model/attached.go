package model

import (
	"fmt"
	"slices"
)

// Attach has the group register its instances with a balancer, now and as they are added.
// It does so once for each: an instance that someone deregisters stays out.
func (g *Group) Attach(b *Balancer) error {
	defer g.cloud.lock()()
	if slices.ContainsFunc(b.pools, func(p *pool) bool { return p.targetType != InstanceTargets }) {
		return fmt.Errorf("attach %s to group %s: its targets are not instances", b.name, g.name)
	}
	g.attached = append(g.attached, b.pools...)
	for _, m := range sortedByKey(g.members) {
		for _, p := range b.pools {
			if m.state == InService {
				p.register(m.instance, p.port)
			}
		}
	}
	return nil
}

// FollowBalancerChecks sets the health check type ELB: an instance that fails in an attached balancer is terminated.
func (g *Group) FollowBalancerChecks() {
	defer g.cloud.lock()()
	g.followsBalancers = true
}

// targetsOf calls visit for each of a member's targets in the attached balancers, drained ones included.
func (g *Group) targetsOf(m *groupMember, visit func(*pool, *target)) {
	for _, p := range g.attached {
		if t := p.find(m.instance.id, p.port); t != nil {
			visit(p, t)
		}
	}
}

func (g *Group) stillDrains(m *groupMember) (drains bool) {
	g.targetsOf(m, func(_ *pool, t *target) { drains = drains || t.phase == draining })
	return drains
}

func (g *Group) failsInBalancer(m *groupMember) (fails bool) {
	spared := g.cloud.options.Unverified.GroupSparesDeregistered
	g.targetsOf(m, func(_ *pool, t *target) { fails = fails || t.state() == Unhealthy || t.phase == drained && !spared })
	return fails
}
