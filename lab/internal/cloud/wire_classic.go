package cloud

import "fmt"

var classicPaging = paging{token: "Marker", size: "PageSize", next: "NextMarker", usual: 400, largest: 400, endsWithEmptyToken: true}

func (c *Cloud) classicNamed(name string) (*Balancer, *apiError) {
	if b := c.classic[name]; b != nil {
		return b, nil
	}
	return nil, refuse("LoadBalancerNotFound", "There is no ACTIVE Load Balancer named '%s'", name)
}

func (c *Cloud) describeClassicBalancers(q query) (result, *apiError) {
	balancers, err := lookUp(q.list("LoadBalancerNames", ""), c.classicNamed)
	if err != nil {
		return nil, err
	}
	if len(balancers) == 0 {
		balancers = sortedByKey(c.classic)
	}
	balancers, next, err := page(c, q, classicPaging, balancers)
	return append(next, listOf("LoadBalancerDescriptions", balancers, classicDescription)), err
}

func classicDescription(b *Balancer) element {
	p := b.pools[0]
	checked := fmt.Sprintf("TCP:%d", p.check.Port)
	if p.check.Path != "" {
		checked = fmt.Sprintf("HTTP:%d%s", p.check.Port, p.check.Path)
	}
	return member(
		text("LoadBalancerName", b.name), text("DNSName", b.dnsName),
		text("Scheme", "internet-facing"), text("VPCId", VPC),
		textList("AvailabilityZones", b.cloud.zones()), textList("Subnets", b.cloud.subnets()),
		textList("SecurityGroups", b.securityGroups),
		listOf("ListenerDescriptions", b.listeners, func(l Listener) element {
			return member(node("PolicyNames"), node("Listener",
				text("Protocol", protocolName(l.HTTP)), text("LoadBalancerPort", l.Port),
				text("InstanceProtocol", protocolName(l.HTTP)), text("InstancePort", l.InstancePort),
			))
		}),
		node("HealthCheck",
			text("Target", checked), text("Interval", seconds(p.check.Interval)), text("Timeout", seconds(p.check.Timeout)),
			text("HealthyThreshold", p.check.HealthyThreshold), text("UnhealthyThreshold", p.check.UnhealthyThreshold),
		),
		p.instanceList(),
	)
}

func (p *pool) instanceList() element {
	listed := p.where(func(t *target) bool {
		return t.phase == registered || t.phase == draining && p.cloud.options.Unverified.ClassicListsDraining
	})
	return listOf("Instances", listed, func(t *target) element { return member(text("InstanceId", t.instance.id)) })
}

func (c *Cloud) describeClassicTags(q query) (result, *apiError) {
	names := q.list("LoadBalancerNames", "")
	if len(names) < 1 || len(names) > 20 {
		return nil, invalid("LoadBalancerNames must have from 1 to 20 members")
	}
	balancers, err := lookUp(names, c.classicNamed)
	return result{listOf("TagDescriptions", balancers, func(b *Balancer) element {
		return member(text("LoadBalancerName", b.name), b.tags.element())
	})}, err
}

func (c *Cloud) describeClassicAttributes(q query) (result, *apiError) {
	b, err := c.classicNamed(q.Get("LoadBalancerName"))
	if err != nil {
		return nil, err
	}
	p := b.pools[0]
	return result{node("LoadBalancerAttributes",
		node("ConnectionDraining", text("Enabled", p.drains), text("Timeout", seconds(p.drainingTime))),
		node("CrossZoneLoadBalancing", text("Enabled", b.crossZone)),
		node("ConnectionSettings", text("IdleTimeout", seconds(b.idleTimeout))),
	)}, nil
}

func (p *pool) remembers(t *target) bool {
	return t.phase != drained || p.cloud.now.Sub(t.since) < p.cloud.options.Unverified.ClassicMemory
}

// presentOrFormer finds an instance that the balancer has, or remembers having.
func (p *pool) presentOrFormer(id string) (*target, *apiError) {
	if t := p.find(id, 0); t != nil && p.remembers(t) {
		return t, nil
	}
	return nil, refuse("InvalidInstance", "Could not find EC2 instance %s.", id)
}

func (c *Cloud) describeInstanceHealth(q query) (result, *apiError) {
	b, err := c.classicNamed(q.Get("LoadBalancerName"))
	if err != nil {
		return nil, err
	}
	p := b.pools[0]
	targets, err := lookUp(q.list("Instances", ".InstanceId"), p.presentOrFormer)
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		targets = p.where(func(t *target) bool {
			omitted := t.instance.terminated && c.options.Unverified.ClassicOmitsTerminated
			return p.remembers(t) && !omitted
		})
	}
	return result{listOf("InstanceStates", targets, func(t *target) element {
		state, reason, description := p.instanceState(t)
		return member(text("InstanceId", t.instance.id), text("State", state), text("ReasonCode", reason), text("Description", description))
	})}, nil
}

func (p *pool) instanceState(t *target) (state, reason, description string) {
	const in, out = "InService", "OutOfService"
	switch {
	case t.phase == drained:
		reason = "Instance"
		if p.cloud.options.Unverified.ClassicDrainedReasonIsELB {
			reason = "ELB"
		}
		return out, reason, "Instance is not currently registered with the LoadBalancer."
	case t.phase == draining:
		return in, "N/A", "Instance deregistration currently in progress."
	case t.instance.terminated:
		return out, "Instance", "Instance is in terminated state."
	case t.health == Healthy:
		return in, "N/A", "N/A"
	case t.checks.passes > 0:
		return out, "Instance", "Instance has not passed the configured HealthyThreshold number of health checks consecutively."
	case t.health == Initial:
		return out, "ELB", "Instance registration is still in progress."
	default:
		return out, "Instance", "Instance has failed at least the UnhealthyThreshold number of health checks consecutively."
	}
}

func (c *Cloud) classicBatch(q query) (*pool, []string, *apiError) {
	b, err := c.classicNamed(q.Get("LoadBalancerName"))
	if err != nil {
		return nil, nil, err
	}
	ids := q.list("Instances", ".InstanceId")
	if len(ids) == 0 {
		return nil, nil, invalid("Instances must not be empty")
	}
	return b.pools[0], ids, nil
}

func (c *Cloud) registerInstances(q query) (result, *apiError) {
	p, ids, err := c.classicBatch(q)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if !c.running(id) {
			return nil, refuse("InvalidInstance", "EC2 instance %s is not in running state.", id)
		}
	}
	for _, id := range ids {
		p.register(c.instances[id], 0)
	}
	return result{p.instanceList()}, nil
}

func (c *Cloud) deregisterInstances(q query) (result, *apiError) {
	p, ids, err := c.classicBatch(q)
	if err != nil {
		return nil, err
	}
	targets, err := lookUp(ids, p.presentOrFormer)
	for _, t := range targets {
		p.deregister(t)
	}
	return result{p.instanceList()}, err
}
