package suite_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

// scaleIn makes a group of two with these hooks, and returns the instance that it scales in.
func (a *awsAccount) scaleIn(name, cluster string, hooks ...string) string {
	group, err := a.CreateGroup(name, cloud.Tags{"kubernetes.io/cluster/" + cluster: "owned"})
	a.ok(err)
	for _, hook := range hooks {
		a.ok(group.PutHook(cloud.Hook{Name: hook, HeartbeatTimeout: 10 * time.Minute}))
	}
	ids := a.launch(2)
	a.ok(group.Add(ids...))
	a.ok(group.ScaleIn(ids[0]))
	return ids[0]
}

func (a *awsAccount) hooks() *autoscaling.Hooks {
	return autoscaling.NewHooks(a.config, "lab", autoscaling.HookNames{Termination: "offramp"}, a.budget.CallTimeout)
}

func TestAWSPollFindsOnlyTheWaitsOfOurHook(t *testing.T) {
	a := newAWSAccount(t, cloud.Options{PageSize: 2})
	a.AddForeign(4)
	a.scaleIn("another-cluster", "prod", "offramp")
	a.scaleIn("another-hook", "lab", "eks")
	id := a.scaleIn("nodes", "lab", "eks", "offramp")
	hooks, start := a.hooks(), time.Now()

	first, err := hooks.Poll(t.Context())
	a.ok(err)
	awsEqual(t, map[string]autoscaling.Action{id: {
		InstanceID: id, Group: "nodes", Hook: "offramp", HeartbeatTimeout: 10 * time.Minute, GlobalTimeout: 1000 * time.Minute, SeenAt: first[id].SeenAt,
		State: cloud.TerminatingWait, Cause: first[id].Cause,
	}}, first)
	awsEqual(t, true, strings.Contains(first[id].Cause, "taken out of service"))
	awsEqual(t, false, first[id].SeenAt.Before(start))

	again, err := hooks.Poll(t.Context())
	a.ok(err)
	awsEqual(t, first, again)

	a.fail("DescribeAutoScalingGroups", "Throttling")
	kept, err := hooks.Poll(t.Context())
	a.wantErrAbout(err, "Throttling")
	awsEqual(t, first, kept)
}

func TestAWSOneGroupsFaultKeepsNoFinishedWait(t *testing.T) {
	a := newAWSAccount(t, cloud.Options{})
	finished, waiting := a.scaleIn("a", "lab", "offramp"), a.scaleIn("b", "lab", "offramp")
	hooks := a.hooks()
	waits, err := hooks.Poll(t.Context())
	a.ok(err)
	a.ok(hooks.Complete(t.Context(), waits[finished]))
	a.scaleIn("c", "lab", "offramp")
	a.fail("DescribeLifecycleHooks", "AccessDenied")

	waits, err = hooks.Poll(t.Context())
	a.wantErrAbout(err, "list the hooks of c")
	awsEqual(t, []string{waiting}, slices.Collect(maps.Keys(waits)))
}

func TestAWSOnlyOurHookIsCompleted(t *testing.T) {
	var events []string
	a := newAWSAccount(t, cloud.Options{OnEvent: func(sentence string) { events = append(events, sentence) }})
	id := a.scaleIn("nodes", "lab", "eks", "offramp")
	// After the first, these find the wait over, which is no error.
	for _, hook := range []string{"offramp", "offramp", "eks"} {
		action := autoscaling.Action{InstanceID: id, Group: "nodes", Hook: hook}
		a.ok(a.hooks().Heartbeat(t.Context(), action))
		a.ok(a.hooks().Complete(t.Context(), action))
	}
	a.Close()
	awsEqual(t, []string{id + " is in Terminating:Wait", fmt.Sprintf("hook offramp completed for %s", id)}, events)
}

func TestAWSHookCallsReportRefusalsAndStalls(t *testing.T) {
	a := newAWSAccount(t, cloud.Options{})
	action := autoscaling.Action{InstanceID: a.scaleIn("nodes", "lab", "offramp"), Group: "nodes", Hook: "offramp"}
	for name, call := range map[string]func(*autoscaling.Hooks) error{
		"RecordLifecycleActionHeartbeat": func(h *autoscaling.Hooks) error { return h.Heartbeat(t.Context(), action) },
		"CompleteLifecycleAction":        func(h *autoscaling.Hooks) error { return h.Complete(t.Context(), action) },
		"DescribeAutoScalingGroups":      func(h *autoscaling.Hooks) error { _, err := h.Poll(t.Context()); return err },
	} {
		// Only its text tells this error from that of a finished wait.
		lift := a.fail(name, "ValidationError")
		a.wantErrAbout(call(a.hooks()), "ValidationError")
		lift()
		a.stall(name, cloud.BeforeEffect)
		a.wantErr(call(autoscaling.NewHooks(a.config, "lab", autoscaling.HookNames{Termination: "offramp"}, 50*time.Millisecond)), context.DeadlineExceeded)
	}
}
