package core_test

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/plan"
)

func TestAHoldNeverProlongsAnOutage(t *testing.T) {
	const moment = 2 * time.Second
	daemons := func(m *cluster) {
		for uid := range m.pods {
			m.changePod(uid, func(p *model.Pod) { p.DaemonSet = "set" })
		}
	}
	unschedulable := func(m *cluster, lacksRoom bool) {
		m.changePod(m.addPod(""), func(p *model.Pod) { p.Trouble, p.LacksRoom = "is unschedulable", lacksRoom })
	}
	stop := func(m *cluster, pods ...types.UID) {
		for _, uid := range pods {
			m.startStopping(uid)
		}
	}
	rollFailing := func(m *cluster) {
		m.balancers[0].wrongCheck = true
		m.run(5 * time.Minute)
		m.addPod("n2")
		m.roll("p1")
		m.run(moment)
	}
	// The check takes 20 s, kube-proxy 3 s and settle 15 s.
	unreadable := func(m *cluster, period time.Duration) {
		m.balancers[0].readErr, m.balancers[0].UnhealthyAfterSeconds = errThrottled, 20
		m.run(time.Minute)
		stop(m, "p1")
		m.run(period)
		m.balancers[0].readErr = nil
	}
	tell(t, map[string]story{
		"the last pods go at once if their replacements wait for their room": {
			2, 2, []shape{nlbLocal},
			func(m *cluster) { stop(m, "p1", "p2"); unschedulable(m, true); m.run(moment) },
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonLastTarget, "p2": v1alpha1.ReasonLastTarget},
		},
		"a DaemonSet's do, even while AWS cannot be read": {
			2, 2, []shape{clbLocal},
			func(m *cluster) {
				daemons(m)
				m.balancers[0].readErr = errThrottled
				stop(m, "p1", "p2")
				m.run(moment)
				m.balancers[0].readErr = nil
			},
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonLastTarget, "p2": v1alpha1.ReasonLastTarget},
		},
		"a rollout's only pod does not wait for a replacement that it keeps out": {
			1, 1, []shape{clbLocal},
			func(m *cluster) { m.roll("p1"); unschedulable(m, true); m.run(moment) },
			[]string{"n1"}, reasons{"p1": v1alpha1.ReasonLastTarget},
		},
		"it waits for one that is unschedulable for another reason": {
			1, 1, []shape{clbLocal},
			func(m *cluster) { m.roll("p1"); unschedulable(m, false); m.run(time.Minute) },
			[]string{"n1"}, reasons{"p1": v1alpha1.ReasonAwaitingCapacity},
		},
		"with AWS unreadable, a terminating pod waits while its check may pass": {
			2, 2, []shape{clbLocal},
			func(m *cluster) { unreadable(m, 37*time.Second) },
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonBalancerUnreadable},
		},
		"and no longer": {
			2, 2, []shape{clbLocal},
			func(m *cluster) { unreadable(m, 39*time.Second) },
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonNoTraffic},
		},
		"a terminating pod stops waiting for a replacement once its check has failed": {
			2, 1, []shape{clbLocal},
			func(m *cluster) { stop(m, "p1"); m.addPod("n2"); m.run(45 * time.Second) },
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonNoTraffic},
		},
		"a DaemonSet's pods go at once while their balancer is not found": {
			2, 2, []shape{nlbCluster},
			func(m *cluster) {
				daemons(m)
				m.balancers[0].unfound = true
				stop(m, "p1", "p2")
				m.run(moment)
				m.balancers[0].unfound = false
			},
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonLastTarget, "p2": v1alpha1.ReasonLastTarget},
		},
		"a pod that has long failed its check does not wait for its replacement": {
			2, 1, []shape{clbLocal}, rollFailing,
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonNoTraffic},
		},
		"it does where the balancer fails open": {
			2, 1, []shape{nlbLocal}, rollFailing,
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonAwaitingCapacity},
		},
		"under Cluster, a pod stops waiting once the owner has removed every node": {
			1, 1, []shape{clbCluster},
			func(m *cluster) {
				m.changeNode("n1", func(n *model.Node) { n.Cordoned, n.Exclusion = true, model.Theirs })
				m.cloudSync()
				unschedulable(m, false)
				m.evict("p1")
				m.run(20 * time.Second)
			},
			nil, reasons{"p1": v1alpha1.ReasonNoTraffic},
		},
		"a Ready pod that fails its check is no reason to keep a replacement waiting": {
			2, 2, []shape{nlbIP},
			func(m *cluster) { daemons(m); m.broken["n2"] = true; m.run(time.Minute); stop(m, "p1"); m.run(moment) },
			[]string{"p2"}, reasons{"p1": v1alpha1.ReasonLastTarget},
		},
		"a pod that AWS will not deregister goes once its check has failed, even with no healthy peer": {
			2, 2, []shape{clbLocal},
			func(m *cluster) {
				m.balancers[0].writeErr = model.ErrDenied
				stop(m, "p1")
				m.run(moment)
				m.broken["n2"] = true
				m.run(45 * time.Second)
			},
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonNoTraffic},
		},
		"a pod does not wait for a node that a budget keeps": {
			2, 2, []shape{clbLocal},
			func(m *cluster) {
				m.setReady(m.addPod("n1"), true)
				m.minAvailable = 2
				m.run(time.Minute)
				stop(m, "p1")
				m.drain("n1")
				m.run(time.Minute)
			},
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonSiblingServes, "n1": v1alpha1.ReasonDisruptionBudget},
		},
		"nobody waits for a cordoned node that has lost its pod": {
			2, 2, []shape{clbLocal},
			func(m *cluster) {
				m.cordon("n1")
				m.run(time.Minute)
				delete(m.pods, "p1")
				m.roll("p2")
				m.run(15 * time.Second)
			},
			[]string{"n2"}, reasons{"p2": v1alpha1.ReasonLastTarget},
		},
		"our own drain evicts an unready pod at once": {
			2, 1, []shape{nlbCluster},
			func(m *cluster) {
				m.setReady("p1", false)
				m.scaleIn("n1", time.Hour)
				m.run(moment)
				if !m.pods["p1"].Terminating {
					m.t.Fatalf("p1 is kept")
				}
				clear(m.pods)
				m.run(6 * time.Minute)
			},
			[]string{"n2"}, reasons{"n1": v1alpha1.ReasonDone},
		},
		"the pods of the last node do not all wait for the one disruption that is allowed": {
			1, 1, []shape{clbLocal},
			func(m *cluster) {
				m.setReady(m.addPod("n1"), true)
				m.minAvailable = 1
				m.run(time.Minute)
				m.drain("n1")
				m.run(moment)
				m.evict("p1")
				m.run(15 * time.Second)
			},
			[]string{"n1"}, reasons{"n1": v1alpha1.ReasonLastTarget, "p1": v1alpha1.ReasonSiblingServes},
		},
		"a balancer that fails open is no reason to hold a pod that is not Ready": {
			2, 1, []shape{nlbLocal},
			func(m *cluster) { m.addPod("n2"); stop(m, "p1"); m.setReady("p1", false); m.run(150 * time.Second) },
			[]string{"n1", "n2"}, reasons{"p1": v1alpha1.ReasonNoTraffic},
		},
		"two pods of one node do not take each other for their replacements": {
			1, 1, []shape{nlbLocal},
			func(m *cluster) {
				m.setReady(m.addPod("n1"), true)
				m.run(time.Minute)
				m.evict("p1")
				m.evict("p2")
				m.run(15 * time.Second)
			},
			[]string{"n1"}, reasons{"p1": v1alpha1.ReasonLastTarget, "p2": v1alpha1.ReasonLastTarget},
		},
		"nor is a DaemonSet's pod on a drained node one": {
			2, 2, []shape{nlbIP},
			func(m *cluster) {
				daemons(m)
				m.drain("n1")
				m.run(6 * time.Minute)
				m.roll("p2")
				m.run(15 * time.Second)
			},
			[]string{"p1", "p2"}, reasons{"p2": v1alpha1.ReasonLastTarget},
		},
		"a StatefulSet's only pod goes once the owner has removed its node": {
			2, 1, []shape{nlbLocal},
			func(m *cluster) {
				m.changePod("p1", func(p *model.Pod) { p.Stateful = true })
				m.changeNode("n1", func(n *model.Node) { n.Exclusion = model.Theirs })
				m.cloudSync()
				m.evict("p1")
				m.run(moment)
			},
			[]string{"n2"}, reasons{"p1": v1alpha1.ReasonLastTarget},
		},
	})
}

func TestAReplacementStartsWhenTheNodeIsPicked(t *testing.T) {
	for name, test := range map[string]struct {
		nodes, pods int
		shape       shape
		mark        func(*model.Node)
		want        bool
	}{
		"a candidate of cluster-autoscaler": {3, 1, nlbLocal, func(n *model.Node) { n.Candidate = true }, true},
		"which would then find no room":     {2, 1, nlbLocal, func(n *model.Node) { n.Candidate = true }, false},
		"Karpenter's choice":                {2, 1, nlbLocal, func(n *model.Node) { n.Chosen = true }, true},
		"with another pod that stays":       {3, 2, nlbLocal, func(n *model.Node) { n.Chosen = true }, false},
		"under Cluster":                     {3, 1, nlbCluster, func(n *model.Node) { n.Chosen = true }, false},
		"a mere cordon":                     {3, 1, nlbLocal, func(n *model.Node) { n.Cordoned = true }, false},
	} {
		m := newModel(t, test.nodes, test.pods, test.shape)
		m.changePod("p1", func(p *model.Pod) { p.Replaceable = true })
		m.changeNode("n1", test.mark)
		w := m.world(m.objects)
		if _, got := plan.Forewarned(&w, m.pods["p1"]); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAStopHookIsAnsweredBeforeTheLeaderHasStoredAnything(t *testing.T) {
	for name, test := range map[string]struct {
		pods  int
		shape shape
		after time.Duration
		want  bool
	}{
		"the last pod, which its replacement waits for": {1, nlbIP, 0, true},
		"one of two, while it is in use":                {2, nlbIP, time.Minute, false},
		"and once its owner must have removed it":       {2, nlbIP, 3 * time.Minute, true},
		"a host port, which stays in use":               {2, clbHost, 3 * time.Minute, false},
	} {
		m := newModel(t, 2, test.pods, test.shape)
		m.changePod("p1", func(p *model.Pod) { p.Stateful, p.Terminating, p.TerminatingSince = true, true, m.now.Add(-test.after) })
		if w := m.world(m.objects); gate.MayStop(&w, "p1") != test.want {
			t.Errorf("%s: MayStop is %t", name, !test.want)
		}
	}
}

func TestTheGateLetsALostLastPodGoUnlessAnotherIsStarting(t *testing.T) {
	m := newModel(t, 2, 1, nlbLocal)
	check := func(want bool, when string) {
		t.Helper()
		if w := m.view(m.objects); gate.AwaitsEviction(&w, m.pods["p1"]) != want {
			t.Errorf("%s, the eviction should pass: %t", when, want)
		}
	}
	check(false, "while its node serves")
	m.changeNode("n1", func(n *model.Node) { n.Exclusion = model.Theirs })
	check(true, "once the balancer's owner has the node out")
	m.addPod("")
	check(false, "once a replacement exists")
}

func TestOnlyALastPodThatIsOutOfUseSkipsThePauseForKubeProxy(t *testing.T) {
	for name, test := range map[string]struct {
		shape  shape
		pods   int
		change func(*model.Pod)
		want   bool
	}{
		"a DaemonSet's last under Local": {clbLocal, 1, func(p *model.Pod) { p.DaemonSet = "set" }, true},
		"one of two":                     {clbLocal, 2, func(p *model.Pod) { p.DaemonSet = "set" }, false},
		"the last, which is not Ready":   {clbCluster, 1, func(p *model.Pod) { p.Ready = false }, true},
		"the last, which still serves":   {clbCluster, 1, func(p *model.Pod) { p.DaemonSet = "set" }, false},
		"one that is not terminating":    {clbCluster, 1, func(p *model.Pod) { p.Ready, p.Terminating = false, false }, false},
	} {
		m := newModel(t, 2, test.pods, test.shape)
		m.tellToStop("p1")
		m.changePod("p1", test.change)
		if w := m.view(m.objects); gate.MayStopAtOnce(&w, "p1") != test.want {
			t.Errorf("%s: the answer should be %t", name, test.want)
		}
	}
}
