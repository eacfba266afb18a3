package frozen

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// judge stores the verdict as soon as it is known. Only a new risk changes one, and nothing changes AtRisk.
func (s *stepper) judge() {
	status := &s.Status
	s.noteStoppedPods()
	if status.Risk != nil {
		return
	}
	if reason, message, found := s.risk(); found {
		s.atRisk(reason, message)
	} else if status.Release != nil && (!s.present || s.pod.Terminating || !s.isPod && removal(s.departure)) {
		status.Verdict = v1alpha1.VerdictClean
	}
}

func (s *stepper) atRisk(reason v1alpha1.Reason, message string) {
	s.Status.Verdict, s.Status.Risk = v1alpha1.VerdictAtRisk, new(s.moment(reason, message))
	// A release, and the end of an observed departure, are told anyway.
	if release := s.Status.Release; (release == nil || release.Reason != reason) && s.Status.Exposure == nil {
		s.note(reason, message)
	}
}

// noteStoppedPods remembers what keeps a departure from counting as cancelled.
func (s *stepper) noteStoppedPods() {
	stopped := s.pod.Terminating || slices.ContainsFunc(s.Status.Pods, func(pod v1alpha1.PodRecord) bool { return pod.ToldToStopAt != nil })
	for _, pod := range s.Pods {
		stopped = stopped || !s.isPod && s.present && pod.NodeName == s.node.Name && pod.Terminating
	}
	if stopped && !s.isPod {
		s.condition(v1alpha1.ConditionPodStopped, true, v1alpha1.ReasonPodStopped, "")
	}
}

// finish ends a departure, which must have a verdict by then.
func (s *stepper) finish() {
	status := &s.Status
	status.FinishedAt = stamp(s.Now)
	switch {
	case status.Verdict != "":
	case !s.present, s.pod.Terminating, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionPodStopped):
		status.Verdict = v1alpha1.VerdictClean
	default:
		status.Verdict = v1alpha1.VerdictCancelled
	}
}

func (s *stepper) risk() (reason v1alpha1.Reason, message string, found bool) {
	if message, early := s.stoppedEarly(); early {
		return v1alpha1.ReasonStoppedEarly, message + " Requests may have been dropped.", true
	}
	// The stored one may just have been taken back.
	for _, release := range []*v1alpha1.Moment{s.departure.Status.Release, s.Status.Release} {
		if release != nil && release.Reason.Forced() {
			return release.Reason, release.Message, true
		}
	}
	if b, alone := s.unrelieved(); s.pod.Terminating && s.Status.Release != nil {
		// No watch tells a released departure that another pod has begun to terminate.
		if s.wakeAt(s.Now.Add(s.Settings.AWS.PollInterval)); alone {
			return v1alpha1.ReasonLastTarget, fmt.Sprintf("The pod is stopping, and no other serves %s any more. Requests may be dropped.", balancerName(b)), true
		}
	}
	for _, b := range s.Balancers {
		claimed := slices.DeleteFunc(slices.Clone(s.Status.Targets), func(t v1alpha1.TargetStatus) bool { return t.Balancer != b.BalancerRef })
		switch failed := s.failedInUse(b); {
		case len(claimed) == 0 && (!s.present || !s.affects(b) && (s.isPod || !s.runsPodOf(b, func(Pod) bool { return true }))):
		case s.emptied(b, claimed):
			return v1alpha1.ReasonNoHealthyTarget, emptiedMessage(b), true
		case s.unbridged(b):
			return v1alpha1.ReasonNoHealthyTarget, fmt.Sprintf(
				"The owner of %s deregistered the node before another target was seen to be healthy. Requests may have been dropped.", balancerName(b)), true
		case len(failed) > 0:
			return v1alpha1.ReasonTargetFailed, fmt.Sprintf("Pod %s stopped being Ready while %s still used its node. Requests may be dropped.", listed(failed), balancerName(b)), true
		case b.DrainingSeconds == 0 && slices.ContainsFunc(claimed, func(t v1alpha1.TargetStatus) bool { return t.Counted && t.DeregisteredAt != nil }):
			return v1alpha1.ReasonDrainingOff, fmt.Sprintf("Connection draining is off on %s, so the deregistration cut the open connections.", balancerName(b)), true
		}
	}
	return "", "", false
}

// stoppedEarly reports whether the node or pod stopped serving while a balancer could still be using it.
func (s *stepper) stoppedEarly() (message string, early bool) {
	inUse := func(t v1alpha1.TargetStatus) bool { return t.Counted && !atPoint(t, v1alpha1.TargetQuiet) }
	cut := func(b Balancer) bool {
		if !cutAtTermination(b, s.node) || !s.leaves(s.subject, b) {
			return false
		}
		used := slices.ContainsFunc(s.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.Balancer == b.BalancerRef && inUse(t) })
		// It may have no claim yet, and a slow leader may see it only once its check has failed.
		for _, member := range s.membersWith(b, s.ids(b)) {
			used = used || member.Health == v1alpha1.HealthHealthy || member.Health == v1alpha1.HealthUnhealthy && member.Since.After(s.pod.TerminatingSince)
		}
		return used
	}
	switch released := s.departure.Status.Release != nil; {
	case !s.isPod && (!s.present || s.CompleteHook) && s.runsEndpoint():
		return "The node goes with a Ready ingress pod on it, to which other nodes forward.", true
	case !s.isPod && !s.present:
		return "The node went before it was quiet.", released && !meta.IsStatusConditionTrue(s.Status.Conditions, v1alpha1.ConditionQuiet)
	case released || !s.present:
		return "", false
	case !s.node.NotReadySince.IsZero() && slices.ContainsFunc(s.Status.Targets, inUse):
		return "The node stopped being Ready before it was quiet.", true
	case s.isPod && !s.pod.Ready && (s.pod.Terminating && !s.allAt(v1alpha1.TargetQuiet) || slices.ContainsFunc(s.Status.Targets, inUse)):
		return "The pod stopped being Ready before it was quiet.", true
	}
	return "The pod began to terminate before it was quiet, which can cut its connections.", s.pod.Terminating && slices.ContainsFunc(s.Balancers, cut)
}

// runsEndpoint reports whether a node's pod gets traffic through other nodes, so that the node's deregistration does not take it out of use.
func (s *stepper) runsEndpoint() bool {
	return slices.ContainsFunc(s.Balancers, func(b Balancer) bool {
		return b.spread() && slices.ContainsFunc(s.podsBehind[b.Key()], func(pod Pod) bool {
			return pod.NodeName == s.departure.Spec.Subject.Name && pod.Ready && !pod.Terminating
		})
	})
}

// failedInUse names the pods that have left their node with nothing to forward to, too lately for the balancer to know at the departure's start.
func (s *stepper) failedInUse(b Balancer) (names []string) {
	if !b.local() {
		return nil
	}
	unnoticed := s.departure.CreationTimestamp.Add(-s.quietUnaided(b))
	for _, pod := range s.podsBehind[b.Key()] {
		if pod.FailedAt.After(unnoticed) && s.reachable(b, pod) && len(s.serving(b, pod.NodeName)) == 0 {
			names = append(names, pod.Name)
		}
	}
	return names
}

// emptied leaves out a balancer that has only just been created, and one that was empty before and is no ingress's.
func (s *stepper) emptied(b Balancer, claimed []v1alpha1.TargetStatus) bool {
	pods, reading := s.podsBehind[b.Key()], s.Readings[b.BalancerRef]
	if len(pods) > 0 && !slices.ContainsFunc(pods, func(pod Pod) bool { return pod.Ready }) {
		return true
	}
	if !s.fresh(b.BalancerRef, time.Time{}) || !reading.LacksHealthy() {
		return false
	}
	checked := len(reading.Members) == 0 && s.node.keptOut(s.departure)
	for _, member := range reading.Members {
		checked = checked || member.Health != v1alpha1.HealthInitial
	}
	// Where we see no pods, only the time of the failure tells a balancer that was emptied from one that never served.
	failedSince := reading.EmptiedAt.After(s.departure.CreationTimestamp.Time)
	return slices.ContainsFunc(claimed, func(t v1alpha1.TargetStatus) bool { return t.Counted }) || checked && (len(pods) > 0 || s.isPod) || failedSince
}

// unbridged reports whether a balancer's owner has taken a serving node out, and no other target is known to have been healthy by then.
// The gap may lie between two reads, or in a time when no replica led.
func (s *stepper) unbridged(b Balancer) bool {
	if !lostWithNode(b) || !s.present || !s.wouldServe(b, s.subject) {
		return false
	}
	if s.pod.Replaced && !s.hasCapacity(b, s.subject, everyZone) {
		s.Reads.ask(b.BalancerRef, s.nextPoll(b.BalancerRef))
	}
	if !s.node.keptOut(s.departure) || !s.fresh(b.BalancerRef, time.Time{}) || s.Readings[b.BalancerRef].LacksHealthy() {
		return false
	}
	left := s.departure.CreationTimestamp.Time
	for _, member := range s.membersWith(b, s.ids(b)) {
		if member.Health.Registered() {
			return false
		}
		left = latest(left, member.LeftAt)
	}
	return !s.healthySince(b).Before(left)
}

// healthySince is since when some target has been healthy at every read, those of an earlier leader included.
func (w *World) healthySince(b Balancer) (since time.Time) {
	reading := w.Readings[b.BalancerRef]
	for _, member := range reading.Members {
		if member.Health == v1alpha1.HealthHealthy {
			since = earliest(since, member.Since)
		}
	}
	for _, stored := range b.Stored {
		// The stored time is cut to whole seconds.
		if stored.Health == v1alpha1.HealthHealthy && reading.Member(stored.Target).Health == v1alpha1.HealthHealthy {
			since = earliest(since, stored.Since.Add(time.Second))
		}
	}
	return since
}

func emptiedMessage(b Balancer) string {
	return fmt.Sprintf("Nothing healthy is left behind %s. Requests may be dropped.", balancerName(b))
}
