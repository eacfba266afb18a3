package core_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

const (
	albSettle, dnsTTL = 30 * time.Second, time.Minute
	// pastGrace is past the time for which a replacement is expected.
	pastGrace = 15 * time.Second
)

func unhooked(m *cluster) {
	for uid := range m.pods {
		m.changePod(uid, func(p *model.Pod) { p.Hooked = false })
	}
}

// applications have no hook that asks. They sleep for so long, and can be isolated.
func applications(m *cluster, sleep time.Duration) {
	m.changePods(func(p *model.Pod) { p.Hooked, p.Sleeps, p.Isolable = false, sleep, true })
}

func (m *cluster) isIsolated(pod types.UID, want bool) {
	m.t.Helper()
	if m.pods[pod].IsolatedAt.IsZero() == want {
		m.t.Fatalf("%s should be isolated: %t. It says: %s", pod, want, m.of(string(pod)).Status.Message)
	}
}

func TestApplications(t *testing.T) {
	const enough = albSettle + 3*time.Second
	// heldAndKept is for a pod that can neither sleep through its settle, nor spend it outside its Service.
	heldAndKept := func(change func(*cluster)) func(*cluster) {
		return func(m *cluster) {
			applications(m, 0)
			change(m)
			m.roll("p1")
			m.run(slack)
			m.gateIsOpen("p1", false)
			m.isIsolated("p1", false)
		}
	}
	settling := reasons{"p1": v1alpha1.ReasonSettling}
	tell(t, map[string]story{
		"a pod that sleeps for long enough may terminate at once": {
			2, 2, []shape{albIP},
			func(m *cluster) {
				applications(m, enough)
				m.roll("p1")
				m.run(slack)
				m.gateIsOpen("p1", true)
				m.isIsolated("p1", false)
			},
			[]string{"p1", "p2"}, reasons{"p1": v1alpha1.ReasonAwaitingTermination},
		},
		"one that sleeps for less settles outside its Service": {
			2, 2, []shape{albIP},
			func(m *cluster) {
				applications(m, enough-time.Second)
				m.roll("p1")
				m.run(slack)
				m.gateIsOpen("p1", false)
				m.isIsolated("p1", true)
			},
			[]string{"p2"}, settling,
		},
		"and is deleted once it is quiet": {
			2, 2, []shape{albIP},
			func(m *cluster) {
				applications(m, 0)
				m.roll("p1")
				if m.run(albSettle + slack); !m.pods["p1"].Terminating {
					m.t.Fatalf("nobody has deleted the pod")
				}
			},
			[]string{"p2"}, reasons{"p1": v1alpha1.ReasonQuiet},
		},
		"no sleep is relied on beside a balancer that needs the gate": {
			2, 2, []shape{albIP, nlbLocal}, heldAndKept(func(m *cluster) { applications(m, time.Hour) }), []string{"p2"}, settling,
		},
		"nor beside a Classic balancer under Local": {
			2, 2, []shape{albIP, clbLocal},
			func(m *cluster) {
				applications(m, time.Hour)
				m.roll("p1")
				m.run(slack)
				m.gateIsOpen("p1", false)
			},
			[]string{"p2"}, settling,
		},
		"a NetworkPolicy keeps a pod in its Service": {
			2, 2, []shape{albIP},
			heldAndKept(func(m *cluster) { m.changePods(func(p *model.Pod) { p.Isolable = false }) }), []string{"p2"}, settling,
		},
		"so does being a StatefulSet's": {
			2, 2, []shape{albIP},
			heldAndKept(func(m *cluster) { m.changePods(func(p *model.Pod) { p.Stateful = true }) }), []string{"p2"}, settling,
		},
		"and a data plane with policies of its own": {
			2, 2, []shape{albIP},
			heldAndKept(func(m *cluster) { m.changeNode("n1", func(n *model.Node) { n.SkipsTerminating = true }) }), []string{"p2"}, settling,
		},
		"the last pod stays in its Service": {
			2, 1, []shape{albIP}, heldAndKept(func(*cluster) {}), []string{"p1"}, reasons{"p1": v1alpha1.ReasonAwaitingCapacity},
		},
		"a pod's own annotation ends its hold": {
			2, 1, []shape{albIP},
			func(m *cluster) {
				heldAndKept(func(*cluster) {})(m)
				m.changePod("p1", func(p *model.Pod) { p.Released = true })
				m.run(slack)
				m.gateIsOpen("p1", true)
			},
			[]string{"p1"}, reasons{"p1": v1alpha1.ReasonReleasedByHand},
		},
		"the wait for a readiness gate counts as warming up": {
			2, 1, []shape{albIP},
			func(m *cluster) {
				added := m.addPod("n2")
				m.setReady(added, true)
				m.run(2 * time.Minute)
				m.changePod(added, func(p *model.Pod) { p.ReadySince, p.GatedFor = m.now, time.Minute })
				m.roll("p1")
				m.run(slack)
			},
			[]string{"p1", "p2"}, reasons{"p1": v1alpha1.ReasonAwaitingTermination},
		},
	})
}

func TestAPodThatHasLeftItsReplicaSetIsNotLatched(t *testing.T) {
	m := newModel(t, 3, 3, albIP)
	applications(m, 0)
	m.roll("p1")
	m.run(slack)
	for _, disowned := range []bool{false, true} {
		m.changePod("p1", func(p *model.Pod) { p.Disowned = disowned })
		w := m.view(m.objects)
		if answer := gate.Latch(&w, "p2", m.of("p1").Cause(v1alpha1.CauseRollout).Controller, 1); answer.Open != disowned {
			t.Errorf("with a pod that is disowned: %t, the answer is %+v", disowned, answer)
		}
	}
}

func daemons(m *cluster) {
	for uid := range m.pods {
		m.changePod(uid, func(p *model.Pod) { p.DaemonSet = "daemonset" })
	}
}

func (m *cluster) says(subject, part string) {
	m.t.Helper()
	if message := m.of(subject).Status.Message; !strings.Contains(message, part) {
		m.t.Fatalf("%s says %q, without %q", subject, message, part)
	}
}

func (m *cluster) gateIsOpen(subject string, want bool) {
	m.t.Helper()
	if status := m.of(subject).Status; (status.GateOpenedAt != nil) != want {
		m.t.Fatalf("the gate of %s should be open: %t. It says: %s", subject, want, status.Message)
	}
}

func TestAddresses(t *testing.T) {
	tell(t, map[string]story{
		"a pod with the stop hook stays in until it terminates": {
			2, 2, []shape{nlbIP},
			func(m *cluster) { m.roll("p1"); m.run(slack); m.gateIsOpen("p1", true) },
			[]string{"p1", "p2"}, reasons{"p1": v1alpha1.ReasonAwaitingTermination},
		},
		"it is released a settle after that": {
			2, 2, []shape{albIP},
			func(m *cluster) {
				m.roll("p1")
				m.run(slack)
				m.startStopping("p1")
				m.run(albSettle - slack)
				m.says("p1", "to stop sending")
				m.run(2 * slack)
			},
			[]string{"p2"}, reasons{"p1": v1alpha1.ReasonQuiet},
		},
		"a pod without it is deregistered at the gate": {
			2, 2, []shape{albIP},
			func(m *cluster) { unhooked(m); m.roll("p1"); m.run(slack); m.gateIsOpen("p1", false); m.run(albSettle) },
			[]string{"p2"}, reasons{"p1": v1alpha1.ReasonQuiet},
		},
		"and registered again if it stays": {
			2, 2, []shape{albIP},
			func(m *cluster) { unhooked(m); m.roll("p1"); m.run(2 * time.Minute) },
			[]string{"p1", "p2"}, reasons{"p1": v1alpha1.ReasonCancelled},
		},
		"but not if it has gone": {
			2, 2, []shape{albIP},
			func(m *cluster) {
				unhooked(m)
				m.roll("p1")
				m.run(albSettle + slack)
				delete(m.pods, "p1")
				m.run(slack)
			},
			[]string{"p2"}, reasons{"p1": v1alpha1.ReasonDone},
		},
		"the last address waits until AWS calls its replacement healthy": {
			2, 1, []shape{nlbIP},
			func(m *cluster) {
				m.setReady(m.addPod("n2"), true)
				m.roll("p1")
				m.run(pastGrace)
				m.says("p1", "p2 is not healthy in AWS")
			},
			[]string{"p1", "p2"}, reasons{"p1": v1alpha1.ReasonAwaitingCapacity},
		},
		"the pods of cordoned nodes are still capacity": {
			2, 2, []shape{nlbIP},
			func(m *cluster) { m.cordon("n1", "n2"); m.run(slack); m.evict("p1"); m.run(slack) },
			[]string{"p1", "p2"}, reasons{"n1": v1alpha1.ReasonNoTargets, "p1": v1alpha1.ReasonAwaitingTermination},
		},
		"a DaemonSet's addresses leave with their nodes, down to the floor": {
			4, 4, []shape{nlbIP},
			func(m *cluster) { daemons(m); m.cordon("n1", "n2", "n3"); m.run(drainingTime + slack) },
			[]string{"p3", "p4"}, reasons{"n1": v1alpha1.ReasonDrained, "n3": v1alpha1.ReasonFloorReached},
		},
		"and come back with them": {
			2, 2, []shape{nlbIP},
			func(m *cluster) { daemons(m); m.drain("n1"); m.run(time.Minute); m.uncordon("n1"); m.run(slack) },
			[]string{"p1", "p2"}, reasons{"n1": v1alpha1.ReasonCancelled},
		},
		"beside a balancer that holds the gate, an address leaves at once": {
			2, 2, []shape{albIP, nlbLocal},
			func(m *cluster) { m.roll("p1"); m.run(slack); m.gateIsOpen("p1", false) },
			[]string{"p2"}, reasons{"p1": v1alpha1.ReasonSettling},
		},
		"a scale-in evicts a pod only when its address is quiet": {
			2, 2, []shape{albIP},
			func(m *cluster) {
				unhooked(m)
				m.scaleIn("n1", time.Hour)
				m.run(albSettle - slack)
				m.gateIsOpen("p1", false)
			},
			[]string{"p2"}, reasons{"n1": v1alpha1.ReasonEvicting},
		},
	})
}

func TestHostPorts(t *testing.T) {
	all := []string{"n1", "n2"}
	tell(t, map[string]story{
		"a pod takes its node out, and its successor brings it back": {
			2, 2, []shape{clbHost},
			func(m *cluster) {
				m.balancers[0].DrainingSeconds = 20
				m.roll("p1")
				m.run(clbSettle + slack)
				m.says("p1", "No balancer sends")
				delete(m.pods, "p1")
				m.setReady(m.addPod("n1"), true)
				m.run(2 * slack)
			},
			all, reasons{"p1": v1alpha1.ReasonDone},
		},
		"a node that others exclude is put back, since nobody else would": {
			2, 2, []shape{clbHost},
			func(m *cluster) {
				m.cordon("n1")
				m.run(drainingTime + slack)
				m.changeNode("n1", func(n *model.Node) { n.Exclusion = model.Theirs })
				m.uncordon("n1")
				m.run(slack)
			},
			all, reasons{"n1": v1alpha1.ReasonCancelled},
		},
		"nobody is kept waiting for a write that IAM denies": {
			2, 2, []shape{clbHost},
			func(m *cluster) {
				m.balancers[0].writeErr = model.ErrDenied
				m.drain("n1")
				m.roll("p1")
				m.run(2 * slack)
			},
			all, reasons{"n1": v1alpha1.ReasonWriteFailed, "p1": v1alpha1.ReasonWriteFailed},
		},
	})
}

func TestReplacementFirst(t *testing.T) {
	replaced := func(m *cluster, want bool) {
		m.t.Helper()
		if m.pods["p1"].Replaced != want {
			m.t.Fatalf("the pod should be replaced: %t", want)
		}
	}
	drain := func(m *cluster) {
		m.changePod("p1", func(p *model.Pod) { p.Replaceable = true })
		m.drain("n1")
		m.evict("p1")
		m.run(slack)
	}
	tell(t, map[string]story{
		"a lone replica waits for the replacement that it has caused, whatever its budget": {
			2, 1, []shape{nlbLocal},
			func(m *cluster) {
				m.minAvailable = 1
				drain(m)
				replaced(m, true)
				m.setReady(m.addPod("n2"), true)
				m.run(time.Minute)
			},
			[]string{"n2"}, reasons{"n1": v1alpha1.ReasonSettling, "p1": v1alpha1.ReasonSettling},
		},
		"if its evictor gives up, it goes back to its ReplicaSet as the pod to delete": {
			2, 1, []shape{nlbLocal},
			func(m *cluster) {
				drain(m)
				m.setReady(m.addPod("n2"), true)
				for m.of("p1").Status.GateOpenedAt == nil {
					m.run(time.Second)
				}
				m.run(m.settings.Holds.WithdrawAfter/2 - time.Second)
				replaced(m, true)
				m.run(time.Second)
				if replaced(m, false); !m.latches["p1"] {
					m.t.Fatalf("its ReplicaSet would delete the replacement")
				}
			},
			[]string{"n2"}, reasons{"p1": v1alpha1.ReasonQuiet},
		},
		"a scale-in does the same": {
			2, 1, []shape{nlbLocal},
			func(m *cluster) {
				m.changePod("p1", func(p *model.Pod) { p.Replaceable = true })
				m.scaleIn("n1", time.Hour)
				m.run(slack)
				replaced(m, true)
			},
			[]string{"n1", "n2"}, reasons{"n1": v1alpha1.ReasonAwaitingCapacity},
		},
		"with a Ready pod elsewhere none is needed": {
			2, 2, []shape{nlbLocal},
			func(m *cluster) { drain(m); replaced(m, false) },
			[]string{"n2"}, reasons{"n1": v1alpha1.ReasonSettling},
		},
		"with no other node none is tried": {
			1, 1, []shape{nlbLocal},
			func(m *cluster) { drain(m); replaced(m, false) },
			[]string{"n1"}, reasons{"n1": v1alpha1.ReasonLastTarget},
		},
	})
}

func TestOverridesApplyToTheirOwnBalancer(t *testing.T) {
	tell(t, map[string]story{
		"settle": {
			2, 2, []shape{nlbLocal, clbLocal},
			func(m *cluster) {
				m.settings.Settle.NLB, m.balancers[0].Settle = 0, new(time.Minute)
				m.roll("p1")
				m.run(time.Minute - slack)
				m.says("p1", "for the NLB of ingress/web1 to stop")
				m.run(2 * slack)
			},
			[]string{"n2"}, reasons{"p1": v1alpha1.ReasonQuiet},
		},
		"the release point": {
			2, 2, []shape{clbLocal},
			func(m *cluster) {
				m.balancers[0].ReleaseAt = settings.Drained
				m.roll("p1")
				m.run(time.Minute)
				m.gateIsOpen("p1", false)
			},
			[]string{"n2"}, reasons{"p1": v1alpha1.ReasonConnectionDraining},
		},
		"a higher floor": {
			4, 1, []shape{nlbCluster},
			func(m *cluster) {
				m.balancers[0].Floor = settings.Floor{Percent: 75}
				m.cordon("n1", "n2")
				m.run(slack)
			},
			[]string{"n2", "n3", "n4"}, reasons{"n2": v1alpha1.ReasonFloorReached},
		},
		"a lower floor": {
			4, 1, []shape{nlbCluster},
			func(m *cluster) {
				m.balancers[0].Floor = settings.Floor{Targets: 1}
				m.cordon("n1", "n2", "n3", "n4")
				m.run(slack)
			},
			[]string{"n4"}, reasons{"n4": v1alpha1.ReasonFloorReached},
		},
		"no floor blocks a drain for which nothing is coming": {
			2, 1, []shape{nlbCluster},
			func(m *cluster) { m.balancers[0].Floor = settings.Floor{Targets: 9}; m.drain("n1"); m.run(slack) },
			[]string{"n2"}, reasons{"n1": v1alpha1.ReasonSettling},
		},
	})
}

func TestAPodOutlastsANodeThatKeepsComingBack(t *testing.T) {
	m := newModel(t, 2, 2, nlbLocal)
	m.roll("p1")
	for returns := range 20 {
		m.run(pastGrace)
		m.gateIsOpen("p1", returns >= 2)
		if m.cloudSync(); returns == 2 {
			m.startStopping("p1")
		}
		if release := m.of("p1").Status.Release; release != nil {
			if release.Reason != v1alpha1.ReasonQuiet {
				t.Fatalf("it was released for %s", release.Reason)
			}
			return
		}
	}
	t.Fatalf("it is still held: %s", m.of("p1").Status.Message)
}

func TestOnlyKubeProxyLetsAPodWaitInItsStopHook(t *testing.T) {
	m := newModel(t, 2, 2, clbLocal)
	m.changeNode("n1", func(n *model.Node) { n.SkipsTerminating = true })
	m.roll("p1")
	m.run(clbSettle - slack)
	m.gateIsOpen("p1", false)
	m.run(2 * slack)
	m.gateIsOpen("p1", true)
}

func TestOnlyADaemonSetsOwnVictimIsDeletedForIt(t *testing.T) {
	for daemonSet, deleted := range map[string]bool{"replicaset": true, "another": false, "": false} {
		m := newModel(t, 2, 2, clbLocal)
		m.changePod("p1", func(p *model.Pod) { p.DaemonSet = types.UID(daemonSet) })
		m.roll("p1")
		if m.run(slack); m.pods["p1"].Terminating != deleted {
			t.Errorf("the pod of the DaemonSet %q should be deleted: %t", daemonSet, deleted)
		}
	}
}

// switchOff has the Services select another revision.
func (m *cluster) switchOff(uid types.UID) {
	m.changePod(uid, func(p *model.Pod) { p.Behind, p.SwitchedOff = nil, p.Behind })
}

func TestABlueGreenSwitch(t *testing.T) {
	tell(t, map[string]story{
		"an old pod settles, though its Service has let it go": {
			2, 2, []shape{albIP},
			func(m *cluster) {
				m.switchOff("p1")
				m.run(slack)
				m.roll("p1")
				m.run(slack)
			},
			[]string{"p2"}, reasons{"p1": v1alpha1.ReasonSettling},
		},
		"one that has long been no target is not held, even if no other serves": {
			2, 2, []shape{albIP},
			func(m *cluster) {
				m.switchOff("p1")
				m.run(10 * time.Minute)
				m.setReady("p2", false)
				m.roll("p1")
				m.run(slack)
				m.gateIsOpen("p1", true)
			},
			nil, reasons{},
		},
		"one whose hold is called off after the switch stays out": {
			2, 2, []shape{albIP},
			func(m *cluster) {
				applications(m, 0)
				m.changePods(func(p *model.Pod) { p.Isolable = false })
				m.roll("p1")
				m.run(slack)
				m.switchOff("p1")
				m.withdraw("p1", v1alpha1.CauseRollout)
				m.run(slack)
			},
			[]string{"p2"}, reasons{},
		},
	})
}

func TestSettleEndsBeforeAClassicBalancerCutsItsConnections(t *testing.T) {
	for draining, want := range map[int32]time.Duration{300: clbSettle, 20: clbSettle, 15: 10 * time.Second, 8: 4 * time.Second, 5: clbSettle} {
		m := newModel(t, 2, 2, clbLocal)
		m.balancers[0].DrainingSeconds = draining
		m.roll("p1")
		m.run(2 * time.Second)
		if target := m.of("p1").Status.Targets[0]; target.QuietAt.Sub(target.DeregisteredAt.Time) != want {
			t.Errorf("with a timeout of %d s, it is quiet after %s, not %s", draining, target.QuietAt.Sub(target.DeregisteredAt.Time), want)
		}
	}
}
