package plan_test

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/internal/settings"
)

// These checks run at every write, in every test of the model. They judge by
// what is really so, and not by what the decisions were told.

func (m *model) checkTransition(d *v1alpha1.Departure, next v1alpha1.DepartureStatus) {
	if d.Finished() {
		m.t.Fatalf("%s was changed after it had finished", d.Name)
	}
	if d.Status.Release == nil && next.Release != nil {
		m.checkRelease(d, next)
	}
	confirmed := func(c *v1alpha1.Claim) bool { return c != nil && c.State == v1alpha1.ClaimConfirmed }
	if confirmed(next.Claim) && !confirmed(d.Status.Claim) && plan.Deadline(d).IsZero() {
		m.checkHalf(d)
	}
}

// checkRelease: nothing is released early without a recorded reason, and the reason is true.
func (m *model) checkRelease(d *v1alpha1.Departure, next v1alpha1.DepartureStatus) {
	release, subject := next.Release, d.Spec.Subject
	if release.Message == "" || !slices.ContainsFunc(next.Timeline, func(e v1alpha1.Moment) bool { return e.Reason == release.Reason }) {
		m.t.Fatalf("%s was released for %s, which its timeline does not explain", d.Name, release.Reason)
	}
	switch release.Reason {
	case v1alpha1.ReasonDeadlineReached:
		if deadline := plan.Deadline(d); deadline.IsZero() || m.now.Before(deadline) {
			m.t.Fatalf("%s was released before its deadline", d.Name)
		}
	case v1alpha1.ReasonSubjectGone:
		if m.nodes[subject.Name].UID == subject.UID || m.pods[subject.UID].UID == subject.UID {
			m.t.Fatalf("%s was released as gone, but is there", d.Name)
		}
	case v1alpha1.ReasonHardDeadline:
		if end := m.endOf(m.nodeOf(d)); end.IsZero() || end.Sub(m.now) > m.settings.StopHook.ExitAllowance {
			m.t.Fatalf("%s was told to stop, though its node has until %s", d.Name, end)
		}
	case v1alpha1.ReasonPaused:
		if !m.now.Before(m.pausedUntil) {
			m.t.Fatalf("%s was released for a pause that is over", d.Name)
		}
	case v1alpha1.ReasonReleasedByHand:
		if !slices.ContainsFunc(m.departures, func(other v1alpha1.Departure) bool {
			return len(other.Annotations) > 0 && m.nodeOf(&other) == m.nodeOf(d)
		}) {
			m.t.Fatalf("%s was released by nobody's hand", d.Name)
		}
	case v1alpha1.ReasonLastTarget, v1alpha1.ReasonWriteFailed, v1alpha1.ReasonNoTraffic:
	case v1alpha1.ReasonQuiet, v1alpha1.ReasonDrained, v1alpha1.ReasonNoTargets, v1alpha1.ReasonSiblingServes:
		for _, b := range m.balancers {
			m.checkQuiet(d, next, b)
		}
	default:
		m.t.Fatalf("%s was released for %q, which is no reason to", d.Name, release.Reason)
	}
}

// endOf is when a node goes, if that is fixed.
func (m *model) endOf(node string) time.Time {
	end := m.nodes[node].HardDeadline
	for _, d := range slices.Concat(m.departures, m.cache.departures) {
		if deadline := plan.Deadline(&d); d.Spec.Subject.Name == node && plan.Evicts(&d) && (end.IsZero() || deadline.Before(end)) {
			end = deadline
		}
	}
	return end
}

func (m *model) checkQuiet(d *v1alpha1.Departure, next v1alpha1.DepartureStatus, b *balancer) {
	node, isPod := m.nodeOf(d), d.Spec.Subject.Kind == v1alpha1.SubjectPod
	if _, exists := m.nodes[node]; !exists && !isPod {
		// It was judged while it was there.
		return
	}
	handsOver := len(b.Ports) == 0 && (!b.local() || hasSibling(m.pods, d, node) || hasSibling(m.cache.pods, d, node))
	if b.byAddress() && !isPod || !b.byAddress() && isPod && handsOver {
		return
	}
	t := b.targets[m.targetOf(b, d)]
	reached := t.drainedAt
	// Under Local, a node that has had no pod since its traffic stopped has no connections to drain.
	empty := b.local() && (t.emptyAt.After(t.stopped) || !runsPod(m.pods, node) || !runsPod(m.cache.pods, node))
	if end := m.endOf(node); isPod || empty || m.settings.ReleaseAt.Node == settings.Quiet || !end.IsZero() && !m.now.Before(end) {
		reached = t.quietAt
	}
	// AWS gives no times, so of a target that had gone before it was first read, none can be known.
	unseen := t.health == v1alpha1.HealthGone && !slices.ContainsFunc(next.Targets, func(s v1alpha1.TargetStatus) bool { return s.Balancer == b.BalancerRef })
	// Nor can a return that fell after the last read, or wholly between two.
	returned := slices.ContainsFunc(unfinished(m.departures), func(other v1alpha1.Departure) bool {
		return m.nodeOf(&other) == node && !t.returnedAt.Before(other.CreationTimestamp.Time)
	})
	if reached.Before(m.now) && !unseen && !returned {
		m.t.Fatalf("%s was released as %s, but has been %s in %s for only %s", d.Name, next.Release.Reason, t.health, b.ID, m.now.Sub(t.since))
	}
}

func (m *model) targetOf(b *balancer, d *v1alpha1.Departure) string {
	if b.byAddress() {
		return addressOf(d.Spec.Subject.UID)
	}
	return "i-" + m.nodeOf(d)
}

func runsPod(pods map[types.UID]plan.Pod, node string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(pods)), func(pod plan.Pod) bool { return pod.NodeName == node })
}

func hasSibling(pods map[types.UID]plan.Pod, d *v1alpha1.Departure, node string) bool {
	for _, pod := range pods {
		if pod.NodeName == node && pod.UID != d.Spec.Subject.UID && pod.Ready && !pod.Terminating {
			return true
		}
	}
	return false
}

// checkHalf: where every node has always served, a cordon's claim leaves half of them unclaimed.
func (m *model) checkHalf(d *v1alpha1.Departure) {
	for _, b := range m.balancers {
		if b.local() || b.byAddress() || b.Floor != (settings.Floor{}) || len(m.broken) > 0 || len(m.nodes) < len(b.targets) || m.takenOut(b, m.targetOf(b, d)) {
			continue
		}
		left, total := 0, 1
		for name, node := range m.cache.nodes {
			if name == d.Spec.Subject.Name || node.Exclusion == plan.Theirs {
				continue
			}
			claimed := slices.ContainsFunc(unfinished(m.departures), func(other v1alpha1.Departure) bool {
				return other.Spec.Subject.Name == name && other.Status.Claim != nil && other.Status.Claim.State == v1alpha1.ClaimConfirmed
			})
			total++
			if !claimed {
				left++
			}
		}
		if 2*left < total {
			m.t.Fatalf("the cordon of %s leaves %d of %d targets in %s", d.Spec.Subject.Name, left, total, b.ID)
		}
	}
}

func (m *model) takenOut(b *balancer, id string) bool {
	register, queued := b.queued[id]
	return m.nodes[subjectOf(id)].Exclusion == plan.Ours && !b.Source.Unowned() || queued && !register || !b.targets[id].health.Registered()
}

// checkEffects: what is changed was recorded first, and no removal takes a balancer's last target.
func (m *model) checkEffects(d *v1alpha1.Departure, step plan.Step) {
	node := m.nodeOf(d)
	if node == "" {
		return
	}
	for _, b := range m.balancers {
		if b.byAddress() && d.Spec.Subject.Kind == v1alpha1.SubjectNode {
			continue
		}
		id, goesAnyway := m.targetOf(b, d), b.byAddress() && m.pods[d.Spec.Subject.UID].Terminating
		deregisters := slices.ContainsFunc(step.Deregister, func(t v1alpha1.TargetRef) bool { return t.Balancer == b.BalancerRef })
		recorded := slices.ContainsFunc(d.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.Balancer == b.BalancerRef && t.Owed })
		if deregisters && (!recorded && !goesAnyway || d.Status.Claim.State != v1alpha1.ClaimConfirmed) {
			m.t.Fatalf("%s deregisters from %s with no claim or no record", d.Name, b.ID)
		}
		labels := step.Marks.Exclusion == plan.Set && m.nodes[node].Exclusion == plan.Nobody && !b.Source.Unowned()
		// One that has only just become healthy may not have been read as such.
		t := b.targets[id]
		costs := t.health == v1alpha1.HealthHealthy && m.now.Sub(t.since) > m.settings.AWS.MaxReadAge && !m.takenOut(b, id)
		if (deregisters || labels) && costs && d.Status.Claim.Reason != v1alpha1.ReasonHardDeadline && !m.keepsAnother(b, id) {
			m.t.Fatalf("%s takes the last target out of %s", d.Name, b.ID)
		}
	}
	for _, t := range step.Register {
		// A node's departure sees its pods through the cache.
		pod, runs := m.pods[types.UID(subjectOf(t.ID))]
		if d.Spec.Subject.Kind == v1alpha1.SubjectNode {
			pod, runs = m.cache.pods[types.UID(subjectOf(t.ID))]
		}
		if b := m.balancer(t.Balancer); b.byAddress() && (!runs || pod.Terminating) || !b.byAddress() && !b.Source.Unowned() && m.nodes[node].Exclusion == plan.Theirs {
			m.t.Fatalf("%s registers %s, which has gone or which someone else has excluded", d.Name, t.ID)
		}
	}
}

// keepsAnother allows for a target that others have taken away since a read that still counts as fresh.
func (m *model) keepsAnother(b *balancer, own string) bool {
	for id, t := range b.targets {
		other := subjectOf(id)
		_, exists := m.nodes[other]
		byOthers := !exists || m.nodes[other].Exclusion == plan.Theirs || m.broken[other]
		if b.byAddress() {
			byOthers = !t.ownerLeftAt.Before(t.healthyAt)
		}
		if id != own && m.now.Sub(t.healthyAt) <= m.settings.AWS.MaxReadAge && (byOthers || !m.takenOut(b, id)) {
			return true
		}
	}
	return false
}

// checkHoldsEnd: with AWS down for good, the gate opens with no leader, and a leader releases.
func (m *model) checkHoldsEnd() {
	for _, b := range m.balancers {
		b.readErr, b.writeErr = errThrottled, errThrottled
	}
	m.pass(m.settings.Holds.LifecycleHook)
	held := unfinished(m.departures)
	for _, d := range held {
		for _, cause := range d.Spec.Causes {
			if answer := plan.Gate(&d, cause, m.now); cause.Ceiling != nil && !answer.Open {
				m.t.Fatalf("the gate of %s is still shut: %s", d.Name, answer.Message)
			}
		}
	}
	m.settle()
	for i, d := range m.departures {
		if deadline := plan.Deadline(&d); !d.Finished() && !deadline.IsZero() && !deadline.After(m.now) && (d.Status.Release == nil || m.placeholders[d.Name]) {
			m.t.Fatalf("%s is still held: %s", d.Name, m.departures[i].Status.Message)
		}
	}
}

// checkAllUndone: once no cause is left, nothing of ours is, with no help from the cloud controller.
func (m *model) checkAllUndone(excludedByOthers map[string]bool) {
	for _, b := range m.balancers {
		b.readErr, b.writeErr = nil, nil
	}
	for _, d := range m.departures {
		m.changeOpen(d.Spec.Subject.Name, func(d *v1alpha1.Departure) { d.Spec.Causes = nil })
	}
	m.runIn(2*drainingTime+time.Minute, 30*time.Second)
	for _, d := range m.departures {
		if !d.Finished() || m.placeholders[d.Name] || m.owedNotes[d.Name] > 0 {
			m.t.Fatalf("%s is not over: %s", d.Name, d.Status.Message)
		}
	}
	for name, node := range m.nodes {
		if node.Exclusion == plan.Ours || node.Tainted {
			m.t.Fatalf("%s keeps a mark: %+v", name, node)
		}
		for _, b := range m.balancers {
			if !b.byAddress() && (!excludedByOthers[name] || b.Source.Unowned()) && !b.targets[node.InstanceID].health.Registered() {
				m.t.Fatalf("%s is not back in %s", name, b.ID)
			}
		}
	}
	for uid, pod := range m.pods {
		for _, b := range m.balancers {
			if pod.Replaced || b.byAddress() && pod.Ready && !pod.Terminating && !b.targets[addressOf(uid)].health.Registered() {
				m.t.Fatalf("%s is not back in %s, or in its ReplicaSet", uid, b.ID)
			}
		}
	}
}
