package lb

import (
	"context"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// targetGroups drives the target groups of NLBs and ALBs.
type targetGroups struct{ api *elbv2.Client }

func (g targetGroups) list(ctx context.Context) ([]frontEnd, error) {
	var found []frontEnd
	for pages := elbv2.NewDescribeLoadBalancersPaginator(g.api, &elbv2.DescribeLoadBalancersInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, classify(err)
		}
		if page.LoadBalancers == nil {
			return nil, errEmptyReply
		}
		for _, b := range page.LoadBalancers {
			kind := v1alpha1.KindNLB
			if b.Type == types.LoadBalancerTypeEnumApplication {
				kind = v1alpha1.KindALB
			}
			found = append(found, frontEnd{kind: kind, id: aws.ToString(b.LoadBalancerArn), hostname: aws.ToString(b.DNSName)})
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
	var found []Balancer
	for pages := elbv2.NewDescribeTargetGroupsPaginator(g.api, &elbv2.DescribeTargetGroupsInput{LoadBalancerArn: &front.id}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, classify(err)
		}
		if page.TargetGroups == nil {
			return nil, errEmptyReply
		}
		for _, group := range page.TargetGroups {
			b, err := g.describe(ctx, front.kind, group)
			if err != nil {
				return nil, err
			}
			found = append(found, b)
		}
	}
	return found, nil
}

func (g targetGroups) describe(ctx context.Context, kind v1alpha1.BalancerKind, group types.TargetGroup) (Balancer, error) {
	reply, err := g.api.DescribeTargetGroupAttributes(ctx, &elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: group.TargetGroupArn})
	if err != nil {
		return Balancer{}, classify(err)
	}
	if reply.Attributes == nil {
		return Balancer{}, errEmptyReply
	}
	// These are AWS's defaults, for an attribute that it does not list.
	b := Balancer{
		Ref:             v1alpha1.BalancerRef{Kind: kind, ID: aws.ToString(group.TargetGroupArn)},
		TargetType:      string(group.TargetType),
		DrainingSeconds: 300,
		ResetsUnhealthy: kind == v1alpha1.KindNLB,
	}
	for _, attribute := range reply.Attributes {
		switch value := aws.ToString(attribute.Value); aws.ToString(attribute.Key) {
		case "deregistration_delay.timeout_seconds":
			seconds, err := strconv.ParseInt(value, 10, 32)
			if err != nil {
				return Balancer{}, fmt.Errorf("read the deregistration delay of %s: %w", b.Ref.ID, err)
			}
			b.DrainingSeconds = int32(seconds)
		case "target_health_state.unhealthy.connection_termination.enabled":
			b.ResetsUnhealthy = value != "false"
		}
	}
	return b, nil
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
		members[v1alpha1.Target{ID: aws.ToString(d.Target.Id), Port: aws.ToInt32(d.Target.Port)}] = groupHealth(*d.TargetHealth)
	}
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
	_, err := g.api.RegisterTargets(ctx, &elbv2.RegisterTargetsInput{TargetGroupArn: &arn, Targets: descriptions(targets)})
	return classify(err)
}

func (g targetGroups) deregister(ctx context.Context, arn string, targets []v1alpha1.Target) error {
	_, err := g.api.DeregisterTargets(ctx, &elbv2.DeregisterTargetsInput{TargetGroupArn: &arn, Targets: descriptions(targets)})
	return classify(err)
}

func descriptions(targets []v1alpha1.Target) []types.TargetDescription {
	list := make([]types.TargetDescription, len(targets))
	for i, target := range targets {
		list[i] = types.TargetDescription{Id: &target.ID, Port: &target.Port}
	}
	return list
}
