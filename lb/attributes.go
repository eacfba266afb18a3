package lb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

const (
	crossZoneAttribute = "load_balancing.cross_zone.enabled"
	delayAttribute     = "deregistration_delay.timeout_seconds"
	failOpenAttributes = "target_group_health.unhealthy_state_routing.minimum_healthy_targets."
)

// attributes are a target group's. One that AWS does not list has its default.
type attributes map[string]string

func (g targetGroups) attributes(ctx context.Context, arn string) (attributes, error) {
	reply, err := g.api.DescribeTargetGroupAttributes(ctx, &elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: &arn})
	if err != nil {
		return nil, classify(err)
	}
	if reply.Attributes == nil {
		return nil, errEmptyReply
	}
	all := attributes{}
	for _, attribute := range reply.Attributes {
		all[aws.ToString(attribute.Key)] = aws.ToString(attribute.Value)
	}
	return all, nil
}

// number is 0 for a word, such as "off".
func (a attributes) number(key string) int32 {
	n, _ := strconv.ParseInt(a[key], 10, 32)
	return int32(n)
}

func (a attributes) delay() (int32, error) {
	seconds, err := strconv.ParseInt(cmp.Or(a[delayAttribute], "300"), 10, 32)
	return int32(seconds), err
}

func (a attributes) unhealthy() model.Unhealthy {
	return model.Unhealthy{
		Terminates: a[v1alpha1.TerminationAttribute] != "false", IntervalSeconds: a.number(v1alpha1.IntervalAttribute),
	}
}

func (a attributes) failOpenBelow() (t v1alpha1.Threshold) {
	if count := a.number(failOpenAttributes + "count"); count > 1 {
		t.Targets = count
	}
	t.Percent = a.number(failOpenAttributes + "percentage")
	return t
}

// Unhealthy reads what an NLB does with a failing target of one group, and whether the group still exists.
func (c *Client) Unhealthy(ctx context.Context, arn string) (_ model.Unhealthy, exists bool, _ error) {
	all, err := c.groups.attributes(ctx, arn)
	switch {
	case errors.Is(err, errNotFound):
		return model.Unhealthy{}, false, nil
	case err != nil:
		return model.Unhealthy{}, false, fmt.Errorf("read the attributes of %s: %w", arn, err)
	}
	return all.unhealthy(), true, nil
}

// Modify sets attributes of a target group, in one call, and leaves its others.
func (c *Client) Modify(ctx context.Context, arn string, changes ...v1alpha1.Change) error {
	input := &elbv2.ModifyTargetGroupAttributesInput{TargetGroupArn: &arn}
	for _, change := range changes {
		input.Attributes = append(input.Attributes, types.TargetGroupAttribute{Key: &change.Key, Value: &change.To})
	}
	if _, err := c.groups.api.ModifyTargetGroupAttributes(ctx, input); err != nil {
		return fmt.Errorf("call ModifyTargetGroupAttributes: %w", classify(err))
	}
	return nil
}
