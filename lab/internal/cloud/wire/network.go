package wire

import (
	"slices"
	"strconv"
	"strings"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

var v2Paging = paging{token: "Marker", size: "PageSize", next: "NextMarker", usual: 400, largest: 400}

var (
	errNoBalancer    = refuse("LoadBalancerNotFound", "One or more load balancers not found")
	errNoTargetGroup = refuse("TargetGroupNotFound", "One or more target groups not found")
)

func (s *Server) networkNamed(name string) (model.BalancerInfo, *apiError) {
	return first(s.cloud.DescribeNetwork(), errNoBalancer, func(b model.BalancerInfo) bool { return b.Name() == name })
}

func (s *Server) networkWithARN(arn string) (model.BalancerInfo, *apiError) {
	return first(s.cloud.DescribeNetwork(), errNoBalancer, func(b model.BalancerInfo) bool { return b.ARN == arn })
}

func (s *Server) targetGroupNamed(name string) (model.PoolInfo, *apiError) {
	return first(s.cloud.DescribeTargetGroups(), errNoTargetGroup, func(g model.PoolInfo) bool { return g.Name == name })
}

func (s *Server) targetGroupWithARN(arn string) (model.PoolInfo, *apiError) {
	return first(s.cloud.DescribeTargetGroups(), errNoTargetGroup, func(g model.PoolInfo) bool { return g.ARN() == arn })
}

func (s *Server) describeNetworkBalancers(q query) (result, *apiError) {
	names, arns := q.list("Names", ""), q.list("LoadBalancerArns", "")
	balancers := s.cloud.DescribeNetwork()
	var err *apiError
	switch {
	case len(names) > 0 && len(arns) > 0:
		err = invalid("Load balancer names and load balancer ARNs cannot be specified at the same time")
	case len(arns) > 20:
		err = invalid("LoadBalancerArns must have at most 20 members")
	case len(arns) > 0:
		balancers, err = lookUp(arns, s.networkWithARN)
	case len(names) > 0:
		balancers, err = lookUp(names, s.networkNamed)
	}
	if err != nil {
		return nil, err
	}
	balancers, next, err := page(s, q, v2Paging, balancers)
	return append(next, listOf("LoadBalancers", balancers, s.networkDescription)), err
}

func protocolName(http bool) string {
	if http {
		return "HTTP"
	}
	return "TCP"
}

func (s *Server) networkDescription(b model.BalancerInfo) element {
	kind, addressType, scheme := "network", "ipv4", "internet-facing"
	if b.Internal {
		scheme = "internal"
	}
	if b.Application {
		kind = "application"
	}
	if slices.ContainsFunc(b.Pools, func(p model.PoolInfo) bool { return p.TargetType() == model.IPv6Targets }) {
		addressType = "dualstack"
	}
	return member(
		text("LoadBalancerArn", b.ARN), text("LoadBalancerName", b.Name()), text("DNSName", b.DNSName()),
		text("Type", kind), text("IpAddressType", addressType), text("EnablePrefixForIpv6SourceNat", "off"),
		text("Scheme", scheme), text("VpcId", model.VPC),
		node("State", text("Code", "active")), textList("SecurityGroups", b.SecurityGroups),
		listOf("AvailabilityZones", s.cloud.Zones(), func(zone string) element {
			return member(text("ZoneName", zone), text("SubnetId", model.SubnetOf(zone)))
		}),
	)
}

func (s *Server) describeNetworkTags(q query) (result, *apiError) {
	arns := q.list("ResourceArns", "")
	if len(arns) < 1 || len(arns) > 20 {
		return nil, invalid("ResourceArns must have from 1 to 20 members")
	}
	descriptions, err := lookUp(arns, func(arn string) (element, *apiError) {
		tags, err := s.tagsOf(arn)
		return member(text("ResourceArn", arn), tagList(tags)), err
	})
	return result{node("TagDescriptions", descriptions...)}, err
}

func (s *Server) tagsOf(arn string) (model.Tags, *apiError) {
	if strings.Contains(arn, ":targetgroup/") {
		g, err := s.targetGroupWithARN(arn)
		if err != nil {
			return nil, err
		}
		return g.Tags, nil
	}
	if strings.Contains(arn, ":listener-rule/") {
		return nil, nil
	}
	if strings.Contains(arn, ":listener/") {
		b, port, err := s.listenerWithARN(arn)
		if err != nil {
			return nil, err
		}
		return b.ListenerTags[port], nil
	}
	b, err := s.networkWithARN(arn)
	if err != nil {
		return nil, err
	}
	return b.Tags, nil
}

func (s *Server) describeTargetGroups(q query) (result, *apiError) {
	names, arns, byBalancer := q.list("Names", ""), q.list("TargetGroupArns", ""), q.Has("LoadBalancerArn")
	groups := s.cloud.DescribeTargetGroups()
	var err *apiError
	switch {
	case len(names) > 0 && len(arns) > 0, byBalancer && len(names)+len(arns) > 0:
		err = invalid("Only one of LoadBalancerArn, Names and TargetGroupArns can be specified")
	case len(arns) > 0:
		groups, err = lookUp(arns, s.targetGroupWithARN)
	case len(names) > 0:
		groups, err = lookUp(names, s.targetGroupNamed)
	case byBalancer:
		var b model.BalancerInfo
		b, err = s.networkWithARN(q.Get("LoadBalancerArn"))
		groups = slices.DeleteFunc(groups, func(g model.PoolInfo) bool { return g.BalancerARN != b.ARN })
	}
	if err != nil {
		return nil, err
	}
	groups, next, err := page(s, q, v2Paging, groups)
	return append(next, listOf("TargetGroups", groups, groupDescription)), err
}

func groupDescription(g model.PoolInfo) element {
	checkPort := "traffic-port"
	if g.Check.Port != 0 {
		checkPort = strconv.Itoa(int(g.Check.Port))
	}
	balancers := node("LoadBalancerArns")
	if g.BalancerARN != "" {
		balancers = node("LoadBalancerArns", text("member", g.BalancerARN))
	}
	fields := []element{
		text("TargetGroupArn", g.ARN()), text("TargetGroupName", g.Name), text("TargetType", g.TargetType().String()),
		text("IpAddressType", g.TargetType().Family()), text("Protocol", protocolName(g.HTTP)), text("Port", g.Port), text("VpcId", model.VPC),
		balancers,
		text("HealthCheckEnabled", true), text("HealthCheckPort", checkPort),
		text("HealthCheckIntervalSeconds", seconds(g.Check.Interval)), text("HealthCheckTimeoutSeconds", seconds(g.Check.Timeout)),
		text("HealthyThresholdCount", g.Check.HealthyThreshold), text("UnhealthyThresholdCount", g.Check.UnhealthyThreshold),
	}
	if g.Check.Path == "" {
		return member(append(fields, text("HealthCheckProtocol", "TCP"))...)
	}
	passing := "200-399"
	if g.HTTP {
		passing = "200"
	}
	return member(append(fields,
		text("HealthCheckProtocol", "HTTP"), text("HealthCheckPath", g.Check.Path), node("Matcher", text("HttpCode", passing)),
	)...)
}
