package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"
)

// Balancer is a Classic Load Balancer, or an NLB or ALB with its target groups.
type Balancer struct {
	cloud       *Cloud
	name        string
	arn         string // empty on a Classic balancer
	application bool
	dnsName     string
	tags        Tags
	listeners   []Listener
	// pools has one for a Classic balancer, and on the others one for each listener, in their order.
	pools   []*pool
	sockets map[int32]net.Listener

	// life ends when the balancer is deleted.
	life context.Context
	end  context.CancelFunc

	crossZone bool
	// heldUntil is how long some client keeps each zone's address.
	heldUntil map[string]time.Time
	turn      int
	losses    map[lossKey]Loss

	securityGroups []string
	// idleTimeout ends the spare connections of a Classic balancer.
	idleTimeout time.Duration

	// These are only reported: they change nothing in the traffic.
	internal     bool
	listenerTags map[int32]Tags
}

// CreateClassic creates a Classic Load Balancer with no instances.
func (c *Cloud) CreateClassic(spec ClassicSpec) (*Balancer, error) {
	defer c.lock()()
	b := c.newClassic(spec)
	p := b.pools[0]
	err := errors.Join(
		checkNameAndListeners(spec.Name, spec.Listeners),
		p.validate(p.check),
		checkSeconds("draining timeout", p.drainingTime, 1, 3600),
	)
	if err == nil {
		err = b.open(c.classic)
	}
	if err != nil {
		return nil, fmt.Errorf("create Classic balancer %q: %w", spec.Name, err)
	}
	return b, nil
}

// CreateNetwork creates an NLB with empty target groups.
func (c *Cloud) CreateNetwork(spec NetworkSpec) (*Balancer, error) {
	defer c.lock()()
	b := c.newNetwork(spec)
	err := checkNameAndListeners(spec.Name, spec.Listeners)
	if err == nil {
		p := b.pools[0]
		err = errors.Join(p.validate(p.check), checkSeconds("deregistration delay", p.drainingTime, 0, 3600))
	}
	if err == nil {
		err = b.open(c.network)
	}
	if err != nil {
		return nil, fmt.Errorf("create NLB %q: %w", spec.Name, err)
	}
	return b, nil
}

// BalancerSpec describes an NLB or ALB, to which Forward adds listeners.
type BalancerSpec struct {
	Name           string
	Tags           Tags
	Application    bool
	Internal       bool
	SecurityGroups []string
}

// CreateBalancer creates an NLB or ALB with no listener.
func (c *Cloud) CreateBalancer(spec BalancerSpec) (*Balancer, error) {
	defer c.lock()()
	b := c.newBalancer(spec)
	err := errBadName
	if balancerName.MatchString(spec.Name) {
		err = b.open(c.network)
	}
	if err != nil {
		return nil, fmt.Errorf("create balancer %q: %w", spec.Name, err)
	}
	return b, nil
}

// AddForeign adds n Classic balancers, NLBs with a target group, and Auto Scaling
// groups that belong to someone else. They are listed first and carry no traffic.
func (c *Cloud) AddForeign(n int) {
	defer c.lock()()
	tags, listeners := Tags{"team": "other"}, []Listener{{Port: 80, InstancePort: 8080}}
	for range n {
		name := "0-other-" + randomHex(10)
		c.classic[name] = c.newClassic(ClassicSpec{Name: name, Tags: tags, Listeners: listeners})
		c.network[name] = c.newNetwork(NetworkSpec{Name: name, Tags: tags, Listeners: listeners})
		c.groups[name] = c.newGroup(name, tags)
	}
}

func (c *Cloud) newClassic(spec ClassicSpec) *Balancer {
	b := &Balancer{
		cloud: c, name: spec.Name, tags: maps.Clone(spec.Tags), listeners: slices.Clone(spec.Listeners),
		dnsName:     fmt.Sprintf("%s-%s.%s.elb.amazonaws.com", spec.Name, randomHex(10), Region),
		idleTimeout: defaultIdleTimeout, securityGroups: spec.SecurityGroups,
	}
	p := &pool{
		cloud: c, classic: true, name: spec.Name, label: spec.Name,
		check:    spec.HealthCheck.withDefaults(),
		lag:      c.options.ClassicLag,
		settings: settings{cutsAfterDrain: true, leavesDNS: threshold{count: 1}},
	}
	p.setDraining(spec.Draining, cmp.Or(spec.DrainingTimeout, defaultDrainingTime))
	if len(spec.Listeners) > 0 {
		p.check.Port = cmp.Or(p.check.Port, spec.Listeners[0].InstancePort)
	}
	b.pools = []*pool{p}
	return b
}

func (c *Cloud) newBalancer(spec BalancerSpec) *Balancer {
	id := randomHex(16)
	kind, dnsName := "net", fmt.Sprintf("%s-%s.elb.%s.amazonaws.com", spec.Name, id, Region)
	if spec.Application {
		kind, dnsName = "app", fmt.Sprintf("%s-%s.%s.elb.amazonaws.com", spec.Name, randomHex(10), Region)
	}
	return &Balancer{
		cloud: c, name: spec.Name, tags: maps.Clone(spec.Tags), application: spec.Application, crossZone: spec.Application,
		arn: fmt.Sprintf("%sloadbalancer/%s/%s/%s", BalancingARN, kind, spec.Name, id), dnsName: dnsName, listenerTags: map[int32]Tags{},
		internal: spec.Internal, securityGroups: spec.SecurityGroups,
	}
}

func (c *Cloud) newNetwork(spec NetworkSpec) *Balancer {
	b := c.newBalancer(BalancerSpec{Name: spec.Name, Tags: spec.Tags})
	b.listeners = slices.Clone(spec.Listeners)
	for _, l := range spec.Listeners {
		b.pools = append(b.pools, b.groupFor(l, spec))
	}
	return b
}

func (b *Balancer) groupFor(l Listener, spec NetworkSpec) *pool {
	p := b.cloud.newTargetGroup(fmt.Sprintf("k8s-%.8s-%d-%s", b.name, l.Port, randomHex(10)), l.InstancePort, false, spec)
	p.label = b.label(l.Port)
	return p
}

func (b *Balancer) label(port int32) string { return fmt.Sprintf("%s:%d", b.name, port) }

func (c *Cloud) newTargetGroup(name string, port int32, http bool, spec NetworkSpec) *pool {
	p := &pool{
		arn:   fmt.Sprintf("%stargetgroup/%s/%s", BalancingARN, name, randomHex(16)),
		cloud: c, name: name, label: name, port: port, http: http, created: c.now, tags: maps.Clone(spec.Tags),
		check: spec.HealthCheck.withDefaults(), lag: c.options.NetworkLag, drains: true, settings: usualSettings,
	}
	p.drainingTime = durationOr(spec.DeregistrationDelay, defaultDrainingTime)
	p.cutsAfterDrain, p.cutsUnhealthy = spec.ConnectionTermination, !spec.KeepUnhealthyConnections
	if http {
		p.lag, p.cutsAfterDrain, p.cutsUnhealthy = c.options.ApplicationLag, true, false
		p.check.Path = cmp.Or(p.check.Path, "/")
	}
	p.takeGroupAttributes()
	return p
}

// open needs the lock.
func (b *Balancer) open(registry map[string]*Balancer) error {
	if registry[b.name] != nil {
		return errors.New("the name is taken")
	}
	b.sockets, b.heldUntil, b.losses = map[int32]net.Listener{}, map[string]time.Time{}, map[lossKey]Loss{}
	b.life, b.end = context.WithCancel(b.cloud.ctx)
	for _, l := range b.listeners {
		err := fmt.Errorf("port %d has two listeners", l.Port)
		if b.sockets[l.Port] == nil {
			err = b.listen(l.Port)
		}
		if err != nil {
			b.shutDown()
			return err
		}
	}
	registry[b.name] = b
	return nil
}

// Delete removes the balancer and its target groups, and resets its connections.
func (b *Balancer) Delete() {
	defer b.cloud.lock()()
	b.remove()
}

func (b *Balancer) remove() {
	same := func(_ string, other *Balancer) bool { return other == b }
	maps.DeleteFunc(b.cloud.classic, same)
	maps.DeleteFunc(b.cloud.network, same)
	b.shutDown()
}

func (b *Balancer) shutDown() {
	if b.end != nil {
		b.end()
	}
	for _, socket := range b.sockets {
		_ = socket.Close()
	}
	for _, p := range b.pools {
		p.cutFlows()
		p.targets = nil
	}
}

// BalancerAt returns the balancer with that DNS name, or nil.
func (c *Cloud) BalancerAt(dnsName string) *Balancer {
	defer c.lock()()
	b := firstOf(c.balancers(), func(b *Balancer) bool { return b.dnsName == dnsName })
	return b
}

// Name is the balancer's name in AWS.
func (b *Balancer) Name() string { return b.name }

// DNSName looks like the real one, but does not resolve: see Addr.
func (b *Balancer) DNSName() string { return b.dnsName }

// Addr is the loopback host:port behind a listener's port, or "" if there is no such listener.
func (b *Balancer) Addr(port int32) string {
	defer b.cloud.lock()()
	if socket := b.sockets[port]; socket != nil {
		return socket.Addr().String()
	}
	return ""
}

// TargetGroupARNs has one ARN per listener of an NLB, in their order.
func (b *Balancer) TargetGroupARNs() []string {
	defer b.cloud.lock()()
	var arns []string
	for _, p := range b.pools {
		if !p.classic {
			arns = append(arns, p.arn)
		}
	}
	return arns
}
