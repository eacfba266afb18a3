package core_test

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/settings"
)

// These checks run at every write, in every test of the model. They judge by
// what is really so, and not by what the decisions were told.

func (m *cluster) checkTransition(d *v1alpha1.Departure, next v1alpha1.DepartureStatus) {
	if d.Finished() {
		m.t.Fatalf("%s was changed after it had finished", d.Name)
	}
	if d.Status.Release == nil && next.Release != nil {
		m.checkRelease(d, next)
	}
	for _, b := range m.balancers {
		if covers(&next, b) && !covers(&d.Status, b) {
			m.checkFloor(d, b)
		}
	}
	if isLastTarget(&next) && !isLastTarget(&d.Status) {
		m.checkLastTarget(d)
	}
	m.checkVerdict(d, next)
}

func confirmed(c *v1alpha1.Claim) bool { return c != nil && c.State == v1alpha1.ClaimConfirmed }

// covers reports whether a confirmed claim is for a balancer too.
func covers(status *v1alpha1.DepartureStatus, b *balancer) bool {
	return confirmed(status.Claim) && !slices.ContainsFunc(status.Balancers, func(c v1alpha1.BalancerClaim) bool {
		return c.Balancer == b.BalancerRef || c.Service == b.ServiceName()
	})
}

// really reports whether the subject is being removed, and not just cordoned or chosen.
func really(d *v1alpha1.Departure) bool {
	return d.DeletionTimestamp == nil && slices.ContainsFunc(d.Spec.Causes, func(c v1alpha1.Cause) bool { return c.Floor == v1alpha1.FloorOne })
}

// checkVerdict: a finished departure has a verdict, a release that was not in good order is AtRisk at once, and AtRisk is final.
func (m *cluster) checkVerdict(d *v1alpha1.Departure, next v1alpha1.DepartureStatus) {
	forced := []v1alpha1.Reason{v1alpha1.ReasonReleasedByHand, v1alpha1.ReasonPaused, v1alpha1.ReasonLastTarget, v1alpha1.ReasonWriteFailed, v1alpha1.ReasonHardDeadline, v1alpha1.ReasonBalancerNotFound}
	switch atRisk := next.Verdict == v1alpha1.VerdictAtRisk; {
	case next.FinishedAt != nil && next.Verdict == "":
		m.t.Fatalf("rule 6: %s has finished with no verdict", d.Name)
	case d.Status.Verdict == v1alpha1.VerdictAtRisk && (!atRisk || !reflect.DeepEqual(d.Status.Risk, next.Risk)):
		m.t.Fatalf("rule 6: %s was AtRisk, and its verdict or its reason has changed", d.Name)
	case atRisk && (next.Risk == nil || next.Risk.Reason == "" || next.Risk.Message == ""):
		m.t.Fatalf("rule 6: %s is AtRisk, and does not say why", d.Name)
	case !atRisk && d.Status.Release == nil && next.Release != nil && really(d) && slices.Contains(forced, next.Release.Reason):
		m.t.Fatalf("rule 6: %s is released for %s, and is not AtRisk", d.Name, next.Release.Reason)
	}
}

// isLastTarget goes by the claim too, since a node's release can come long after it.
func isLastTarget(s *v1alpha1.DepartureStatus) bool {
	return s.Claim != nil && s.Claim.Reason == v1alpha1.ReasonLastTarget || s.Release != nil && s.Release.Reason == v1alpha1.ReasonLastTarget ||
		slices.ContainsFunc(s.Balancers, func(c v1alpha1.BalancerClaim) bool { return c.Reason == v1alpha1.ReasonLastTarget })
}

// checkLastTarget: some balancer has nothing else that it could count on.
func (m *cluster) checkLastTarget(d *v1alpha1.Departure) {
	for _, b := range m.balancers {
		if b.unfound || !m.hasSpare(b, d) {
			return
		}
	}
	m.t.Fatalf("%s is called the last target, though every balancer has another that serves and stays", d.Name)
}

// hasSpare counts only what is beyond doubt: it is so in the cluster and in the cache, and has been for longer than a read stays fresh.
func (m *cluster) hasSpare(b *balancer, d *v1alpha1.Departure) bool {
	staying := func(name string) bool {
		leaves := func(other v1alpha1.Departure) bool { return other.Spec.Subject.Name == name && !other.Finished() }
		return !slices.ContainsFunc(m.departures, leaves) && !slices.ContainsFunc(m.cache.departures, leaves)
	}
	sound := func(node string) bool {
		_, exists := m.cache.nodes[node]
		return exists && m.nodes[node] == m.cache.nodes[node] && m.nodes[node].Exclusion == model.Nobody && staying(node)
	}
	healthy := func(id string) bool {
		t := b.targets[id]
		return t.health == v1alpha1.HealthHealthy && m.now.Sub(t.since) > m.settings.AWS.MaxReadAge && !m.takenOut(b, id) && !b.reading.Pending[v1alpha1.Target{ID: id}]
	}
	if b.spread() && d.Spec.Subject.Kind == v1alpha1.SubjectNode {
		return slices.ContainsFunc(slices.Collect(maps.Keys(b.targets)), func(id string) bool { return sound(subjectOf(id)) && healthy(id) })
	}
	for uid, pod := range m.pods {
		seen := m.cache.pods[uid]
		if samePod(&pod, &seen) && m.warm(&pod) && staying(string(uid)) && sound(pod.NodeName) && pod.NodeName != m.nodeOf(d) && (b.spread() || healthy(b.targetOfPod(&pod))) {
			return true
		}
	}
	return false
}

func (m *cluster) warm(pod *model.Pod) bool {
	return pod.Ready && !pod.Terminating && m.now.Sub(pod.ReadySince) >= m.settings.WarmUp
}

// checkWriteFailed: AWS has refused, for good, a write for one of the subject's targets, which is still there.
func (m *cluster) checkWriteFailed(d *v1alpha1.Departure) {
	for _, b := range m.balancers {
		for _, id := range m.targetsOf(b, d) {
			if !b.targets[id].deniedAt.Before(d.CreationTimestamp.Time) && b.reading.Member(v1alpha1.Target{ID: id}).Health.Registered() {
				return
			}
		}
	}
	m.t.Fatalf("%s was released for a failed write, though AWS has denied none for a target that is still registered", d.Name)
}

// checkNoTraffic: no target that has long been healthy leads to the pod, unless kube-proxy passes it over for another.
func (m *cluster) checkNoTraffic(d *v1alpha1.Departure) {
	pod := m.pods[d.Spec.Subject.UID]
	for _, b := range m.balancers {
		relieved := pod.Terminating && !b.byAddress() && (hasSibling(m.pods, d, pod.NodeName) || hasSibling(m.cache.pods, d, pod.NodeName))
		for _, pods := range []map[types.UID]model.Pod{m.pods, m.cache.pods} {
			for _, other := range pods {
				relieved = relieved || pod.Terminating && b.spread() && other.Ready && !other.Terminating
			}
		}
		t := b.targets[b.targetOfPod(&pod)]
		if pod.Ready && !relieved && t != nil && t.health == v1alpha1.HealthHealthy && m.now.Sub(t.since) > m.settings.AWS.MaxReadAge {
			m.t.Fatalf("%s was released for getting no traffic, though %s still sends it requests", d.Name, b.ID)
		}
	}
}

// targetsOf has, for a node in a balancer of addresses, those of its DaemonSet pods.
func (m *cluster) targetsOf(b *balancer, d *v1alpha1.Departure) (ids []string) {
	if !b.byAddress() || d.Spec.Subject.Kind == v1alpha1.SubjectPod {
		if id := m.targetOf(b, d); b.targets[id] != nil {
			return []string{id}
		}
		return nil
	}
	for uid, pod := range m.cache.pods {
		if pod.NodeName == d.Spec.Subject.Name && pod.DaemonSet != "" && !pod.OptedOut {
			ids = append(ids, addressOf(uid))
		}
	}
	return ids
}

// checkRelease: nothing is released early without a recorded reason, and the reason is true.
func (m *cluster) checkRelease(d *v1alpha1.Departure, next v1alpha1.DepartureStatus) {
	release, subject := next.Release, d.Spec.Subject
	if release.Message == "" || !slices.ContainsFunc(next.Timeline, func(e v1alpha1.Moment) bool { return e.Reason == release.Reason }) {
		m.t.Fatalf("%s was released for %s, which its timeline does not explain", d.Name, release.Reason)
	}
	switch release.Reason {
	case v1alpha1.ReasonDeadlineReached:
		if deadline := model.Deadline(d); deadline.IsZero() || m.now.Before(deadline) {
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
		if !m.pods[d.Spec.Subject.UID].Released && !slices.ContainsFunc(m.departures, func(other v1alpha1.Departure) bool {
			return len(other.Annotations) > 0 && m.nodeOf(&other) == m.nodeOf(d)
		}) {
			m.t.Fatalf("%s was released by nobody's hand", d.Name)
		}
	case v1alpha1.ReasonLastTarget:
		// checkLastTarget has seen to it.
		m.checkOthersQuiet(d, next)
	case v1alpha1.ReasonBalancerNotFound:
		if len(m.unfound) == 0 && !slices.ContainsFunc(m.balancers, func(b *balancer) bool { return b.unfound }) && !refusedAsUnfound(&next) {
			m.t.Fatalf("%s was released for a balancer that is not found, and all are", d.Name)
		}
		m.checkOthersQuiet(d, next)
	case v1alpha1.ReasonWriteFailed:
		m.checkWriteFailed(d)
	case v1alpha1.ReasonNoTraffic:
		m.checkNoTraffic(d)
	case v1alpha1.ReasonQuiet, v1alpha1.ReasonDrained, v1alpha1.ReasonNoTargets, v1alpha1.ReasonSiblingServes:
		for _, b := range m.balancers {
			if !b.unfound {
				m.checkQuiet(d, next, b)
			}
		}
	default:
		m.t.Fatalf("%s was released for %q, which is no reason to", d.Name, release.Reason)
	}
}

func refusedAsUnfound(s *v1alpha1.DepartureStatus) bool {
	refused := model.Progress{Claim: s.Claim, LeftOut: s.Balancers}.First(v1alpha1.ClaimRefused)
	return refused != nil && refused.Reason == v1alpha1.ReasonBalancerNotFound
}

// checkOthersQuiet: one balancer's trouble does not cut short a node's wait for those that it could leave.
func (m *cluster) checkOthersQuiet(d *v1alpha1.Departure, next v1alpha1.DepartureStatus) {
	for _, b := range m.balancers {
		if model.IsNode(d) && !b.unfound && b.writeErr == nil && covers(&next, b) {
			m.checkQuiet(d, next, b)
		}
	}
}

// endOf is when a node goes, if that is fixed.
func (m *cluster) endOf(node string) time.Time {
	end := m.nodes[node].HardDeadline
	for _, d := range slices.Concat(m.departures, m.cache.departures) {
		if deadline := model.Deadline(&d); d.Spec.Subject.Name == node && model.Evicts(&d) && (end.IsZero() || deadline.Before(end)) {
			end = deadline
		}
	}
	return end
}

func (m *cluster) checkQuiet(d *v1alpha1.Departure, next v1alpha1.DepartureStatus, b *balancer) {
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
	if reached.Before(m.now) && !unseen && !returned && !t.unread && !t.missedHealthy {
		m.t.Fatalf("%s was released as %s, but has been %s in %s for only %s", d.Name, next.Release.Reason, t.health, b.ID, m.now.Sub(t.since))
	}
}

func (m *cluster) targetOf(b *balancer, d *v1alpha1.Departure) string {
	if b.byAddress() {
		return addressOf(d.Spec.Subject.UID)
	}
	return "i-" + m.nodeOf(d)
}

func runsPod(pods map[types.UID]model.Pod, node string) bool {
	for _, pod := range pods {
		if pod.NodeName == node {
			return true
		}
	}
	return false
}

func hasSibling(pods map[types.UID]model.Pod, d *v1alpha1.Departure, node string) bool {
	for _, pod := range pods {
		if pod.NodeName == node && pod.UID != d.Spec.Subject.UID && pod.Ready && !pod.Terminating {
			return true
		}
	}
	return false
}

// checkFloor: a bare cordon's claim leaves each balancer its floor, of the targets that serve and those that other
// cordons have taken. It goes by the last read and the cache, since a loss that they do not show is nobody's fault.
func (m *cluster) checkFloor(d *v1alpha1.Departure, b *balancer) {
	claimed := map[string]*v1alpha1.Departure{}
	for i := range m.departures {
		if other := &m.departures[i]; other != d && !other.Finished() && confirmed(other.Status.Claim) {
			for _, t := range other.Status.Targets {
				if t.Balancer == b.BalancerRef && t.State != v1alpha1.TargetRestoring && t.State != v1alpha1.TargetRestored {
					claimed[t.ID] = other
				}
			}
		}
	}
	healthy := func(id string) bool {
		return claimed[id] == nil && b.reading.Member(v1alpha1.Target{ID: id}).Health == v1alpha1.HealthHealthy && m.seemsBacked(b, id)
	}
	own := m.targetsOf(b, d)
	var taken, left, out int
	for id, t := range b.targets {
		switch {
		case slices.Contains(own, id):
			t.countedOut = healthy(id)
			taken += count(t.countedOut)
		case healthy(id):
			left++
		case claimed[id] != nil && !really(claimed[id]) && t.countedOut && m.seemsBacked(b, id):
			out++
		}
	}
	if total := taken + left + out; !really(d) && !b.unfound && taken > 0 && left < b.Floor.Of(total) {
		m.t.Fatalf("the cordon of %s leaves %d of %d targets in %s, whose floor is %d", d.Spec.Subject.Name, left, total, b.ID, b.Floor.Of(total))
	}
}

// seemsBacked reports whether, by the cache, a target has what it needs to serve.
func (m *cluster) seemsBacked(b *balancer, id string) bool {
	if node, exists := m.cache.nodes[subjectOf(id)]; !b.byAddress() && (!exists || node.Exclusion == model.Theirs && !b.Source.Unowned()) {
		return false
	}
	for _, pod := range m.cache.pods {
		if pod.Ready && !pod.Terminating && b.targetOfPod(&pod) == id {
			return true
		}
	}
	// Behind a balancer with no pod that offramp knows, there may be others.
	return b.spread() || b.local() && len(m.cache.pods) == 0
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

func (m *cluster) takenOut(b *balancer, id string) bool {
	register, queued := b.queued[id]
	return m.nodes[subjectOf(id)].Exclusion == model.Ours && !b.Source.Unowned() || queued && !register || !b.targets[id].health.Registered()
}

// checkEffects: what is changed was recorded first, and no removal takes a balancer's last target.
func (m *cluster) checkEffects(d *v1alpha1.Departure, step plan.Step) {
	node := m.nodeOf(d)
	if node == "" || len(step.Deregister)+len(step.Register) == 0 && (step.Marks.Exclusion != plan.Set || m.nodes[node].Exclusion != model.Nobody) {
		return
	}
	for _, b := range m.balancers {
		if b.unfound || b.targets[m.targetOf(b, d)] == nil || b.byAddress() && d.Spec.Subject.Kind == v1alpha1.SubjectNode {
			continue
		}
		id, goesAnyway := m.targetOf(b, d), b.byAddress() && m.pods[d.Spec.Subject.UID].Terminating
		deregisters := slices.ContainsFunc(step.Deregister, func(t v1alpha1.TargetRef) bool { return t.Balancer == b.BalancerRef })
		recorded := slices.ContainsFunc(d.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.Balancer == b.BalancerRef && t.Owed })
		if deregisters && (!recorded && !goesAnyway || !covers(&d.Status, b)) {
			m.t.Fatalf("%s deregisters from %s with no claim or no record", d.Name, b.ID)
		}
		labels := step.Marks.Exclusion == plan.Set && m.nodes[node].Exclusion == model.Nobody && !b.Source.Unowned()
		// One that has only just become healthy may not have been read as such.
		t := b.targets[id]
		costs := t.health == v1alpha1.HealthHealthy && m.now.Sub(t.since) > m.settings.AWS.MaxReadAge && !m.takenOut(b, id)
		if (deregisters || labels) && costs && d.Status.Claim.Reason != v1alpha1.ReasonHardDeadline && !m.keepsAnother(b, id) {
			m.t.Fatalf("%s takes the last target out of %s", d.Name, b.ID)
		}
		// Whatever the target's health: it may recover, and a balancer that fails open uses it as it is.
		free := !really(d) || m.pods[d.Spec.Subject.UID].Terminating && !goesAnyway
		if (deregisters || labels) && free && t.health.Registered() && !t.unread && d.Status.Claim.Reason != v1alpha1.ReasonHardDeadline && !m.takenOut(b, id) && !m.keepsAnother(b, id) {
			m.t.Fatalf("rule 1: %s, a cordon or a terminating pod, takes a target out of %s, which has no other capacity", d.Name, b.ID)
		}
	}
	for _, t := range step.Register {
		// A node's departure sees its pods through the cache.
		pod, runs := m.pods[types.UID(subjectOf(t.ID))]
		if d.Spec.Subject.Kind == v1alpha1.SubjectNode {
			pod, runs = m.cache.pods[types.UID(subjectOf(t.ID))]
		}
		if b := m.balancer(t.Balancer); b.byAddress() && (!runs || pod.Terminating) || !b.byAddress() && !b.Source.Unowned() && m.nodes[node].Exclusion == model.Theirs {
			m.t.Fatalf("%s registers %s, which has gone or which someone else has excluded", d.Name, t.ID)
		}
	}
}

// keepsAnother allows for a target that others have taken away since a read that still counts as fresh.
func (m *cluster) keepsAnother(b *balancer, own string) bool {
	for id, t := range b.targets {
		other := subjectOf(id)
		_, exists := m.nodes[other]
		byOthers := !exists || m.nodes[other].Exclusion == model.Theirs || m.broken[other]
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
func (m *cluster) checkHoldsEnd() {
	for _, b := range m.balancers {
		b.readErr, b.writeErr = errThrottled, errThrottled
	}
	m.pass(m.settings.Holds.LifecycleHook)
	held := unfinished(m.departures)
	for _, d := range held {
		for _, cause := range d.Spec.Causes {
			if answer := gate.For(&d, cause, m.now); cause.Ceiling != nil && !answer.Open {
				m.t.Fatalf("the gate of %s is still shut: %s", d.Name, answer.Message)
			}
		}
	}
	m.settle()
	for i, d := range m.departures {
		if deadline := model.Deadline(&d); !d.Finished() && !deadline.IsZero() && !deadline.After(m.now) && (d.Status.Release == nil || m.placeholders[d.Name]) {
			m.t.Fatalf("%s is still held: %s", d.Name, m.departures[i].Status.Message)
		}
	}
}

// checkAllUndone: once no cause is left, nothing of ours is, with no help from the cloud controller.
func (m *cluster) checkAllUndone(excludedByOthers map[string]bool) {
	for _, b := range m.balancers {
		b.readErr, b.writeErr = nil, nil
	}
	for _, d := range m.departures {
		m.changeOpen(d.Spec.Subject.Name, func(d *v1alpha1.Departure) { d.Spec.Causes = nil })
	}
	m.runIn(2*drainingTime+time.Minute, 30*time.Second)
	m.checkNothingLeft(excludedByOthers)
}

func (m *cluster) checkNothingLeft(excludedByOthers map[string]bool) {
	for _, d := range m.departures {
		if !d.Finished() || m.placeholders[d.Name] || m.owedNotes[d.Name] > 0 {
			m.t.Fatalf("%s is not over: %s", d.Name, d.Status.Message)
		}
	}
	for name, node := range m.nodes {
		if node.Exclusion == model.Ours || node.Tainted {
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
			if pod.Replaced || b.byAddress() && pod.Ready && !pod.Terminating && len(pod.SwitchedOff) == 0 && !b.targets[addressOf(uid)].health.Registered() {
				m.t.Fatalf("%s is not back in %s, or in its ReplicaSet", uid, b.ID)
			}
		}
	}
}
