package cloud

import (
	"testing"
	"time"
)

func TestARootVolumeIsReplacedBetweenBothKindsOfHook(t *testing.T) {
	w := newWorld(t, Options{})
	b, g, id := w.networkWeb(NetworkSpec{}), must(w.CreateGroup("nodes", nil)), w.launch().id
	ok(t, g.Add(id))
	ok(t, g.Attach(b))
	ok(t, g.PutHook(Hook{Name: "out"}))
	ok(t, g.PutHook(Hook{Name: "in", Launch: true}))
	state := func() string {
		return *must(w.scaling.DescribeAutoScalingInstances(t.Context(), nil)).AutoScalingInstances[0].LifecycleState
	}

	ok(t, g.ReplaceRootVolume(id))
	equal(t, "ReplacingRootVolume", state())
	w.pass(20 * time.Second)
	equal(t, "ReplacingRootVolume:Wait", state())
	g.Complete("out", id)
	equal(t, "ReplacingRootVolume:Proceed", state())
	g.Rebooted(id)
	equal(t, "RootVolumeReplaced", state())
	w.pass(proceedTime)
	equal(t, "Pending:Wait", state())
	g.Complete("in", id)
	equal(t, "InService", state())
	equal(t, []string{id}, b.Registered())
}
