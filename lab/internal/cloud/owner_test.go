package cloud

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// The real cloud controller manager tries the rest of these calls, in lab/owners.

func (w *world) owner() *elbv2.Client {
	return elbv2.NewFromConfig(w.config, func(o *elbv2.Options) {
		o.Credentials = credentials.NewStaticCredentialsProvider(OwnerAccessKeyID, SecretAccessKey, "")
	})
}

func TestTheOwnerSharesOnlyTheThrottle(t *testing.T) {
	w := newWorld(t, Options{})
	ok(t, w.Enforce(document("")))
	must(w.Fail("DescribeLoadBalancers", "InternalFailure"))
	must(w.Stall("DescribeLoadBalancers", BeforeEffect))
	owner, list := w.owner(), &elbv2.DescribeLoadBalancersInput{}
	const accountBucket = 40
	for range accountBucket {
		equal(t, "", code(owner.DescribeLoadBalancers(t.Context(), list)))
	}
	equal(t, "Throttling", code(owner.DescribeLoadBalancers(t.Context(), list)))
	equal(t, 0, w.Calls())
	equal(t, "Throttling", code(w.v2.DescribeLoadBalancers(t.Context(), list)))
	w.pass(time.Second)
	equal(t, "AccessDenied", code(w.v2.DescribeLoadBalancers(t.Context(), list)))
}

func TestATargetGroupServesOnlyBehindAListener(t *testing.T) {
	w := newWorld(t, Options{})
	ctx, owner, s := t.Context(), w.owner(), w.launch()
	created := must(owner.CreateLoadBalancer(ctx, &elbv2.CreateLoadBalancerInput{
		Name: new("web"), Type: types.LoadBalancerTypeEnumNetwork, Subnets: []string{Subnet}, Tags: []types.Tag{{Key: new("team"), Value: new("blue")}},
	})).LoadBalancers[0]
	group := must(owner.CreateTargetGroup(ctx, &elbv2.CreateTargetGroupInput{Name: new("web"), Protocol: types.ProtocolEnumTcp, Port: aws.Int32(nodePort)})).TargetGroups[0].TargetGroupArn
	targets := []types.TargetDescription{{Id: &s.id}}
	must(owner.RegisterTargets(ctx, &elbv2.RegisterTargetsInput{TargetGroupArn: group, Targets: targets}))
	described := func() types.TargetHealthDescription {
		w.pass(2 * time.Second)
		return must(owner.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: group})).TargetHealthDescriptions[0]
	}
	equal(t, types.TargetHealthReasonEnumNotInUse, described().TargetHealth.Reason)

	listener := must(owner.CreateListener(ctx, &elbv2.CreateListenerInput{
		LoadBalancerArn: created.LoadBalancerArn, Protocol: types.ProtocolEnumTcp, Port: aws.Int32(80),
		DefaultActions: []types.Action{{Type: types.ActionTypeEnumForward, TargetGroupArn: group}},
	})).Listeners[0].ListenerArn
	equal(t, types.TargetHealthStateEnumHealthy, described().TargetHealth.State)
	b := w.BalancerAt(*created.DNSName)
	connection := w.connectTo(b, s)
	equal(t, "ResourceInUse", code(owner.DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: group})))

	// The balancer's tag is not the group's.
	ok(t, w.Enforce(document(`{"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": {"Null": {"aws:ResourceTag/team": "false"}}}`)))
	equal(t, "AccessDenied", code(w.v2.DeregisterTargets(ctx, &elbv2.DeregisterTargetsInput{TargetGroupArn: group, Targets: targets})))
	// A target can be sent back as it was described.
	must(owner.DeregisterTargets(ctx, &elbv2.DeregisterTargetsInput{TargetGroupArn: group, Targets: []types.TargetDescription{*described().Target}}))

	must(owner.DeleteListener(ctx, &elbv2.DeleteListenerInput{ListenerArn: listener}))
	equal(t, "RST", connection.next())
	w.reaches(b)
	must(owner.DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: group}))
	equal(t, "TargetGroupNotFound", code(owner.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: group})))
}
