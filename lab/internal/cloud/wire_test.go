package cloud

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

func TestEmptyListsAreSent(t *testing.T) {
	w := newWorld(t, Options{})
	classic := must(w.elb.DescribeLoadBalancers(t.Context(), nil))
	equal(t, true, classic.LoadBalancerDescriptions != nil)
	equal(t, aws.String(""), classic.NextMarker)
	equal(t, true, must(w.v2.DescribeLoadBalancers(t.Context(), nil)).LoadBalancers != nil)
	equal(t, true, must(w.scaling.DescribeAutoScalingGroups(t.Context(), nil)).AutoScalingGroups != nil)
}

func TestPagesHoldEveryItemOnce(t *testing.T) {
	w := newWorld(t, Options{PageSize: 2})
	w.AddForeign(5)
	names := map[string]bool{}
	for pages := elb.NewDescribeLoadBalancersPaginator(w.elb, nil); pages.HasMorePages(); {
		for _, b := range must(pages.NextPage(t.Context())).LoadBalancerDescriptions {
			names[*b.DNSName] = true
		}
	}
	for pages := elbv2.NewDescribeTargetGroupsPaginator(w.v2, nil); pages.HasMorePages(); {
		for _, g := range must(pages.NextPage(t.Context())).TargetGroups {
			names[*g.TargetGroupArn] = true
		}
	}
	equal(t, 10, len(names))
	equal(t, map[string]int{"DescribeLoadBalancers": 3, "DescribeTargetGroups": 3}, w.CallsByAction())
	equal(t, "ValidationError", code(w.v2.DescribeLoadBalancers(t.Context(), &elbv2.DescribeLoadBalancersInput{Marker: aws.String("?")})))
}

func TestOneMissingResourceFailsDescribeTags(t *testing.T) {
	w := newWorld(t, Options{})
	w.classicWeb(true)
	arn := w.networkWeb(NetworkSpec{Tags: Tags{"a": "<b>"}}).TargetGroupARNs()[0]
	tag := must(w.v2.DescribeTags(t.Context(), &elbv2.DescribeTagsInput{ResourceArns: []string{arn}})).TagDescriptions[0].Tags[0]
	equal(t, "a=<b>", *tag.Key+"="+*tag.Value)
	equal(t, "TargetGroupNotFound", code(w.v2.DescribeTags(t.Context(), &elbv2.DescribeTagsInput{ResourceArns: []string{arn, arn + "0"}})))
	equal(t, "LoadBalancerNotFound", code(w.elb.DescribeTags(t.Context(), &elb.DescribeTagsInput{LoadBalancerNames: []string{"web", "gone"}})))
}

func TestThrottlingBuckets(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.networkWeb(NetworkSpec{})
	batch := targets(w.launch().id)
	write := func() string { return w.removeTargets(b, batch) }
	read := func() string { return code(w.v2.DescribeLoadBalancers(t.Context(), nil)) }
	allowed := func(call func() string) int {
		for n := range 100 {
			if refusal := call(); refusal != "" {
				equal(t, "Throttling", refusal)
				return n
			}
		}
		return 100
	}
	equal(t, 40, allowed(read))
	equal(t, "", code(w.elb.DescribeLoadBalancers(t.Context(), nil)))
	w.pass(time.Second)
	equal(t, 10, allowed(read))
	w.pass(4 * time.Second)
	equal(t, 20, allowed(write))
	w.pass(time.Second)
	equal(t, 4, allowed(write))
}

func TestUnknownAccessKeyIsRefused(t *testing.T) {
	w := newWorld(t, Options{})
	w.config.Credentials = credentials.NewStaticCredentialsProvider("OTHER", "other", "")
	_, err := elb.NewFromConfig(w.config).DescribeLoadBalancers(t.Context(), nil)
	equal(t, "InvalidClientTokenId", code(0, err))
	equal(t, true, strings.Contains(err.Error(), "StatusCode: 403"))
	equal(t, 1, w.Calls())
}

func TestFailLastsUntilLifted(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.networkWeb(NetworkSpec{})
	batch := targets(w.fill(b, 1)[0].id)
	lift := must(w.Fail("DeregisterTargets", "AccessDenied"))
	equal(t, "AccessDenied", w.removeTargets(b, batch))
	equal(t, "healthy", w.targetHealth(b, batch))
	lift()
	equal(t, "", w.removeTargets(b, batch))
}

func TestStall(t *testing.T) {
	for name, test := range map[string]struct {
		moment          Moment
		clientLeaves    bool
		stalled, lifted State
	}{
		"before the effect":              {BeforeEffect, false, Healthy, Draining},
		"before, and the client is gone": {BeforeEffect, true, Healthy, Healthy},
		"after the effect":               {AfterEffect, false, Draining, Draining},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{})
			b := w.networkWeb(NetworkSpec{})
			input := &elbv2.DeregisterTargetsInput{TargetGroupArn: &b.TargetGroupARNs()[0], Targets: targets(w.fill(b, 1)[0].id)}
			stall := must(w.Stall("DeregisterTargets", test.moment))
			ctx, leave := context.WithTimeout(t.Context(), patience)
			defer leave()
			outcome := make(chan string, 1)
			go func() { outcome <- code(w.v2.DeregisterTargets(ctx, input)) }()
			ok(t, stall.Wait(ctx))
			equal(t, test.stalled, b.Members()[0].State)
			equal(t, 0, len(outcome))
			if test.clientLeaves {
				leave()
				<-outcome
				// This waits for the handler, however late the server notices.
				ok(t, w.Shutdown(t.Context()))
				stall.Lift()
			} else {
				stall.Lift()
				equal(t, "", <-outcome)
			}
			equal(t, test.lifted, b.Members()[0].State)
		})
	}
}

func TestWhatAWSWouldRefuseIsRefused(t *testing.T) {
	w := newWorld(t, Options{})
	w.classicWeb(true)
	g := must(w.CreateGroup("nodes", nil))
	check := func(h HealthCheck) ClassicSpec { return ClassicSpec{Name: "a", Listeners: web, HealthCheck: h} }
	for _, test := range []struct{ want, got string }{
		{"interval", code(w.CreateClassic(check(HealthCheck{Interval: time.Second})))},
		{"timeout", code(w.CreateClassic(check(HealthCheck{Timeout: 5 * time.Second})))},
		{"thresholds", code(w.CreateClassic(check(HealthCheck{HealthyThreshold: 1})))},
		{"taken", code(w.CreateClassic(ClassicSpec{Name: "web", Listeners: web}))},
		{"32", code(w.CreateNetwork(NetworkSpec{Name: strings.Repeat("a", 33), Listeners: web}))},
		{"listener", code(w.CreateNetwork(NetworkSpec{Name: "a"}))},
		{"delay", code(w.CreateNetwork(NetworkSpec{Name: "a", Listeners: web, DeregistrationDelay: 2 * time.Hour}))},
		{"heartbeat", code(0, g.PutHook(Hook{Name: "a", HeartbeatTimeout: 29 * time.Second}))},
		{"not in service", code(0, g.ScaleIn(vanished))},
		{"no such action", code(w.Stall("Deregister", BeforeEffect))},
	} {
		if !strings.Contains(test.got, test.want) {
			t.Errorf("got the error %q, want one about %q", test.got, test.want)
		}
	}
}
