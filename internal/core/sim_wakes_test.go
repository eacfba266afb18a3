package core_test

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/plan"
)

// This file says when the leader runs: at the times that the decisions ask for, and at the events that the
// reconcilers watch. A requeue replaces the one before it.

type leader struct {
	// down is set while no replica runs at all, and wasDown once that has been so.
	leaderless, down, wasDown, diesAfterWrite bool
	// ledSince is when the leader was elected, or went down. learntAt is when a balancer was last found, could be read again, or took a deregistration.
	ledSince, learntAt time.Time
	admitAt, signalsAt time.Time
	// cacheAt is when the informers catch up. cacheSaw and signalsSaw are revisions.
	cacheAt              time.Time
	cacheSaw, signalsSaw int
	// last and watchers are in the order of the departures and of the balancers.
	last     []decision
	watchers []watcher
}

// watcher paces one balancer's calls.
type watcher struct{ freeAt time.Time }

const (
	callTime = 100 * time.Millisecond
	// callBackoff is the longest pause after a call that fails, or that has no effect.
	callBackoff = 8 * time.Second
)

func (s *simulation) leads() bool { return s.offramp && !s.leaderless }

func (s *simulation) elect() {
	s.leaderless, s.down, s.ledSince, s.signalsSaw = false, false, s.now, -1
	s.crash()
	clear(s.last)
	s.wake(func(*v1alpha1.Departure) bool { return true })
}

func (s *simulation) goDown() { s.leaderless, s.down, s.wasDown, s.ledSince = true, true, true, s.now }

func (s *simulation) pause(length time.Duration) {
	s.pausedUntil = s.now.Add(length)
	s.wake(func(*v1alpha1.Departure) bool { return true })
}

func (s *simulation) find(b *balancer) { b.unfound, s.admitAt, s.learntAt = false, s.now, s.now }

func (s *simulation) setBudget(minAvailable int) { s.minAvailable, s.admitAt = minAvailable, s.now }

// wake runs admission, which watches everything, and the departures that are concerned.
func (s *simulation) wake(concerned func(*v1alpha1.Departure) bool) {
	s.admitAt = s.now
	for i := range s.cache.departures {
		if i == len(s.last) {
			s.last = append(s.last, decision{})
		}
		if d := &s.cache.departures[i]; len(s.departures[i].Finalizers) > 0 && concerned(d) {
			s.last[i].wake = s.now
		}
	}
}

// fillCache wakes the departures on the node of whatever has changed. A pod's change also wakes the held
// pods' departures and, if no pod is left Ready, those that are not AtRisk yet.
func (s *simulation) fillCache() {
	before := s.cache
	s.cache, s.cacheSaw, s.cacheAt = s.clone(), s.revision, time.Time{}
	var nodes, departures []string
	for uid, pod := range before.pods {
		if _, runs := s.pods[uid]; !runs {
			nodes = append(nodes, pod.NodeName)
		}
	}
	var anyReady bool
	for uid, pod := range s.pods {
		anyReady = anyReady || pod.Ready
		// Surplus follows from the pod's owners, which nothing watches.
		old := before.pods[uid]
		if old.Surplus = pod.Surplus; !samePod(&old, &pod) {
			nodes = append(nodes, pod.NodeName)
		}
	}
	podChanged := len(nodes) > 0
	for _, name := range s.nodeNames {
		if before.nodes[name] != s.cache.nodes[name] {
			nodes = append(nodes, name)
		}
	}
	for i := range s.departures {
		if d := &s.departures[i]; i >= len(before.departures) || before.departures[i].ResourceVersion != d.ResourceVersion {
			nodes, departures = append(nodes, knownNode(d)), append(departures, d.Name)
		}
	}
	if len(nodes) > 0 {
		s.wake(func(d *v1alpha1.Departure) bool {
			return slices.Contains(departures, d.Name) || slices.Contains(nodes, knownNode(d)) ||
				podChanged && (d.Spec.Subject.Kind == v1alpha1.SubjectPod && d.Status.Release == nil || !anyReady && d.Status.Risk == nil)
		})
	}
}

// knownNode is empty for a pod's departure until its first step.
func knownNode(d *v1alpha1.Departure) string {
	if d.Spec.Subject.Kind == v1alpha1.SubjectNode {
		return d.Spec.Subject.Name
	}
	return d.Status.NodeName
}

func (s *simulation) runLeader() {
	if !s.leads() {
		return
	}
	if s.signalsSaw != s.revision || due(s.signalsAt, s.now) {
		s.signalsSaw = s.revision
		s.signalsAt = s.runSignals()
	}
	if s.cacheSaw != s.revision && s.cacheAt.IsZero() {
		s.cacheAt = s.now.Add(s.cacheLag)
	}
	if due(s.cacheAt, s.now) {
		s.fillCache()
	}
	if due(s.admitAt, s.now) {
		if s.admitAt = (time.Time{}); slices.ContainsFunc(s.cache.departures, func(d v1alpha1.Departure) bool { return !d.Finished() }) {
			s.admitAt = s.admit(len(s.departures))
		}
	}
	for i := range s.last {
		if !due(s.last[i].wake, s.now) {
			continue
		}
		s.checkNotOverslept(i)
		before, dies := s.departures[i].ResourceVersion, s.diesAfterWrite && !s.departures[i].Finished()
		if s.last[i] = s.reconcile(i, !dies); s.departures[i].ResourceVersion != before {
			// The write itself brings it back.
			s.last[i].departure = nil
		}
		if dies {
			s.diesAfterWrite = false
			s.elect()
			s.revision++
			return
		}
	}
}

// checkNotOverslept: the clock alone would have changed nothing before a departure was woken. Where it is woken only
// by chance, as by an idle read, a missing requeue would otherwise pass for a short delay.
func (s *simulation) checkNotOverslept(i int) {
	last := s.last[i]
	if last.departure == nil || s.now.Sub(last.world.Now) <= s.settings.AWS.PollInterval+time.Second {
		return
	}
	last.world.Now = s.now.Add(-time.Second)
	before, step := &last.departure.Status, plan.Next(last.world, last.departure, last.instance)
	after := &step.Status
	insists := func(e drain.Eviction) bool { return e.Insist }
	if slices.ContainsFunc(step.Evict, insists) && !slices.ContainsFunc(last.evicted, insists) || (before.Release == nil) != (after.Release == nil) || (before.GateOpenedAt == nil) != (after.GateOpenedAt == nil) ||
		(before.Turn == nil) != (after.Turn == nil) || before.Phase != after.Phase || before.Verdict != after.Verdict {
		s.t.Fatalf("a requeue is missing: %s would have moved on to %s, %s, if it had been run", last.departure.Name, after.Phase, after.Reason)
	}
}

// callAt is when a balancer's watcher next calls AWS.
func (s *simulation) callAt(i int) time.Time {
	b := s.balancers[i]
	at := sooner(b.readDue, b.reading.At.Add(s.settings.AWS.IdleInterval))
	if len(b.reading.Pending) > 0 {
		at = s.now
	}
	return later(at, s.watchers[i].freeAt)
}

func (s *simulation) runWatchers() {
	for i, b := range s.balancers {
		if !s.leads() || b.unfound || s.callAt(i).After(s.now) {
			continue
		}
		sent := maps.Clone(b.queued)
		if b.reading.Err != nil && b.readErr == nil {
			s.learntAt = s.now
		}
		b.read(s.now)
		failed := b.readErr != nil
		for id, register := range sent {
			s.logf("%s, register %s: %t; it is %s", b.ID, id, register, b.targets[id].health)
			failed, s.stale = failed || b.targets[id].health.Registered() != register, true
			if !register && !failed {
				s.learntAt = s.now
			}
		}
		if s.watchers[i].freeAt = s.now.Add(callTime); failed {
			s.watchers[i].freeAt = s.now.Add(callBackoff)
		}
		b.publish()
		emptied := b.reading.LacksHealthy()
		s.wake(func(d *v1alpha1.Departure) bool {
			return d.Status.Exposure != nil || emptied && d.Status.Risk == nil ||
				slices.ContainsFunc(d.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.Balancer == b.BalancerRef })
		})
	}
}

// publish stores the members for the replicas that do not lead.
func (b *balancer) publish() {
	before := b.Stored
	b.Stored = nil
	for target, member := range b.reading.Members {
		for _, stored := range before {
			if stored.Target == target && stored.Health == v1alpha1.HealthHealthy && member.Health == v1alpha1.HealthHealthy {
				member.Since = stored.Since.Time
			}
		}
		if b.reading.Err == nil && member.Health != v1alpha1.HealthGone {
			b.Stored = append(slices.Grow(b.Stored, 4), v1alpha1.Member{Target: target, Health: member.Health, Since: metav1.NewTime(member.Since)})
		}
	}
}

// leaderAt is when the leader next has something to do. Zero is never.
func (s *simulation) leaderAt() (at time.Time) {
	if !s.leads() {
		return at
	}
	at = sooner(s.admitAt, sooner(s.signalsAt, s.cacheAt))
	for i := range s.last {
		at = sooner(at, s.last[i].wake)
	}
	for i, b := range s.balancers {
		if !b.unfound {
			at = sooner(at, later(s.callAt(i), s.now.Add(callTime)))
		}
	}
	return at
}
