package core_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// This file plays the workload controllers, the scheduler and the kubelets.

type workloadKind string

const (
	deployment  workloadKind = "Deployment"
	daemonSet   workloadKind = "DaemonSet"
	statefulSet workloadKind = "StatefulSet"
)

// version is one template of the workload, and for a Deployment its ReplicaSet. The last is the current one.
type version struct {
	wants int
	// sound is set if its pods become Ready.
	sound bool
}

// life is a pod, with what the API does not show of it.
type life struct {
	// pod is as of the last syncLives or change.
	pod       model.Pod
	version   int
	startedAt time.Time
	// held is set while offramp alone keeps it from terminating or from stopping.
	held bool
	// wantedWhenTaken is what its ReplicaSet wanted when offramp took it from there.
	wantedWhenTaken int
	// fallback is written into its stop hook. heardAt is when that last got an answer, and hookEndedAt when it ended.
	fallback             time.Duration
	heardAt, hookEndedAt time.Time

	podRecord
}

func (s *simulation) change(l *life, change func(*model.Pod)) {
	s.changePod(l.pod.UID, change)
	l.pod = s.pods[l.pod.UID]
}

// syncLives takes in what others have done to the pods.
func (s *simulation) syncLives() {
	s.lives = slices.DeleteFunc(s.lives, func(l *life) bool {
		pod, runs := s.pods[l.pod.UID]
		if !runs {
			s.logf("%s has gone", l.pod.UID)
			s.noteStop(l)
			return true
		}
		if pod.Replaced && !l.pod.Replaced {
			l.wantedWhenTaken = s.versions[l.version].wants
		}
		l.pod, l.held = pod, false
		return false
	})
}

func (s *simulation) create(node string, version int) {
	l := &life{pod: model.Pod{UID: s.addPod(node)}, version: version, startedAt: s.now}
	s.change(l, func(p *model.Pod) {
		observed := s.offramp && s.observes
		p.Hooked, p.Replaceable, p.OptedOut, p.Observed = s.offramp && s.hooked && !observed && !s.down, s.workload == deployment, observed, observed
		if p.Stateful = s.workload == statefulSet; s.workload == daemonSet {
			p.DaemonSet = controllerUID
		}
	})
	if l.pod.Hooked {
		w := s.view(s.objects)
		l.fallback = gate.HookWaitsOf(&w, l.pod).Fallback
	}
	s.lives = append(s.lives, l)
}

const controllerUID = "controller"

func (s *simulation) terminatePod(l *life) {
	if !l.pod.Terminating {
		s.logf("%s terminates", l.pod.UID)
		s.tellToStop(l.pod.UID)
		l.pod, l.held = s.pods[l.pod.UID], false
	}
}

// deletePods is a person's DELETE, which no gate holds.
func (s *simulation) deletePods(node string) {
	for _, l := range s.lives {
		if s.pods[l.pod.UID].NodeName == node {
			s.terminatePod(l)
		}
	}
}

// remove is the controller's DELETE.
func (s *simulation) remove(l *life) {
	s.parted = s.parted || l.pod.Ready && s.borrowsPod(l)
	if s.unwanted[l.pod.UID] = true; !l.pod.Terminating && s.mayDelete(l) {
		s.terminatePod(l)
	}
}

func (s *simulation) rollOut(sound bool) { s.versions = append(s.versions, version{sound: sound}) }

func (s *simulation) current() int { return len(s.versions) - 1 }

func (s *simulation) runWorkload() {
	before := len(s.unwanted)
	defer func() {
		// This stands for the poll of the workload, by which a rollout that no longer wants a pod gone is noticed.
		if len(s.unwanted) < before {
			s.signalsSaw = -1
		}
	}()
	clear(s.unwanted)
	if s.workload != deployment {
		s.runSet()
		return
	}
	s.scaleReplicaSets()
	// The newest first, so that a hold of a moment does not decide whose pod gets the last room.
	for v := range slices.Backward(s.versions) {
		var own []*life
		for _, l := range s.lives {
			if l.version == v && !l.pod.Terminating && !l.pod.Replaced {
				own = append(own, l)
			}
		}
		for range s.versions[v].wants - len(own) {
			s.create("", v)
		}
		if surplus := len(own) - s.versions[v].wants; surplus > 0 {
			// Pending pods go first, then unready ones, then those that offramp has latched, and then the youngest.
			slices.Reverse(own)
			slices.SortStableFunc(own, func(a, b *life) int {
				return cmp.Or(count(a.pod.NodeName != "")-count(b.pod.NodeName != ""), count(a.pod.Ready)-count(b.pod.Ready), count(s.latches[b.pod.UID])-count(s.latches[a.pod.UID]))
			})
			for _, l := range own[:surplus] {
				s.remove(l)
			}
		}
	}
	for _, l := range s.lives {
		if surplus := l.pod.Replaced && s.versions[l.version].wants < max(l.wantedWhenTaken, 1); surplus != l.pod.Surplus {
			s.change(l, func(p *model.Pod) { p.Surplus = surplus })
		}
	}
}

// ready counts a version's pods as its controller does, or with -1 those of all versions.
func (s *simulation) ready(version int) (n int) {
	for _, l := range s.lives {
		n += count((version < 0 || l.version == version) && l.pod.Ready && !l.pod.Terminating && !l.pod.Replaced)
	}
	return n
}

// minReady is what a Deployment keeps during a rollout: it has either one pod of surge, or one unavailable.
func (s *simulation) minReady() int { return max(0, s.replicas-count(!s.surge)) }

func (s *simulation) scaleReplicaSets() {
	newest := &s.versions[s.current()]
	newest.wants = min(newest.wants, s.replicas)
	var total, ready int
	for v := range s.versions {
		total, ready = total+s.versions[v].wants, ready+min(s.ready(v), s.versions[v].wants)
	}
	spare, excess := total-s.minReady()-max(0, newest.wants-s.ready(s.current())), ready-s.minReady()
	for v := range s.current() {
		old := &s.versions[v]
		unready := max(0, min(spare, old.wants-s.ready(v)))
		serving := max(0, min(spare-unready, excess, old.wants-unready))
		old.wants, total, spare, excess = old.wants-unready-serving, total-unready-serving, spare-unready-serving, excess-serving
	}
	newest.wants += max(0, min(s.replicas-newest.wants, s.replicas+count(s.surge)-total))
}

// runSet plays a DaemonSet or a StatefulSet. Both start a pod only once the old one has gone, and update one at a time.
func (s *simulation) runSet() {
	if s.workload == daemonSet {
		for _, node := range s.nodeNames {
			if n, exists := s.nodes[node]; exists && !n.Tainted && s.podsOn(node) == 0 {
				s.create(node, s.current())
			}
		}
	} else {
		for range s.replicas - len(s.lives) {
			s.create("", s.current())
		}
		if len(s.lives) > s.replicas {
			s.remove(s.lives[len(s.lives)-1])
			return
		}
	}
	var next *life
	for _, l := range s.lives {
		switch outdated := l.version != s.current(); {
		case outdated && !l.pod.Ready:
			s.remove(l)
		case outdated && next == nil:
			next = l
		}
	}
	if next != nil && s.ready(-1) == len(s.lives) {
		s.remove(next)
	}
}

func (s *simulation) podsOn(node string) (n int) {
	for _, l := range s.lives {
		n += count(l.pod.NodeName == node)
	}
	return n
}

func (s *simulation) runScheduler() {
	for _, l := range s.lives {
		if l.pod.NodeName != "" || l.pod.Terminating {
			continue
		}
		chosen, fewest, anyOpen := "", s.podsPerNode, false
		for _, node := range s.nodeNames {
			anyOpen = anyOpen || takesPods(s.nodes[node])
			if n := s.podsOn(node); n < fewest && takesPods(s.nodes[node]) {
				chosen, fewest = node, n
			}
		}
		s.change(l, func(p *model.Pod) {
			if p.NodeName, p.Trouble, p.LacksRoom = chosen, "", chosen == "" && anyOpen; chosen == "" {
				p.Trouble = "is unschedulable"
			} else {
				s.logf("%s, of version %d, starts on %s", p.UID, l.version, chosen)
			}
		})
		l.startedAt = s.now
		s.parted = s.parted || (s.broken[chosen] || s.probesFail[chosen]) && slices.ContainsFunc(s.lives, func(other *life) bool { return other.pod.Terminating && other.pod.Hooked })
	}
}

func (s *simulation) runKubelets() {
	for _, l := range s.lives {
		node := l.pod.NodeName
		passes := node != "" && s.versions[l.version].sound && !s.probesFail[node] && s.reached(l.startedAt.Add(s.startup))
		if ready := passes && (l.pod.Ready || !l.pod.Terminating); ready != l.pod.Ready {
			s.logf("%s is Ready: %t", l.pod.UID, ready)
			s.change(l, func(p *model.Pod) { p.Ready, p.ReadySince = ready, s.now })
		}
		if !l.pod.Terminating {
			continue
		}
		if l.hookEndedAt.IsZero() && (node == "" || !l.pod.Hooked || s.hookEnds(l)) {
			l.hookEndedAt = s.now
		}
		if l.held = l.hookEndedAt.IsZero(); !l.held && (node == "" || s.reached(l.hookEndedAt.Add(s.ownPreStop))) {
			delete(s.pods, l.pod.UID)
			s.pass(0)
			s.revision++
		}
	}
}
