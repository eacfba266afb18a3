package cloud

import (
	"slices"
	"strconv"
	"strings"
)

var v2Paging = paging{token: "Marker", size: "PageSize", next: "NextMarker", usual: 400, largest: 400}

var (
	errNoBalancer    = refuse("LoadBalancerNotFound", "One or more load balancers not found")
	errNoTargetGroup = refuse("TargetGroupNotFound", "One or more target groups not found")
)

type targetGroup struct {
	*pool
	// balancer is nil if no listener forwards to the group.
	balancer *Balancer
}

func (c *Cloud) targetGroups() []targetGroup {
	var groups []targetGroup
	for _, b := range sortedByKey(c.network) {
		for _, p := range b.pools {
			groups = append(groups, targetGroup{pool: p, balancer: b})
		}
	}
	for _, p := range c.unattached {
		groups = append(groups, targetGroup{pool: p})
	}
	return groups
}

func first[T any](items []T, missing *apiError, match func(T) bool) (T, *apiError) {
	if n := slices.IndexFunc(items, match); n >= 0 {
		return items[n], nil
	}
	var none T
	return none, missing
}

func (c *Cloud) networkNamed(name string) (*Balancer, *apiError) {
	return first(sortedByKey(c.network), errNoBalancer, func(b *Balancer) bool { return b.name == name })
}

func (c *Cloud) networkWithARN(arn string) (*Balancer, *apiError) {
	return first(sortedByKey(c.network), errNoBalancer, func(b *Balancer) bool { return b.arn == arn })
}

func (c *Cloud) targetGroupNamed(name string) (targetGroup, *apiError) {
	return first(c.targetGroups(), errNoTargetGroup, func(g targetGroup) bool { return g.name == name })
}

func (c *Cloud) targetGroupWithARN(arn string) (targetGroup, *apiError) {
	return first(c.targetGroups(), errNoTargetGroup, func(g targetGroup) bool { return g.arn == arn })
}

func (c *Cloud) describeNetworkBalancers(q query) (result, *apiError) {
	names, arns := q.list("Names", ""), q.list("LoadBalancerArns", "")
	balancers := sortedByKey(c.network)
	var err *apiError
	switch {
	case len(names) > 0 && len(arns) > 0:
		err = invalid("Load balancer names and load balancer ARNs cannot be specified at the same time")
	case len(arns) > 20:
		err = invalid("LoadBalancerArns must have at most 20 members")
	case len(arns) > 0:
		balancers, err = lookUp(arns, c.networkWithARN)
	case len(names) > 0:
		balancers, err = lookUp(names, c.networkNamed)
	}
	if err != nil {
		return nil, err
	}
	balancers, next, err := page(c, q, v2Paging, balancers)
	return append(next, listOf("LoadBalancers", balancers, networkDescription)), err
}

func protocolName(http bool) string {
	if http {
		return "HTTP"
	}
	return "TCP"
}

func networkDescription(b *Balancer) element {
	kind, addressType, scheme := "network", "ipv4", "internet-facing"
	if b.internal {
		scheme = "internal"
	}
	if b.application {
		kind = "application"
	}
	if slices.ContainsFunc(b.pools, func(p *pool) bool { return p.targetType == IPv6Targets }) {
		addressType = "dualstack"
	}
	return member(
		text("LoadBalancerArn", b.arn), text("LoadBalancerName", b.name), text("DNSName", b.dnsName),
		text("Type", kind), text("IpAddressType", addressType), text("EnablePrefixForIpv6SourceNat", "off"),
		text("Scheme", scheme), text("VpcId", VPC),
		node("State", text("Code", "active")), textList("SecurityGroups", b.securityGroups),
		listOf("AvailabilityZones", b.cloud.zones(), func(zone string) element { return member(text("ZoneName", zone), text("SubnetId", subnetOf(zone))) }),
	)
}

func (c *Cloud) describeNetworkTags(q query) (result, *apiError) {
	arns := q.list("ResourceArns", "")
	if len(arns) < 1 || len(arns) > 20 {
		return nil, invalid("ResourceArns must have from 1 to 20 members")
	}
	descriptions, err := lookUp(arns, func(arn string) (element, *apiError) {
		tags, err := c.tagsOf(arn)
		return member(text("ResourceArn", arn), tags.element()), err
	})
	return result{node("TagDescriptions", descriptions...)}, err
}

func (c *Cloud) tagsOf(arn string) (Tags, *apiError) {
	if strings.Contains(arn, ":targetgroup/") {
		g, err := c.targetGroupWithARN(arn)
		if err != nil {
			return nil, err
		}
		return g.tags, nil
	}
	if strings.Contains(arn, ":listener-rule/") {
		return nil, nil
	}
	if strings.Contains(arn, ":listener/") {
		b, port, err := c.listenerWithARN(arn)
		if err != nil {
			return nil, err
		}
		return b.listenerTags[port], nil
	}
	b, err := c.networkWithARN(arn)
	if err != nil {
		return nil, err
	}
	return b.tags, nil
}

func (c *Cloud) describeTargetGroups(q query) (result, *apiError) {
	names, arns, byBalancer := q.list("Names", ""), q.list("TargetGroupArns", ""), q.Has("LoadBalancerArn")
	groups := c.targetGroups()
	var err *apiError
	switch {
	case len(names) > 0 && len(arns) > 0, byBalancer && len(names)+len(arns) > 0:
		err = invalid("Only one of LoadBalancerArn, Names and TargetGroupArns can be specified")
	case len(arns) > 0:
		groups, err = lookUp(arns, c.targetGroupWithARN)
	case len(names) > 0:
		groups, err = lookUp(names, c.targetGroupNamed)
	case byBalancer:
		var b *Balancer
		b, err = c.networkWithARN(q.Get("LoadBalancerArn"))
		groups = slices.DeleteFunc(groups, func(g targetGroup) bool { return g.balancer != b })
	}
	if err != nil {
		return nil, err
	}
	groups, next, err := page(c, q, v2Paging, groups)
	return append(next, listOf("TargetGroups", groups, targetGroup.description)), err
}

func (g targetGroup) description() element {
	checkPort := "traffic-port"
	if g.check.Port != 0 {
		checkPort = strconv.Itoa(int(g.check.Port))
	}
	balancers := node("LoadBalancerArns")
	if g.balancer != nil {
		balancers = node("LoadBalancerArns", text("member", g.balancer.arn))
	}
	fields := []element{
		text("TargetGroupArn", g.arn), text("TargetGroupName", g.name), text("TargetType", g.targetType.String()),
		text("IpAddressType", g.targetType.family()), text("Protocol", protocolName(g.http)), text("Port", g.port), text("VpcId", VPC),
		balancers,
		text("HealthCheckEnabled", true), text("HealthCheckPort", checkPort),
		text("HealthCheckIntervalSeconds", seconds(g.check.Interval)), text("HealthCheckTimeoutSeconds", seconds(g.check.Timeout)),
		text("HealthyThresholdCount", g.check.HealthyThreshold), text("UnhealthyThresholdCount", g.check.UnhealthyThreshold),
	}
	if g.check.Path == "" {
		return member(append(fields, text("HealthCheckProtocol", "TCP"))...)
	}
	passing := "200-399"
	if g.http {
		passing = "200"
	}
	return member(append(fields,
		text("HealthCheckProtocol", "HTTP"), text("HealthCheckPath", g.check.Path), node("Matcher", text("HttpCode", passing)),
	)...)
}
