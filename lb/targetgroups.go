package lb

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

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
	arn := aws.ToString(group.TargetGroupArn)
	set, err := g.attributes(ctx, arn)
	if err != nil {
		return Balancer{}, false, err
	}
	crossZone := set[crossZoneAttribute]
	b = Balancer{
		Ref:        v1alpha1.BalancerRef{Kind: v1alpha1.KindALB, ID: arn},
		TargetType: string(group.TargetType), Ports: []int32{aws.ToInt32(group.Port)},
		CrossZoneOff: crossZone == "false", ProxyProtocol: set["proxy_protocol_v2.enabled"] == "true",
		FailOpenBelow: set.failOpenBelow(), Traffic: groupTraffic(group, set),
	}
	b.CheckSeconds = aws.ToInt32(group.HealthCheckIntervalSeconds)
	b.HealthyChecks = aws.ToInt32(group.HealthyThresholdCount)
	b.UnhealthyAfterSeconds = b.CheckSeconds * aws.ToInt32(group.UnhealthyThresholdCount)
	if b.DrainingSeconds, err = set.delay(); err != nil {
		return Balancer{}, false, fmt.Errorf("read the deregistration delay of %s: %w", arn, err)
	}
	if group.Protocol == types.ProtocolEnumHttp || group.Protocol == types.ProtocolEnumHttps ||
		group.TargetType == types.TargetTypeEnumLambda {
		return b, false, nil
	}
	b.Ref.Kind, b.ResetsUnhealthy = v1alpha1.KindNLB, set.unhealthy().Resets()
	b.Attributes.Group = model.GroupAttributes{
		TCP: group.Protocol == types.ProtocolEnumTcp || group.Protocol == types.ProtocolEnumTls, Unhealthy: set.unhealthy(),
	}
	return b, len(group.LoadBalancerArns) > 0 && crossZone != "false" && crossZone != "true", nil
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
		if members[target] = groupHealth(*d.TargetHealth); members[target] == v1alpha1.HealthHealthy && shifted(d) {
			members[target] = healthyButShifted
		}
		g.details.note(arn, target, *d.Target)
	}
	g.details.forgetOld()
	return members, nil
}

func shifted(d types.TargetHealthDescription) bool {
	override := d.AdministrativeOverride
	return override != nil && (override.State == types.TargetAdministrativeOverrideStateEnumZonalShiftActive ||
		override.State == types.TargetAdministrativeOverrideStateEnumZonalShiftDelegatedToDns)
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
