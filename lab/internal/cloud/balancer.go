package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
)

// Balancer is a Classic Load Balancer, or an NLB with its target groups.
type Balancer struct {
	cloud     *Cloud
	name      string
	arn       string // NLB only
	dnsName   string
	tags      Tags
	listeners []Listener
	pools     []*pool
	sockets   map[int32]net.Listener
}

// CreateClassic creates a Classic Load Balancer with no instances.
func (c *Cloud) CreateClassic(spec ClassicSpec) (*Balancer, error) {
	b := c.newClassic(spec)
	p := b.pools[0]
	err := errors.Join(
		checkNameAndListeners(spec.Name, spec.Listeners),
		p.check.validate(min(60, seconds(p.check.Interval)-1)),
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
	b := c.newNetwork(spec)
	err := checkNameAndListeners(spec.Name, spec.Listeners)
	if err == nil {
		p := b.pools[0]
		err = errors.Join(p.check.validate(120), checkSeconds("deregistration delay", p.drainingTime, 0, 3600))
	}
	if err == nil {
		err = b.open(c.network)
	}
	if err != nil {
		return nil, fmt.Errorf("create NLB %q: %w", spec.Name, err)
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
		dnsName: fmt.Sprintf("%s-%s.%s.elb.amazonaws.com", spec.Name, randomHex(10), Region),
	}
	p := &pool{
		cloud: c, classic: true, name: spec.Name, label: spec.Name,
		check:          spec.HealthCheck.withDefaults(),
		lag:            c.options.ClassicLag,
		drains:         spec.Draining,
		drainingTime:   cmp.Or(spec.DrainingTimeout, defaultDrainingTime),
		cutsAfterDrain: true,
		cutsUnhealthy:  !spec.Draining,
	}
	if len(spec.Listeners) > 0 {
		p.check.Port = cmp.Or(p.check.Port, spec.Listeners[0].InstancePort)
	}
	b.pools = []*pool{p}
	return b
}

func (c *Cloud) newNetwork(spec NetworkSpec) *Balancer {
	id := randomHex(16)
	b := &Balancer{
		cloud: c, name: spec.Name, tags: maps.Clone(spec.Tags), listeners: slices.Clone(spec.Listeners),
		arn:     fmt.Sprintf("%sloadbalancer/net/%s/%s", balancingARN, spec.Name, id),
		dnsName: fmt.Sprintf("%s-%s.elb.%s.amazonaws.com", spec.Name, id, Region),
	}
	for _, l := range spec.Listeners {
		name := fmt.Sprintf("k8s-%.8s-%d-%s", spec.Name, l.Port, randomHex(10))
		b.pools = append(b.pools, &pool{
			cloud: c, name: name, label: fmt.Sprintf("%s:%d", spec.Name, l.Port),
			arn:            fmt.Sprintf("%stargetgroup/%s/%s", balancingARN, name, randomHex(16)),
			port:           l.InstancePort,
			tags:           maps.Clone(spec.Tags),
			check:          spec.HealthCheck.withDefaults(),
			lag:            c.options.NetworkLag,
			drains:         true,
			drainingTime:   durationOr(spec.DeregistrationDelay, defaultDrainingTime),
			cutsAfterDrain: spec.ConnectionTermination,
			cutsUnhealthy:  !spec.KeepUnhealthyConnections,
		})
	}
	return b
}

func (b *Balancer) open(registry map[string]*Balancer) error {
	c := b.cloud
	defer c.lock()()
	if c.ctx.Err() != nil {
		return net.ErrClosed
	}
	if registry[b.name] != nil {
		return errors.New("the name is taken")
	}
	b.sockets = map[int32]net.Listener{}
	for n, l := range b.listeners {
		if b.sockets[l.Port] != nil {
			b.shutDown()
			return fmt.Errorf("port %d has two listeners", l.Port)
		}
		socket, err := listenOnLoopback(c.ctx)
		if err != nil {
			b.shutDown()
			return err
		}
		b.sockets[l.Port] = socket
		p := b.pools[min(n, len(b.pools)-1)] // Classic listeners share one pool
		c.workers.Go(func() { p.accept(socket, l.InstancePort) })
	}
	registry[b.name] = b
	return nil
}

// Delete removes the balancer and its target groups, and resets its connections.
func (b *Balancer) Delete() {
	defer b.cloud.lock()()
	same := func(_ string, other *Balancer) bool { return other == b }
	maps.DeleteFunc(b.cloud.classic, same)
	maps.DeleteFunc(b.cloud.network, same)
	b.shutDown()
}

func (b *Balancer) shutDown() {
	for _, socket := range b.sockets {
		_ = socket.Close()
	}
	for _, p := range b.pools {
		for _, t := range p.targets {
			t.cutFlows()
		}
		p.targets = nil
	}
}

// Name is the balancer's name in AWS.
func (b *Balancer) Name() string { return b.name }

// DNSName looks like the real one, but does not resolve: see Addr.
func (b *Balancer) DNSName() string { return b.dnsName }

// Addr is the loopback host:port behind a listener's port, or "" if there is no such listener.
func (b *Balancer) Addr(port int32) string {
	if socket := b.sockets[port]; socket != nil {
		return socket.Addr().String()
	}
	return ""
}

// TargetGroupARNs has one ARN per listener of an NLB, in their order.
func (b *Balancer) TargetGroupARNs() []string {
	var arns []string
	for _, p := range b.pools {
		if !p.classic {
			arns = append(arns, p.arn)
		}
	}
	return arns
}
