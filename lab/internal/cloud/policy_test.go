package cloud

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

func document(statements string) []byte {
	return fmt.Appendf(nil, `{"Version": "2012-10-17", "Statement": [%s]}`, statements)
}

func TestAPolicyDecidesByActionResourceAndTags(t *testing.T) {
	const anything = `"Action": "*", "Resource": "*", "Condition": `
	for statement, allowed := range map[string]bool{
		`"Action": "elasticloadbalancing:deregister*", "Resource": "*"`:                           true,
		`"Action": ["elasticloadbalancing:DeregisterTargets", "autoscaling:*"], "Resource": "*"`:  false,
		`"Action": "*", "Resource": "arn:aws:elasticloadbalancing:*:*:loadbalancer/w?b"`:          true,
		`"Action": "*", "Resource": "arn:aws:elasticloadbalancing:*:*:targetgroup/*"`:             false,
		`"Action": "*", "Resource": "arn:aws-cn:elasticloadbalancing:*:*:loadbalancer/*"`:         false,
		`"Action": "*", "Resource": "arn:aws:elasticloadbalancing:eu-west-1:*:loadbalancer/*"`:    false,
		`"Action": "*", "Resource": "arn:aws:elasticloadbalancing:*:000000000000:loadbalancer/*"`: false,
		`"Action": "*", "Resource": "arn:aws:elasticloadbalancing:*:loadbalancer/web"`:            false,

		anything + `{"StringEquals": {"aws:ResourceTag/TEAM": ["red", "blue"]}}`:                       true,
		anything + `{"StringEquals": {"elasticloadbalancing:ResourceTag/team": "blue"}}`:               true,
		anything + `{"StringEquals": {"aws:ResourceTag/team": "BLUE"}}`:                                false,
		anything + `{"StringEquals": {"aws:ResourceTag/team": "b*"}}`:                                  false,
		anything + `{"StringEquals": {"aws:ResourceTag/team": "blue", "aws:ResourceTag/size": "big"}}`: false,
		anything + `{"StringEquals": {"aws:RequestedRegion": "eu-west-1"}}`:                            false,
		anything + `{"StringLike": {"aws:ResourceTag/team": "b*"}}`:                                    true,
		anything + `{"StringLike": {"aws:ResourceTag/size": "*"}}`:                                     false,
		anything + `{"Null": {"aws:ResourceTag/team": "false"}}`:                                       true,
		anything + `{"Null": {"aws:ResourceTag/size": "false"}}`:                                       false,
	} {
		t.Run(statement, func(t *testing.T) {
			w := newWorld(t, Options{})
			b := must(w.CreateClassic(ClassicSpec{Name: "web", Tags: Tags{"team": "blue"}, Listeners: web}))
			id := w.fill(b, 1)[0].id
			ok(t, w.Enforce(document(`{"Effect": "Allow", `+statement+`}`)))
			reply, err := w.elb.DeregisterInstancesFromLoadBalancer(t.Context(), &elb.DeregisterInstancesFromLoadBalancerInput{
				LoadBalancerName: new("web"), Instances: []elbtypes.Instance{{InstanceId: &id}},
			})
			equal(t, allowed, len(b.Registered()) == 0)
			equal(t, allowed, w.Denied() == nil)
			if !allowed {
				equal(t, "AccessDenied", code(reply, err))
				response, _ := errors.AsType[*smithyhttp.ResponseError](err)
				equal(t, http.StatusForbidden, response.HTTPStatusCode())
			}
		})
	}
}

func TestAReadHasNoResourceAndNoTags(t *testing.T) {
	w := newWorld(t, Options{})
	must(w.CreateClassic(ClassicSpec{Name: "web", Tags: Tags{"team": "blue"}, Listeners: web}))
	for limit, want := range map[string]string{
		`"Resource": "*"`: "",
		`"Resource": "arn:aws:elasticloadbalancing:*:*:*"`:                          "AccessDenied",
		`"Resource": "*", "Condition": {"Null": {"aws:ResourceTag/team": "false"}}`: "AccessDenied",
	} {
		ok(t, w.Enforce(document(`{"Effect": "Allow", "Action": "*", `+limit+`}`)))
		equal(t, want, code(w.elb.DescribeInstanceHealth(t.Context(), &elb.DescribeInstanceHealthInput{LoadBalancerName: new("web")})))
	}
}

func TestAPolicyThatCannotBeJudgedIsRefused(t *testing.T) {
	w := newWorld(t, Options{})
	for statement, want := range map[string]string{
		`{"Effect": "Deny", "Action": "*", "Resource": "*"}`:                                        "Effect Allow",
		`{"Effect": "Allow", "Action": "*"}`:                                                        "a Resource",
		`{"Effect": "Allow", "NotAction": "*", "Resource": "*"}`:                                    "NotAction",
		`{"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": {"Bool": {"a": "true"}}}`: "Bool",
		`{"Effect": "Allow", "Action": "*", "Resource": "${aws:username}"}`:                         "variables",
		`{"Effect": "Allow", "Action": "*", "Resource": "` + strings.Repeat("a", 6100) + `"}`:       "IAM allows 6144",
	} {
		if err := w.Enforce(document(statement)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one about %q", err, want)
		}
	}
}
