package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Enforce limits AccessKeyID, from now on, to what an IAM policy document allows. Until then it may do anything.
func (c *Cloud) Enforce(document []byte) error {
	p, err := parsePolicy(document)
	if err != nil {
		return fmt.Errorf("enforce the IAM policy: %w", err)
	}
	defer c.lock()()
	c.policy = p
	return nil
}

// Denied describes the first call that the policy denied, and is nil if there was none.
func (c *Cloud) Denied() error {
	defer c.lock()()
	return c.denied
}

func (c *Cloud) authorize(v version, action string, q query) *apiError {
	if c.policy == nil {
		return nil
	}
	a := c.accessOf(v, action, q)
	if c.policy.allows(a) {
		return nil
	}
	sentence := fmt.Sprintf("the IAM policy denied %s on %s", a.action, a.resource)
	c.announce(sentence)
	c.denied = cmp.Or(c.denied, errors.New(sentence))
	return refuse("AccessDenied", "User: arn:aws:iam::%s:user/lab is not authorized to perform: %s on resource: %s because no identity-based policy allows the %[2]s action",
		accountID, a.action, a.resource)
}

// accessOf gives a resource that does not exist no tags. So a policy that asks
// for one turns "not found" into a denial, as on AWS.
func (c *Cloud) accessOf(v version, action string, q query) access {
	var tags Tags
	resource := "*"
	switch {
	case strings.HasPrefix(action, "Describe"):
	case v == classicAPI && q.Has("LoadBalancerName"):
		resource = balancingARN + "loadbalancer/" + q.Get("LoadBalancerName")
		if b := c.classic[q.Get("LoadBalancerName")]; b != nil {
			tags = b.tags
		}
	case v == v2API && q.Has("TargetGroupArn"):
		resource = q.Get("TargetGroupArn")
		if g, err := c.targetGroupWithARN(resource); err == nil {
			tags = g.tags
		}
	case v == sqsAPI:
		resource = queueARN
	case v == autoScalingAPI:
		resource = groupARN("*", q.Get("AutoScalingGroupName"))
		if g := c.groups[q.Get("AutoScalingGroupName")]; g != nil {
			resource, tags = g.arn, g.tags
		}
	}
	a := access{action: v.service() + ":" + action, resource: resource, context: map[string]string{"aws:requestedregion": Region}}
	for key, value := range tags {
		a.context["aws:resourcetag/"+strings.ToLower(key)] = value
		a.context[v.service()+":resourcetag/"+strings.ToLower(key)] = value
	}
	return a
}

func (v version) service() string {
	switch v {
	case autoScalingAPI:
		return "autoscaling"
	case sqsAPI:
		return "sqs"
	case ec2API:
		return "ec2"
	default:
		return "elasticloadbalancing"
	}
}
