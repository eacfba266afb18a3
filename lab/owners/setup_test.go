//go:build owners

package owners

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

// setup is what AWS's API says of a Classic balancer or a target group, less the names that chance picks.
type setup struct {
	// Port is the node port that gets the traffic.
	Port int32
	// Number changes when a target group is replaced.
	Number                                int
	Check                                 string
	Interval, Timeout, Healthy, Unhealthy int32
	Tags, Attributes                      map[string]string
}

// setups lists the whole account, so that whatever a controller leaves behind shows too.
func (c *cluster) setups() []setup {
	all := append(c.classicSetups(), c.groupSetups()...)
	var services corev1.ServiceList
	must(c.t, c.Kube.List(c.t.Context(), &services))
	for _, service := range services.Items {
		for n := range all {
			if port := service.Spec.HealthCheckNodePort; port != 0 {
				all[n].Check = strings.Replace(all[n].Check, strconv.Itoa(int(port)), "healthCheckNodePort", 1)
			}
		}
	}
	return all
}

func isForeign(name string) bool { return strings.Contains(name, "0-other-") }

func (c *cluster) classicSetups() (all []setup) {
	ctx, api := c.t.Context(), elb.NewFromConfig(awsConfig(c.Cloud.Endpoint(), cloud.OwnerAccessKeyID))
	list, err := api.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{})
	must(c.t, err)
	for _, b := range list.LoadBalancerDescriptions {
		if isForeign(*b.LoadBalancerName) {
			continue
		}
		attributes, err := api.DescribeLoadBalancerAttributes(ctx, &elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: b.LoadBalancerName})
		must(c.t, err)
		tags, err := api.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: []string{*b.LoadBalancerName}})
		must(c.t, err)
		check, draining := b.HealthCheck, attributes.LoadBalancerAttributes.ConnectionDraining
		s := setup{
			Port: *b.ListenerDescriptions[0].Listener.InstancePort, Check: *check.Target,
			Interval: *check.Interval, Timeout: *check.Timeout, Healthy: *check.HealthyThreshold, Unhealthy: *check.UnhealthyThreshold,
			Tags: map[string]string{}, Attributes: map[string]string{"draining": fmt.Sprint(draining.Enabled, *draining.Timeout)},
		}
		for _, tag := range tags.TagDescriptions[0].Tags {
			s.Tags[*tag.Key] = *tag.Value
		}
		all = append(all, s)
	}
	return all
}

func (c *cluster) groupSetups() (all []setup) {
	ctx, api := c.t.Context(), elbv2.NewFromConfig(awsConfig(c.Cloud.Endpoint(), cloud.OwnerAccessKeyID))
	list, err := api.DescribeTargetGroups(ctx, &elbv2.DescribeTargetGroupsInput{})
	must(c.t, err)
	slices.SortFunc(list.TargetGroups, func(a, b types.TargetGroup) int { return cmp.Compare(*a.Port, *b.Port) })
	for _, g := range list.TargetGroups {
		if isForeign(*g.TargetGroupName) {
			continue
		}
		attributes, err := api.DescribeTargetGroupAttributes(ctx, &elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: g.TargetGroupArn})
		must(c.t, err)
		tags, err := api.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: []string{*g.TargetGroupArn}})
		must(c.t, err)
		c.ids[*g.TargetGroupArn] = cmp.Or(c.ids[*g.TargetGroupArn], len(c.ids)+1)
		s := setup{
			Port: *g.Port, Number: c.ids[*g.TargetGroupArn], Check: fmt.Sprintf("%s:%s%s", g.HealthCheckProtocol, *g.HealthCheckPort, aws.ToString(g.HealthCheckPath)),
			Interval: *g.HealthCheckIntervalSeconds, Timeout: *g.HealthCheckTimeoutSeconds, Healthy: *g.HealthyThresholdCount, Unhealthy: *g.UnhealthyThresholdCount,
			Tags: map[string]string{}, Attributes: map[string]string{},
		}
		for _, tag := range tags.TagDescriptions[0].Tags {
			s.Tags[*tag.Key] = *tag.Value
		}
		for _, attribute := range attributes.Attributes {
			s.Attributes[*attribute.Key] = *attribute.Value
		}
		all = append(all, s)
	}
	return all
}
