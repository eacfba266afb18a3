package cloud

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
)

func TestAGroupDrainsItsAttachedBalancersBeforeItsHooks(t *testing.T) {
	w := newWorld(t, Options{})
	network, classic, g := w.networkWeb(NetworkSpec{}), w.classicWeb(true), must(w.CreateGroup("nodes", nil))
	before, after := w.launch(), w.launch()
	ok(t, g.Add(before.id))
	ok(t, g.Attach(network))
	ok(t, g.Attach(classic))
	ok(t, g.Add(after.id))
	ok(t, g.PutHook(Hook{Name: "hook"}))
	equal(t, 2, len(network.Registered()))
	described := must(w.scaling.DescribeAutoScalingGroups(t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{})).AutoScalingGroups[0]
	equal(t, [][]string{{"web"}, network.TargetGroupARNs()}, [][]string{described.LoadBalancerNames, described.TargetGroupARNs})

	classic.Deregister(after.id)
	ok(t, g.ScaleIn(before.id))
	w.pass(19 * time.Second)
	equal(t, Terminating, g.LifecycleState(before.id))
	w.pass(2 * time.Second)
	equal(t, TerminatingWait, g.LifecycleState(before.id))
	equal(t, []string{after.id}, network.Registered())
	equal(t, 0, len(classic.Registered()))
}

func TestAGroupThatFollowsItsBalancersTerminatesADeregisteredInstance(t *testing.T) {
	for name, spared := range map[string]bool{"by default": false, "unless switched": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{Unverified: Unverified{GroupSparesDeregistered: spared}})
			b, g, s := w.networkWeb(NetworkSpec{}), must(w.CreateGroup("nodes", nil)), w.launch()
			ok(t, g.Add(s.id))
			ok(t, g.Attach(b))
			g.FollowBalancerChecks()
			b.Deregister(s.id)
			w.pass(21 * time.Second)
			equal(t, !spared, w.Terminated(s.id))
		})
	}
}
