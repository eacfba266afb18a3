package core_test

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// simulation runs a history on the model, with offramp or without. Time jumps to the next moment at which somebody has
// something to do, so offramp runs only when a watch, a read or a requeue of its own would run it.
type simulation struct {
	*cluster
	setup
	offramp bool

	// nodeNames and lives are in the order of their creation, so that a seed always gives the same run.
	nodeNames  []string
	lives      []*life
	versions   []version
	removers   []*remover
	probesFail map[string]bool
	// forewarned is set once any node has had a notice.
	forewarned bool
	// parted is set once holding at all, or acting on a notice at all, has made this another history than the one without offramp:
	//   - A drain has run out of patience, and left its pods on a faulty node.
	//   - A rollout or a budget has counted on a held pod, and so removes one more. No hold can put that off for good.
	//   - A pod is moved early, for a notice or past a budget, while some node is faulty.
	//   - A new pod lands on a faulty node, while a sound one's room is taken by a pod in its stop hook.
	parted bool
	// excludedByOthers has the nodes that a remover has taken out of the balancers.
	excludedByOthers map[string]bool
	// clusterAt is when the cluster next moves by itself, and clusterSaw the revision that it has acted on.
	clusterAt, cloudSyncAt time.Time
	clusterSaw             int

	leader
	judge
}

// workerExit is long enough for a worker to be the last pod on its node.
const workerExit = 50 * time.Second

// restsWithin is far longer than the holds of all the pods, one after another.
const restsWithin = 3 * time.Hour

func simulate(t reporter, h history, offramp, silent bool) *simulation {
	s := &simulation{cluster: emptyModel(t), setup: h.setup, offramp: offramp, probesFail: map[string]bool{}, excludedByOthers: map[string]bool{}}
	s.settings, s.minAvailable, s.silent = h.tuned(), h.budget, silent
	s.build()
	began := s.now
	for _, m := range h.moments() {
		if m.onlyOfframp && !offramp {
			continue
		}
		s.runUntil(began.Add(m.at))
		do, verb := m.begin, "begins"
		if m.ends {
			do, verb = m.end, "ends"
		}
		if !m.onlyOfframp {
			s.takeStock()
		}
		s.logf("== %s: %s", verb, m.name)
		do(s)
		s.revision++
	}
	s.comeToRest()
	s.takeStock()
	return s
}

// build makes a cluster that has served for a long time.
func (s *simulation) build() {
	for range s.nodeCount {
		s.joinNode()
	}
	for _, b := range s.fronts {
		s.provision(b)
	}
	if s.worker {
		w := s.addWorker("worker", "n1", time.Minute)
		w.budgetRefuses, w.exitsAfter = s.guarded, workerExit
	}
	s.versions = []version{{wants: s.replicas, sound: true}}
	s.runWorkload()
	s.runScheduler()
	s.cloudSync()
	for range 3 {
		s.runKubelets()
		s.pass(5 * time.Minute)
	}
	s.elect()
}

func (s *simulation) provision(from balancerSetup) {
	b := s.addBalancer(from.shape)
	b.UnhealthyAfterSeconds, b.DrainingSeconds, b.Floor, b.unfound, b.CrossZoneOff = from.checkSeconds, from.drainingSeconds, from.floor, from.unfound, s.zones
	// Half of the NLBs keep the connections of a failing target, as they do once they are corrected.
	b.ResetsUnhealthy = b.ResetsUnhealthy && from.drainingSeconds > 30
	s.watchers, s.records, s.admitAt = append(s.watchers, watcher{}), append(s.records, record{}), s.now
	if !b.byAddress() {
		s.setMembers(b, func(id string) bool { return b.Source.Unowned() || s.nodes[subjectOf(id)].Exclusion == model.Nobody })
	}
}

func (s *simulation) joinNode() {
	name := s.addNode(len(s.nodeNames) + 1)
	if s.zones {
		s.changeNode(name, func(n *model.Node) { n.Zone = []string{"a", "b"}[len(s.nodeNames)%2] })
	}
	s.nodeNames, s.cloudSyncDue = append(s.nodeNames, name), true
	for _, b := range s.balancers {
		if b.Source.Unowned() {
			b.register("i-"+name, s.now)
		}
	}
}

func (s *simulation) runUntil(end time.Time) {
	for s.now.Before(end) {
		s.step(end)
	}
}

// comeToRest runs until nothing has changed for longer than any rule allows a fault to last.
func (s *simulation) comeToRest() {
	limit := s.now.Add(restsWithin)
	s.step(s.now.Add(time.Second))
	for {
		end := s.changedAt.Add(s.longestAllowance())
		if s.now.Before(end) {
			s.step(end)
		} else if s.busy() {
			s.step(s.now.Add(s.longestAllowance()))
		} else {
			return
		}
		if !s.now.Before(limit) {
			s.t.Fatalf("the cluster does not come to rest")
			return
		}
	}
}

// busy reports whether somebody waits for a removal, a health check or a registration.
func (s *simulation) busy() bool {
	restoring := func(d v1alpha1.Departure) bool { return !d.Finished() && d.Status.Reason == v1alpha1.ReasonRestoring }
	return len(s.removers)+len(s.hooks) > 0 || !s.healthChangesAt.IsZero() || slices.ContainsFunc(s.departures, restoring) ||
		slices.ContainsFunc(s.lives, func(l *life) bool { return l.pod.Terminating || l.held || l.pod.Surplus })
}

// step does all that is due now, and goes on to the next moment, or to end if that comes first.
func (s *simulation) step(end time.Time) {
	const patience = 50
	s.runWatchers()
	for round, before := 0, -1; before != s.revision; round++ {
		if before = s.revision; round == patience {
			s.t.Fatalf("something still changes after %d rounds in one moment", patience)
			break
		}
		if s.clusterSaw != s.revision || due(s.clusterAt, s.now) {
			s.runCluster()
		}
		s.runLeader()
	}
	s.look()
	next := sooner(sooner(end, s.clusterAt), sooner(s.healthChangesAt, s.leaderAt()))
	s.pass(max(next.Sub(s.now), time.Millisecond))
	s.checkSpells()
}

func (s *simulation) runCluster() {
	s.clusterSaw, s.clusterAt = s.revision, time.Time{}
	s.syncLives()
	s.runRemovers()
	s.runWorkload()
	s.runScheduler()
	s.runKubelets()
	for _, b := range s.balancers {
		s.syncAddresses(b)
	}
	if s.cloudSyncDue && s.cloudSyncAt.IsZero() {
		s.cloudSyncAt = s.now.Add(s.cloudLag)
	}
	if s.cloudSyncDue && s.reached(s.cloudSyncAt) {
		s.cloudSync()
		s.cloudSyncAt, s.stale = time.Time{}, true
	}
}

// reached reports whether a time has come. If not, the cluster runs again then.
func (s *simulation) reached(at time.Time) bool {
	if at.After(s.now) {
		s.clusterAt = sooner(s.clusterAt, at)
	}
	return !at.After(s.now)
}

// tidyUp ends every cordon, after which nothing of offramp's may be left.
func (s *simulation) tidyUp() {
	if !slices.ContainsFunc(s.departures, func(d v1alpha1.Departure) bool { return !d.Finished() }) {
		s.checkNothingLeft(s.excludedByOthers)
		return
	}
	s.logf("== every node is uncordoned")
	for _, name := range s.nodeNames {
		s.uncordonNode(name)
	}
	s.comeToRest()
	s.checkNothingLeft(s.excludedByOthers)
}

// sooner and due take the zero time to mean never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func due(at, now time.Time) bool { return !at.IsZero() && !at.After(now) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
