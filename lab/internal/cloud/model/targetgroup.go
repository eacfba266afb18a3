package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// TargetType is what the ids of a target group's members are.
type TargetType int

// The types. AWS calls the last two "ip", with an address type.
const (
	InstanceTargets TargetType = iota
	IPv4Targets
	IPv6Targets
)

func (t TargetType) String() string {
	if t == InstanceTargets {
		return "instance"
	}
	return "ip"
}

// Family is "ipv4" or "ipv6".
func (t TargetType) Family() string {
	if t == IPv6Targets {
		return "ipv6"
	}
	return "ipv4"
}

// Target names a member of a target group.
type Target struct {
	ID   string
	Port int32
}

// GroupSpec describes a target group. It has AWS's default attributes, but for SetDeregistrationDelay.
type GroupSpec struct {
	Name string
	Tags Tags
	Port int32
	// HTTP makes it a group for an ALB.
	HTTP        bool
	TargetType  TargetType
	HealthCheck HealthCheck
}

// TargetGroup is a handle on one. Two handles on the same group are equal.
type TargetGroup struct{ pool *pool }

// CreateTargetGroup creates an empty group that no listener forwards to.
func (c *Cloud) CreateTargetGroup(spec GroupSpec) (TargetGroup, error) {
	defer c.lock()()
	p := c.groupFromSpec(spec)
	err := p.validate(p.check)
	if c.targetGroup(func(p *pool) bool { return p.name == spec.Name }) != nil || !balancerName.MatchString(spec.Name) {
		err = errors.New("the name is taken or malformed")
	}
	if err != nil {
		return TargetGroup{}, fmt.Errorf("create target group %q: %w", spec.Name, err)
	}
	c.unattached = append(c.unattached, p)
	return TargetGroup{p}, nil
}

func (c *Cloud) groupFromSpec(spec GroupSpec) *pool {
	p := c.newTargetGroup(spec.Name, spec.Port, spec.HTTP, NetworkSpec{Tags: spec.Tags, HealthCheck: spec.HealthCheck, DeregistrationDelay: cmp.Or(c.newGroupDelay, None)})
	p.targetType = spec.TargetType
	return p
}

// TargetGroupWithARN finds a group, whoever created it.
func (c *Cloud) TargetGroupWithARN(arn string) (TargetGroup, bool) {
	defer c.lock()()
	p := c.targetGroup(func(p *pool) bool { return p.arn == arn })
	return TargetGroup{p}, p != nil
}

func (c *Cloud) targetGroup(such func(*pool) bool) *pool {
	for _, b := range c.network {
		if p := firstOf(b.pools, such); p != nil {
			return p
		}
	}
	return firstOf(c.unattached, such)
}

// ARN is the group's name in calls and bindings.
func (g TargetGroup) ARN() string { return g.pool.arn }

// TargetType never changes.
func (g TargetGroup) TargetType() TargetType { return g.pool.targetType }

// Entrance returns the listener that forwards to the group, if one does.
func (g TargetGroup) Entrance() (Entrance, bool) {
	defer g.pool.cloud.lock()()
	b := g.pool.balancer()
	if b == nil {
		return Entrance{}, false
	}
	return Entrance{Balancer: b, Port: b.listeners[slices.Index(b.pools, g.pool)].Port}, true
}

// SetHealthCheck lets members keep their health.
func (g TargetGroup) SetHealthCheck(check HealthCheck) error {
	return g.SetExactHealthCheck(check.withDefaults())
}

// SetExactHealthCheck fills in no defaults.
func (g TargetGroup) SetExactHealthCheck(check HealthCheck) error {
	defer g.pool.cloud.lock()()
	if err := g.pool.validate(check); err != nil {
		return err
	}
	g.pool.check = check
	return nil
}

// Attributes has the keys and values of DescribeTargetGroupAttributes.
func (g TargetGroup) Attributes() map[string]string {
	defer g.pool.cloud.lock()()
	return g.pool.attributes()
}

// SetAttributes takes the keys and values of ModifyTargetGroupAttributes.
func (g TargetGroup) SetAttributes(attributes map[string]string) error {
	defer g.pool.cloud.lock()()
	return g.pool.setAttributes(attributes)
}

// Registered lists the targets that are not draining.
func (g TargetGroup) Registered() (targets []Target) {
	defer g.pool.cloud.lock()()
	for _, t := range g.pool.targets {
		if t.phase == registered {
			targets = append(targets, Target{ID: t.instance.id, Port: t.port})
		}
	}
	return targets
}

// Register adds none of the targets if AWS would refuse one.
func (g TargetGroup) Register(targets ...Target) error {
	p := g.pool
	defer p.cloud.lock()()
	for _, t := range targets {
		if err := p.checkRunning(t.ID); err != nil {
			return fmt.Errorf("register with %s: %w", p.label, err)
		}
	}
	for _, t := range targets {
		p.register(p.host(t.ID), t.Port)
	}
	return nil
}

func (p *pool) checkRunning(id string) error {
	if p.targetType != InstanceTargets {
		return p.checkAddress(id)
	}
	if !p.cloud.running(id) {
		return fmt.Errorf("%s is not running", id)
	}
	return nil
}

// RegisterAnew is Register for valid targets, by a caller that has not looked whether they are members.
func (g TargetGroup) RegisterAnew(targets ...Target) {
	p := g.pool
	defer p.cloud.lock()()
	for _, named := range targets {
		t := p.find(named.ID, named.Port)
		if t != nil && t.phase == registered && !p.cloud.options.Unverified.RepeatedRegistrationIsIgnored {
			p.startLag(t)
			p.startOver(t)
			p.announce(t, "was registered twice, and starts over in")
		}
		p.register(p.host(named.ID), named.Port)
	}
}

// DeregisterAnew is Deregister by such a caller.
func (g TargetGroup) DeregisterAnew(targets ...Target) {
	p := g.pool
	defer p.cloud.lock()()
	for _, named := range targets {
		t := p.find(named.ID, named.Port)
		if t == nil {
			continue
		}
		if t.phase == draining && !p.cloud.options.Unverified.RepeatedDeregistrationIsIgnored {
			t.since = p.cloud.now
			p.announce(t, "was deregistered twice, and drains anew from")
		}
		p.deregister(t)
	}
}

// Deregister skips the targets that are not registered.
func (g TargetGroup) Deregister(targets ...Target) {
	defer g.pool.cloud.lock()()
	for _, named := range targets {
		if t := g.pool.find(named.ID, named.Port); t != nil {
			g.pool.deregister(t)
		}
	}
}

// Delete removes the group, and any listener that forwards to it.
func (g TargetGroup) Delete() {
	c := g.pool.cloud
	defer c.lock()()
	if b := g.pool.balancer(); b != nil {
		b.detach(b.listeners[slices.Index(b.pools, g.pool)].Port)
	}
	c.unattached = slices.DeleteFunc(c.unattached, func(p *pool) bool { return p == g.pool })
}

// Forward makes a port of an NLB or ALB forward to a group that no listener has.
func (b *Balancer) Forward(port int32, g TargetGroup) error {
	defer b.cloud.lock()()
	if b.arn == "" || g.pool.http != b.application || !g.pool.unattached() {
		return fmt.Errorf("%s cannot forward to %s: the group is in use, or has another protocol", b.name, g.pool.name)
	}
	return b.attach(port, g.pool)
}

// Detach removes an NLB's or ALB's listener, resets its connections and leaves its target group behind.
func (b *Balancer) Detach(port int32) {
	defer b.cloud.lock()()
	b.detach(port)
}

// TagListener replaces the tags of the listener on a port.
func (b *Balancer) TagListener(port int32, tags Tags) {
	defer b.cloud.lock()()
	b.listenerTags[port] = tags
}

// balancer is nil for a group that no listener forwards to.
func (p *pool) balancer() *Balancer {
	b := firstOf(p.cloud.balancers(), func(b *Balancer) bool { return slices.Contains(b.pools, p) })
	return b
}
