package autoscaling

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

func hooksServedBy(t *testing.T, handler http.HandlerFunc) *Hooks {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config := aws.Config{
		Region: "us-east-1", BaseEndpoint: &server.URL,
		Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
	}
	return NewHooks(config, "lab", HookNames{Termination: "offramp"}, time.Minute)
}

// A heartbeat for the wrong wait is no error, and one for the right wait shows only after 30 s.
func TestHeartbeatNamesTheWaitOfOurHook(t *testing.T) {
	sent := make(chan string, 1)
	hooks := hooksServedBy(t, func(_ http.ResponseWriter, r *http.Request) {
		sent <- r.FormValue("AutoScalingGroupName") + " " + r.FormValue("LifecycleHookName") + " " + r.FormValue("InstanceId")
	})
	if err := hooks.Heartbeat(t.Context(), Action{InstanceID: "i-a", Group: "nodes", Hook: "eks"}); err != nil {
		t.Fatal(err)
	}
	if got, want := <-sent, "nodes offramp i-a"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// These are the replies that the lab's stand-in cannot be made to send.
func TestPollWithOddReplies(t *testing.T) {
	const groups = `<Response><DescribeAutoScalingGroupsResult><AutoScalingGroups><member>
		<AutoScalingGroupName>nodes</AutoScalingGroupName>
		<Instances><member><InstanceId>i-a</InstanceId><LifecycleState>Terminating:Wait</LifecycleState></member></Instances>
	</member></AutoScalingGroups></DescribeAutoScalingGroupsResult></Response>`
	hookOn := func(transition string) string {
		return `<Response><DescribeLifecycleHooksResult><LifecycleHooks><member>
			<LifecycleHookName>offramp</LifecycleHookName><LifecycleTransition>` + transition + `</LifecycleTransition>
		</member></LifecycleHooks></DescribeLifecycleHooksResult></Response>`
	}
	for name, test := range map[string]struct {
		groups, hooks string
		hooksRefused  bool
		wantWaits     int
		wantErr       string
	}{
		"our hook holds the instance": {groups: groups, hooks: hookOn(terminating), wantWaits: 1},
		"our hook is on launching":    {groups: groups, hooks: hookOn("autoscaling:EC2_INSTANCE_LAUNCHING")},
		"no body for the groups":      {wantErr: "list Auto Scaling groups: AWS sent an empty reply"},
		"no body for the hooks":       {groups: groups, wantErr: "list the hooks of nodes: AWS sent an empty reply"},
		"the group was just deleted": {
			groups: groups, hooksRefused: true,
			hooks: "<ErrorResponse><Error><Code>ValidationError</Code><Message>Group nodes not found</Message></Error></ErrorResponse>",
		},
	} {
		t.Run(name, func(t *testing.T) {
			hooks := hooksServedBy(t, func(w http.ResponseWriter, r *http.Request) {
				if r.FormValue("Action") == "DescribeAutoScalingGroups" {
					_, _ = io.WriteString(w, test.groups)
					return
				}
				// The cause is only evidence, so a reply with none changes nothing.
				if r.FormValue("Action") == "DescribeScalingActivities" {
					return
				}
				if test.hooksRefused {
					w.WriteHeader(http.StatusBadRequest)
				}
				_, _ = io.WriteString(w, test.hooks)
			})
			waits, err := hooks.Poll(t.Context())
			var gotErr string
			if err != nil {
				gotErr = err.Error()
			}
			if len(waits) != test.wantWaits || gotErr != test.wantErr {
				t.Errorf("got %d waits and the error %q, want %d and %q", len(waits), gotErr, test.wantWaits, test.wantErr)
			}
		})
	}
}
