package core_test

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/claim"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/settings"
)

// This file plays the reconcilers. It reads uncached exactly what they do.

func unfinished(departures []v1alpha1.Departure) (found []v1alpha1.Departure) {
	for i := range departures {
		if !departures[i].Finished() {
			found = append(slices.Grow(found, len(departures)-i), departures[i])
		}
	}
	return found
}

// enforced leaves out those that are only observed, which no decision about another sees.
func enforced(w *model.Snapshot, departures []v1alpha1.Departure) []v1alpha1.Departure {
	found := unfinished(departures)
	if w.Settings.Mode == settings.ModeObserve {
		found = slices.DeleteFunc(found, func(d v1alpha1.Departure) bool { return w.OnlyObserved(&d) })
	}
	return found
}

func (m *cluster) balancer(ref v1alpha1.BalancerRef) *balancer {
	return m.balancers[slices.IndexFunc(m.balancers, func(b *balancer) bool { return b.BalancerRef == ref })]
}

// view is the world of a replica that does not lead. It shares its maps with seen.
func (m *cluster) view(seen objects) model.Snapshot {
	w := model.Snapshot{
		Now: m.now, PausedUntil: m.pausedUntil, Outage: m.outage, Settings: &m.settings, Nodes: seen.nodes, Pods: seen.pods,
		Unfound: slices.Clip(m.unfound), Budgets: m.budgets(seen.pods), Balancers: make([]model.Balancer, 0, len(m.balancers)),
	}
	w.Departures = enforced(&w, seen.departures)
	for _, b := range m.balancers {
		if b.unfound {
			w.Unfound = append(w.Unfound, standIn(b.Service, b.Kind))
		} else {
			w.Balancers = append(w.Balancers, b.Balancer)
			w.Balancers[len(w.Balancers)-1].PodNodes = podNodes(seen.pods)
		}
	}
	return w
}

// podNodes is what the Service's endpoints say.
func podNodes(pods map[types.UID]model.Pod) (nodes []string) {
	for _, pod := range pods {
		if pod.NodeName != "" {
			nodes = append(nodes, pod.NodeName)
		}
	}
	return nodes
}

// standIn is what is known of a balancer that has not been found.
func standIn(service v1alpha1.ServiceRef, kind v1alpha1.BalancerKind) model.Balancer {
	return model.Balancer{BalancerSpec: v1alpha1.BalancerSpec{BalancerRef: v1alpha1.BalancerRef{Kind: kind}, Service: service}}
}

func (m *cluster) world(seen objects) model.Snapshot {
	w := m.view(seen)
	m.addReadings(&w)
	return w
}

func (m *cluster) addReadings(w *model.Snapshot) {
	w.SecurityGroups = m.securityGroups
	w.Read(func(ref v1alpha1.BalancerRef) model.Reading { return m.balancer(ref).reading })
}

func (m *cluster) askFor(reads model.Reads) {
	for ref, at := range reads {
		if b := m.balancer(ref); at.After(b.reading.At) && (b.readDue.IsZero() || at.Before(b.readDue)) {
			b.readDue = at
		}
	}
}

func (m *cluster) store(name string, status v1alpha1.DepartureStatus) {
	d := &m.departures[slices.IndexFunc(m.departures, func(d v1alpha1.Departure) bool { return d.Name == name })]
	// The first is several times quicker, and mostly enough.
	if reflect.DeepEqual(&d.Status, &status) || d.Status.Message == status.Message && equality.Semantic.DeepEqual(d.Status, status) {
		return
	}
	m.checkTransition(d, status)
	m.sawPartial = m.sawPartial || len(status.Balancers) > 0
	d.Status = status
	m.touch(d)
	m.writes++
}

// admit stores so many of the decisions, as if the next write had failed.
func (m *cluster) admit(atMost int) (wake time.Time) {
	w := m.world(objects{m.cache.nodes, m.cache.pods, m.departures})
	admission := claim.Admit(w)
	m.askFor(admission.Reads)
	for _, d := range admission.Changed[:min(atMost, len(admission.Changed))] {
		if claim := d.Status.Claim; claim != nil {
			m.logf("claim of %s: %s, %s", d.Name, claim.State, claim.Reason)
		}
		// The reconciler does this after a conflict, so a field that Copy leaves out is lost here too.
		status := m.departures[slices.IndexFunc(m.departures, func(stored v1alpha1.Departure) bool { return stored.Name == d.Name })].Status
		claim.Copy(&status, &d.Status)
		m.store(d.Name, status)
	}
	return admission.Wake
}

func (m *cluster) decide(d v1alpha1.Departure) plan.Step {
	w, instance := m.scene(m.view(m.cache), &d)
	return plan.Next(w, &d, instance)
}

// scene adds to the cached world what is read afresh for a departure's step.
func (m *cluster) scene(w model.Snapshot, d *v1alpha1.Departure) (model.Snapshot, drain.Instance) {
	if plan.NeedsCurrent(d) {
		w.Departures = enforced(&w, m.departures)
	}
	w.Departures = append(slices.DeleteFunc(w.Departures, func(other v1alpha1.Departure) bool { return other.Name == d.Name }), *d)
	if uid := d.Spec.Subject.UID; d.Spec.Subject.Kind == v1alpha1.SubjectPod {
		if seen, stored := w.Pods[uid], m.pods[uid]; !samePod(&seen, &stored) {
			w.Pods = refreshed(w.Pods, m.pods, uid)
		}
	}
	node := m.nodeOf(d)
	if w.Nodes[node] != m.nodes[node] {
		w.Nodes = refreshed(w.Nodes, m.nodes, node)
	}
	m.addReadings(&w)
	w.Witnessed = m.witnessed
	if !model.Evicts(d) || w.OnlyObserved(d) {
		return w, drain.Instance{}
	}
	instance := drain.Instance{Hook: m.hooks[node].DeepCopy()}
	for _, pod := range m.pods {
		if pod.NodeName == node && (pod.DaemonSet == "" || drain.MovesDaemon(w.View(), pod.UID)) {
			instance.Pods = append(instance.Pods, drain.Pod{Name: string(pod.UID), UID: pod.UID, Terminating: pod.Terminating, Backend: true, Self: pod.UID == m.self})
		}
	}
	m.observeWorkers(node, &instance)
	slices.SortFunc(instance.Pods, func(a, b drain.Pod) int { return slices.Compare([]byte(a.UID), []byte(b.UID)) })
	return w, instance
}

func refreshed[K ~string, V model.Node | model.Pod](seen, stored map[K]V, key K) map[K]V {
	seen = maps.Clone(seen)
	delete(seen, key)
	if value, ok := stored[key]; ok {
		seen[key] = value
	}
	return seen
}

func (m *cluster) nodeOf(d *v1alpha1.Departure) string {
	if d.Spec.Subject.Kind == v1alpha1.SubjectNode {
		return d.Spec.Subject.Name
	}
	if pod, ok := m.pods[d.Spec.Subject.UID]; ok {
		return pod.NodeName
	}
	return d.Status.NodeName
}

// decision is what a departure's step was given, whom it evicted, and when it asked to be run again.
type decision struct {
	departure *v1alpha1.Departure
	world     model.Snapshot
	instance  drain.Instance
	evicted   []drain.Eviction
	wake      time.Time
}

// reconcile takes one step. With acts unset, the leader dies between the write and its effects.
func (m *cluster) reconcile(i int, acts bool) decision {
	d := m.departures[i]
	if d.Finished() {
		if len(d.Finalizers) > 0 && d.Status.Exposure == nil {
			m.mark(&d, plan.Leftovers())
		}
		m.departures[i].Finalizers = nil
		return decision{}
	}
	cached := m.view(m.cache)
	if until := plan.YieldsUntil(&cached, &d); m.now.Before(until) {
		return decision{wake: until}
	}
	w, instance := m.scene(cached, &d)
	step := plan.Next(w, &d, instance)
	for _, moment := range step.News {
		m.logf("%s: %s", d.Name, moment.Message)
	}
	if m.store(d.Name, step.Status); m.watches != nil {
		m.watches[d.Name] = step.Watches
	}
	switch {
	case !acts:
		m.crash()
	case step.Status.Exposure != nil:
		m.askFor(step.Reads)
	default:
		m.act(m.departures[i], step)
	}
	return decision{&d, w, instance, step.Evict, step.Wake}
}

func (m *cluster) act(d v1alpha1.Departure, step plan.Step) {
	m.checkEffects(&d, step)
	m.askFor(step.Reads)
	m.mark(&d, step.Marks)
	for _, t := range step.Deregister {
		m.balancer(t.Balancer).queue(t.ID, false)
	}
	for _, t := range step.Recall {
		m.balancer(t.Balancer).recall(t.ID, m.now)
	}
	for _, t := range step.Register {
		m.balancer(t.Balancer).queue(t.ID, true)
	}
	for _, pod := range step.Evict {
		if !m.evictWorker(pod) {
			m.tellToStop(pod.UID)
			m.noteTermination(pod.UID)
			m.writes++
		}
	}
	for _, pod := range step.Request {
		m.addCause(v1alpha1.SubjectPod, string(pod.UID), request.WithNode(m.now, step.Status.Deadline.Time))
	}
	if step.Delete {
		m.startStopping(d.Spec.Subject.UID)
	}
	m.writes += len(step.Request) + len(step.Deregister) + len(step.Register)
	if step.CompleteHook {
		m.store(d.Name, plan.HookCompleted(&d, m.now).Status)
		m.terminate(d.Spec.Subject.Name)
	}
}

// noteTermination gives a terminating pod its cause, if it has a departure or needs one.
func (m *cluster) noteTermination(uid types.UID) {
	d := m.open(string(uid))
	if d != nil && d.Cause(v1alpha1.CauseTermination) != nil {
		return
	}
	if w, pod := m.view(m.objects), m.pods[uid]; d != nil || gate.NeedsDeparture(&w, pod) || plan.Watches(&w, pod) {
		m.addCause(v1alpha1.SubjectPod, string(uid), request.Removal(v1alpha1.CauseTermination, pod.TerminatingSince, m.settings.StopHook.Cap))
	}
}

func (m *cluster) mark(d *v1alpha1.Departure, marks plan.Marks) {
	m.owedNotes[d.Name] = len(marks.Owed)
	if set := marks.Placeholder == plan.Set; marks.Placeholder != plan.Keep && m.placeholders[d.Name] != set {
		m.placeholders[d.Name] = set
		m.revision++
	}
	if marks.Latch != plan.Keep {
		m.latches[d.Spec.Subject.UID] = marks.Latch == plan.Set
	}
	m.changePod(d.Spec.Subject.UID, func(p *model.Pod) {
		// A ReplicaSet that has a pod to spare would start no other.
		if replace := marks.Replace == plan.Set; marks.Replace != plan.Keep && p.Replaced != replace && (!replace || len(m.unwanted) == 0) {
			p.Replaced, p.Replaceable, p.Surplus = replace, !replace, false
			m.writes++
		}
	})
	m.changePod(d.Spec.Subject.UID, func(p *model.Pod) {
		switch {
		case marks.Isolate == plan.Set && p.IsolatedAt.IsZero() && !m.refusesIsolation:
			p.IsolatedAt = m.now
		case marks.Isolate == plan.Clear:
			p.IsolatedAt = time.Time{}
		}
	})
	m.changeNode(m.nodeOf(d), func(n *model.Node) {
		before := *n
		switch {
		case marks.Exclusion == plan.Set && n.Exclusion == model.Nobody:
			n.Exclusion = model.Ours
		case marks.Exclusion == plan.Clear && n.Exclusion == model.Ours:
			n.Exclusion = model.Nobody
		}
		if marks.Taint != plan.Keep {
			n.Tainted = marks.Taint == plan.Set
		}
		if *n != before {
			m.writes++
		}
	})
}

func (m *cluster) crash() {
	m.cache = m.clone()
	for _, b := range m.balancers {
		b.forget()
	}
}

// settle reconciles, with no time passing and no word from AWS, until nothing changes.
func (m *cluster) settle() {
	const patience = 20
	for range patience {
		before := m.writes
		m.cache = m.clone()
		m.withdrawAbandoned()
		m.admit(len(m.departures))
		for i := range len(m.departures) {
			m.reconcile(i, true)
		}
		if m.writes == before {
			return
		}
	}
	m.t.Fatalf("repeating the steps still changes something after %d passes", patience)
}

func (m *cluster) withdrawAbandoned() {
	w := m.world(m.cache)
	for _, d := range w.Departures {
		pod, runs := m.pods[d.Spec.Subject.UID]
		if abandoned, _ := plan.Abandoned(&w, &d); abandoned && runs && !pod.Terminating && len(d.Spec.Causes) > 0 {
			m.withdraw(d.Spec.Subject.Name, v1alpha1.CauseRollout, v1alpha1.CauseEviction, v1alpha1.CauseNodeRemoval)
			m.writes++
		}
	}
}

// run is a healthy leader. It reads a balancer only when asked to, after a write, or when it has been idle.
func (m *cluster) run(period time.Duration) { m.runIn(period, time.Second) }

func (m *cluster) runIn(period, ticks time.Duration) {
	for end := m.now.Add(period); m.now.Before(end); {
		m.settle()
		m.pass(ticks)
		for _, b := range m.balancers {
			asked := !b.readDue.IsZero() && !b.readDue.After(m.now)
			if asked || len(b.reading.Pending) > 0 || m.now.Sub(b.reading.At) >= m.settings.AWS.IdleInterval {
				b.read(m.now)
			}
		}
	}
	m.settle()
}
