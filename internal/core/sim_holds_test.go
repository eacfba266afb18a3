package core_test

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

// This file plays the webhooks, the stop hook, and the reconcilers that add and withdraw causes.

func (s *simulation) gateStands() bool {
	return s.offramp && s.settings.Webhooks.Enabled && !s.leaderless && !s.now.Before(s.pausedUntil)
}

func (s *simulation) signal(node string, cause v1alpha1.Cause) {
	if s.offramp {
		s.addCause(v1alpha1.SubjectNode, node, cause)
	}
}

func (s *simulation) admitCordon(node string) {
	if !s.gateStands() || !s.settings.EnforcesNodes() {
		return
	}
	s.withdraw(node, v1alpha1.CauseCordon)
	s.signal(node, request.Cordon(s.now))
	if d, w := s.open(node), s.view(s.objects); d.Status.Release == nil && gate.NeedsPlaceholder(w.View(), s.nodes[node]) {
		s.placeholders[d.Name] = true
	}
}

// passes records a cause, and answers from the departure.
func (s *simulation) passes(kind v1alpha1.SubjectKind, name string, cause v1alpha1.Cause) bool {
	s.addCause(kind, name, cause)
	d := s.open(name)
	if causes, due := gate.Postponed(d, cause, &s.settings, s.now); due && cause.Type == v1alpha1.CauseEviction {
		s.changeOpen(name, func(d *v1alpha1.Departure) { d.Spec.Causes = causes })
	}
	return gate.For(d, *d.Cause(cause.Type), s.now).Open
}

func (s *simulation) evictionCause(r *remover) v1alpha1.Cause {
	cause := request.Removal(v1alpha1.CauseEviction, s.now, s.settings.Holds.Eviction)
	if r.autoscaler {
		cause.GateBy = &metav1.Time{Time: s.now.Add(s.settings.Holds.Autoscaler)}
	}
	return cause
}

func (s *simulation) mayEvict(l *life, r *remover) bool {
	if !s.gateStands() {
		return true
	}
	w := s.view(s.objects)
	if !gate.Holds(&w, l.pod) || w.NodeReleasedByHand(r.node) {
		return true
	}
	if s.nodes[r.node].Cordoned {
		s.passes(v1alpha1.SubjectNode, r.node, s.evictionCause(r))
	}
	return s.passes(v1alpha1.SubjectPod, string(l.pod.UID), s.evictionCause(r)) || gate.AwaitsEviction(&w, l.pod)
}

// mayFinishDrain is the eviction of the placeholder, or the annotation that cluster-autoscaler waits for.
func (s *simulation) mayFinishDrain(r *remover) bool {
	d := s.open(r.node)
	switch {
	case d == nil || !s.settings.EnforcesNodes():
		return true
	case r.autoscaler:
		return d.Status.Release != nil
	}
	return !s.placeholders[d.Name] || !s.gateStands() || s.passes(v1alpha1.SubjectNode, r.node, s.evictionCause(r))
}

func (s *simulation) mayDelete(l *life) bool {
	if !s.gateStands() || s.replicas == 0 && s.workload != daemonSet {
		return true
	}
	cause := request.Removal(v1alpha1.CauseRollout, s.now, s.settings.Holds.Rollout)
	cause.Controller = controllerUID
	w := s.view(s.objects)
	l.held = gate.Holds(&w, l.pod) && !s.passes(v1alpha1.SubjectPod, string(l.pod.UID), cause)
	if l.held {
		// A controller that is refused again and again waits ever longer, so it is the departure's next write that brings it back.
		s.reached(s.now.Add(time.Minute))
	}
	return !l.held
}

// hookEnds is the stop hook's loop. It asks at every change and every poll, in place of every second.
func (s *simulation) hookEnds(l *life) bool {
	set, since := &s.settings, l.pod.TerminatingSince
	if !s.reached(since.Add(set.StopHook.KubeProxyLag)) {
		w := s.view(s.objects)
		return s.now.Equal(since) && !s.down && gate.MayStopAtOnce(&w, l.pod.UID)
	}
	s.reached(s.now.Add(set.AWS.PollInterval))
	if s.reached(since.Add(set.StopHook.Cap)) {
		return true
	}
	if s.down {
		return s.reached(later(l.heardAt, since).Add(l.fallback))
	}
	l.heardAt = s.now
	w := s.view(s.objects)
	return gate.MayStop(&w, l.pod.UID) || s.leaderless && gate.MayStopWithoutLeader(&w, l.pod.UID)
}

// callOff withdraws a node's causes, and with them the evictions that it has not got through yet.
func (s *simulation) callOff(node string, causes ...v1alpha1.CauseType) {
	for _, l := range s.lives {
		if l.pod.NodeName == node && !l.pod.Terminating && !s.nodes[node].Cordoned {
			s.withdraw(string(l.pod.UID), v1alpha1.CauseEviction)
		}
	}
	s.withdraw(node, causes...)
}

// forewarn reports whether it has added or withdrawn the cause of a pod whose node is picked for removal.
func (s *simulation) forewarn(pod model.Pod, d *v1alpha1.Departure) bool {
	warned := d != nil && d.Cause(v1alpha1.CauseNodeChosen) != nil
	if !warned && !s.nodes[pod.NodeName].MarkedForRemoval() {
		return false
	}
	w := s.view(s.objects)
	switch picked, replace := plan.Forewarned(&w, pod); {
	case !warned && replace:
		s.addCause(v1alpha1.SubjectPod, string(pod.UID), request.Hint(v1alpha1.CauseNodeChosen, s.now))
	case warned && !picked:
		s.withdraw(string(pod.UID), v1alpha1.CauseNodeChosen)
	default:
		return false
	}
	return true
}

// runSignals returns when it is to run again if nothing changes.
func (s *simulation) runSignals() (again time.Time) {
	past := func(cause *v1alpha1.Cause) bool {
		at := cause.Since.Add(s.settings.Holds.CauseGrace)
		if at.After(s.now) {
			again = sooner(again, at)
		}
		return !at.After(s.now)
	}
	for _, name := range s.nodeNames {
		switch node, d := s.nodes[name], s.open(name); {
		case node.Cordoned:
			s.signal(name, request.Cordon(s.now))
		case node.Name != "" && d != nil && d.Cause(v1alpha1.CauseCordon) != nil && past(d.Cause(v1alpha1.CauseCordon)):
			s.callOff(name, v1alpha1.CauseCordon, v1alpha1.CauseEviction)
		}
	}
	for _, l := range s.lives {
		name := string(l.pod.UID)
		switch pod, d := s.pods[l.pod.UID], s.open(name); {
		case pod.Terminating:
			s.noteTermination(pod.UID)
		case pod.UID != "" && s.forewarn(pod, d):
		case pod.UID != "" && d != nil && len(d.Spec.Causes) > 0:
			w := s.view(s.objects)
			abandoned, at := plan.Abandoned(&w, d)
			if rollout := d.Cause(v1alpha1.CauseRollout); abandoned {
				s.withdraw(name, v1alpha1.CauseRollout, v1alpha1.CauseEviction, v1alpha1.CauseNodeRemoval)
			} else if again = sooner(again, at); rollout != nil && !s.unwanted[pod.UID] && past(rollout) {
				s.withdraw(name, v1alpha1.CauseRollout)
			}
		}
	}
	return again
}
