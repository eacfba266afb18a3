package frozen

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
	// Grace is its terminationGracePeriodSeconds or, once it terminates, the time that it was given at ToldAt.
	Grace  time.Duration
	ToldAt time.Time
	// Backend is set if a Service with a balancer selects it.
	Backend bool
	// Self is set for the leader's own pod.
	Self bool
	// LongJob is set if it runs to an end, and is to be left until then.
	LongJob bool
	// Replacements is as in v1alpha1.PodRecord.
	Replacements string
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

// MovesDaemon reports whether our own drain evicts a DaemonSet's pod. Other nodes forward to it, and would
// go on doing so after its instance has gone. One that tolerates our taint would only be started again.
func (w *World) MovesDaemon(uid types.UID) bool {
	pod := w.Pods[uid]
	return pod.DaemonSet != "" && !pod.OptedOut && !pod.Tolerant && slices.ContainsFunc(w.Balancers, func(b Balancer) bool { return b.spread() && pod.behind(b) })
}

// requestPods starts the wait of the node's ingress pods where their evictions come late: ours, which
// must find the gate open, and those that follow a Node's deletion, which Karpenter sends in tiers. So it does
// for a balancer's last pod at cluster-autoscaler's taint: one refusal would add its 10 s of retry to the outage.
func (s *stepper) requestPods() {
	all := Evicts(s.departure) || s.node.Deleting && s.Status.Release == nil
	if s.isPod || !s.present || s.Paused() || !removal(s.departure) || !all && !s.node.ScalingDown {
		return
	}
	for _, uid := range slices.Sorted(maps.Keys(s.Pods)) {
		pod, own := s.Pods[uid], s.removalOf(uid)
		moves := pod.DaemonSet == "" || Evicts(s.departure) && s.MovesDaemon(uid)
		if pod.NodeName == s.node.Name && moves && s.Holds(pod) && (own == nil || !slices.ContainsFunc(standing(own), withNode)) &&
			(all || s.lastBehind(pod, lostWithNode)) {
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
		s.wakeAt(s.Now.Add(s.podsInterval()))
	}
	if err := s.instance.PodsErr; err != nil {
		s.condition(v1alpha1.ConditionEvicted, false, v1alpha1.ReasonPodsUnreadable, fmt.Sprintf("Cannot list the node's pods: %v.", err))
		return
	}
	for _, pod := range s.instance.Pods {
		if !pod.Terminating && (!s.Paused() || s.letsFinish()) {
			s.evict(pod)
		}
	}
	reason, message := s.evicting()
	// Until the taint is there, new pods can arrive.
	s.condition(v1alpha1.ConditionEvicted, len(s.instance.Pods) == 0 && s.node.Tainted, reason, message)
}

// podsInterval is how soon the node's pods are listed again. Little can arrive on an empty node
// that has our taint, and the step that releases it lists them too.
func (s *stepper) podsInterval() time.Duration {
	if s.instance.PodsErr == nil && len(s.instance.Pods) == 0 && s.node.Tainted {
		return 5 * s.Settings.AWS.PollInterval
	}
	return s.Settings.AWS.PollInterval
}

func (s *stepper) evicting() (v1alpha1.Reason, string) {
	var names, jobs []string
	for _, pod := range s.instance.Pods {
		if name := pod.Namespace + "/" + pod.Name; pod.LongJob && !pod.Terminating {
			jobs = append(jobs, name)
		} else if !pod.Self || len(s.instance.Pods) == 1 {
			names = append(names, name)
		}
	}
	switch {
	case s.Status.Turn == nil && slices.ContainsFunc(s.instance.Pods, s.awaitsTurn):
		return v1alpha1.ReasonAwaitingTurn, s.turnMessage()
	case len(names) > 0:
		return v1alpha1.ReasonEvicting, fmt.Sprintf("Waiting for %s to stop: %s.", plural(len(names), "pod"), listed(names))
	case len(jobs) > 0:
		return v1alpha1.ReasonLettingFinish, fmt.Sprintf("Letting %s finish, until %s at the latest: %s.", plural(len(jobs), "pod"), clock(s.lastEnd()), listed(jobs))
	}
	return v1alpha1.ReasonEvicting, "No pod is left to move."
}

// evict leaves a pod as much of its grace period as fits. Its budget gets at least the first half of the time.
func (s *stepper) evict(pod Resident) {
	doom, own := s.doom(), s.doomIn(pod.Namespace)
	var lastCall time.Time
	switch {
	case pod.Backend || pod.Self:
		lastCall = s.stopBy(doom)
	case pod.LongJob:
		lastCall = own.before(pod.Grace+exitMargin, 4)
	default:
		lastCall = doom.before(pod.Grace+exitMargin, 2)
	}
	s.wakeAt(lastCall)
	eviction := Eviction{Resident: pod, Insist: reached(lastCall, s.Now)}
	if left := own.at.Sub(s.Now); left > 0 && left-exitMargin < pod.Grace {
		// A grace period of none would take the pod from the API with its containers still running.
		eviction.Within = max(left-exitMargin, time.Second).Truncate(time.Second)
	}
	// An ingress pod passes its own gate, as in anyone's drain.
	if departure := s.removalOf(pod.UID); s.Holds(s.Pods[pod.UID]) {
		if departure != nil && departure.Status.GateOpenedAt != nil {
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
	// It serves nobody, and its replacement may be what ends an outage.
	case s.Pods[pod.UID].UID != "" && !s.Pods[pod.UID].Ready && !pod.LongJob:
		return true
	case pod.LongJob, s.Status.Turn == nil:
		return false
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
