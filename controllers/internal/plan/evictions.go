package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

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
	// Grace is its terminationGracePeriodSeconds.
	Grace time.Duration
}

// Eviction is one try at making a pod stop.
type Eviction struct {
	Resident
	// Within, unless zero, is a grace period shorter than the pod's own: as much of that as fits.
	Within time.Duration
	// Insist is set once the pod is to be deleted if its disruption budget refuses. It would be killed anyway.
	Insist bool
}

// exitMargin lets the kubelet's SIGKILL, and the pod's last words, come before the instance's end.
const exitMargin = 3 * time.Second

// requestPods starts the wait of the node's ingress pods where their evictions come late: ours, which
// must find the gate open, and those that follow a Node's deletion, which Karpenter sends in tiers.
func (s *stepper) requestPods() {
	if s.isPod || !s.present || !removal(s.departure) || !Evicts(s.departure) && (!s.node.Deleting || s.Status.Release != nil) {
		return
	}
	for _, uid := range slices.Sorted(maps.Keys(s.Pods)) {
		pod, own := s.Pods[uid], s.removalOf(uid)
		if pod.NodeName == s.node.Name && pod.DaemonSet == "" && s.Holds(pod) && (own == nil || !slices.ContainsFunc(standing(own), withNode)) {
			s.Request = append(s.Request, pod)
		}
	}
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
	// Past a hard deadline the instance may linger, and its pods are better off elsewhere.
	if status.Release != nil && !s.doom().hard {
		return
	}
	if status.Release == nil || s.instance.PodsErr != nil || slices.ContainsFunc(s.instance.Pods, func(pod Resident) bool { return !pod.Terminating }) {
		s.wakeAt(s.Now.Add(s.Settings.AWS.PollInterval))
	}
	if err := s.instance.PodsErr; err != nil {
		s.condition(v1alpha1.ConditionEvicted, false, v1alpha1.ReasonPodsUnreadable, fmt.Sprintf("Cannot list the node's pods: %v.", err))
		return
	}
	var names []string
	for _, pod := range s.instance.Pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
		if !pod.Terminating {
			s.evict(pod)
		}
	}
	if len(names) > 0 {
		s.condition(v1alpha1.ConditionEvicted, false, v1alpha1.ReasonEvicting, fmt.Sprintf("Waiting for %s to stop: %s.", plural(len(names), "pod"), listed(names)))
		return
	}
	// Until the taint is there, new pods can arrive.
	s.condition(v1alpha1.ConditionEvicted, s.node.Tainted, v1alpha1.ReasonEvicting, "No pod is left to move.")
}

// evict leaves a pod as much of its grace period as fits. Its budget gets at least the first half of the time.
func (s *stepper) evict(pod Resident) {
	doom := s.doom()
	lastCall := doom.before(pod.Grace+exitMargin, 2)
	if pod.Backend || pod.Self {
		lastCall = s.stopBy(doom)
	}
	s.wakeAt(lastCall)
	eviction := Eviction{Resident: pod, Insist: reached(lastCall, s.Now)}
	if left := doom.at.Sub(s.Now); left > 0 && left-exitMargin < pod.Grace {
		// A grace period of none would take the pod from the API with its containers still running.
		eviction.Within = max(left-exitMargin, time.Second)
	}
	// An ingress pod passes its own gate, as in anyone's drain.
	if own := s.removalOf(pod.UID); s.Holds(s.Pods[pod.UID]) {
		if own != nil && own.Status.GateOpenedAt != nil {
			s.Evict = append(s.Evict, eviction)
		}
	} else if eviction.Insist || s.mayEvict(pod) {
		s.Evict = append(s.Evict, eviction)
	}
}

func (s *stepper) mayEvict(pod Resident) bool {
	switch {
	case pod.Self:
		// It goes last, so that all its successor has to do is complete the hook.
		return len(s.instance.Pods) == 1 && (s.refused() || s.finished())
	case pod.Backend:
		return s.refused() || s.all(func(t v1alpha1.TargetStatus) bool { return atPoint(t, v1alpha1.TargetQuiet) || s.futile(t) })
	}
	return s.refused() || s.confirmed() || s.doom().hard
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
