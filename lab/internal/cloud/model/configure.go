package model

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// SetHealthCheck changes the check of a Classic balancer, or of every target group. Members keep their health.
func (b *Balancer) SetHealthCheck(check HealthCheck) error {
	defer b.cloud.lock()()
	check = check.withDefaults()
	for _, p := range b.pools {
		if p.classic && len(b.listeners) > 0 {
			check.Port = cmp.Or(check.Port, b.listeners[0].InstancePort)
		}
		if err := p.validate(check); err != nil {
			return err
		}
		p.check = check
	}
	return nil
}

// SetDraining changes a Classic balancer's connection draining. A timeout of 0 keeps the present one.
func (b *Balancer) SetDraining(enabled bool, timeout time.Duration) error {
	defer b.cloud.lock()()
	if b.arn != "" {
		return errors.New("only a Classic balancer has connection draining")
	}
	p := b.pools[0]
	timeout = cmp.Or(timeout, p.drainingTime)
	if err := checkSeconds("draining timeout", timeout, 1, 3600); err != nil {
		return err
	}
	p.setDraining(enabled, timeout)
	return nil
}

// SetIdleTimeout changes a Classic balancer's.
func (b *Balancer) SetIdleTimeout(timeout time.Duration) {
	defer b.cloud.lock()()
	b.idleTimeout = timeout
}

// SetListeners keeps the listeners that are the same. On an NLB each of the others gets
// a new target group, with what spec has for one, and its old group is deleted.
func (b *Balancer) SetListeners(listeners []Listener, spec NetworkSpec) error {
	c := b.cloud
	defer c.lock()()
	for _, l := range listeners {
		if err := b.listen(l.Port); err != nil {
			return err
		}
	}
	if b.arn == "" {
		b.listeners = slices.Clone(listeners)
		return nil
	}
	pools := make([]*pool, len(listeners))
	for n, l := range listeners {
		if old := slices.Index(b.listeners, l); old >= 0 {
			pools[n] = b.pools[old]
		} else {
			pools[n] = b.groupFor(l, spec)
		}
	}
	for _, p := range b.pools {
		if !slices.Contains(pools, p) {
			p.cutFlows()
		}
	}
	b.listeners, b.pools = slices.Clone(listeners), pools
	return nil
}

// ReplaceTargetGroups gives each listener of an NLB a new, empty target group, and
// deletes the old one. Of the spec it takes what belongs to a target group.
func (b *Balancer) ReplaceTargetGroups(spec NetworkSpec) error {
	defer b.cloud.lock()()
	if b.arn == "" {
		return errors.New("a Classic balancer has no target group")
	}
	for n, l := range b.listeners {
		p := b.groupFor(l, spec)
		if err := p.validate(p.check); err != nil {
			return err
		}
		b.pools[n].cutFlows()
		b.pools[n] = p
	}
	return nil
}

// SetDeregistrationDelay applies to the target groups that are created on their own
// from now on, as if an operator changed the attribute of each at once.
func (c *Cloud) SetDeregistrationDelay(delay time.Duration) {
	defer c.lock()()
	c.newGroupDelay = delay
}

func (p *pool) setDraining(enabled bool, timeout time.Duration) {
	p.drains, p.drainingTime, p.cutsUnhealthy = enabled, timeout, !enabled
}

func (p *pool) validate(check HealthCheck) error {
	if p.classic {
		return check.validate(min(60, seconds(check.Interval)-1))
	}
	return check.validate(120)
}
