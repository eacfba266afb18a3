package core_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

// worker is a pod that is no ingress pod, in the namespace "work".
type worker struct {
	drain.Pod
	node string
	// budgetRefuses its eviction. exitsAfter is from its stop signal, and zero for never.
	budgetRefuses bool
	exitsAfter    time.Duration
	// replacedAt is when its replacement was created.
	replacedAt time.Time
	gone       bool
}

// readyAfter is how long a worker's replacement takes.
const readyAfter = time.Minute

func (m *cluster) addWorker(name, node string, grace time.Duration) *worker {
	w := &worker{node: node, exitsAfter: time.Second, Pod: drain.Pod{Namespace: "work", Name: name, UID: types.UID(name), Grace: grace, Replacements: "hash=" + name}}
	m.workers = append(m.workers, w)
	return w
}

func (m *cluster) addJob(name, node string, grace time.Duration) *worker {
	w := m.addWorker(name, node, grace)
	w.LongJob, w.Replacements = true, ""
	return w
}

func (m *cluster) observeWorkers(node string, instance *drain.Instance) {
	instance.PodsErr, instance.Replacements, instance.Ended = m.podsErr, map[drain.ReplacementSelector][]drain.Replacement{}, map[types.UID]v1alpha1.Outcome{}
	for _, w := range m.workers {
		if w.Terminating {
			instance.Replacements[drain.ReplacementSelector{Namespace: w.Namespace, Selector: w.Replacements}] = []drain.Replacement{{Created: w.replacedAt, Ready: m.now.Sub(w.replacedAt) >= readyAfter}}
			w.gone = w.gone || m.now.Sub(w.ToldAt) >= w.Grace || w.exitsAfter > 0 && m.now.Sub(w.ToldAt) >= w.exitsAfter
		}
		if _, exists := m.nodes[node]; w.node == node && exists && !w.gone {
			instance.Pods = append(instance.Pods, w.Pod)
		} else if w.gone && !w.Terminating {
			instance.Ended[w.UID] = v1alpha1.OutcomeFinished
		}
	}
	if m.podsErr != nil {
		instance.Pods = nil
	}
}

// evictWorker reports whether the eviction was a worker's.
func (m *cluster) evictWorker(e drain.Eviction) bool {
	i := slices.IndexFunc(m.workers, func(w *worker) bool { return w.UID == e.UID })
	if i >= 0 && (!m.workers[i].budgetRefuses || e.Insist) {
		w := m.workers[i]
		if w.Terminating, w.ToldAt, w.replacedAt = true, m.now, m.now; e.Within > 0 {
			w.Grace = e.Within
		}
		m.writes++
	}
	return i >= 0
}

// scaleInForJobs is a scale-in where the namespace "work" is allowed long jobs.
func (m *cluster) scaleInForJobs(name string, limit time.Duration) {
	m.settings.LongJobs.Namespaces, m.settings.LongJobs.Limit = []string{"work"}, limit
	m.scaleIn(name, 48*time.Hour)
	m.changeOpen(name, func(d *v1alpha1.Departure) { d.Spec.Causes[0].FinishBy = &metav1.Time{Time: m.now.Add(limit)} })
}

func (m *cluster) outcomes(node string) map[string]v1alpha1.Outcome {
	outcomes := map[string]v1alpha1.Outcome{}
	for _, record := range m.of(node).Status.Pods {
		outcomes[record.Name] = record.Outcome
	}
	return outcomes
}

func TestANoticeLeavesEveryPodAsMuchGraceAsFits(t *testing.T) {
	m := newModel(t, 3, 2, nlbCluster)
	short, long, guarded := m.addWorker("short", "n3", 30*time.Second), m.addWorker("long", "n3", time.Hour), m.addWorker("guarded", "n3", 30*time.Second)
	guarded.budgetRefuses = true
	began := m.now
	m.notice("n3", 2*time.Minute)
	m.run(2 * time.Minute)
	for w, want := range map[*worker][2]time.Duration{short: {0, 30 * time.Second}, long: {0, 117 * time.Second}, guarded: {87 * time.Second, 30 * time.Second}} {
		if got := [2]time.Duration{w.ToldAt.Sub(began), w.Grace}; got != want {
			t.Errorf("%s is told to stop after %s, and has %s", w.Name, got[0], got[1])
		}
	}
}

func TestABudgetThatNeverAllowsStillLeavesTimeToStop(t *testing.T) {
	m := newModel(t, 3, 2, nlbCluster)
	w := m.addWorker("guarded", "n3", time.Minute)
	w.budgetRefuses, w.exitsAfter = true, 50*time.Second
	m.scaleIn("n3", time.Hour)
	if m.run(13 * time.Minute); w.Terminating {
		t.Fatal("its budget was overruled early")
	}
	m.run(2 * time.Minute)
	if status := m.of("n3").Status; w.Grace != time.Minute || m.outcomes("n3")["guarded"] != v1alpha1.OutcomeStopped || status.Hook.CompletedAt == nil {
		t.Errorf("it had %s, and the departure ends as %+v", w.Grace, status)
	}
}

func TestPodsThatCannotBeListedAreNotGone(t *testing.T) {
	m := newModel(t, 3, 2, nlbCluster)
	m.addJob("job", "n3", time.Minute)
	m.scaleInForJobs("n3", time.Hour)
	m.run(slack)
	m.podsErr = errors.New("forbidden")
	m.runIn(59*time.Minute, time.Minute)
	if status := m.of("n3").Status; status.Release != nil || status.Reason != v1alpha1.ReasonPodsUnreadable {
		t.Fatalf("it is %s: %s", status.Phase, status.Message)
	}
	m.runIn(2*time.Minute, time.Minute)
	if got := m.outcomes("n3")["job"]; m.of("n3").Status.Release.Reason != v1alpha1.ReasonDeadlineReached || got != v1alpha1.OutcomeCutOff {
		t.Errorf("at the limit, the job is %q and the release %+v", got, m.of("n3").Status.Release)
	}
}

func TestALongJobKeepsItsNodePastTheDeadline(t *testing.T) {
	m := newModel(t, 3, 2, nlbCluster)
	job, slow, stuck := m.addJob("job", "n3", 2*time.Hour), m.addWorker("slow", "n3", 2*time.Hour), m.addWorker("stuck", "n3", 20*time.Minute)
	slow.exitsAfter, stuck.exitsAfter = 40*time.Minute, 0
	m.scaleInForJobs("n3", 4*time.Hour)
	m.runIn(3*time.Hour-time.Minute, time.Minute)
	if status := m.of("n3").Status; job.Terminating || slow.Grace != 2*time.Hour || status.Reason != v1alpha1.ReasonLettingFinish {
		t.Fatalf("the job is %+v, the worker has %s, and the departure says: %s", job, slow.Grace, status.Message)
	}
	job.gone = true
	m.run(slack)
	want := map[string]v1alpha1.Outcome{"job": v1alpha1.OutcomeFinished, "slow": v1alpha1.OutcomeStopped, "stuck": v1alpha1.OutcomeOutOfTime}
	if diff := cmp.Diff(want, m.outcomes("n3")); diff != "" || m.of("n3").Status.Release.Reason != v1alpha1.ReasonDrained {
		t.Errorf("it is released as %+v (-want +got)\n%s", m.of("n3").Status.Release, diff)
	}
}

func TestAJobOverTheLimitIsStoppedInTime(t *testing.T) {
	m := newModel(t, 3, 2, nlbCluster)
	job, began := m.addJob("job", "n3", 5*time.Minute), m.now
	job.exitsAfter = 0
	m.scaleInForJobs("n3", time.Hour)
	m.runIn(54*time.Minute, time.Minute)
	m.run(6 * time.Minute)
	if told := job.ToldAt.Sub(began); told != 55*time.Minute-3*time.Second || job.Grace != 5*time.Minute || m.hooks["n3"] != nil {
		t.Errorf("it is told to stop after %s, and has %s: %s", told, job.Grace, m.of("n3").Status.Message)
	}
}

func TestOnlyTheAllowedNamespacesGetMoreTime(t *testing.T) {
	m := newModel(t, 3, 2, nlbCluster)
	w := m.addWorker("other", "n3", 2*time.Hour)
	w.Namespace, w.exitsAfter = "other", 0
	m.scaleInForJobs("n3", 4*time.Hour)
	m.run(15 * time.Minute)
	if w.Grace >= 15*time.Minute || m.hooks["n3"] != nil {
		t.Errorf("it has %s: %s", w.Grace, m.of("n3").Status.Message)
	}
}

func TestNodesMoveTheirPodsInTurn(t *testing.T) {
	starts := func(prepare func(m *cluster, first *worker)) (after []time.Duration) {
		m := newModel(t, 8, 2, nlbCluster)
		began, workers := m.now, []*worker{m.addWorker("a", "n3", time.Minute), m.addWorker("b", "n4", time.Minute), m.addWorker("c", "n5", time.Minute)}
		for _, w := range workers {
			m.scaleIn(w.node, time.Hour)
		}
		prepare(m, workers[0])
		if m.run(slack); !m.nodes["n5"].Tainted {
			t.Error("the last node is not marked at once")
		}
		m.run(8 * time.Minute)
		for _, w := range workers[1:] {
			after = append(after, w.ToldAt.Sub(began).Truncate(30*time.Second))
		}
		return after
	}
	for name, test := range map[string]struct {
		prepare func(*cluster, *worker)
		want    []time.Duration
	}{
		"each once the last one's pods are Ready": {func(*cluster, *worker) {}, []time.Duration{readyAfter, 2 * readyAfter}},
		"even if that node has gone meanwhile":    {func(m *cluster, _ *worker) { m.run(slack); m.terminate("n3") }, []time.Duration{readyAfter, 2 * readyAfter}},
		"two at once":                             {func(m *cluster, _ *worker) { m.settings.Pacing.NodesAtOnce = 2 }, []time.Duration{0, readyAfter}},
		"a long job uses up no turn":              {func(_ *cluster, w *worker) { w.LongJob = true }, []time.Duration{0, readyAfter}},
		"half their time forces them":             {func(_ *cluster, w *worker) { w.budgetRefuses = true }, []time.Duration{450 * time.Second, 450 * time.Second}},
		"and so does a spot notice":               {func(m *cluster, _ *worker) { m.notice("n4", 2*time.Minute); m.notice("n5", 2*time.Minute) }, []time.Duration{0, 0}},
	} {
		if diff := cmp.Diff(test.want, starts(test.prepare)); diff != "" {
			t.Errorf("%s (-want +got)\n%s", name, diff)
		}
	}
}

func TestOthersEvictALongJobOnlyOnceNoHookCanBeHolding(t *testing.T) {
	m := newModel(t, 3, 2, nlbCluster)
	open := func() bool { return gate.ForJob(m.of("n3"), &m.settings, m.now).Open }
	m.addJob("job", "n3", time.Minute)
	if m.cordon("n3"); open() {
		t.Error("it passes before a poll could have seen a hook")
	}
	if m.run(21 * time.Second); !open() {
		t.Error("a plain drain is held")
	}
	m.settings.LongJobs.Limit = time.Hour
	cause := request.OwnDrain(v1alpha1.CauseLifecycleHook, m.now, m.now.Add(time.Minute))
	cause.FinishBy = &metav1.Time{Time: m.now.Add(100 * time.Hour)}
	m.addCause(v1alpha1.SubjectNode, "n3", cause)
	if m.pass(59 * time.Minute); open() {
		t.Error("it passes while the hook holds")
	}
	if m.pass(time.Minute); !open() {
		t.Error("it is held past the operator's limit")
	}
}

func TestRestoredGrace(t *testing.T) {
	const own, limit = 2 * time.Hour, 90 * time.Minute
	for asked, want := range map[time.Duration]time.Duration{0: 0, 10 * time.Minute: limit, 100 * time.Minute: 100 * time.Minute} {
		if got := gate.RestoredGrace(asked, own, limit); got != want {
			t.Errorf("%s becomes %s", asked, got)
		}
	}
}

func TestServing(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*cluster, *plan.Fitness)
		want   v1alpha1.Reason
	}{
		"it serves, though only a Cluster balancer calls it healthy": {func(*cluster, *plan.Fitness) {}, v1alpha1.ReasonServing},
		"not Ready":         {func(_ *cluster, f *plan.Fitness) { f.ReadySince = time.Time{} }, v1alpha1.ReasonNodeNotReady},
		"only just":         {func(m *cluster, f *plan.Fitness) { f.ReadySince = m.now }, v1alpha1.ReasonWarmingUp},
		"a DaemonSet's pod": {func(_ *cluster, f *plan.Fitness) { f.UnreadyDaemons = []string{"cni"} }, v1alpha1.ReasonDaemonsNotReady},
		"unhealthy":         {func(m *cluster, _ *plan.Fitness) { m.broken["n3"] = true; m.run(2 * time.Minute) }, v1alpha1.ReasonNotHealthy},
		"leaving":           {func(m *cluster, _ *plan.Fitness) { m.cordon("n3"); m.run(slack) }, v1alpha1.ReasonLeaving},
		"not registered yet": {func(m *cluster, f *plan.Fitness) {
			m.changeNode("n3", func(n *model.Node) { n.InstanceID = "i-new" })
			f.ReadySince = m.now.Add(-time.Minute)
		}, v1alpha1.ReasonNotHealthy},
		"never to be": {func(m *cluster, _ *plan.Fitness) { m.changeNode("n3", func(n *model.Node) { n.InstanceID = "i-new" }) }, v1alpha1.ReasonServing},
	} {
		m := newModel(t, 3, 2, nlbCluster, nlbLocal)
		fitness := plan.Fitness{ReadySince: m.now.Add(-time.Hour)}
		test.change(m, &fitness)
		w := m.world(m.objects)
		if got := plan.Serving(w.View(), m.nodes["n3"], fitness); got.Reason != test.want || got.Serves != (test.want == v1alpha1.ReasonServing) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestAPodWhoseNodeHasGoneKeepsItsPlace(t *testing.T) {
	m := newModel(t, 1, 1, nlbLocal)
	m.notice("n1", time.Minute)
	m.run(time.Minute)
	delete(m.nodes, "n1")
	if m.run(slack); m.of("p1").Status.NodeName != "n1" || m.of("p1").Finished() {
		t.Errorf("its departure is %+v", m.of("p1").Status)
	}
}

func TestOnlyANodeThatHasLongBeenIdleNeedsNoPlaceholder(t *testing.T) {
	for name, test := range map[string]struct {
		shape         shape
		node          string
		failing, peer time.Duration
		needed        bool
	}{
		"idle for all of settle":   {nlbLocal, "n3", time.Hour, time.Hour, false},
		"only just failing":        {nlbLocal, "n3", time.Minute, time.Hour, true},
		"with no peer until now":   {nlbLocal, "n3", time.Hour, time.Minute, true},
		"with a pod of its own":    {nlbLocal, "n2", time.Hour, time.Hour, true},
		"under the policy Cluster": {nlbCluster, "n3", time.Hour, time.Hour, true},
	} {
		m := newModel(t, 3, 2, test.shape)
		w := m.world(m.objects)
		w.Balancers[0].Stored = []v1alpha1.Member{
			{Target: v1alpha1.Target{ID: "i-n1"}, Health: v1alpha1.HealthHealthy, Since: metav1.NewTime(m.now.Add(-test.peer))},
			{Target: v1alpha1.Target{ID: "i-" + test.node}, Health: v1alpha1.HealthUnhealthy, Since: metav1.NewTime(m.now.Add(-test.failing))},
		}
		if gate.NeedsPlaceholder(w.View(), w.Nodes[test.node]) != test.needed {
			t.Errorf("it is wrong about a node %s", name)
		}
	}
}

func TestWithNoLeaderAClassicRegistrationIsRepeatedUntilDrainingHasEnded(t *testing.T) {
	for kind, tries := range map[shape]int{clbCluster: 1, nlbCluster: 0} {
		m := newModel(t, 4, 2, kind)
		m.cordon("n3")
		m.cordon("n4")
		m.run(slack)
		check := func(when string, later time.Duration, want int) {
			t.Helper()
			w := m.world(m.objects)
			if w.Now = w.Now.Add(later); len(plan.MissedReturns(&w)) != want {
				t.Errorf("%s, %s: %v", kind.kind, when, plan.MissedReturns(&w))
			}
		}
		m.uncordon("n3")
		check("while it has the label", 0, 0)
		m.changeNode("n3", func(n *model.Node) { n.Exclusion = model.Nobody })
		check("once the label is off", 0, tries)
		check("long after", time.Hour, 0)
	}
}

func TestALabelIsForNothingOnceNoCauseIsLeft(t *testing.T) {
	m := newModel(t, 4, 2, nlbCluster)
	m.cordon("n3")
	m.scaleIn("n4", time.Hour)
	m.run(slack)
	check := func(when string, want ...string) {
		t.Helper()
		w := m.world(m.objects)
		for name, node := range w.Nodes {
			if got := plan.ExcludedForNothing(&w, node); got != slices.Contains(want, name) {
				t.Errorf("%s, %s is excluded for nothing: %t", when, name, got)
			}
		}
	}
	check("while they leave")
	m.changeNode("n4", func(n *model.Node) { n.Tainted = false })
	check("when someone takes our taint off")
	m.uncordon("n3")
	check("after the uncordon", "n3")
	m.changeNode("n3", func(n *model.Node) { n.Cordoned = true })
	check("at a cordon that has no cause yet")
}
