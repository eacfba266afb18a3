package lb

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// classic drives Classic Load Balancers.
type classic struct{ api *elb.Client }

func (c classic) list(ctx context.Context) ([]frontEnd, error) {
	var found []frontEnd
	for pages := elb.NewDescribeLoadBalancersPaginator(c.api, &elb.DescribeLoadBalancersInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, classify(err)
		}
		if page.LoadBalancerDescriptions == nil {
			return nil, errEmptyReply
		}
		for _, b := range page.LoadBalancerDescriptions {
			found = append(found, classicFront(b))
		}
	}
	return found, nil
}

func classicFront(b types.LoadBalancerDescription) frontEnd {
	front := frontEnd{id: aws.ToString(b.LoadBalancerName), hostname: aws.ToString(b.DNSName)}
	front.traffic = classicTraffic(b)
	if check := b.HealthCheck; check != nil {
		front.checkSeconds = aws.ToInt32(check.Interval)
		front.healthyChecks = aws.ToInt32(check.HealthyThreshold)
		front.unhealthyChecks = aws.ToInt32(check.UnhealthyThreshold)
	}
	return front
}

func (c classic) named(ctx context.Context, name string) ([]Balancer, error) {
	reply, err := c.api.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerNames: []string{name}})
	if err != nil {
		return nil, classify(err)
	}
	if len(reply.LoadBalancerDescriptions) == 0 {
		return nil, errEmptyReply
	}
	return c.balancers(ctx, classicFront(reply.LoadBalancerDescriptions[0]))
}

func (c classic) tags(ctx context.Context, name string) ([]tag, error) {
	reply, err := c.api.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: []string{name}})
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

func (c classic) balancers(ctx context.Context, front frontEnd) ([]Balancer, error) {
	reply, err := c.api.DescribeLoadBalancerAttributes(ctx,
		&elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: &front.id})
	if err != nil {
		return nil, classify(err)
	}
	if reply.LoadBalancerAttributes == nil {
		return nil, errEmptyReply
	}
	b := Balancer{
		Ref: v1alpha1.BalancerRef{Kind: v1alpha1.KindCLB, ID: front.id}, TargetType: v1alpha1.TargetTypeInstance,
		Ports: front.traffic.Ports, Traffic: &front.traffic, CheckSeconds: front.checkSeconds,
		HealthyChecks: front.healthyChecks, UnhealthyAfterSeconds: front.checkSeconds * front.unhealthyChecks,
	}
	crossZone := reply.LoadBalancerAttributes.CrossZoneLoadBalancing
	b.CrossZoneOff = crossZone == nil || !crossZone.Enabled
	// AWS reports a timeout even where draining is off.
	if draining := reply.LoadBalancerAttributes.ConnectionDraining; draining != nil && draining.Enabled {
		b.DrainingSeconds = aws.ToInt32(draining.Timeout)
	} else {
		b.ResetsUnhealthy = true
	}
	if settings := reply.LoadBalancerAttributes.ConnectionSettings; settings != nil {
		b.Attributes.Classic.IdleSeconds = aws.ToInt32(settings.IdleTimeout)
	}
	if log := reply.LoadBalancerAttributes.AccessLog; log != nil && log.Enabled {
		b.Attributes.Classic.AccessLog = model.AccessLog{
			Bucket: aws.ToString(log.S3BucketName), Prefix: aws.ToString(log.S3BucketPrefix),
			Minutes: aws.ToInt32(log.EmitInterval),
		}
	}
	return []Balancer{b}, nil
}

func (c classic) health(ctx context.Context, name string) (map[v1alpha1.Target]v1alpha1.Health, error) {
	reply, err := c.api.DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: &name})
	if err != nil {
		return nil, classify(err)
	}
	if reply.InstanceStates == nil {
		return nil, errEmptyReply
	}
	members := make(map[v1alpha1.Target]v1alpha1.Health, len(reply.InstanceStates))
	for _, s := range reply.InstanceStates {
		members[v1alpha1.Target{ID: aws.ToString(s.InstanceId)}] = classicHealth(aws.ToString(s.State),
			aws.ToString(s.Description))
	}
	return members, nil
}

// classicHealth has to read the description: a draining instance is InService,
// and a drained one is as OutOfService as an unhealthy one. A description can
// hold several sentences, so Gone needs every sign of a member to be absent.
func classicHealth(state, description string) v1alpha1.Health {
	says := func(phrase string) bool { return strings.Contains(description, phrase) }
	switch {
	case says("transient error"):
		return v1alpha1.HealthUnknown
	case says("deregistration currently in progress"):
		return v1alpha1.HealthDraining
	case state == "InService" && says("not currently registered"):
		return v1alpha1.HealthUnknown
	case state == "InService":
		return v1alpha1.HealthHealthy
	case says("registration is still in progress"):
		return v1alpha1.HealthInitial
	case says("not currently registered"):
		return v1alpha1.HealthGone
	case state != "OutOfService":
		return v1alpha1.HealthUnknown
	case says("has failed at least"):
		return v1alpha1.HealthUnhealthy
	case says("has not passed"), says("pending state"):
		return v1alpha1.HealthInitial
	}
	return v1alpha1.HealthUnhealthy
}

func (c classic) register(ctx context.Context, name string, targets []v1alpha1.Target) error {
	_, err := c.api.RegisterInstancesWithLoadBalancer(ctx,
		&elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: &name, Instances: instances(targets)})
	return classify(err)
}

func (c classic) deregister(ctx context.Context, name string, targets []v1alpha1.Target) error {
	_, err := c.api.DeregisterInstancesFromLoadBalancer(ctx,
		&elb.DeregisterInstancesFromLoadBalancerInput{LoadBalancerName: &name, Instances: instances(targets)})
	return classify(err)
}

func instances(targets []v1alpha1.Target) []types.Instance {
	list := make([]types.Instance, len(targets))
	for i, target := range targets {
		list[i].InstanceId = &target.ID
	}
	return list
}
