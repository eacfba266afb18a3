package wire

import (
	"fmt"
	"slices"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

var classicPaging = paging{token: "Marker", size: "PageSize", next: "NextMarker", usual: 400, largest: 400, endsWithEmptyToken: true}

func (s *Server) classicNamed(name string) (model.BalancerInfo, *apiError) {
	missing := refuse("LoadBalancerNotFound", "There is no ACTIVE Load Balancer named '%s'", name)
	return first(s.cloud.DescribeClassic(), missing, func(b model.BalancerInfo) bool { return b.Name() == name })
}

func (s *Server) describeClassicBalancers(q query) (result, *apiError) {
	balancers, err := lookUp(q.list("LoadBalancerNames", ""), s.classicNamed)
	if err != nil {
		return nil, err
	}
	if len(balancers) == 0 {
		balancers = s.cloud.DescribeClassic()
	}
	balancers, next, err := page(s, q, classicPaging, balancers)
	return append(next, listOf("LoadBalancerDescriptions", balancers, s.classicDescription)), err
}

func (s *Server) classicDescription(b model.BalancerInfo) element {
	p := b.Pools[0]
	checked := fmt.Sprintf("TCP:%d", p.Check.Port)
	if p.Check.Path != "" {
		checked = fmt.Sprintf("HTTP:%d%s", p.Check.Port, p.Check.Path)
	}
	return member(
		text("LoadBalancerName", b.Name()), text("DNSName", b.DNSName()),
		text("Scheme", "internet-facing"), text("VPCId", model.VPC),
		textList("AvailabilityZones", s.cloud.Zones()), textList("Subnets", s.subnets()),
		textList("SecurityGroups", b.SecurityGroups),
		listOf("ListenerDescriptions", b.Listeners, func(l model.Listener) element {
			return member(node("PolicyNames"), node("Listener",
				text("Protocol", protocolName(l.HTTP)), text("LoadBalancerPort", l.Port),
				text("InstanceProtocol", protocolName(l.HTTP)), text("InstancePort", l.InstancePort),
			))
		}),
		node("HealthCheck",
			text("Target", checked), text("Interval", seconds(p.Check.Interval)), text("Timeout", seconds(p.Check.Timeout)),
			text("HealthyThreshold", p.Check.HealthyThreshold), text("UnhealthyThreshold", p.Check.UnhealthyThreshold),
		),
		s.classicInstances(p),
	)
}

func (s *Server) classicInstances(p model.PoolInfo) element {
	listed := slices.DeleteFunc(p.Targets(), func(t model.TargetInfo) bool {
		return t.Left || t.Leaving && !s.options.Unverified.ClassicListsDraining
	})
	return listOf("Instances", listed, func(t model.TargetInfo) element { return member(text("InstanceId", t.ID)) })
}

func (s *Server) describeClassicTags(q query) (result, *apiError) {
	names := q.list("LoadBalancerNames", "")
	if len(names) < 1 || len(names) > 20 {
		return nil, invalid("LoadBalancerNames must have from 1 to 20 members")
	}
	balancers, err := lookUp(names, s.classicNamed)
	return result{listOf("TagDescriptions", balancers, func(b model.BalancerInfo) element {
		return member(text("LoadBalancerName", b.Name()), tagList(b.Tags))
	})}, err
}

func (s *Server) describeClassicAttributes(q query) (result, *apiError) {
	b, err := s.classicNamed(q.Get("LoadBalancerName"))
	if err != nil {
		return nil, err
	}
	p := b.Pools[0]
	return result{node("LoadBalancerAttributes",
		node("ConnectionDraining", text("Enabled", p.Drains), text("Timeout", seconds(p.DrainingTime))),
		node("CrossZoneLoadBalancing", text("Enabled", b.CrossZone)),
		node("ConnectionSettings", text("IdleTimeout", seconds(b.IdleTimeout))),
	)}, nil
}

// remembered lists the instances that the balancer has, or remembers having.
func remembered(p model.PoolInfo) []model.TargetInfo {
	return slices.DeleteFunc(p.Targets(), func(t model.TargetInfo) bool { return t.Forgotten })
}

func among(targets []model.TargetInfo) func(id string) (model.TargetInfo, *apiError) {
	return func(id string) (model.TargetInfo, *apiError) {
		return first(targets, refuse("InvalidInstance", "Could not find EC2 instance %s.", id), func(t model.TargetInfo) bool { return t.ID == id })
	}
}

func (s *Server) describeInstanceHealth(q query) (result, *apiError) {
	b, err := s.classicNamed(q.Get("LoadBalancerName"))
	if err != nil {
		return nil, err
	}
	all := remembered(b.Pools[0])
	targets, err := lookUp(q.list("Instances", ".InstanceId"), among(all))
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		targets = slices.DeleteFunc(all, func(t model.TargetInfo) bool { return t.Terminated && s.options.Unverified.ClassicOmitsTerminated })
	}
	return result{listOf("InstanceStates", targets, func(t model.TargetInfo) element {
		state, reason, description := s.instanceState(t)
		return member(text("InstanceId", t.ID), text("State", state), text("ReasonCode", reason), text("Description", description))
	})}, nil
}

func (s *Server) instanceState(t model.TargetInfo) (state, reason, description string) {
	const in, out = "InService", "OutOfService"
	switch {
	case t.Left:
		reason = "Instance"
		if s.options.Unverified.ClassicDrainedReasonIsELB {
			reason = "ELB"
		}
		return out, reason, "Instance is not currently registered with the LoadBalancer."
	case t.Leaving:
		return in, "N/A", "Instance deregistration currently in progress."
	case t.Terminated:
		return out, "Instance", "Instance is in terminated state."
	case t.Health == model.Healthy:
		return in, "N/A", "N/A"
	case t.Passing:
		return out, "Instance", "Instance has not passed the configured HealthyThreshold number of health checks consecutively."
	case t.Health == model.Initial:
		return out, "ELB", "Instance registration is still in progress."
	default:
		return out, "Instance", "Instance has failed at least the UnhealthyThreshold number of health checks consecutively."
	}
}

func (s *Server) classicBatch(q query) (model.PoolInfo, []string, *apiError) {
	b, err := s.classicNamed(q.Get("LoadBalancerName"))
	if err != nil {
		return model.PoolInfo{}, nil, err
	}
	ids := q.list("Instances", ".InstanceId")
	if len(ids) == 0 {
		return model.PoolInfo{}, nil, invalid("Instances must not be empty")
	}
	return b.Pools[0], ids, nil
}

func (s *Server) registerInstances(q query) (result, *apiError) {
	p, ids, err := s.classicBatch(q)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if i, found := s.cloud.DescribeInstance(id); !found || i.Terminated {
			return nil, refuse("InvalidInstance", "EC2 instance %s is not in running state.", id)
		}
	}
	for _, id := range ids {
		_ = p.Register(model.Target{ID: id}) // fails only for one that has ended since
	}
	return result{s.classicInstances(p)}, nil
}

func (s *Server) deregisterInstances(q query) (result, *apiError) {
	p, ids, err := s.classicBatch(q)
	if err != nil {
		return nil, err
	}
	targets, err := lookUp(ids, among(remembered(p)))
	for _, t := range targets {
		p.Deregister(t.Target)
	}
	return result{s.classicInstances(p)}, err
}
