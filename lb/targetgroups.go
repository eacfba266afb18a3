package lb

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

const crossZoneAttribute = "load_balancing.cross_zone.enabled"

// targetGroups drives the target groups of NLBs and ALBs.
type targetGroups struct {
	api     *elbv2.Client
	details *details
}

func (g targetGroups) list(ctx context.Context) ([]frontEnd, error) {
	var found []frontEnd
	for pages := elbv2.NewDescribeLoadBalancersPaginator(g.api,
		&elbv2.DescribeLoadBalancersInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, classify(err)
		}
		if page.LoadBalancers == nil {
			return nil, errEmptyReply
		}
		for _, b := range page.LoadBalancers {
			found = append(found, frontEnd{id: aws.ToString(b.LoadBalancerArn), hostname: aws.ToString(b.DNSName)})
		}
	}
	return found, nil
}

func (g targetGroups) tags(ctx context.Context, arn string) ([]tag, error) {
	reply, err := g.api.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: []string{arn}})
	if err != nil {
		return nil, classify(err)
	}
	if reply.TagDescriptions == nil {
		return nil, errEmptyReply
	}
	var tags []tag
	for _, description := range reply.TagDescriptions {
		for _, t := range description.Tags {
			tags = append(tags, tag{aws.ToString(t.Key), aws.ToString(t.Value)})
		}
	}
	return tags, nil
}

func (g targetGroups) balancers(ctx context.Context, front frontEnd) ([]Balancer, error) {
	return g.matching(ctx, &elbv2.DescribeTargetGroupsInput{LoadBalancerArn: &front.id})
}

func (g targetGroups) named(ctx context.Context, arn string) ([]Balancer, error) {
	return g.matching(ctx, &elbv2.DescribeTargetGroupsInput{TargetGroupArns: []string{arn}})
}

// matching takes a filter whose groups all belong to one load balancer, or to none.
func (g targetGroups) matching(ctx context.Context, filter *elbv2.DescribeTargetGroupsInput) ([]Balancer, error) {
	var groups []types.TargetGroup
	for pages := elbv2.NewDescribeTargetGroupsPaginator(g.api, filter); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, classify(err)
		}
		if page.TargetGroups == nil {
			return nil, errEmptyReply
		}
		groups = append(groups, page.TargetGroups...)
	}
	return g.describeAll(ctx, groups)
}

// describeAll takes the groups of one load balancer, and asks at most once what they inherit from it.
func (g targetGroups) describeAll(ctx context.Context, groups []types.TargetGroup) (found []Balancer, _ error) {
	var inherited *bool
	for _, group := range groups {
		b, inherits, err := g.describe(ctx, group)
		if err == nil && inherits && inherited == nil {
			inherited = new(bool)
			*inherited, err = g.crossZoneOff(ctx, group.LoadBalancerArns[0])
		}
		if err != nil {
			return nil, err
		}
		if inherits {
			b.CrossZoneOff = *inherited
		}
		found = append(found, b)
	}
	return found, nil
}

// describe also reports whether the group takes its cross-zone setting from an NLB. An ALB's is always on.
func (g targetGroups) describe(ctx context.Context, group types.TargetGroup) (b Balancer, inherits bool, err error) {
	reply, err := g.api.DescribeTargetGroupAttributes(ctx,
		&elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: group.TargetGroupArn})
	if err != nil {
		return Balancer{}, false, classify(err)
	}
	if reply.Attributes == nil {
		return Balancer{}, false, errEmptyReply
	}
	kind := v1alpha1.KindNLB
	if group.Protocol == types.ProtocolEnumHttp || group.Protocol == types.ProtocolEnumHttps ||
		group.TargetType == types.TargetTypeEnumLambda {
		kind = v1alpha1.KindALB
	}
	// These are AWS's defaults, for an attribute that it does not list.
	b = Balancer{
		Ref:             v1alpha1.BalancerRef{Kind: kind, ID: aws.ToString(group.TargetGroupArn)},
		TargetType:      string(group.TargetType),
		Ports:           []int32{aws.ToInt32(group.Port)},
		DrainingSeconds: 300,
		ResetsUnhealthy: kind == v1alpha1.KindNLB,
	}
	b.UnhealthyAfterSeconds = aws.ToInt32(group.HealthCheckIntervalSeconds) * aws.ToInt32(group.UnhealthyThresholdCount)
	inherits = kind == v1alpha1.KindNLB && len(group.LoadBalancerArns) > 0
	for _, attribute := range reply.Attributes {
		switch value := aws.ToString(attribute.Value); aws.ToString(attribute.Key) {
		case "deregistration_delay.timeout_seconds":
			seconds, err := strconv.ParseInt(value, 10, 32)
			if err != nil {
				return Balancer{}, false, fmt.Errorf("read the deregistration delay of %s: %w", b.Ref.ID, err)
			}
			b.DrainingSeconds = int32(seconds)
		case "target_health_state.unhealthy.connection_termination.enabled":
			b.ResetsUnhealthy = value != "false"
		case "proxy_protocol_v2.enabled":
			b.ProxyProtocol = value == "true"
		case crossZoneAttribute:
			b.CrossZoneOff, inherits = value == "false", inherits && value != "false" && value != "true"
		}
	}
	return b, inherits, nil
}

func (g targetGroups) crossZoneOff(ctx context.Context, nlb string) (bool, error) {
	reply, err := g.api.DescribeLoadBalancerAttributes(ctx,
		&elbv2.DescribeLoadBalancerAttributesInput{LoadBalancerArn: &nlb})
	if err != nil {
		return false, classify(err)
	}
	if reply.Attributes == nil {
		return false, errEmptyReply
	}
	return !slices.ContainsFunc(reply.Attributes, func(a types.LoadBalancerAttribute) bool {
		return aws.ToString(a.Key) == crossZoneAttribute && aws.ToString(a.Value) == "true"
	}), nil
}

func (g targetGroups) health(ctx context.Context, arn string) (map[v1alpha1.Target]v1alpha1.Health, error) {
	reply, err := g.api.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &arn})
	if err != nil {
		return nil, classify(err)
	}
	if reply.TargetHealthDescriptions == nil {
		return nil, errEmptyReply
	}
	members := make(map[v1alpha1.Target]v1alpha1.Health, len(reply.TargetHealthDescriptions))
	for _, d := range reply.TargetHealthDescriptions {
		if d.Target == nil || d.TargetHealth == nil {
			return nil, errEmptyReply
		}
		// The port is the one that AWS reports: deregistering any other succeeds and changes nothing.
		target := v1alpha1.Target{ID: v1alpha1.CanonicalID(aws.ToString(d.Target.Id)), Port: aws.ToInt32(d.Target.Port)}
		members[target] = groupHealth(*d.TargetHealth)
		g.details.note(arn, target, *d.Target)
	}
	g.details.forgetOld()
	return members, nil
}

func groupHealth(health types.TargetHealth) v1alpha1.Health {
	switch health.State {
	case types.TargetHealthStateEnumHealthy:
		return v1alpha1.HealthHealthy
	case types.TargetHealthStateEnumInitial:
		return v1alpha1.HealthInitial
	case types.TargetHealthStateEnumDraining:
		return v1alpha1.HealthDraining
	case types.TargetHealthStateEnumUnhealthy, types.TargetHealthStateEnumUnhealthyDraining:
		return v1alpha1.HealthUnhealthy
	case types.TargetHealthStateEnumUnused:
		// Every other kind of unused is still registered.
		if health.Reason == types.TargetHealthReasonEnumNotRegistered {
			return v1alpha1.HealthGone
		}
		return v1alpha1.HealthUnhealthy
	default:
		return v1alpha1.HealthUnknown
	}
}

func (g targetGroups) register(ctx context.Context, arn string, targets []v1alpha1.Target) error {
	_, err := g.api.RegisterTargets(ctx, &elbv2.RegisterTargetsInput{
		TargetGroupArn: &arn, Targets: g.details.describe(arn, targets),
	})
	return classify(err)
}

func (g targetGroups) deregister(ctx context.Context, arn string, targets []v1alpha1.Target) error {
	_, err := g.api.DeregisterTargets(ctx, &elbv2.DeregisterTargetsInput{
		TargetGroupArn: &arn, Targets: g.details.describe(arn, targets),
	})
	return classify(err)
}
