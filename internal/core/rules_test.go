package core_test

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// These rules hold at every moment of a history. They go by the targets, the pods, the traffic and the status.
//
//	1  Never keep out a target that is needed.
//	2  A hold never prolongs an outage.
//	3  A balancer's trouble concerns that balancer alone, and no two claims wait for each other.
//	4  No pod outlives its workload because of offramp.
//	6  Never say clean when it is not.

// judge is what the rules remember.
type judge struct {
	// stale is set when a target has changed, and judgeSaw is the revision that was last looked at.
	stale                      bool
	judgeSaw                   int
	changedAt, healthChangesAt time.Time
	// records and facts are in the order of the balancers and of the departures.
	records    []record
	facts      []facts
	standstill spell
	// spreads is while one balancer's trouble keeps a node in another, and deadlock while two claims wait for each other.
	spreads, deadlock spell
	stock             []stock
}

// spell is since when something has been so, or zero.
type spell struct{ since time.Time }

func (p *spell) set(so bool, now time.Time) {
	if !so {
		p.since = time.Time{}
	} else if p.since.IsZero() {
		p.since = now
	}
}

func (p *spell) length(now time.Time) time.Duration {
	if p.since.IsZero() {
		return 0
	}
	return now.Sub(p.since)
}

// record is about one balancer.
type record struct {
	// down is while it answers no request, and empty while it has no healthy target that offramp could have read.
	down, empty spell
	// needy is while offramp keeps out a target that it needs to serve at all, and short while it needs one for its floor.
	needy, short spell
	// served has the outages that have ended.
	served outages
	// tookOut is set once offramp has kept any target out of it.
	tookOut bool
}

// podRecord is about one pod.
type podRecord struct {
	// idle is while it is held with no traffic, and outlived while its workload has no use for it.
	idle, outlived spell
	// used is while a balancer sends it requests that no other pod would take over.
	used spell
}

// facts is what really happened during one departure.
type facts struct {
	// completed says which pod was stopped or that the drain returned, and risk why requests may have been lost.
	completed, risk string
	// emptied is set if the risk is a balancer with no healthy target.
	emptied, judged bool
	putBacks        int
	putBackAt       time.Time
}

// slowestRecovery is what a target group's default check takes to pass: five times 30 s, and one more to begin.
const slowestRecovery = 3 * time.Minute

// slack is for offramp's own steps: a cache that is behind, a call's backoff, and a few polls.
func (s *simulation) slack() time.Duration {
	return callBackoff + 2*s.settings.AWS.PollInterval + 2*s.cacheLag
}

// toNotice is how long offramp can take to learn that a target has failed: until its check fails, and the next idle read.
func (s *simulation) toNotice(b *balancer) time.Duration {
	return b.checkTime() + s.settings.AWS.IdleInterval + s.slack()
}

// toBeSureOfQuiet is how long offramp can take to be sure that a pod gets nothing. It may have to count from when it
// first looks, and with no word from AWS it knows only that the check will fail and that settle will pass.
func (s *simulation) toBeSureOfQuiet() (longest time.Duration) {
	for _, b := range s.balancers {
		longest = max(longest, b.checkTime()+s.settleOf(b))
		if b.spread() {
			// Its pods take no target out, so nobody polls it for them.
			longest = max(longest, s.settings.AWS.IdleInterval+s.settleOf(b))
		}
		if b.unfound {
			// Neither its kind nor its check is known. The slowest owner's default is three checks, 30 s apart.
			longest = max(longest, 90*time.Second+s.settings.Settle.Longest())
		}
	}
	return longest + s.slack()
}

func (s *simulation) longestAllowance() time.Duration {
	longest := s.settings.Holds.WithdrawAfter + s.slack()
	for _, b := range s.balancers {
		longest = max(longest, s.toNotice(b), b.drainingTime())
	}
	return longest + time.Second
}

// able reports whether offramp can read and change a balancer.
func (s *simulation) able(b *balancer) bool {
	return s.leads() && b.readErr == nil && b.writeErr == nil
}

// look notes how things stand, if anything has changed.
func (s *simulation) look() {
	if !s.stale && s.judgeSaw == s.revision && !due(s.healthChangesAt, s.now) {
		return
	}
	s.stale, s.judgeSaw, s.changedAt, s.healthChangesAt = false, s.revision, s.now, time.Time{}
	gets, used := make([]bool, len(s.lives)), make([]bool, len(s.lives))
	for i, b := range s.balancers {
		s.lookAtBalancer(b, &s.records[i], gets, used)
	}
	if !s.offramp {
		return
	}
	for i, l := range s.lives {
		l.used.set(used[i], s.now)
		l.idle.set(l.held && !gets[i] && (l.pod.Terminating || s.anyDown()), s.now)
		l.outlived.set(l.pod.Surplus && !l.pod.Terminating && s.leads() && !s.now.Before(s.pausedUntil), s.now)
	}
	s.standstill.set(s.waitsForItself(), s.now)
	s.spreads.set(s.troubleSpreads(), s.now)
	s.deadlock.set(s.leads() && s.deadlocked(), s.now)
	s.checkSteady()
	s.checkVerdicts()
}

// checkSteady: no claim goes out and in again and again. Each put-back answers a change: an incident, or a pod's coming or going.
func (s *simulation) checkSteady() {
	mostPutBacks := len(s.stock) + 2*s.serial
	s.during(func(d *v1alpha1.Departure, f *facts) {
		if claim := d.Status.Claim; claim != nil && claim.State == v1alpha1.ClaimRevoked && !claim.At.Time.Equal(f.putBackAt) {
			if f.putBacks, f.putBackAt = f.putBacks+1, claim.At.Time; f.putBacks > mostPutBacks {
				s.t.Fatalf("%s is put back again and again", d.Name)
			}
		}
	})
}

func (s *simulation) anyDown() bool {
	return slices.ContainsFunc(s.records, func(r record) bool { return !r.down.since.IsZero() })
}

func (s *simulation) lookAtBalancer(b *balancer, r *record, gets, used []bool) {
	failsOpen := b.choosesUnhealthy()
	for i, l := range s.lives {
		gets[i] = gets[i] || (b.readErr != nil || b.unfound) && s.mayGetUnseen(b, l)
	}
	// in counts the targets that serve or are about to, out those that would if offramp let them, and cordoned its bare cordons.
	var up bool
	var in, out, cordoned, uncounted int
	// doubtful counts those that were removed while they failed, with no sign since that they have mended. standby is set if one that seems as good is in.
	var doubtful int
	var standby bool
	for id, t := range b.targets {
		if t.health == v1alpha1.HealthGone && !t.keptOut {
			continue
		}
		r.tookOut = r.tookOut || t.keptOut
		passes, chosen, backed := s.serves(b, subjectOf(id)), t.chosen(failsOpen), false
		s.healthChangesAt = sooner(s.healthChangesAt, b.changesAt(t, passes))
		// A target that is registered anew may get requests until its first check fails, and a balancer may fail open to one that drains.
		sent := chosen || t.health == v1alpha1.HealthInitial || t.askedBack || t.keptOut && b.writeErr != nil || failsOpen && t.health == v1alpha1.HealthDraining
		var seemsBacked, seemsToRecover, mended bool
		for i, l := range s.lives {
			// A remover may wait for nothing but a node's pods, so their holds are the node's too.
			gets[i] = gets[i] || sent && l.held && l.pod.NodeName == subjectOf(id) && s.isRemoved(l.pod.NodeName)
			if s.reaches(b, id, l) {
				answers := !s.broken[l.pod.NodeName] && !s.broken[subjectOf(id)]
				backed, up = backed || answers && !l.pod.Terminating, up || answers && chosen
				gets[i], seemsBacked = gets[i] || sent, seemsBacked || !l.pod.Terminating
				mended = mended || l.pod.ReadySince.After(t.leftFailingAt)
				if until := l.pod.ReadySince.Add(slowestRecovery); !answers && l.pod.ReadySince.After(t.since) && s.now.Before(until) {
					seemsToRecover, s.healthChangesAt = true, sooner(s.healthChangesAt, until)
				}
				used[i] = used[i] || answers && chosen && !b.unfound && (l.pod.Terminating || !b.spread())
			}
		}
		// Under Cluster a node's check says nothing of the pods, and neither does offramp's floor.
		could := (passes || failsOpen && b.wrongCheck) && (backed || b.spread() && passes)
		switch {
		case t.health.Registered() || t.askedBack:
			// Nothing tells a dead node from one that serves where every check is wrong, or from one whose check is about to pass.
			in += count(could || seemsToRecover || t.health == v1alpha1.HealthHealthy || failsOpen && b.wrongCheck && seemsBacked)
			standby = standby || seemsBacked
		case could && t.keptOut && s.mayComeBack(b, id) && !mended && !s.onlyCordoned(b, id):
			doubtful += count(backed)
		case could && t.keptOut && s.mayComeBack(b, id):
			if out += count(backed); passes && (backed || t.countedOut) && s.onlyCordoned(b, id) {
				cordoned, uncounted = cordoned+1, uncounted+count(!t.countedOut)
			}
		}
	}
	out += doubtful * count(!standby)
	r.needy.set(in == 0 && out > 0 && s.able(b), s.now)
	// The floor is of the targets that serve, those that were taken out while they did, and the one that is to come back.
	r.short.set(cordoned > 0 && in < b.Floor.Of(in+cordoned-max(0, uncounted-1)) && s.able(b) && !b.unfound, s.now)
	r.empty.set(!b.hasHealthy() && s.leads() && b.readErr == nil && !b.unfound, s.now)
	// With no leader or no AWS, nobody can put a target back, or learn that a Ready pod's node is dead.
	down := !up && (s.able(b) || !s.offramp || out == 0 && !slices.ContainsFunc(s.nodeNames, func(node string) bool { return s.broken[node] }))
	if was := !r.down.since.IsZero(); was != down {
		s.logf("%s answers: %t", b.ID, !down)
		r.served.add(r.down.length(s.now))
	}
	r.down.set(down, s.now)
}

// mayGetUnseen reports whether, with no word from AWS, a pod has to be taken to get requests. Only its own termination
// rules that out: never on a host port, and under Cluster only beside another pod. A Service that is not found does not show that it has ip targets.
func (s *simulation) mayGetUnseen(b *balancer, l *life) bool {
	spread := b.spread() || b.unfound && b.byAddress()
	return len(b.Ports) > 0 || l.pod.Ready && (!l.pod.Terminating || spread && !slices.ContainsFunc(s.lives, func(other *life) bool { return other.pod.Ready && !other.pod.Terminating }))
}

func (s *simulation) nodeOfTarget(b *balancer, id string) model.Node {
	if b.byAddress() {
		return s.nodes[s.pods[podOf(id)].NodeName]
	}
	return s.nodes[subjectOf(id)]
}

// mayComeBack leaves out what would be out or gone without offramp too.
func (s *simulation) mayComeBack(b *balancer, id string) bool {
	node := s.nodeOfTarget(b, id)
	return (!node.ScalingDown || b.byAddress() || b.Source.Unowned()) && s.hooks[node.Name] == nil
}

func (s *simulation) isRemoved(node string) bool {
	d := s.open(node)
	return d != nil && really(d) && d.Status.Release == nil
}

// onlyCordoned reports whether nothing but a cordon wants a target out.
func (s *simulation) onlyCordoned(b *balancer, id string) bool {
	node := s.nodeOfTarget(b, id)
	return node.Cordoned && !slices.ContainsFunc(s.departures, func(d v1alpha1.Departure) bool {
		return !d.Finished() && really(&d) && s.nodeOf(&d) == node.Name
	})
}

// waitsForItself reports whether every pod that is on its way out waits for capacity, while nothing is coming but
// a pod that cannot start until one of them has gone.
func (s *simulation) waitsForItself() bool {
	var blocks bool
	pending := slices.ContainsFunc(s.lives, func(l *life) bool { return l.pod.NodeName == "" })
	for _, l := range s.lives {
		d, node := s.open(string(l.pod.UID)), s.nodes[l.pod.NodeName]
		switch waits := l.held && d != nil && d.Status.Reason == v1alpha1.ReasonAwaitingCapacity; {
		// One that has its claim is about to make room.
		case d != nil && confirmed(d.Status.Claim):
			return false
		case waits && s.workload == deployment:
			blocks = blocks || pending && takesPods(node)
		case waits && s.workload == daemonSet:
			blocks = blocks || node.HardDeadline.IsZero() && (l.pod.Terminating || s.unwanted[l.pod.UID])
		case waits:
			blocks = blocks || takesPods(node) && (l.pod.Terminating || s.unwanted[l.pod.UID]) && len(s.lives) <= s.replicas
		// Nobody can know that a pod which has started will never be Ready, or pass its check.
		case l.held, l.pod.Terminating, node.Name != "" && !l.pod.Ready, s.broken[node.Name], slices.ContainsFunc(s.balancers, func(b *balancer) bool { return b.wrongCheck }):
			return false
		}
	}
	// A node that is on its way out may yet start a replacement.
	return blocks && !slices.ContainsFunc(s.nodeNames, func(node string) bool { return s.isRemoved(node) && confirmed(s.open(node).Status.Claim) }) &&
		s.healthChangesAt.IsZero() && !slices.ContainsFunc(s.balancers, func(b *balancer) bool { return !s.able(b) })
}

// checkSpells runs whenever time has passed.
func (s *simulation) checkSpells() {
	if !s.offramp {
		return
	}
	set := &s.settings
	for i, b := range s.balancers {
		r := &s.records[i]
		if r.needy.length(s.now) > s.toNotice(b) {
			s.t.Fatalf("rule 1: nothing in %s can serve, and for %s offramp has kept out a target that could", b.ID, r.needy.length(s.now))
		}
		if r.short.length(s.now) > s.toNotice(b) {
			s.t.Fatalf("rule 1: %s is below its floor, and for %s a bare cordon has kept out a target that could serve", b.ID, r.short.length(s.now))
		}
		if !r.empty.since.IsZero() {
			s.noteEmpty(b, r.empty.since)
		}
	}
	for _, l := range s.lives {
		// AWS gives no times, so settle may be counted from the first read that shows a target out of use, or from its deregistration.
		if idle := min(l.idle.length(s.now), s.now.Sub(later(s.ledSince, s.learntAt))); idle > s.toBeSureOfQuiet() {
			s.t.Fatalf("rule 2: %s has been held for %s with no traffic", l.pod.UID, idle)
		}
		// It is a pod like any other, and may be held as in a rollout.
		if l.outlived.length(s.now) > set.Holds.Rollout+s.slack() {
			s.t.Fatalf("rule 4: %s was taken from its ReplicaSet, and has outlived its workload by %s", l.pod.UID, l.outlived.length(s.now))
		}
	}
	// A pod that has just started counts only once it is warm, and one that is to come gets a moment to appear.
	if waited := s.standstill.length(s.now); waited > set.WarmUp+set.Holds.ReplacementGrace+s.slack() {
		s.t.Fatalf("rule 2: for %s, a hold has waited for a replacement that it blocks", waited)
	}
	if s.spreads.length(s.now) > set.AWS.IdleInterval+s.slack() {
		s.t.Fatalf("rule 3: for %s, one balancer's trouble has kept a node in another", s.spreads.length(s.now))
	}
	if s.deadlock.length(s.now) > s.slack() {
		s.t.Fatalf("rule 3: for %s, two claims have waited for each other", s.deadlock.length(s.now))
	}
	for i := range s.departures {
		status := &s.departures[i].Status
		if s.leads() && status.Deadline != nil && status.Release == nil && status.FinishedAt == nil &&
			s.now.Sub(later(status.Deadline.Time, later(s.ledSince, claimedAt(status)))) > s.cacheLag+time.Second {
			s.t.Fatalf("%s is still held after its deadline", s.departures[i].Name)
		}
		if status.Reason == v1alpha1.ReasonEvicting && s.leads() && s.now.Sub(s.emptySince(status)) > set.AWS.PollInterval+time.Second {
			s.t.Fatalf("a requeue is missing: %s waits for pods to stop, and none is left", s.departures[i].Name)
		}
	}
}

// claimedAt is when the claim last changed, which can take a release back.
func claimedAt(status *v1alpha1.DepartureStatus) time.Time {
	if status.Claim == nil {
		return time.Time{}
	}
	return status.Claim.At.Time
}

// emptySince is since when the leader could have seen that a node's worker was its last pod, and has gone. No watch tells of that.
func (s *simulation) emptySince(status *v1alpha1.DepartureStatus) time.Time {
	moved := s.workload != daemonSet || slices.ContainsFunc(s.balancers, (*balancer).spread)
	if !s.worker || !s.workers[0].Terminating || s.workers[0].node != status.NodeName || moved && s.podsOn(status.NodeName) > 0 {
		return s.now
	}
	return later(s.workers[0].ToldAt.Add(workerExit), later(s.ledSince, s.changedAt))
}
