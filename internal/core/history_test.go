package core_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

// history is a cluster and what befalls it. All of it is drawn before it runs, so none of it depends on what offramp does.
type history struct {
	setup
	incidents []incident
}

type setup struct {
	nodeCount, replicas int
	// podsPerNode is how many fit, terminating ones included.
	podsPerNode int
	workload    workloadKind
	// budget, unless zero, is the minAvailable of a disruption budget.
	budget int
	// surge is whether a Deployment starts a new pod before it stops an old one.
	surge bool
	// startup is how long a pod takes to be Ready, and ownPreStop how long it goes on serving after any hook of ours.
	startup, ownPreStop time.Duration
	fronts              []balancerSetup
	zones, hooked       bool
	// worker is set if n1 runs a pod that is no ingress pod, and guarded if its budget refuses its eviction.
	worker, guarded bool
	// observes is observe mode, in which enforcesNodes makes an exception of the nodes.
	observes, enforcesNodes bool
	// defaults keeps the default settings. Otherwise the waits are shorter and the polls fewer, which makes a history cheaper.
	defaults bool
	// cacheLag is how far the leader's informers are behind, and cloudLag the cloud controller.
	cacheLag, cloudLag time.Duration
}

type balancerSetup struct {
	shape
	checkSeconds, drainingSeconds int32
	floor                         settings.Floor
	unfound                       bool
}

// incident is something that happens from outside, and may end after a while.
type incident struct {
	name       string
	at, lasts  time.Duration
	begin, end func(*simulation)
	// onlyOfframp is set if it means nothing to a cluster without offramp.
	onlyOfframp bool
	// sequel, if set, draws what most tries offramp after it. Left to chance, such pairs would be rare.
	sequel func(setup) incident
}

func (h history) String() string {
	lines := []string{fmt.Sprintf("  %+v", h.setup)}
	for _, i := range h.incidents {
		line := fmt.Sprintf("  at %s: %s", i.at, i.name)
		if i.lasts > 0 {
			line += fmt.Sprintf(", for %s", i.lasts)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) seconds(from ...time.Duration) time.Duration { return pick(d, from...) * time.Second }

func drawHistory(seed uint64) history {
	d := dice{rand.New(rand.NewPCG(seed, 0))} //nolint:gosec // a history must follow from its seed
	h := history{setup: d.setup()}
	at := d.seconds(1, 11, 21)
	var sequel func(setup) incident
	for range 1 + d.IntN(4) {
		draw := pick(d, d.removal, d.removal, d.removal, d.change, d.loss, d.loss, d.fault)
		if sequel != nil && d.oneIn(2) {
			draw = sequel
		}
		i := draw(h.setup)
		sequel = i.sequel
		i.at, at = at, at+d.seconds(0, 0, 1, 6, 20, 45, 100, 240)
		h.incidents = append(h.incidents, i)
	}
	return h
}

func (d dice) setup() setup {
	s := setup{
		nodeCount: pick(d, 1, 2, 2, 2, 3, 3, 3, 4, 5), podsPerNode: pick(d, 1, 1, 2), workload: pick(d, deployment, deployment, deployment, daemonSet, statefulSet),
		budget: pick(d, 0, 0, 0, 0, 1, 2), surge: !d.oneIn(3), startup: d.seconds(3, 25), ownPreStop: d.seconds(1, 5),
		zones: d.oneIn(4), hooked: !d.oneIn(4), observes: d.oneIn(12), enforcesNodes: d.oneIn(3), defaults: d.oneIn(50),
		cacheLag: d.seconds(0, 0, 0, 1), cloudLag: d.seconds(0, 2), worker: d.oneIn(2), guarded: d.oneIn(3),
	}
	for range pick(d, 1, 1, 1, 2) {
		b := d.balancer(nlbCluster, nlbLocal, nlbLocal, clbCluster, clbLocal, clbLocal, clbHost, nlbIP, albIP)
		if s.fronts = append(s.fronts, b); b.shape == clbHost {
			s.podsPerNode = 1
		}
	}
	s.replicas = min(pick(d, 1, 1, 2, 2, 2, 3, 4), s.nodeCount*s.podsPerNode)
	return s
}

func (d dice) balancer(shapes ...shape) balancerSetup {
	b := balancerSetup{shape: pick(d, shapes...), checkSeconds: pick[int32](d, 10, 20), drainingSeconds: pick[int32](d, 30, 70)}
	if b.kind == v1alpha1.KindCLB && d.oneIn(6) {
		b.drainingSeconds = 0
	}
	// A group's balancer has no Service.
	if b.shape != clbHost {
		b.floor, b.unfound = pick(d, settings.Floor{}, settings.Floor{}, settings.Floor{}, settings.Floor{Targets: 1}, settings.Floor{Targets: 2}, settings.Floor{Percent: 75}), d.oneIn(25)
	}
	return b
}

// aim names one node, or all of them.
func (d dice) aim(s setup, allOneIn int) (names []string) {
	for i := range s.nodeCount {
		names = append(names, fmt.Sprint("n", i+1))
	}
	if d.oneIn(allOneIn) {
		return names
	}
	// The first nodes have the pods.
	return []string{names[min(d.IntN(s.nodeCount), d.IntN(s.nodeCount))]}
}

const never = 1 << 30

// on is an incident that does the same to each of some nodes.
func on(nodes []string, name string, lasts time.Duration, begin, end func(*simulation, string)) incident {
	each := func(do func(*simulation, string)) func(*simulation) {
		return func(s *simulation) {
			for _, node := range nodes {
				if _, exists := s.nodes[node]; exists && do != nil {
					do(s, node)
				}
			}
		}
	}
	return incident{name: name + " " + strings.Join(nodes, ", "), lasts: lasts, begin: each(begin), end: each(end)}
}

// removal is someone's wish that a node or a pod go.
func (d dice) removal(s setup) (i incident) {
	switch d.IntN(10) {
	case 0, 1, 2:
		i = on(d.aim(s, 3), "cordon", d.seconds(0, 0, 0, 15, 150), (*simulation).cordonNode, (*simulation).uncordonNode)
		i.sequel = d.loss
		return i
	case 3, 4, 5:
		drain := remover{patience: d.seconds(7, 400), terminates: d.oneIn(3)}
		name := fmt.Sprintf("drain (patience %s, then terminate: %t)", drain.patience, drain.terminates)
		i = on(d.aim(s, 8), name, d.seconds(0, 0, 0, 15, 150), drain.start, (*simulation).uncordonNode)
		i.sequel = d.change
		return i
	case 6:
		autoscaler := remover{autoscaler: true, patience: 2 * time.Minute, terminates: true}
		return on(d.aim(s, never), "the autoscaler, before it removes it, finds unneeded", d.seconds(1, 1, 70), (*simulation).markCandidate, autoscaler.start)
	case 7:
		return on(d.aim(s, 10), "scale in", 0, (*simulation).scaleInNode, nil)
	case 8:
		left := d.seconds(40, 120)
		return on(d.aim(s, never), "notice for", left, func(s *simulation, node string) { s.giveNotice(node, left) }, (*simulation).loseNode)
	}
	i = on(d.aim(s, 2), "delete the pods of", 0, (*simulation).deletePods, nil)
	i.sequel = d.fault
	return i
}

// change is the owner's, to the workload.
func (d dice) change(s setup) incident {
	switch n := d.IntN(s.replicas + 2); d.IntN(8) {
	case 0, 1:
		return incident{name: fmt.Sprint("scale to ", n), begin: func(s *simulation) { s.replicas = n }}
	case 2:
		return incident{name: fmt.Sprint("set the budget's minAvailable to ", n), begin: func(s *simulation) { s.setBudget(n) }}
	}
	sound := !d.oneIn(5)
	return incident{name: fmt.Sprint("rollout, of a version that starts: ", sound), begin: func(s *simulation) { s.rollOut(sound) }}
}

// loss changes what can serve.
func (d dice) loss(s setup) incident {
	toggle := func(name string, lasts time.Duration, set func(s *simulation, node string, to bool)) incident {
		return on(d.aim(s, 5), name, lasts, func(s *simulation, node string) { set(s, node, true) }, func(s *simulation, node string) { set(s, node, false) })
	}
	switch d.IntN(10) {
	case 0, 1, 2:
		return toggle("probes fail on", d.seconds(0, 8, 30, 30, 120), func(s *simulation, node string, to bool) { s.probesFail[node] = to })
	case 3:
		return toggle("no network on", d.seconds(0, 30, 120), func(s *simulation, node string, to bool) { s.broken[node] = to })
	case 4:
		return on(d.aim(s, never), "lose", 0, (*simulation).loseNode, nil)
	case 5:
		return on(d.aim(s, 2), "delete the pods of", 0, (*simulation).deletePods, nil)
	case 6, 7:
		i := d.onBalancer(s, "wrong health check", d.seconds(0, 0, 60), func(b *balancer, to bool) { b.wrongCheck = to })
		i.sequel = d.removal
		return i
	case 8:
		return incident{name: "add a node", begin: (*simulation).joinNode}
	}
	b := d.balancer(nlbCluster, nlbLocal, clbLocal, nlbIP)
	b.unfound = true
	var made int
	return incident{
		name: fmt.Sprintf("new Service %+v", b), lasts: d.seconds(0, 5, 5, 5, 60),
		begin: func(s *simulation) { made = len(s.balancers); s.provision(b) }, end: func(s *simulation) { s.find(s.balancers[made]) },
	}
}

func (d dice) onBalancer(s setup, name string, lasts time.Duration, set func(b *balancer, to bool)) incident {
	i := d.IntN(len(s.fronts))
	return incident{
		name: fmt.Sprintf("%s on web%d", name, i+1), lasts: lasts,
		begin: func(s *simulation) { set(s.balancers[i], true) }, end: func(s *simulation) { set(s.balancers[i], false) },
	}
}

// fault befalls offramp alone.
func (d dice) fault(s setup) (i incident) {
	lasts := d.seconds(10, 60, 300)
	fails := func(to bool, err error) error {
		if to {
			return err
		}
		return nil
	}
	switch d.IntN(9) {
	case 0, 1:
		i = d.onBalancer(s, "AWS is down", lasts, func(b *balancer, to bool) { b.readErr, b.writeErr = fails(to, errThrottled), fails(to, errThrottled) })
	case 2, 3:
		i = d.onBalancer(s, "AWS denies writes", lasts, func(b *balancer, to bool) { b.writeErr = fails(to, model.ErrDenied) })
	case 4:
		i = incident{name: "offramp is down", lasts: lasts, begin: (*simulation).goDown, end: (*simulation).elect}
	case 5:
		i = incident{name: "no leader", lasts: lasts, begin: func(s *simulation) { s.leaderless = true }, end: (*simulation).elect}
	case 6:
		i = incident{name: "the leader dies after its next write", begin: func(s *simulation) { s.diesAfterWrite = true }}
	case 7:
		i = incident{name: "pause", lasts: lasts, begin: func(s *simulation) { s.pause(lasts) }, end: func(*simulation) {}}
	default:
		i = on(d.aim(s, never), "release by hand", 0, func(s *simulation, node string) { s.releaseByHand(node) }, nil)
	}
	i.onlyOfframp, i.sequel = true, d.removal
	return i
}

// moment is the beginning or the end of an incident.
type moment struct {
	at time.Duration
	*incident
	ends bool
}

func (h history) moments() (all []moment) {
	for i := range h.incidents {
		in := &h.incidents[i]
		if all = append(all, moment{in.at, in, false}); in.lasts > 0 {
			all = append(all, moment{in.at + in.lasts, in, true})
		}
	}
	slices.SortStableFunc(all, func(a, b moment) int { return int((a.at - b.at) / time.Second) })
	return all
}

func (s setup) tuned() settings.Settings {
	set := settings.Default()
	if !s.defaults {
		set.Settle.NLB, set.Settle.DNSTTL, set.AWS.PollInterval = time.Minute, 15*time.Second, 5*time.Second
		set.Holds.Eviction, set.Holds.Rollout, set.Holds.LifecycleHook, set.StopHook.Cap = 5*time.Minute, 4*time.Minute, 6*time.Minute, 3*time.Minute
	}
	if s.observes {
		set.Mode, set.Enforce.Nodes = settings.ModeObserve, s.enforcesNodes
		set.DropEffects()
	}
	return set
}

// takesPods reports whether the scheduler may choose a node.
func takesPods(n model.Node) bool { return n.Name != "" && !n.Cordoned && !n.Tainted && !n.ScalingDown }
