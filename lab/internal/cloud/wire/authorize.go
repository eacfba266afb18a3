package wire

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/offramp-dev/offramp/lab/internal/cloud/iam"
	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

// Enforce limits AccessKeyID, from now on, to what an IAM policy document allows. Until then it may do anything.
func (s *Server) Enforce(document []byte) error {
	p, err := iam.Parse(document)
	if err != nil {
		return fmt.Errorf("enforce the IAM policy: %w", err)
	}
	defer s.lock()()
	s.policy = p
	return nil
}

// Denied describes the first call that the policy denied, and is nil if there was none.
func (s *Server) Denied() error {
	defer s.lock()()
	return s.denied
}

func (s *Server) authorize(v version, action string, q query) *apiError {
	if s.policy == nil {
		return nil
	}
	a := s.accessOf(v, action, q)
	if s.policy.Allows(a) {
		return nil
	}
	sentence := fmt.Sprintf("the IAM policy denied %s on %s", a.Action, a.Resource)
	s.cloud.Announce(sentence)
	s.denied = cmp.Or(s.denied, errors.New(sentence))
	return refuse("AccessDenied", "User: arn:aws:iam::%s:user/lab is not authorized to perform: %s on resource: %s because no identity-based policy allows the %[2]s action",
		model.AccountID, a.Action, a.Resource)
}

// accessOf gives a resource that does not exist no tags. So a policy that asks
// for one turns "not found" into a denial, as on AWS.
func (s *Server) accessOf(v version, action string, q query) iam.Access {
	var tags model.Tags
	resource := "*"
	switch {
	case strings.HasPrefix(action, "Describe"):
	case v == classicAPI && q.Has("LoadBalancerName"):
		resource = model.BalancingARN + "loadbalancer/" + q.Get("LoadBalancerName")
		if b, err := s.classicNamed(q.Get("LoadBalancerName")); err == nil {
			tags = b.Tags
		}
	case v == v2API && q.Has("TargetGroupArn"):
		resource = q.Get("TargetGroupArn")
		if g, err := s.targetGroupWithARN(resource); err == nil {
			tags = g.Tags
		}
	case v == sqsAPI:
		resource = model.QueueARN
	case v == autoScalingAPI:
		resource = model.GroupARN("*", q.Get("AutoScalingGroupName"))
		if g, err := s.namedGroup(q); err == nil {
			resource, tags = g.ARN, g.Tags
		}
	}
	a := iam.Access{Action: v.service() + ":" + action, Resource: resource, Context: map[string]string{"aws:requestedregion": model.Region}}
	for key, value := range tags {
		a.Context["aws:resourcetag/"+strings.ToLower(key)] = value
		a.Context[v.service()+":resourcetag/"+strings.ToLower(key)] = value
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
