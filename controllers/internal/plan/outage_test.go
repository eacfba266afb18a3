package plan_test

import (
	"slices"
	"testing"
	"time"
)

func TestAnEmptyNodeStaysOutWhileKubeProxyMayBeBehind(t *testing.T) {
	for name, sibling := range map[string]bool{"until the time is up": false, "or another pod is Ready there": true} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 2, 2, nlbLocal)
			m.roll("p1")
			m.run(slack)
			m.startStopping("p1")
			m.run(drainingTime + slack)
			m.caughtUpAt = m.now.Add(time.Minute)
			delete(m.pods, "p1")
			m.run(time.Minute / 2)
			if slices.Contains(m.registered(), "n1") {
				t.Fatal("the node is back too early")
			}
			m.says("p1", "The API server was down")
			if sibling {
				m.setReady(m.addPod("n1"), true)
			} else {
				m.run(time.Minute / 2)
			}
			if m.run(slack); !slices.Contains(m.registered(), "n1") {
				t.Fatalf("the node is still out: %s", m.of("p1").Status.Message)
			}
		})
	}
}

func TestOnlyAPodThatKubeProxyRoutesToWaitsForIt(t *testing.T) {
	for name, c := range map[string]struct {
		balancer shape
		waits    bool
	}{"Cluster": {clbCluster, true}, "Local": {clbLocal, false}, "by address": {albIP, false}} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 2, 2, c.balancer)
			m.caughtUpAt = m.now.Add(2 * time.Minute)
			m.roll("p1")
			m.run(slack)
			m.startStopping("p1")
			m.run(time.Minute)
			if status := m.of("p1").Status; (status.Release == nil) != c.waits {
				t.Fatalf("it should be waiting: %t. It says: %s", c.waits, status.Message)
			}
			if m.run(time.Minute); m.of("p1").Status.Release == nil {
				t.Fatalf("it is still held: %s", m.of("p1").Status.Message)
			}
		})
	}
}
