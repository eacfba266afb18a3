package cloud

import (
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go"
)

// scaledIn returns a group with these hooks, and an instance that it is scaling in.
func (w *world) scaledIn(hooks ...Hook) (*Group, string) {
	g, id := must(w.CreateGroup("nodes", Tags{"cluster": "lab"})), w.launch().id
	ok(w.t, g.Add(id))
	for _, hook := range hooks {
		ok(w.t, g.PutHook(hook))
	}
	ok(w.t, g.ScaleIn(id))
	return g, id
}

func (w *world) heartbeat(id, hook string) error {
	_, err := w.scaling.RecordLifecycleActionHeartbeat(w.t.Context(), &autoscaling.RecordLifecycleActionHeartbeatInput{
		AutoScalingGroupName: aws.String("nodes"), LifecycleHookName: &hook, InstanceId: &id,
	})
	return err
}

func (w *world) complete(id, hook string, result Result) error {
	_, err := w.scaling.CompleteLifecycleAction(w.t.Context(), &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: aws.String("nodes"), LifecycleHookName: &hook, InstanceId: &id, LifecycleActionResult: aws.String(string(result)),
	})
	return err
}

func message(err error) string {
	if apiErr, found := errors.AsType[smithy.APIError](err); found {
		return apiErr.ErrorCode() + ": " + apiErr.ErrorMessage()
	}
	return ""
}

func TestScaleInWithoutAHookTerminatesAtOnce(t *testing.T) {
	w := newWorld(t, Options{})
	told := make(chan struct{})
	g, id := must(w.CreateGroup("nodes", nil)), w.Launch(nil, func() { close(told) })
	ok(t, g.Add(id))
	ok(t, g.ScaleIn(id))
	equal(t, true, w.Terminated(id))
	equal(t, TerminatingProceed, g.LifecycleState(id))
	w.pass(proceedTime)
	equal(t, "", g.LifecycleState(id))
	select {
	case <-told:
	case <-time.After(patience):
		t.Fatal("the instance was not told")
	}
}

func TestEveryHookMustEnd(t *testing.T) {
	const over = "ValidationError: No active Lifecycle Action found with instance ID "
	w := newWorld(t, Options{})
	_, id := w.scaledIn(Hook{Name: "a"}, Hook{Name: "b"})
	ok(t, w.complete(id, "a", Continue))
	listed := must(w.scaling.DescribeAutoScalingInstances(t.Context(), &autoscaling.DescribeAutoScalingInstancesInput{InstanceIds: []string{id, vanished}})).AutoScalingInstances
	equal(t, 1, len(listed))
	equal(t, "nodes Terminating:Wait", *listed[0].AutoScalingGroupName+" "+*listed[0].LifecycleState)
	equal(t, over+id+" and HookName a", message(w.heartbeat(id, "a")))
	equal(t, false, w.Terminated(id))
	ok(t, w.complete(id, "b", Continue))
	equal(t, true, w.Terminated(id))
	equal(t, over+id, message(w.complete(id, "b", Continue)))
}

func TestAbandonSkipsTheOtherHooks(t *testing.T) {
	w := newWorld(t, Options{})
	_, id := w.scaledIn(Hook{Name: "a"}, Hook{Name: "b"})
	ok(t, w.complete(id, "a", Abandon))
	equal(t, true, w.Terminated(id))
}

func TestTimeoutAppliesTheDefaultResult(t *testing.T) {
	for result, terminated := range map[Result]bool{Continue: false, Abandon: true} {
		t.Run(string(result), func(t *testing.T) {
			w := newWorld(t, Options{})
			_, id := w.scaledIn(Hook{Name: "short", HeartbeatTimeout: 30 * time.Second, DefaultResult: result}, Hook{Name: "long"})
			w.pass(30 * time.Second)
			equal(t, terminated, w.Terminated(id))
		})
	}
}

func TestHeartbeatsExtendAHookUntilItsGlobalTimeout(t *testing.T) {
	w := newWorld(t, Options{})
	_, id := w.scaledIn(Hook{Name: "a", HeartbeatTimeout: 30 * time.Second})
	hook := must(w.scaling.DescribeLifecycleHooks(t.Context(), &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: aws.String("nodes")})).LifecycleHooks[0]
	equal(t, 3000, *hook.GlobalTimeout)
	for range 119 {
		w.pass(25 * time.Second)
		ok(t, w.heartbeat(id, "a"))
	}
	w.pass(25 * time.Second)
	equal(t, true, w.Terminated(id))
}

func TestGroupFiltersLeaveEmptyPages(t *testing.T) {
	w := newWorld(t, Options{PageSize: 2})
	w.AddForeign(4)
	w.scaledIn(Hook{Name: "a"})
	for filter, value := range map[string]string{"tag-key": "cluster", "tag-value": "lab", "tag:cluster": "lab"} {
		var sizes []int
		input := &autoscaling.DescribeAutoScalingGroupsInput{Filters: []types.Filter{{Name: &filter, Values: []string{"x", value}}}}
		for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(w.scaling, input); pages.HasMorePages(); {
			sizes = append(sizes, len(must(pages.NextPage(t.Context())).AutoScalingGroups))
		}
		equal(t, []int{0, 0, 1}, sizes)
	}
}
