package model

import (
	"maps"
	"slices"
	"time"
)

// BalancerInfo is a balancer as it was at one moment, and a handle on it.
type BalancerInfo struct {
	*Balancer
	// ARN is empty on a Classic balancer.
	ARN                              string
	Application, CrossZone, Internal bool
	Tags                             Tags
	ListenerTags                     map[int32]Tags
	SecurityGroups                   []string
	IdleTimeout                      time.Duration
	Listeners                        []Listener
	// Pools has one for a Classic balancer, and on the others one for each listener, in their order.
	Pools []PoolInfo
}

// PoolInfo is a target group, or the like of a Classic balancer, as it was at one moment, and a handle on it.
type PoolInfo struct {
	TargetGroup
	Name string
	// BalancerARN is empty for a group that no listener forwards to.
	BalancerARN  string
	Port         int32
	Tags         Tags
	HTTP, Drains bool
	DrainingTime time.Duration
	Check        HealthCheck
}

// TargetInfo is a present or former member.
type TargetInfo struct {
	Target
	// Health is never Draining: checks go on while a target is Leaving, and after it has Left.
	Health        State
	Leaving, Left bool
	// Forgotten is set once a Classic balancer no longer knows an instance that has left.
	Forgotten  bool
	Terminated bool
	// KeepsFlows is set on an unhealthy target until its interval has passed.
	KeepsFlows bool
	// Checked is set while a check is under way or after a failed one, and Passing after one that passed.
	Checked, Passing bool
	Shift            Shift
}

// Shift is how a zonal shift keeps traffic from a target.
type Shift int

// A balancer that does not cross zones leaves it to DNS.
const (
	NotShifted Shift = iota
	ShiftedByBalancer
	ShiftedByDNS
)

// Zones names those in use.
func (c *Cloud) Zones() []string { return c.zones() }

// DescribeClassic lists the Classic balancers by name.
func (c *Cloud) DescribeClassic() []BalancerInfo {
	defer c.lock()()
	return describe(sortedByKey(c.classic), (*Balancer).info)
}

// DescribeNetwork lists the NLBs and ALBs by name.
func (c *Cloud) DescribeNetwork() []BalancerInfo {
	defer c.lock()()
	return describe(sortedByKey(c.network), (*Balancer).info)
}

// DescribeTargetGroups lists those of each balancer, and then those that have none.
func (c *Cloud) DescribeTargetGroups() (all []PoolInfo) {
	defer c.lock()()
	for _, b := range sortedByKey(c.network) {
		all = append(all, b.poolInfos()...)
	}
	return append(all, describe(c.unattached, func(p *pool) PoolInfo { return p.info("") })...)
}

// Describe returns the balancer as it is now.
func (b *Balancer) Describe() BalancerInfo {
	defer b.cloud.lock()()
	return b.info()
}

func (b *Balancer) info() BalancerInfo {
	return BalancerInfo{
		Balancer: b, ARN: b.arn, Application: b.application, CrossZone: b.crossZone, Internal: b.internal,
		Tags: b.tags, ListenerTags: maps.Clone(b.listenerTags), SecurityGroups: b.securityGroups, IdleTimeout: b.idleTimeout,
		Listeners: slices.Clone(b.listeners), Pools: b.poolInfos(),
	}
}

func (b *Balancer) poolInfos() []PoolInfo {
	return describe(b.pools, func(p *pool) PoolInfo { return p.info(b.arn) })
}

func (p *pool) info(balancerARN string) PoolInfo {
	return PoolInfo{
		TargetGroup: TargetGroup{p}, Name: p.name, BalancerARN: balancerARN, Port: p.port, Tags: p.tags,
		HTTP: p.http, Drains: p.drains, DrainingTime: p.drainingTime, Check: p.check,
	}
}

// Targets lists all that the group has ever had.
func (g TargetGroup) Targets() []TargetInfo {
	p, c := g.pool, g.pool.cloud
	defer c.lock()()
	b := p.balancer()
	return describe(p.targets, func(t *target) TargetInfo {
		info := TargetInfo{
			Target: Target{ID: t.instance.id, Port: t.port}, Health: t.health, Leaving: t.phase == draining, Left: t.phase == drained,
			Forgotten: t.phase == drained && c.now.Sub(t.since) >= c.options.Unverified.ClassicMemory, Terminated: t.instance.terminated,
			KeepsFlows: !t.flowsEnd.IsZero(), Checked: t.checks.running || t.checks.failures > 0, Passing: t.checks.passes > 0,
		}
		switch {
		case b == nil || t.instance.zone != c.shifted:
		case b.reachOf(p, t.instance.zone) == "":
			info.Shift = ShiftedByBalancer
		default:
			info.Shift = ShiftedByDNS
		}
		return info
	})
}

// Checking reports whether any health check, or the work that follows one, is under way.
func (c *Cloud) Checking() bool {
	defer c.lock()()
	return c.checking > 0
}

func describe[T, Info any](items []T, info func(T) Info) []Info {
	all := make([]Info, len(items))
	for n, item := range items {
		all[n] = info(item)
	}
	return all
}
