package lb

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// These tests are about replies that AWS should never send, and the lab's stand-in cannot.

var generous = Budget{CallsPerSecond: 1000, Burst: 1000, CallTimeout: time.Minute}

func serve(t *testing.T, handler http.HandlerFunc) aws.Config {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return aws.Config{
		Region: "us-east-1", BaseEndpoint: &server.URL, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
	}
}

func second[T any](_ T, err error) error { return err }

func TestAnEmptyReplyIsAFailure(t *testing.T) {
	c, ctx := New(serve(t, func(http.ResponseWriter, *http.Request) {}), generous), t.Context()
	for name, err := range map[string]error{
		"Classic list":       second(c.classic.list(ctx)),
		"Classic tags":       second(c.classic.tags(ctx, "web")),
		"Classic attributes": second(c.classic.balancers(ctx, frontEnd{id: "web"})),
		"Classic health":     second(c.classic.health(ctx, "web")),
		"v2 list":            second(c.groups.list(ctx)),
		"v2 tags":            second(c.groups.tags(ctx, "web")),
		"v2 target groups":   second(c.groups.balancers(ctx, frontEnd{id: "web"})),
		"v2 health":          second(c.groups.health(ctx, "web")),
	} {
		if !errors.Is(err, errEmptyReply) {
			t.Errorf("%s: got %v, want %v", name, err, errEmptyReply)
		}
	}
}

func TestALastingFaultKeepsItsText(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"an error": func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, "<ErrorResponse><Error><Code>Odd</Code></Error><RequestId>"+rand.Text()+"</RequestId></ErrorResponse>")
		},
		"a garbled reply": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Amzn-Requestid", rand.Text())
			_, _ = io.WriteString(w, "<a><b></a>")
		},
		"a reset": func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_ = conn.(*net.TCPConn).SetLinger(0)
				_ = conn.Close()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := New(serve(t, handler), generous)
			first, again := c.Check(t.Context()), c.Check(t.Context())
			if first == nil || again == nil || first.Error() != again.Error() {
				t.Errorf("want the same error twice, got\n%v\n%v", first, again)
			}
		})
	}
}

func TestTheCallTimeoutCoversFetchingCredentials(t *testing.T) {
	config := serve(t, func(http.ResponseWriter, *http.Request) {})
	config.Credentials = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		select {
		case <-ctx.Done():
			return aws.Credentials{}, ctx.Err()
		case <-time.After(30 * time.Second):
			return aws.Credentials{}, errors.New("no deadline came")
		}
	})
	err := New(config, Budget{CallsPerSecond: 1, Burst: 1, CallTimeout: 10 * time.Millisecond}).Check(t.Context())
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want a deadline", err)
	}
}

func TestFindTellsTheTypesOfLoadBalancerApart(t *testing.T) {
	results := map[string]string{
		"DescribeLoadBalancers": `<LoadBalancerDescriptions/><LoadBalancers>
			<member><LoadBalancerArn>gateway</LoadBalancerArn><Type>gateway</Type></member>
			<member><LoadBalancerArn>app</LoadBalancerArn><Type>application</Type><DNSName>app.elb.test</DNSName></member>
		</LoadBalancers>`,
		"DescribeTags":                  "<TagDescriptions/>",
		"DescribeTargetGroups":          "<TargetGroups><member><TargetGroupArn>group</TargetGroupArn><TargetType>ip</TargetType><Protocol>HTTP</Protocol><Port>80</Port></member></TargetGroups>",
		"DescribeTargetGroupAttributes": "<Attributes/>",
	}
	config := serve(t, replying(results))
	findings := New(config, generous).Find(t.Context(), "lab", []string{"app.elb.test", ""})
	alb := Balancer{Ref: v1alpha1.BalancerRef{Kind: v1alpha1.KindALB, ID: "group"}, TargetType: "ip", DrainingSeconds: 300, Ports: []int32{80}}
	equal(t, Finding{Balancers: []Balancer{alb}}, findings["app.elb.test"])
	if findings[""].Err == nil {
		t.Errorf("no host name at all found %v", findings[""].Balancers)
	}
}

func TestAGroupsCrossZoneSettingGoesOverItsBalancers(t *testing.T) {
	attributes := func(value string) string {
		return "<Attributes><member><Key>" + crossZoneAttribute + "</Key><Value>" + value + "</Value></member></Attributes>"
	}
	const inherit = "use_load_balancer_configuration"
	for _, test := range []struct {
		protocol, group, balancer string
		off                       bool
	}{
		{"TCP", inherit, "false", true}, {"TCP", inherit, "true", false}, {"TLS", "true", "false", false}, {"TCP", "false", "true", true},
		{"HTTP", inherit, "false", false}, {"HTTPS", "false", "true", true},
	} {
		config := serve(t, replying(map[string]string{
			"DescribeTargetGroups": "<TargetGroups><member><TargetGroupArn>arn:group</TargetGroupArn><Protocol>" + test.protocol +
				"</Protocol><LoadBalancerArns><member>arn:balancer</member></LoadBalancerArns></member></TargetGroups>",
			"DescribeTargetGroupAttributes": attributes(test.group), "DescribeLoadBalancerAttributes": attributes(test.balancer),
		}))
		if found := New(config, generous).Describe(t.Context(), "arn:group"); found.Err != nil || found.Balancers[0].CrossZoneOff != test.off {
			t.Errorf("%+v gives %+v", test, found)
		}
	}
}

func TestAnAddressHasOneSpellingAndGoesBackWithItsDetails(t *testing.T) {
	sent := make(chan url.Values, 1)
	health := replying(map[string]string{"RegisterTargets": "", "DescribeTargetHealth": `<TargetHealthDescriptions><member>
		<Target><Id>2600:1F14:0:0::00A</Id><Port>443</Port><AvailabilityZone>all</AvailabilityZone><QuicServerId>0xab</QuicServerId></Target>
		<TargetHealth><State>healthy</State></TargetHealth></member></TargetHealthDescriptions>`})
	groups := New(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("Action") == "RegisterTargets" {
			sent <- r.Form
		}
		health(w, r)
	}), generous).groups
	target := v1alpha1.Target{ID: "2600:1f14::a", Port: 443}
	members, err := groups.health(t.Context(), "group")
	if err = errors.Join(err, groups.register(t.Context(), "group", []v1alpha1.Target{target})); err != nil {
		t.Fatal(err)
	}
	equal(t, map[v1alpha1.Target]v1alpha1.Health{target: v1alpha1.HealthHealthy}, members)
	form := <-sent
	equal(t, []string{"all", "0xab"}, []string{form.Get("Targets.member.1.AvailabilityZone"), form.Get("Targets.member.1.QuicServerId")})
}

// replying takes the content of each action's result.
func replying(results map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for action, result := range results {
			if action == r.FormValue("Action") {
				_, _ = io.WriteString(w, "<Response><"+action+"Result>"+result+"</"+action+"Result></Response>")
			}
		}
	}
}
