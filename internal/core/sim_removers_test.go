package core_test

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

// remover is kubectl drain or cluster-autoscaler, at work on one node.
type remover struct {
	autoscaler bool
	// patience is how long it goes on while an eviction is refused.
	patience time.Duration
	// terminates is set if the instance goes once the drain has returned.
	terminates bool

	*removal
}

type removal struct {
	node             string
	pods             []types.UID
	giveUpAt, nextAt time.Time
	// refused has the pods that only offramp kept from terminating at the last try.
	refused []types.UID
}

const evictionRetry = 5 * time.Second

func (r remover) start(s *simulation, node string) {
	if r.autoscaler && s.nodes[node].ScalingDown {
		return
	}
	if r.autoscaler {
		s.excludedByOthers[node] = true
		s.changeNode(node, func(n *model.Node) { n.ScalingDown, n.Candidate = true, false })
		s.signal(node, request.Removal(v1alpha1.CauseAutoscaler, s.now, s.settings.Holds.Eviction))
	} else {
		s.cordonNode(node)
	}
	r.removal = &removal{node: node, giveUpAt: s.now.Add(r.patience), nextAt: s.now}
	for _, l := range s.lives {
		if l.pod.NodeName == node && l.pod.DaemonSet == "" {
			r.pods = append(r.pods, l.pod.UID)
		}
	}
	s.removers = append(s.removers, &r)
}

func (s *simulation) runRemovers() {
	s.removers = slices.DeleteFunc(s.removers, func(r *remover) bool { return s.nodes[r.node].Name == "" || s.reached(r.nextAt) && r.try(s) })
	for _, l := range s.lives {
		l.held = !l.pod.Terminating && slices.ContainsFunc(s.removers, func(r *remover) bool { return slices.Contains(r.refused, l.pod.UID) })
	}
	for _, name := range s.nodeNames {
		s.parted = s.parted || (s.broken[name] || s.probesFail[name]) && s.movesEarly()
		// The autoscaler's taint keeps a node out as the label does.
		if n := s.nodes[name]; n.ScalingDown && n.Exclusion == model.Nobody {
			s.changeNode(name, func(n *model.Node) { n.Exclusion = model.Theirs })
		}
		if hook := s.hooks[name]; hook != nil && s.reached(hook.HardDeadline.Time) {
			s.loseNode(name)
		}
	}
}

// try reports whether the remover has finished, or has given up.
func (r *remover) try(s *simulation) bool {
	var waiting, refused bool
	r.refused = nil
	for _, l := range s.lives {
		if !slices.Contains(r.pods, l.pod.UID) {
			continue
		}
		if waiting = true; l.pod.Terminating {
			continue
		}
		open, allowed := s.mayEvict(l, r), !l.pod.Ready || s.budgets(s.pods)["budget"].Allowed > 0
		if open && allowed {
			s.parted = s.parted || s.passesOnBorrowedBudget(l)
			s.terminatePod(l)
		} else if refused = true; allowed {
			r.refused = append(r.refused, l.pod.UID)
		}
	}
	if !s.mayFinishDrain(r) {
		waiting, refused = true, refused || !r.autoscaler
	}
	switch {
	case !waiting:
		s.logf("the drain of %s returns", r.node)
		if s.noteDrain(r.node); r.terminates {
			s.loseNode(r.node)
		}
	case refused && !s.now.Before(r.giveUpAt):
		s.logf("the drain of %s is given up", r.node)
		s.stale = true
		s.parted = s.parted || len(r.refused) > 0 && (s.broken[r.node] || s.probesFail[r.node])
		if r.autoscaler {
			s.changeNode(r.node, func(n *model.Node) {
				if n.ScalingDown = false; n.Exclusion == model.Theirs {
					n.Exclusion = model.Nobody
				}
			})
			s.callOff(r.node, v1alpha1.CauseAutoscaler)
		}
	default:
		r.nextAt = s.now.Add(evictionRetry)
		return s.reached(r.nextAt)
	}
	return true
}

func (s *simulation) movesEarly() bool {
	return s.forewarned && !s.settings.ReadOnly() || s.minAvailable > 0 && slices.ContainsFunc(s.lives, func(l *life) bool { return l.pod.Replaced })
}

// passesOnBorrowedBudget reports whether an eviction gets past its budget on a borrowed pod, once no hold stands in its way.
func (s *simulation) passesOnBorrowedBudget(l *life) bool {
	d := s.open(string(l.pod.UID))
	return s.minAvailable > 0 && (!s.gateStands() || d != nil && due(model.Deadline(d), s.now)) && s.borrowsPod(l)
}

// borrowsPod reports whether another pod is still there only because offramp holds its eviction or its node.
func (s *simulation) borrowsPod(besides *life) bool {
	return slices.ContainsFunc(s.lives, func(l *life) bool {
		refused := slices.ContainsFunc(s.removers, func(r *remover) bool { return slices.Contains(r.refused, l.pod.UID) })
		return l != besides && (refused || s.hooks[l.pod.NodeName] != nil)
	})
}

func (s *simulation) markCandidate(node string) {
	s.changeNode(node, func(n *model.Node) { n.Candidate = !n.ScalingDown })
}

func (s *simulation) cordonNode(node string) {
	if !s.nodes[node].Cordoned {
		s.changeNode(node, func(n *model.Node) { n.Cordoned = true })
		s.admitCordon(node)
	}
}

// uncordonNode ends a kubectl drain too.
func (s *simulation) uncordonNode(node string) {
	s.changeNode(node, func(n *model.Node) { n.Cordoned = false })
	s.removers = slices.DeleteFunc(s.removers, func(r *remover) bool { return r.node == node && !r.autoscaler })
}

func (s *simulation) scaleInNode(node string) {
	if s.offramp && s.settings.EnforcesNodes() {
		s.scaleIn(node, time.Hour)
	} else {
		s.loseNode(node)
	}
}

func (s *simulation) giveNotice(node string, left time.Duration) {
	if s.forewarned = true; s.offramp {
		s.notice(node, left)
	}
}

func (s *simulation) loseNode(node string) {
	s.logf("%s has gone", node)
	if !s.settings.EnforcesNodes() {
		s.signal(node, request.Removal(v1alpha1.CauseInstanceGone, s.now, 0))
	}
	s.terminate(node)
}
