package plan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Resident is a pod that has to leave a node that offramp drains.
type Resident struct {
	Namespace, Name string
	UID             types.UID
	Terminating     bool
	// Backend is set if a Service with a balancer selects it.
	Backend bool
	// Self is set for the leader's own pod.
	Self bool
}

// evictions overlaps the balancers' wait: only their backends stay until quiet.
func (s *stepper) evictions() {
	status := &s.Status
	if !Evicts(s.departure) || !s.present {
		// The record goes last.
		if s.present && (!s.node.Tainted || s.othersEvict()) {
			meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionEvicted)
		}
		return
	}
	if !ownsTaint(*status) {
		// A release that came before this cause says nothing of the pods.
		status.Release = nil
	}
	if status.Release != nil {
		return
	}
	s.wakeAt(s.Now.Add(s.Settings.AWS.PollInterval))
	if err := s.instance.PodsErr; err != nil {
		s.condition(v1alpha1.ConditionEvicted, false, v1alpha1.ReasonPodsUnreadable, fmt.Sprintf("Cannot list the node's pods: %v.", err))
		return
	}
	var names []string
	for _, pod := range s.instance.Pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
		switch own := s.removalOf(pod.UID); {
		case pod.Terminating:
		case !s.Holds(s.Pods[pod.UID]):
			if s.mayEvict(pod) {
				s.Evict = append(s.Evict, pod)
			}
		// An ingress pod passes its own gate, as in anyone's drain, and in time for a graceful stop.
		case own == nil:
			s.Request = append(s.Request, pod)
			s.RequestUntil = earliest(s.Now.Add(s.Settings.Holds.Eviction), Deadline(s.departure).Add(-s.Settings.StopHook.ExitAllowance))
		case own.Status.GateOpenedAt != nil:
			s.Evict = append(s.Evict, pod)
		}
	}
	if len(names) > 0 {
		s.condition(v1alpha1.ConditionEvicted, false, v1alpha1.ReasonEvicting, fmt.Sprintf("Waiting for %s to stop: %s.", plural(len(names), "pod"), listed(names)))
		return
	}
	// Until the taint is there, new pods can arrive.
	s.condition(v1alpha1.ConditionEvicted, s.node.Tainted, v1alpha1.ReasonEvicting, "No pod is left to move.")
}

func (s *stepper) mayEvict(pod Resident) bool {
	switch {
	case pod.Self:
		// It goes last, so that all its successor has to do is complete the hook.
		return len(s.instance.Pods) == 1 && (s.refused() || s.finished())
	case pod.Backend:
		return s.refused() || s.all(func(t v1alpha1.TargetStatus) bool { return atPoint(t, v1alpha1.TargetQuiet) || s.futile(t) })
	}
	return s.refused() || s.confirmed()
}

func (w *World) removalOf(uid types.UID) *v1alpha1.Departure {
	for i := range w.Departures {
		if d := &w.Departures[i]; d.Spec.Subject.UID == uid && removal(d) {
			return d
		}
	}
	return nil
}

// othersEvict reports whether another departure has taken the taint over, and recorded that.
func (s *stepper) othersEvict() bool {
	for i := range s.Departures {
		if d := &s.Departures[i]; d.Name != s.departure.Name && d.Spec.Subject.UID == s.departure.Spec.Subject.UID && Evicts(d) && ownsTaint(d.Status) {
			return true
		}
	}
	return false
}

// ownsTaint reads our record of the taint, which is the Evicted condition.
func ownsTaint(status v1alpha1.DepartureStatus) bool {
	return meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionEvicted) != nil
}
