package plan_test

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/internal/request"
	"github.com/offramp-dev/offramp/lb"
)

// This file plays the reconcilers. It reads uncached exactly what they do.

func unfinished(departures []v1alpha1.Departure) []v1alpha1.Departure {
	return slices.DeleteFunc(slices.Clone(departures), func(d v1alpha1.Departure) bool { return d.Finished() })
}

func (m *model) balancer(ref v1alpha1.BalancerRef) *balancer {
	return m.balancers[slices.IndexFunc(m.balancers, func(b *balancer) bool { return b.BalancerRef == ref })]
}

func (m *model) world(seen objects) plan.World {
	seen = seen.clone()
	w := plan.World{Now: m.now, PausedUntil: m.pausedUntil, Outage: m.outage, Settings: &m.settings, Nodes: seen.nodes, Pods: seen.pods, Departures: unfinished(seen.departures), Unfound: m.unfound, Budgets: m.budgets(seen.pods)}
	for _, b := range m.balancers {
		w.Balancers = append(w.Balancers, b.Balancer)
	}
	w.Read(func(ref v1alpha1.BalancerRef) lb.Reading { return m.balancer(ref).reading })
	return w
}

func (m *model) askFor(reads plan.Reads) {
	for ref, at := range reads {
		if b := m.balancer(ref); at.After(b.reading.At) && (b.readDue.IsZero() || at.Before(b.readDue)) {
			b.readDue = at
		}
	}
}

func (m *model) store(name string, status v1alpha1.DepartureStatus) {
	d := &m.departures[slices.IndexFunc(m.departures, func(d v1alpha1.Departure) bool { return d.Name == name })]
	if equality.Semantic.DeepEqual(d.Status, status) {
		return
	}
	m.checkTransition(d, status)
	d.Status = status
	m.writes++
}

// admit stores so many of the decisions, as if the next write had failed.
func (m *model) admit(atMost int) {
	w := m.world(m.cache)
	w.Departures = unfinished(m.departures)
	admission := plan.Admit(w)
	m.askFor(admission.Reads)
	for _, d := range admission.Changed[:min(atMost, len(admission.Changed))] {
		m.t.Logf("%s claim of %s: %s, %s", m.now.Format(time.TimeOnly), d.Name, d.Status.Claim.State, d.Status.Claim.Reason)
		m.store(d.Name, d.Status)
	}
}

func (m *model) decide(d v1alpha1.Departure) plan.Step {
	w := m.world(m.cache)
	if plan.NeedsCurrent(&d) {
		w.Departures = unfinished(m.departures)
	}
	w.Departures = append(slices.DeleteFunc(w.Departures, func(other v1alpha1.Departure) bool { return other.Name == d.Name }), d)
	if uid := d.Spec.Subject.UID; d.Spec.Subject.Kind == v1alpha1.SubjectPod {
		refresh(w.Pods, m.pods, uid)
	}
	node := m.nodeOf(&d)
	refresh(w.Nodes, m.nodes, node)
	instance := plan.Instance{Hook: m.hooks[node].DeepCopy()}
	for _, pod := range m.pods {
		if pod.NodeName == node {
			instance.Pods = append(instance.Pods, plan.Resident{Name: string(pod.UID), UID: pod.UID, Terminating: pod.Terminating, Backend: true, Self: pod.UID == m.self})
		}
	}
	m.observeWorkers(node, &instance)
	slices.SortFunc(instance.Pods, func(a, b plan.Resident) int { return slices.Compare([]byte(a.UID), []byte(b.UID)) })
	return plan.Next(w, &d, instance)
}

func refresh[K string | types.UID, V plan.Node | plan.Pod](seen, stored map[K]V, key K) {
	delete(seen, key)
	if value, ok := stored[key]; ok {
		seen[key] = value
	}
}

func (m *model) nodeOf(d *v1alpha1.Departure) string {
	if d.Spec.Subject.Kind == v1alpha1.SubjectNode {
		return d.Spec.Subject.Name
	}
	if pod, ok := m.pods[d.Spec.Subject.UID]; ok {
		return pod.NodeName
	}
	return d.Status.NodeName
}

// reconcile takes one step. With acts unset, the leader dies between the write and its effects.
func (m *model) reconcile(i int, acts bool) {
	d := m.departures[i]
	if d.Finished() {
		if len(d.Finalizers) > 0 {
			m.mark(&d, plan.Leftovers())
			m.departures[i].Finalizers = nil
		}
		return
	}
	if cached := m.world(m.cache); m.now.Before(cached.YieldsUntil(&d)) {
		return
	}
	step := m.decide(d)
	for _, moment := range step.News {
		m.t.Logf("%s %s: %s", m.now.Format(time.TimeOnly), d.Name, moment.Message)
	}
	m.store(d.Name, step.Status)
	if !acts {
		m.crash()
		return
	}
	d = m.departures[i]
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
			m.startStopping(pod.UID)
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

func (m *model) mark(d *v1alpha1.Departure, marks plan.Marks) {
	m.owedNotes[d.Name] = len(marks.Owed)
	if marks.Placeholder != plan.Leave {
		m.placeholders[d.Name] = marks.Placeholder == plan.Set
	}
	m.changePod(d.Spec.Subject.UID, func(p *plan.Pod) {
		if replace := marks.Replace == plan.Set; marks.Replace != plan.Leave && p.Replaced != replace {
			p.Replaced, p.Replaceable = replace, !replace
			m.writes++
		}
	})
	m.changeNode(m.nodeOf(d), func(n *plan.Node) {
		before := *n
		switch {
		case marks.Exclusion == plan.Set && n.Exclusion == plan.Nobody:
			n.Exclusion = plan.Ours
		case marks.Exclusion == plan.Clear && n.Exclusion == plan.Ours:
			n.Exclusion = plan.Nobody
		}
		if marks.Taint != plan.Leave {
			n.Tainted = marks.Taint == plan.Set
		}
		if *n != before {
			m.writes++
		}
	})
}

func (m *model) crash() {
	m.cache = m.clone()
	for _, b := range m.balancers {
		b.forget()
	}
}

// settle reconciles, with no time passing and no word from AWS, until nothing changes.
func (m *model) settle() {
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

func (m *model) withdrawAbandoned() {
	w := m.world(m.cache)
	for _, d := range w.Departures {
		pod, runs := m.pods[d.Spec.Subject.UID]
		if abandoned, _ := w.Abandoned(&d); abandoned && runs && !pod.Terminating && len(d.Spec.Causes) > 0 {
			m.withdraw(d.Spec.Subject.Name, v1alpha1.CauseRollout, v1alpha1.CauseEviction, v1alpha1.CauseNodeRemoval)
			m.writes++
		}
	}
}

// run is a healthy leader. It reads a balancer only when asked to, after a write, or when it has been idle.
func (m *model) run(period time.Duration) { m.runIn(period, time.Second) }

func (m *model) runIn(period, ticks time.Duration) {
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
