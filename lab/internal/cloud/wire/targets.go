package wire

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

// targetGroup is one with its targets, present and former.
type targetGroup struct {
	model.PoolInfo
	targets []model.TargetInfo
}

func (g targetGroup) find(named model.Target) *model.TargetInfo {
	if n := slices.IndexFunc(g.targets, func(t model.TargetInfo) bool { return t.Target == named }); n >= 0 {
		return &g.targets[n]
	}
	return nil
}

func (g targetGroup) holds(named model.Target) bool {
	t := g.find(named)
	return t != nil && !t.Left
}

// targetBatch reads the targets that a call names. They need not be members.
func (s *Server) targetBatch(q query) (g targetGroup, batch []model.Target, err *apiError) {
	if g.PoolInfo, err = s.targetGroupWithARN(q.Get("TargetGroupArn")); err != nil {
		return g, nil, err
	}
	g.targets = g.Targets()
	for n, id := range q.list("Targets", ".Id") {
		t, key := model.Target{ID: id, Port: g.Port}, memberKey("Targets", n+1)
		if g.TargetType() != model.InstanceTargets {
			if err := g.CheckAddress(id); err != nil {
				return g, nil, invalid("%v", err)
			}
			t.ID = netip.MustParseAddr(id).String()
		} else if q.Has(key + ".AvailabilityZone") {
			return g, nil, invalid("An Availability Zone cannot be specified for a target of type instance")
		}
		if q.Has(key + ".Port") {
			if t.Port, err = parsePort(q.Get(key + ".Port")); err != nil {
				return g, nil, err
			}
		}
		batch = append(batch, t)
	}
	return g, batch, nil
}

// changeTargets applies change to a batch, unless check refuses one of its targets.
func (s *Server) changeTargets(q query, check func(targetGroup, model.Target) *apiError, change func(model.TargetGroup, ...model.Target)) (result, *apiError) {
	g, batch, err := s.targetBatch(q)
	if err != nil {
		return nil, err
	}
	if len(batch) == 0 {
		return nil, invalid("Targets must not be empty")
	}
	batch = slices.DeleteFunc(batch, func(t model.Target) bool {
		refusal := check(g, t)
		err = cmp.Or(err, refusal)
		return refusal != nil
	})
	if err == nil || s.options.Unverified.PartialBatches {
		change(g.TargetGroup, batch...)
	}
	return nil, err
}

func (s *Server) registerTargets(q query) (result, *apiError) {
	return s.changeTargets(q, s.checkRunning, model.TargetGroup.RegisterAnew)
}

func (s *Server) deregisterTargets(q query) (result, *apiError) {
	return s.changeTargets(q, s.checkNotVanished, model.TargetGroup.DeregisterAnew)
}

func errNoInstance(id string) *apiError {
	return refuse("InvalidTarget", "The following instances do not exist: '%s'", id)
}

func (s *Server) checkRunning(g targetGroup, t model.Target) *apiError {
	if g.TargetType() != model.InstanceTargets {
		return nil
	}
	switch i, found := s.cloud.DescribeInstance(t.ID); {
	case !found:
		return errNoInstance(t.ID)
	case i.Terminated:
		return refuse("InvalidTarget", "The following targets are not in a running state and cannot be registered: '%s'", t.ID)
	}
	return nil
}

func (s *Server) checkNotVanished(g targetGroup, t model.Target) *apiError {
	if g.holds(t) || s.checkRunning(g, t) == nil || s.options.Unverified.VanishedTargetsAreValid {
		return nil
	}
	return errNoInstance(t.ID)
}

func (s *Server) describeTargetHealth(q query) (result, *apiError) {
	g, batch, err := s.targetBatch(q)
	if err != nil {
		return nil, err
	}
	for _, named := range batch {
		if err := s.checkNotVanished(g, named); err != nil {
			return nil, err
		}
		sameInstance := func(t model.TargetInfo) bool { return t.ID == named.ID && !t.Left }
		if s.options.Unverified.WrongPortIsInvalid && !g.holds(named) && slices.ContainsFunc(g.targets, sameInstance) {
			return nil, refuse("InvalidTarget", "The following targets are not registered on port %d: '%s'", named.Port, named.ID)
		}
	}
	if len(batch) == 0 {
		for _, t := range g.targets {
			if !t.Left || s.options.Unverified.ListsDrainedTargets {
				batch = append(batch, t.Target)
			}
		}
	}
	return result{listOf("TargetHealthDescriptions", batch, func(named model.Target) element {
		fields, t := []element{text("Id", named.ID), text("Port", named.Port)}, g.find(named)
		// An instance target has no zone: the cloud controller sends this element back to deregister it.
		if g.TargetType() != model.InstanceTargets {
			fields = append(fields, text("AvailabilityZone", g.ZoneOf(named.ID)))
		}
		return member(node("Target", fields...), override(t), text("HealthCheckPort", cmp.Or(g.Check.Port, named.Port)), g.health(t))
	})}, nil
}

// override tells of a zonal shift, which leaves a target's health as it is.
func override(t *model.TargetInfo) element {
	state, reason, description := "no_override", "NoOverride", "No override is currently active on target"
	switch {
	case t == nil:
	case t.Shift == model.ShiftedByBalancer:
		state, reason, description = "zonal_shift_active", "ZonalShiftActive", "Zonal shift is active in target Availability Zone"
	case t.Shift == model.ShiftedByDNS:
		state, reason, description = "zonal_shift_delegated_to_dns", "ZonalShiftDelegatedToDns", "The zonal shift is left to DNS"
	}
	return node("AdministrativeOverride", text("State", state), text("Reason", "AdministrativeOverride."+reason), text("Description", description))
}

func (g targetGroup) health(t *model.TargetInfo) element {
	health := func(state, reason, description string) element {
		return node("TargetHealth", text("State", state), text("Reason", reason), text("Description", description))
	}
	switch {
	case t == nil || t.Left:
		return health("unused", "Target.NotRegistered", "Target is not registered to the target group")
	case t.Leaving:
		return health("draining", "Target.DeregistrationInProgress", "Target deregistration is in progress")
	case g.BalancerARN == "":
		return health("unused", "Target.NotInUse", "Target group is not configured to receive traffic from the load balancer")
	case t.Terminated:
		return health("unused", "Target.InvalidState", "Target is in the terminated state")
	case t.Health == model.Healthy:
		return node("TargetHealth", text("State", "healthy"))
	case t.KeepsFlows:
		return health("unhealthy.draining", "Target.FailedHealthChecks", "Health checks failed")
	case t.Health == model.Unhealthy:
		return health("unhealthy", "Target.FailedHealthChecks", "Health checks failed")
	case t.Checked:
		return health("initial", "Elb.InitialHealthChecking", "Initial health checks in progress")
	default:
		return health("initial", "Elb.RegistrationInProgress", "Target registration is in progress")
	}
}
