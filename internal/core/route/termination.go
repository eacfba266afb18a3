package route

import (
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// This file says what becomes of a pod's traffic when the pod terminates.

// TerminationCuts reports whether a pod loses requests merely by terminating while it is in use. Its node then fails
// the health check, on which some balancers cut open connections; and only kube-proxy is known to go on forwarding.
func (r Route) TerminationCuts() bool {
	kept := time.Duration(r.UnhealthyDrainingSeconds) * time.Second
	return r.path == byLocalNodePort &&
		(r.ResetsUnhealthy || kept > 0 && kept < r.SettleTime(false) || r.skipsTerminating())
}

// TerminationMayCut reports whether a pod is better off waiting at the gate than terminating. An NLB's attributes may
// have been reverted since they were read, and at best they put the cut off.
func (r Route) TerminationMayCut() bool {
	return r.TerminationCuts() || r.path == byLocalNodePort && r.Kind == v1alpha1.KindNLB
}

// skipsTerminating reports whether the node may stop forwarding to the pod while that waits in its stop hook.
func (r Route) skipsTerminating() bool {
	return r.subject.Node.SkipsTerminating || r.subject.Pod.HasSidecar
}

// TerminationStopsTraffic reports whether a terminating pod's target fails its check, or is removed by its owner.
// A balancer that has not been found may have ip targets.
func (r Route) TerminationStopsTraffic() bool {
	return !r.Found() || r.path == byLocalNodePort || r.FollowsEndpoints()
}

// CanWaitInStopHook reports whether a pod can wait in its stop hook for its target to go out of use with no help
// from us. An address is removed by its owner, and kube-proxy fails the health check of a node.
func (r Route) CanWaitInStopHook() bool {
	return r.subject.Pod.Hooked && r.Owned() && (r.path == byAddress || !r.skipsTerminating())
}

// BestLeftUntilTermination reports whether there is no point in deregistering the pod any sooner. The owner of an
// address registers it again at every change of endpoints, for as long as the pod is Ready.
func (r Route) BestLeftUntilTermination() bool {
	return r.FollowsEndpoints() && r.ReleaseState() == v1alpha1.TargetQuiet
}

// SleptThrough reports whether the pod's fixed waits outlast the balancer's use of it, even if it terminates in use.
func (r Route) SleptThrough(lastInZone bool) bool {
	needed := r.view.Settings.StopHook.KubeProxyLag
	if !r.ForwardsClusterWide() {
		needed += r.SettleTime(lastInZone)
	}
	return r.subject.Pod.Sleeps >= needed && (r.ForwardsClusterWide() || !r.TerminationMayCut())
}

// OthersServe reports whether the balancer has a working pod beside the subject.
func (r Route) OthersServe() bool {
	return r.AnyPod(func(pod *model.Pod) bool {
		return pod.UID != r.subject.Pod.UID && pod.Serves() && r.CanReach(pod) && !r.failsCheck(pod)
	})
}

// failsCheck reports whether a pod's own target has turned unhealthy although the pod was Ready.
func (r Route) failsCheck(pod *model.Pod) bool {
	if r.ForwardsClusterWide() || !r.Fresh() {
		return false
	}
	for _, member := range r.With(r.view.PodSubject(pod)).Members() {
		if member.Health == v1alpha1.HealthUnhealthy && member.Since.After(pod.ReadySince) {
			return true
		}
	}
	return false
}

// TakesRoom reports whether a pod's replacement needs its name, its node or its resources.
func (r Route) TakesRoom() bool { return r.subject.Pod.ReplacedInPlace() || r.AnyPod(r.subject.Blocks) }

// TrafficEndsByItselfAt is when waiting stops helping a terminating pod's requests, if nobody takes its targets out.
// It is zero if waiting never helps.
func (r Route) TrafficEndsByItselfAt() time.Time {
	pod := &r.subject.Pod
	// Otherwise the replacement may be waiting for this pod to go.
	relieved := r.AnyPod(func(other *model.Pod) bool {
		return other.UID != pod.UID && !other.Terminating && (other.Ready || other.Trouble == "")
	})
	switch quietAt := r.storedQuiet(); {
	case !relieved:
		return time.Time{}
	case !r.Found():
	case r.kubeProxyDropsPod():
		return pod.TerminatingSince.Add(r.view.Settings.StopHook.KubeProxyLag)
	case !quietAt.IsZero():
		return quietAt
	case !r.TerminationStopsTraffic():
		// It stays in use for as long as it listens.
		return time.Time{}
	}
	return pod.TerminatingSince.Add(r.QuietUnaided())
}

// kubeProxyDropsPod reports whether the data plane stops forwarding to a terminating pod by itself.
func (r Route) kubeProxyDropsPod() bool {
	return r.viaKubeProxy() && (r.ForwardsClusterWide() || !r.subject.Pod.Ready || r.subject.Node.SkipsTerminating ||
		r.AnyPod(func(pod *model.Pod) bool { return pod.NodeName == r.subject.Pod.NodeName && pod.Serves() }))
}

// storedQuiet is when the pod's targets are quiet. It is zero unless the last leader has taken them all out.
func (r Route) storedQuiet() (at time.Time) {
	for _, d := range r.view.DeparturesOf(r.subject.Pod.UID) {
		for _, t := range model.ProgressOf(d).In(r.BalancerRef) {
			if t.QuietAt == nil || t.Undoing() {
				return time.Time{}
			}
			at = model.Latest(at, t.QuietAt.Time)
		}
	}
	return at
}
