package core_test

import (
	"reflect"
	"regexp"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/claim"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/frozen"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/plan"
)

// This file holds every decision against the frozen copy of the earlier core.

func freeze(s *model.Snapshot) frozen.World {
	w := frozen.World{
		Now: s.Now, Settings: s.Settings, PausedUntil: s.PausedUntil, Outage: frozen.Outage(s.Outage),
		Nodes: map[string]frozen.Node{}, Pods: map[types.UID]frozen.Pod{}, Budgets: map[types.UID]frozen.Budget{},
		Departures: s.Departures, Unfound: s.Unfound, Readings: s.Readings,
	}
	for name, node := range s.Nodes {
		w.Nodes[name] = frozen.Node(node)
	}
	for uid, pod := range s.Pods {
		w.Pods[uid] = frozen.Pod(pod)
	}
	for uid, budget := range s.Budgets {
		w.Budgets[uid] = frozen.Budget(budget)
	}
	for _, b := range s.Balancers {
		w.Balancers = append(w.Balancers, frozen.Balancer(b))
	}
	return w
}

func (m *cluster) agree(what string, old, now any) {
	if reflect.DeepEqual(old, now) {
		return
	}
	// The earlier core said when a release was expected even in the message of a forced one, and before any AWS fault.
	expectation := cmp.Comparer(func(a, b string) bool { return expected.ReplaceAllString(a, "") == expected.ReplaceAllString(b, "") })
	if diff := cmp.Diff(old, now, cmpopts.EquateEmpty(), expectation); diff != "" {
		m.t.Fatalf("the cores differ in "+what+" (-old +new):\n%s", diff)
	}
}

var expected = regexp.MustCompile(` Release is expected by [0-9:]+Z\.`)

func (m *cluster) next(s model.Snapshot, d *v1alpha1.Departure, instance drain.Instance) plan.Step {
	step := plan.Next(s, d, instance)
	cold := frozen.Instance{Hook: instance.Hook, PodsErr: instance.PodsErr, Ended: instance.Ended, Relatives: map[frozen.Kin][]frozen.Relative{}}
	for _, pod := range instance.Pods {
		cold.Pods = append(cold.Pods, frozen.Resident(pod))
	}
	for selector, pods := range instance.Replacements {
		cold.Relatives[frozen.Kin(selector)] = nil
		for _, pod := range pods {
			cold.Relatives[frozen.Kin(selector)] = append(cold.Relatives[frozen.Kin(selector)], frozen.Relative(pod))
		}
	}
	w := freeze(&s)
	old := frozen.Next(w, d, cold)
	thawed := plan.Step{
		Status: old.Status, News: old.News, Deregister: old.Deregister, Register: old.Register, Recall: old.Recall,
		BatchWindow: old.Patience, Delete: old.Delete, CompleteHook: old.CompleteHook, Schedule: step.Schedule,
		Marks: plan.Marks{
			Owed: old.Marks.Owed, Exclusion: plan.Wish(old.Marks.Exclusion), Taint: plan.Wish(old.Marks.Taint), Nudge: old.Marks.Nudge,
			Placeholder: plan.Wish(old.Marks.Placeholder), Latch: plan.Wish(old.Marks.Latch), Replace: plan.Wish(old.Marks.Replace),
		},
	}
	for _, e := range old.Evict {
		thawed.Evict = append(thawed.Evict, drain.Eviction{Pod: drain.Pod(e.Resident), Within: e.Within, Insist: e.Insist})
	}
	for _, pod := range old.Request {
		thawed.Request = append(thawed.Request, model.Pod(pod))
	}
	m.agree("a step", thawed, step)
	m.agree("yielding", w.YieldsUntil(d), plan.YieldsUntil(&s, d))
	if pod, isPod := s.Pods[d.Spec.Subject.UID]; isPod {
		cold := frozen.Pod(pod)
		_, replace := w.Forewarned(cold)
		_, replaceNow := plan.Forewarned(&s, pod)
		abandoned, _ := w.Abandoned(d)
		abandonedNow, _ := plan.Abandoned(&s, d)
		m.agree("a pod's answers",
			[]bool{w.Holds(cold), w.MayStop(pod.UID), w.MayStopUnled(pod.UID), w.AwaitsEviction(cold), replace, abandoned},
			[]bool{gate.Holds(&s, pod), gate.MayStop(&s, pod.UID), gate.MayStopWithoutLeader(&s, pod.UID), gate.AwaitsEviction(&s, pod), replaceNow, abandonedNow})
		m.agree("a stop hook's waits", gate.HookWaits(w.HookWaits(cold)), gate.HookWaitsOf(&s, pod))
	}
	return step
}

func (m *cluster) admission(s model.Snapshot) claim.Admission {
	admission := claim.Admit(s)
	old := frozen.Admit(freeze(&s))
	m.agree("admission", old.Changed, admission.Changed)
	m.agree("admission's schedule", model.Schedule{Wake: old.Wake, Reads: model.Reads(old.Reads)}, admission.Schedule)
	return admission
}
