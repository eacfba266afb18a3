package cloud

import (
	"cmp"
	"net/netip"
	"slices"
)

// address names a target in a call. It need not be a member.
type address struct {
	id   string
	port int32
}

func (c *Cloud) targetBatch(q query) (*pool, []address, *apiError) {
	g, err := c.targetGroupWithARN(q.Get("TargetGroupArn"))
	if err != nil {
		return nil, nil, err
	}
	var batch []address
	for n, id := range q.list("Targets", ".Id") {
		a, key := address{id: id, port: g.port}, memberKey("Targets", n+1)
		if g.targetType != InstanceTargets {
			if err := g.checkAddress(id); err != nil {
				return nil, nil, err
			}
			a.id = netip.MustParseAddr(id).String()
		} else if q.Has(key + ".AvailabilityZone") {
			return nil, nil, invalid("An Availability Zone cannot be specified for a target of type instance")
		}
		if q.Has(key + ".Port") {
			if a.port, err = parsePort(q.Get(key + ".Port")); err != nil {
				return nil, nil, err
			}
		}
		batch = append(batch, a)
	}
	return g.pool, batch, nil
}

// changeTargets applies change to a batch, unless check refuses one of its targets.
func (c *Cloud) changeTargets(q query, check func(*pool, address) *apiError, change func(*pool, address)) (result, *apiError) {
	p, batch, err := c.targetBatch(q)
	if err != nil {
		return nil, err
	}
	if len(batch) == 0 {
		return nil, invalid("Targets must not be empty")
	}
	batch = slices.DeleteFunc(batch, func(a address) bool {
		refusal := check(p, a)
		err = cmp.Or(err, refusal)
		return refusal != nil
	})
	if err == nil || c.options.Unverified.PartialBatches {
		for _, a := range batch {
			change(p, a)
		}
	}
	return nil, err
}

func (c *Cloud) registerTargets(q query) (result, *apiError) {
	return c.changeTargets(q, (*pool).checkRunning, func(p *pool, a address) {
		t := p.find(a.id, a.port)
		if t != nil && t.phase == registered && !c.options.Unverified.RepeatedRegistrationIsIgnored {
			p.startLag(t)
			p.startOver(t)
			p.announce(t, "was registered twice, and starts over in")
		}
		p.register(p.host(a.id), a.port)
	})
}

func (c *Cloud) deregisterTargets(q query) (result, *apiError) {
	return c.changeTargets(q, (*pool).checkNotVanished, func(p *pool, a address) {
		t := p.find(a.id, a.port)
		if t == nil {
			return
		}
		if t.phase == draining && !c.options.Unverified.RepeatedDeregistrationIsIgnored {
			t.since = c.now
			p.announce(t, "was deregistered twice, and drains anew from")
		}
		p.deregister(t)
	})
}

func errNoInstance(id string) *apiError {
	return refuse("InvalidTarget", "The following instances do not exist: '%s'", id)
}

func (p *pool) checkRunning(a address) *apiError {
	if p.targetType != InstanceTargets {
		return p.checkAddress(a.id)
	}
	i := p.cloud.instances[a.id]
	if i == nil {
		return errNoInstance(a.id)
	}
	if i.terminated {
		return refuse("InvalidTarget", "The following targets are not in a running state and cannot be registered: '%s'", a.id)
	}
	return nil
}

func (p *pool) checkNotVanished(a address) *apiError {
	if p.targetType != InstanceTargets || p.holds(a) || p.cloud.running(a.id) || p.cloud.options.Unverified.VanishedTargetsAreValid {
		return nil
	}
	return errNoInstance(a.id)
}

func (p *pool) holds(a address) bool {
	t := p.find(a.id, a.port)
	return t != nil && t.phase != drained
}

func (c *Cloud) describeTargetHealth(q query) (result, *apiError) {
	p, batch, err := c.targetBatch(q)
	if err != nil {
		return nil, err
	}
	for _, a := range batch {
		if err := p.checkNotVanished(a); err != nil {
			return nil, err
		}
		sameInstance := func(t *target) bool { return t.instance.id == a.id && t.phase != drained }
		if c.options.Unverified.WrongPortIsInvalid && !p.holds(a) && slices.ContainsFunc(p.targets, sameInstance) {
			return nil, refuse("InvalidTarget", "The following targets are not registered on port %d: '%s'", a.port, a.id)
		}
	}
	if len(batch) == 0 {
		for _, t := range p.targets {
			if t.phase != drained || c.options.Unverified.ListsDrainedTargets {
				batch = append(batch, address{id: t.instance.id, port: t.port})
			}
		}
	}
	return result{listOf("TargetHealthDescriptions", batch, func(a address) element {
		named := []element{text("Id", a.id), text("Port", a.port)}
		// An instance target has no zone: the cloud controller sends this element back to deregister it.
		if p.targetType != InstanceTargets {
			named = append(named, text("AvailabilityZone", p.host(a.id).zone))
		}
		return member(
			node("Target", named...), p.override(p.find(a.id, a.port)),
			text("HealthCheckPort", cmp.Or(p.check.Port, a.port)),
			p.targetHealth(p.find(a.id, a.port)),
		)
	})}, nil
}

// override tells of a zonal shift, which leaves a target's health as it is.
func (p *pool) override(t *target) element {
	state, reason, description := "no_override", "NoOverride", "No override is currently active on target"
	switch b := p.balancer(); {
	case t == nil || b == nil || t.instance.zone != p.cloud.shifted:
	case b.reachOf(p, t.instance.zone) == "":
		state, reason, description = "zonal_shift_active", "ZonalShiftActive", "Zonal shift is active in target Availability Zone"
	default:
		state, reason, description = "zonal_shift_delegated_to_dns", "ZonalShiftDelegatedToDns", "The zonal shift is left to DNS"
	}
	return node("AdministrativeOverride", text("State", state), text("Reason", "AdministrativeOverride."+reason), text("Description", description))
}

func (p *pool) targetHealth(t *target) element {
	health := func(state, reason, description string) element {
		return node("TargetHealth", text("State", state), text("Reason", reason), text("Description", description))
	}
	switch {
	case t == nil || t.phase == drained:
		return health("unused", "Target.NotRegistered", "Target is not registered to the target group")
	case t.phase == draining:
		return health("draining", "Target.DeregistrationInProgress", "Target deregistration is in progress")
	case p.unattached():
		return health("unused", "Target.NotInUse", "Target group is not configured to receive traffic from the load balancer")
	case t.instance.terminated:
		return health("unused", "Target.InvalidState", "Target is in the terminated state")
	case t.health == Healthy:
		return node("TargetHealth", text("State", "healthy"))
	case !t.flowsEnd.IsZero():
		return health("unhealthy.draining", "Target.FailedHealthChecks", "Health checks failed")
	case t.health == Unhealthy:
		return health("unhealthy", "Target.FailedHealthChecks", "Health checks failed")
	case t.checks.running || t.checks.failures > 0:
		return health("initial", "Elb.InitialHealthChecking", "Initial health checks in progress")
	default:
		return health("initial", "Elb.RegistrationInProgress", "Target registration is in progress")
	}
}
