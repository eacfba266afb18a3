package core_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

// TestMain fixes the seed. To search further, pass -rapid.seed=0 -rapid.checks=100000.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.steps": "120", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// interleaving draws what happens next to a model.
type interleaving struct {
	*cluster
	excludedByOthers map[string]bool
}

// TestRandomInterleavings takes the leader's steps in any order, however stale its cache is, and with no cluster to keep it in step.
func TestRandomInterleavings(t *testing.T) {
	released := map[v1alpha1.Reason]int{}
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.IntRange(1, 5).Draw(t, "nodes")
		shapes := rapid.SliceOfN(rapid.SampledFrom([]shape{nlbCluster, nlbLocal, clbCluster, clbLocal, clbHost, nlbIP, albIP}), 1, 2).Draw(t, "balancers")
		h := interleaving{newModel(t, nodes, rapid.IntRange(1, nodes).Draw(t, "pods"), shapes...), map[string]bool{}}
		h.vary(t)
		actions := h.leaderActions()
		maps.Copy(actions, h.removerActions())
		if rapid.Bool().Draw(t, "faults") {
			maps.Copy(actions, h.faults())
		}
		if rapid.Bool().Draw(t, "cloud controller") {
			actions["cloud sync"] = func(*rapid.T) {
				if h.cloudSyncDue {
					h.cloudSync()
				}
			}
		}
		t.Repeat(actions)

		for _, d := range h.departures {
			if d.Status.Release != nil {
				released[d.Status.Release.Reason]++
			}
		}
		if rapid.Bool().Draw(t, "AWS goes down") {
			h.checkHoldsEnd()
		}
		h.checkAllUndone(h.excludedByOthers)
	})

	// A generator that never gets this far would make every check pass.
	for _, reason := range []v1alpha1.Reason{v1alpha1.ReasonQuiet, v1alpha1.ReasonDrained, v1alpha1.ReasonLastTarget, v1alpha1.ReasonDeadlineReached} {
		if released[reason] == 0 {
			t.Errorf("no interleaving ended with a release for %s: %v", reason, released)
		}
	}
}

// vary draws what differs between clusters, beyond the shape of their balancers.
func (h interleaving) vary(t *rapid.T) {
	h.minAvailable = rapid.SampledFrom([]int{0, 0, 1, 2}).Draw(t, "minAvailable")
	if rapid.Bool().Draw(t, "zones") {
		h.inZones("a", "b", "a", "b", "c")
	}
	hooked, replaceable := rapid.Bool().Draw(t, "hooked"), rapid.Bool().Draw(t, "replaceable")
	for uid := range h.pods {
		h.changePod(uid, func(p *model.Pod) { p.Hooked, p.Replaceable = hooked, replaceable })
	}
	if !replaceable && rapid.Bool().Draw(t, "DaemonSet") {
		daemons(h.cluster)
	}
	h.cache = h.clone()
}

func (h interleaving) leaderActions() map[string]func(*rapid.T) {
	departure := func(t *rapid.T) int {
		if len(h.departures) == 0 {
			t.Skip("there is no departure")
		}
		return rapid.IntRange(0, len(h.departures)-1).Draw(t, "departure")
	}
	return map[string]func(*rapid.T){
		"admit":     func(t *rapid.T) { h.admit(rapid.IntRange(1, 4).Draw(t, "writes")) },
		"reconcile": func(t *rapid.T) { h.reconcile(departure(t), true) },
		"reconcile all, from a stale cache": func(*rapid.T) {
			for i := range len(h.departures) {
				h.admit(len(h.departures))
				h.reconcile(i, true)
			}
		},
		"crash after the write": func(t *rapid.T) { h.reconcile(departure(t), false) },
		"decide twice": func(t *rapid.T) {
			d := h.departures[departure(t)]
			stored := d.DeepCopy()
			first, second := h.decide(d), h.decide(d)
			if diff := cmp.Diff(first, second) + cmp.Diff(*stored, d); diff != "" {
				t.Fatalf("a decision is not a pure function of its input:\n%s", diff)
			}
		},
		"fill the cache": func(*rapid.T) { h.cache = h.clone() },
		"send":           func(t *rapid.T) { h.someBalancer(t).flush(h.now) },
		"read":           func(t *rapid.T) { h.someBalancer(t).read(h.now) },
		"wait": func(t *rapid.T) {
			h.pass(rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, 10 * time.Second, time.Minute, 5 * time.Minute}).Draw(t, "for"))
		},
		"run": func(t *rapid.T) {
			tick := rapid.SampledFrom([]time.Duration{time.Second, 10 * time.Second, time.Minute}).Draw(t, "tick")
			h.runIn(3*tick, tick)
		},
	}
}

func (h interleaving) removerActions() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"cordon":   func(t *rapid.T) { h.cordon(h.someNode(t)) },
		"drain":    func(t *rapid.T) { h.drain(h.someNode(t)) },
		"uncordon": func(t *rapid.T) { h.uncordon(h.someNode(t)) },
		"roll":     func(t *rapid.T) { h.roll(h.somePod(t)) },
		"evict":    func(t *rapid.T) { h.evict(h.somePod(t)) },
		"roll back": func(t *rapid.T) {
			h.withdraw(string(h.somePod(t)), v1alpha1.CauseRollout, v1alpha1.CauseEviction)
		},
		"start a pod": func(t *rapid.T) { h.addPod(h.someNode(t)) },
		"move a pod on": func(t *rapid.T) {
			w := h.world(h.objects)
			switch pod := h.pods[h.somePod(t)]; {
			case pod.Terminating && gate.MayStop(&w, pod.UID):
				delete(h.pods, pod.UID)
			case slices.ContainsFunc(w.Departures, func(d v1alpha1.Departure) bool { return d.Spec.Subject.UID == pod.UID && d.Status.GateOpenedAt != nil }):
				h.startStopping(pod.UID)
			default:
				h.setReady(pod.UID, true)
			}
		},
	}
}

func (h interleaving) faults() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"scale in": func(t *rapid.T) {
			h.scaleIn(h.someNode(t), rapid.SampledFrom([]time.Duration{3 * time.Minute, time.Hour}).Draw(t, "global timeout"))
		},
		"give notice": func(t *rapid.T) {
			h.notice(h.someNode(t), rapid.SampledFrom([]time.Duration{0, 40 * time.Second, 2 * time.Minute, 10 * time.Minute}).Draw(t, "left"))
		},
		"start a worker": func(t *rapid.T) {
			w := h.addWorker(fmt.Sprint("w", len(h.workers)), h.someNode(t), rapid.SampledFrom([]time.Duration{time.Minute, time.Hour}).Draw(t, "grace"))
			w.budgetRefuses, w.LongJob = rapid.Bool().Draw(t, "refused"), rapid.Bool().Draw(t, "long job")
		},
		"choose a node": func(t *rapid.T) {
			h.addCause(v1alpha1.SubjectNode, h.someNode(t), request.Hint(v1alpha1.CauseKarpenter, h.now))
		},
		"another remover": func(t *rapid.T) { h.removeNode(t, h.someNode(t)) },
		"a remover loses interest": func(t *rapid.T) {
			node := h.someNode(t)
			h.changeNode(node, func(n *model.Node) { n.ScalingDown, n.Chosen = false, false })
			h.withdraw(node, v1alpha1.CauseAutoscaler, v1alpha1.CauseKarpenter, v1alpha1.CauseTaint, v1alpha1.CauseManual, v1alpha1.CauseRebalance)
		},
		"overrule": func(t *rapid.T) {
			switch rapid.SampledFrom([]string{"node", "pod", "pause", "resume"}).Draw(t, "how") {
			case "node":
				h.releaseByHand(h.someNode(t))
			case "pod":
				h.releaseByHand(string(h.somePod(t)))
			case "pause":
				h.pausedUntil = h.now.Add(2 * time.Minute)
			default:
				h.pausedUntil = time.Time{}
			}
		},
		"the API server comes back": func(t *rapid.T) {
			h.apiServerWasDown(rapid.SampledFrom([]time.Duration{time.Second, time.Minute}).Draw(t, "down for"))
		},
		"a new leader":       func(*rapid.T) { h.outage = model.Outage{} },
		"delete a departure": func(t *rapid.T) { h.deleteDeparture(h.someNode(t)) },
		"lose something": func(t *rapid.T) {
			switch rapid.SampledFrom([]string{"health", "readiness", "pod", "pod at once", "node", "node to another's label"}).Draw(t, "what") {
			case "health":
				node := h.someNode(t)
				h.broken[node] = !h.broken[node]
			case "readiness":
				h.setReady(h.somePod(t), false)
			case "pod":
				h.startStopping(h.somePod(t))
			case "pod at once":
				delete(h.pods, h.somePod(t))
			case "node":
				h.terminate(h.someNode(t))
			default:
				node := h.someNode(t)
				h.excludedByOthers[node] = true
				h.changeNode(node, func(n *model.Node) { n.Exclusion = model.Theirs })
			}
		},
		"AWS fails or recovers": func(t *rapid.T) {
			b := h.someBalancer(t)
			b.readErr = rapid.SampledFrom([]error{nil, nil, errThrottled}).Draw(t, "reads")
			b.writeErr = rapid.SampledFrom([]error{nil, nil, errThrottled, model.ErrDenied}).Draw(t, "writes")
		},
	}
}

// removeNode has the causes that no other action brings, each with its remover's marks and limits.
func (h interleaving) removeNode(t *rapid.T, node string) {
	causeType := rapid.SampledFrom([]v1alpha1.CauseType{
		v1alpha1.CauseAutoscaler, v1alpha1.CauseTaint, v1alpha1.CauseNodeDeletion, v1alpha1.CauseManual, v1alpha1.CauseRebalance, v1alpha1.CauseMaintenance, v1alpha1.CauseShutdown,
	}).Draw(t, "cause")
	cause := request.Removal(causeType, h.now, h.settings.Holds.Eviction)
	switch causeType {
	case v1alpha1.CauseAutoscaler:
		h.changeNode(node, func(n *model.Node) { n.ScalingDown = true })
		for _, uid := range slices.Sorted(maps.Keys(h.pods)) {
			if eviction := request.Removal(v1alpha1.CauseEviction, h.now, h.settings.Holds.Eviction); h.pods[uid].NodeName == node {
				eviction.GateBy = &metav1.Time{Time: h.now.Add(h.settings.Holds.Autoscaler)}
				h.addCause(v1alpha1.SubjectPod, string(uid), eviction)
			}
		}
	case v1alpha1.CauseTaint:
		h.changeNode(node, func(n *model.Node) { n.Chosen = true })
	case v1alpha1.CauseNodeDeletion:
		h.excludedByOthers[node] = true
		h.changeNode(node, func(n *model.Node) { n.Chosen, n.Deleting, n.Exclusion = true, true, model.Theirs })
	case v1alpha1.CauseMaintenance, v1alpha1.CauseShutdown:
		if h.nodes[node].HardDeadline.IsZero() {
			h.changeNode(node, func(n *model.Node) { n.HardDeadline = h.now.Add(5 * time.Minute) })
		}
		cause = request.OwnDrain(causeType, h.now, h.nodes[node].HardDeadline)
	default:
		cause = request.OwnDrain(causeType, h.now, cause.Ceiling.Time)
	}
	h.addCause(v1alpha1.SubjectNode, node, cause)
}

func (h interleaving) someBalancer(t *rapid.T) *balancer {
	return h.balancers[rapid.IntRange(0, len(h.balancers)-1).Draw(t, "balancer")]
}

func (h interleaving) someNode(t *rapid.T) string { return someKey(t, h.nodes, "node") }

func (h interleaving) somePod(t *rapid.T) types.UID { return someKey(t, h.pods, "pod") }

func someKey[K ~string, V model.Node | model.Pod](t *rapid.T, from map[K]V, label string) K {
	if len(from) == 0 {
		t.Skip("there is no " + label)
	}
	return rapid.SampledFrom(slices.Sorted(maps.Keys(from))).Draw(t, label)
}
