package model

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// State is where a member stands in its balancer.
type State string

// The states of a member. All but Draining count as registered.
const (
	Initial   State = "initial"
	Healthy   State = "healthy"
	Unhealthy State = "unhealthy"
	Draining  State = "draining"
)

// Member is an instance of a Classic balancer, or a target of a target group.
type Member struct {
	// ID is an instance id or an IP address.
	ID string
	// Port is the target's port, and 0 on a Classic balancer.
	Port  int32
	State State
	// Connections counts the open connections, which no AWS API would tell.
	Connections int
}

// Members lists the registered and the draining members, group by group.
func (b *Balancer) Members() []Member {
	defer b.cloud.lock()()
	var members []Member
	for _, p := range b.pools {
		members = append(members, p.members()...)
	}
	return members
}

func (p *pool) members() (members []Member) {
	for _, t := range p.targets {
		if t.phase != drained {
			members = append(members, Member{ID: t.instance.id, Port: t.port, State: t.state(), Connections: len(t.flows)})
		}
	}
	return members
}

// Registered lists, sorted, the instances that are registered behind every listener.
func (b *Balancer) Registered() []string {
	defer b.cloud.lock()()
	var ids []string
	for _, i := range sortedByKey(b.cloud.instances) {
		missing := func(p *pool) bool {
			t := p.find(i.id, p.port)
			return t == nil || t.phase != registered
		}
		if !slices.ContainsFunc(b.pools, missing) {
			ids = append(ids, i.id)
		}
	}
	return ids
}

// Register adds instances behind every listener, where they are not registered
// already. It adds none if one of them is not running.
func (b *Balancer) Register(ids ...string) error {
	c := b.cloud
	defer c.lock()()
	for _, id := range ids {
		if !c.running(id) {
			return fmt.Errorf("register %s with %s: the instance is not running", id, b.name)
		}
	}
	for _, p := range b.pools {
		for _, id := range ids {
			p.register(c.instances[id], p.port)
		}
	}
	return nil
}

// Deregister removes instances from behind every listener, where they are registered.
func (b *Balancer) Deregister(ids ...string) {
	defer b.cloud.lock()()
	for _, p := range b.pools {
		for _, t := range p.targets {
			if slices.Contains(ids, t.instance.id) {
				p.deregister(t)
			}
		}
	}
}

// WarmUp checks every registered member once, now, and takes the result as
// settled, as if the members had been there for long. It is for setting a
// scene, not for use while one plays.
func (b *Balancer) WarmUp(ctx context.Context) {
	var checks sync.WaitGroup
	unlock := b.cloud.lock()
	for _, p := range b.pools {
		for _, t := range p.targets {
			if t.phase == registered {
				check := p.check
				checks.Go(func() { p.warmUp(ctx, b, t, check) })
			}
		}
	}
	unlock()
	checks.Wait()
}
