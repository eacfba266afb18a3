package wire

import (
	"cmp"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

const crossZoneAttribute = "load_balancing.cross_zone.enabled"

var errProtocol = invalid("The stand-in forwards only TCP on an NLB, and HTTP on an ALB")

func (s *Server) createNetworkBalancer(q query) (result, *apiError) {
	name := q.Get("Name")
	if refusal := s.checkSubnets(append(q.list("Subnets", ""), q.list("SubnetMappings", ".SubnetId")...)); refusal != nil {
		return nil, refusal
	}
	kind, securityGroups := cmp.Or(q.Get("Type"), "application"), q.list("SecurityGroups", "")
	if _, refusal := lookUp(securityGroups, s.securityGroupWithID); refusal != nil {
		return nil, refuse("InvalidSecurityGroup", "%s", refusal.Message)
	}
	if kind != "network" && kind != "application" || !model.ValidName(name) {
		return nil, invalid("The stand-in needs the type network or application, and a name of at most 32 letters, digits and inner hyphens")
	}
	b, err := s.cloud.CreateBalancer(model.BalancerSpec{
		Name: name, Tags: q.tags("Tags"), Application: kind == "application", Internal: q.Get("Scheme") == "internal", SecurityGroups: securityGroups,
	})
	if err != nil {
		return nil, refuse("DuplicateLoadBalancerName", "A load balancer with the same name '%s' exists", name)
	}
	return result{node("LoadBalancers", s.networkDescription(b.Describe()))}, nil
}

// deleteNetworkBalancer leaves the target groups, and succeeds for a balancer that is not there.
func (s *Server) deleteNetworkBalancer(q query) (result, *apiError) {
	if b, missing := s.networkWithARN(q.Get("LoadBalancerArn")); missing == nil {
		for _, l := range b.Listeners {
			b.Detach(l.Port)
		}
		b.Delete()
	}
	return nil, nil
}

func (s *Server) describeNetworkAttributes(q query) (result, *apiError) {
	b, err := s.networkWithARN(q.Get("LoadBalancerArn"))
	if err != nil {
		return nil, err
	}
	return result{node("Attributes", attribute(crossZoneAttribute, b.CrossZone), attribute("access_logs.s3.enabled", false))}, nil
}

func (s *Server) modifyNetworkAttributes(q query) (result, *apiError) {
	b, err := s.networkWithARN(q.Get("LoadBalancerArn"))
	if err != nil {
		return nil, err
	}
	for key, value := range q.tags("Attributes") {
		if key != crossZoneAttribute || b.Application && value != "true" {
			return nil, invalid("The stand-in cannot change %s", key)
		}
		b.SetCrossZone(value == "true")
	}
	return s.describeNetworkAttributes(q)
}

func (s *Server) createTargetGroup(q query) (result, *apiError) {
	name := q.Get("Name")
	port, err := parsePort(q.Get("Port"))
	http, targetType := q.Get("Protocol") == "HTTP", model.InstanceTargets
	if q.Get("TargetType") == "ip" {
		targetType = model.IPv4Targets
		if q.Get("IpAddressType") == "ipv6" {
			targetType = model.IPv6Targets
		}
	}
	switch _, missing := s.targetGroupNamed(name); {
	case err != nil:
		return nil, err
	case q.Get("Protocol") != protocolName(http):
		return nil, errProtocol
	case cmp.Or(q.Get("TargetType"), "instance") != targetType.String() || !model.ValidName(name):
		return nil, invalid("The stand-in needs the target type instance or ip, and a name of at most 32 letters, digits and inner hyphens")
	case missing == nil:
		return nil, refuse("DuplicateTargetGroupName", "A target group with the same name '%s' exists", name)
	}
	check := model.HealthCheck{Interval: 30 * time.Second, Timeout: 10 * time.Second, HealthyThreshold: 5, UnhealthyThreshold: 2}
	if http {
		check.Timeout = 5 * time.Second
	} else if q.Get("HealthCheckProtocol") == "HTTP" {
		check.Timeout = 6 * time.Second
	}
	g, failure := s.cloud.CreateTargetGroup(model.GroupSpec{Name: name, Tags: q.tags("Tags"), Port: port, HTTP: http, TargetType: targetType, HealthCheck: check})
	if failure != nil {
		return nil, invalid("%v", failure)
	}
	reply, err := s.changeCheck(g.ARN(), q)
	if err != nil {
		g.Delete()
	}
	return reply, err
}

func (s *Server) modifyTargetGroup(q query) (result, *apiError) {
	return s.changeCheck(q.Get("TargetGroupArn"), q)
}

// changeCheck keeps whatever the call leaves out.
func (s *Server) changeCheck(arn string, q query) (result, *apiError) {
	g, refusal := s.targetGroupWithARN(arn)
	if refusal != nil {
		return nil, refusal
	}
	check := &g.Check
	switch protocol := strings.ToUpper(q.Get("HealthCheckProtocol")); {
	case protocol == "TCP":
		check.Path = ""
	case protocol == "HTTP", protocol == "" && check.Path != "":
		check.Path = cmp.Or(q.Get("HealthCheckPath"), check.Path, "/")
	case protocol != "":
		return nil, invalid("The stand-in checks only TCP and HTTP")
	}
	if port := q.Get("HealthCheckPort"); port == "traffic-port" {
		check.Port = 0
	} else if port != "" {
		if check.Port, refusal = parsePort(port); refusal != nil {
			return nil, refusal
		}
	}
	check.Interval, check.Timeout = q.duration("HealthCheckIntervalSeconds", check.Interval), q.duration("HealthCheckTimeoutSeconds", check.Timeout)
	check.HealthyThreshold = q.number("HealthyThresholdCount", check.HealthyThreshold)
	check.UnhealthyThreshold = q.number("UnhealthyThresholdCount", check.UnhealthyThreshold)
	if err := g.SetExactHealthCheck(g.Check); err != nil {
		return nil, invalid("%v", err)
	}
	return result{node("TargetGroups", groupDescription(g))}, nil
}

// deleteTargetGroup succeeds for a group that is not there.
func (s *Server) deleteTargetGroup(q query) (result, *apiError) {
	g, missing := s.targetGroupWithARN(q.Get("TargetGroupArn"))
	if g.BalancerARN != "" {
		return nil, refuse("ResourceInUse", "Target group '%s' is currently in use by a listener or a rule", g.ARN())
	}
	if missing == nil {
		g.Delete()
	}
	return nil, nil
}
