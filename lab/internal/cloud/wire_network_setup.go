package cloud

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

var errProtocol = invalid("The stand-in forwards only TCP on an NLB, and HTTP on an ALB")

func (c *Cloud) createNetworkBalancer(q query) (result, *apiError) {
	name := q.Get("Name")
	if refusal := c.checkSubnets(append(q.list("Subnets", ""), q.list("SubnetMappings", ".SubnetId")...)); refusal != nil {
		return nil, refusal
	}
	kind, securityGroups := cmp.Or(q.Get("Type"), "application"), q.list("SecurityGroups", "")
	if _, refusal := lookUp(securityGroups, c.securityGroupWithID); refusal != nil {
		return nil, refuse("InvalidSecurityGroup", "%s", refusal.Message)
	}
	if kind != "network" && kind != "application" || !balancerName.MatchString(name) {
		return nil, invalid("The stand-in needs the type network or application, and a name of at most 32 letters, digits and inner hyphens")
	}
	b := c.newBalancer(BalancerSpec{Name: name, Tags: q.tags("Tags"), Application: kind == "application"})
	b.securityGroups = securityGroups
	if err := b.open(c.network); err != nil {
		return nil, refuse("DuplicateLoadBalancerName", "A load balancer with the same name '%s' exists", name)
	}
	return result{node("LoadBalancers", networkDescription(b))}, nil
}

// deleteNetworkBalancer leaves the target groups, and succeeds for a balancer that is not there.
func (c *Cloud) deleteNetworkBalancer(q query) (result, *apiError) {
	if b, missing := c.networkWithARN(q.Get("LoadBalancerArn")); missing == nil {
		for _, l := range slices.Clone(b.listeners) {
			b.detach(l.Port)
		}
		b.remove()
	}
	return nil, nil
}

func (c *Cloud) describeNetworkAttributes(q query) (result, *apiError) {
	b, err := c.networkWithARN(q.Get("LoadBalancerArn"))
	if err != nil {
		return nil, err
	}
	return result{node("Attributes", attribute(crossZoneAttribute, b.crossZone), attribute("access_logs.s3.enabled", false))}, nil
}

func (c *Cloud) modifyNetworkAttributes(q query) (result, *apiError) {
	b, err := c.networkWithARN(q.Get("LoadBalancerArn"))
	if err != nil {
		return nil, err
	}
	for key, value := range q.tags("Attributes") {
		if key != crossZoneAttribute || b.application && value != "true" {
			return nil, invalid("The stand-in cannot change %s", key)
		}
		b.crossZone = value == "true"
	}
	return c.describeNetworkAttributes(q)
}

func (c *Cloud) createTargetGroup(q query) (result, *apiError) {
	name := q.Get("Name")
	port, err := parsePort(q.Get("Port"))
	http, targetType := q.Get("Protocol") == "HTTP", InstanceTargets
	if q.Get("TargetType") == "ip" {
		targetType = IPv4Targets
		if q.Get("IpAddressType") == "ipv6" {
			targetType = IPv6Targets
		}
	}
	switch _, missing := c.targetGroupNamed(name); {
	case err != nil:
		return nil, err
	case q.Get("Protocol") != protocolName(http):
		return nil, errProtocol
	case cmp.Or(q.Get("TargetType"), "instance") != targetType.String() || !balancerName.MatchString(name):
		return nil, invalid("The stand-in needs the target type instance or ip, and a name of at most 32 letters, digits and inner hyphens")
	case missing == nil:
		return nil, refuse("DuplicateTargetGroupName", "A target group with the same name '%s' exists", name)
	}
	check := HealthCheck{Interval: 30 * time.Second, Timeout: 10 * time.Second, HealthyThreshold: 5, UnhealthyThreshold: 2}
	if http {
		check.Timeout = 5 * time.Second
	} else if q.Get("HealthCheckProtocol") == "HTTP" {
		check.Timeout = 6 * time.Second
	}
	p := c.groupFromSpec(GroupSpec{Name: name, Tags: q.tags("Tags"), Port: port, HTTP: http, TargetType: targetType, HealthCheck: check})
	if err := p.changeCheck(q); err != nil {
		return nil, err
	}
	c.unattached = append(c.unattached, p)
	return result{node("TargetGroups", targetGroup{pool: p}.description())}, nil
}

func (c *Cloud) modifyTargetGroup(q query) (result, *apiError) {
	g, err := c.targetGroupWithARN(q.Get("TargetGroupArn"))
	if err != nil {
		return nil, err
	}
	if err := g.changeCheck(q); err != nil {
		return nil, err
	}
	return result{node("TargetGroups", g.description())}, nil
}

// changeCheck keeps whatever the call leaves out.
func (p *pool) changeCheck(q query) (refusal *apiError) {
	check := p.check
	switch protocol := strings.ToUpper(q.Get("HealthCheckProtocol")); {
	case protocol == "TCP":
		check.Path = ""
	case protocol == "HTTP", protocol == "" && check.Path != "":
		check.Path = cmp.Or(q.Get("HealthCheckPath"), check.Path, "/")
	case protocol != "":
		return invalid("The stand-in checks only TCP and HTTP")
	}
	if port := q.Get("HealthCheckPort"); port == "traffic-port" {
		check.Port = 0
	} else if port != "" {
		if check.Port, refusal = parsePort(port); refusal != nil {
			return refusal
		}
	}
	check.Interval, check.Timeout = q.duration("HealthCheckIntervalSeconds", check.Interval), q.duration("HealthCheckTimeoutSeconds", check.Timeout)
	check.HealthyThreshold = q.number("HealthyThresholdCount", check.HealthyThreshold)
	check.UnhealthyThreshold = q.number("UnhealthyThresholdCount", check.UnhealthyThreshold)
	if err := p.validate(check); err != nil {
		return invalid("%v", err)
	}
	p.check = check
	return nil
}

// deleteTargetGroup succeeds for a group that is not there.
func (c *Cloud) deleteTargetGroup(q query) (result, *apiError) {
	g, _ := c.targetGroupWithARN(q.Get("TargetGroupArn"))
	if g.balancer != nil {
		return nil, refuse("ResourceInUse", "Target group '%s' is currently in use by a listener or a rule", g.arn)
	}
	c.unattached = slices.DeleteFunc(c.unattached, func(p *pool) bool { return p == g.pool })
	return nil, nil
}
