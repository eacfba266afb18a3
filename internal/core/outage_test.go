package core_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/internal/core/model"
)

// apiServerWasDown ends an outage now. One of 9 s gives kube-proxy a minute.
func (m *cluster) apiServerWasDown(length time.Duration) {
	m.outage = model.Outage{Began: m.now.Add(-length), Ended: m.now, PreviousEnded: m.outage.Ended}
}

// stopInAnOutage has p1 stop unseen, once its node has drained.
func stopInAnOutage(t *testing.T) *cluster {
	m := newModel(t, 2, 2, nlbLocal)
	m.roll("p1")
	m.run(slack)
	m.startStopping("p1")
	m.run(drainingTime + slack)
	m.apiServerWasDown(9 * time.Second)
	delete(m.pods, "p1")
	return m
}

func TestAnEmptyNodeStaysOutWhileKubeProxyMayBeBehind(t *testing.T) {
	for name, sibling := range map[string]bool{"until the time is up": false, "or another pod is Ready there": true} {
		t.Run(name, func(t *testing.T) {
			m := stopInAnOutage(t)
			m.run(slack)
			// The next leader knows only what is stored.
			m.outage = model.Outage{}
			if m.run(time.Minute / 2); slices.Contains(m.registered(), "n1") {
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

func TestRepeatedOutagesKeepAnEmptyNodeOutForFiveMinutes(t *testing.T) {
	m := stopInAnOutage(t)
	for out := 40 * time.Second; out < 7*time.Minute; out += 40 * time.Second {
		m.run(40 * time.Second)
		if back := slices.Contains(m.registered(), "n1"); back != (out > 5*time.Minute) {
			t.Fatalf("after %s, the node is back: %t", out, back)
		}
		m.apiServerWasDown(time.Second)
	}
}

func TestOnlyAPodThatKubeProxyRoutesToWaitsForIt(t *testing.T) {
	for name, c := range map[string]struct {
		balancer shape
		waits    bool
	}{"Cluster": {clbCluster, true}, "Local": {clbLocal, false}, "by address": {albIP, false}} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 2, 2, c.balancer)
			m.apiServerWasDown(time.Minute)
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

func TestAPodWaitsForKubeProxyAtTheGate(t *testing.T) {
	m := newModel(t, 2, 2, clbCluster)
	for _, uid := range []types.UID{"p1", "p2"} {
		m.changePod(uid, func(p *model.Pod) { p.Hooked = true })
	}
	m.apiServerWasDown(9 * time.Second)
	m.roll("p1")
	if m.run(time.Minute - slack); m.of("p1").Status.GateOpenedAt != nil {
		t.Fatal("the gate is open, and the stop hook may end before kube-proxy has caught up")
	}
	m.says("p1", "The API server was down")
	if m.run(2 * slack); m.of("p1").Status.GateOpenedAt == nil {
		t.Fatalf("it is still held: %s", m.of("p1").Status.Message)
	}
}
