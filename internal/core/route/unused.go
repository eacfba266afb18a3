package route

import (
	"cmp"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// This file says when a balancer has stopped using a node or pod that we have not taken out.

// slowestCheck stands for a health check that is not known. It is the slowest of the owners' defaults.
const slowestCheck = 90 * time.Second

// Idle is since when a registered target has had no new connections coming.
type Idle struct {
	Since time.Time
	// LastInZone is set if its zone has no healthy target.
	LastInZone bool
}

// Idle is for a target that fails its check, and has no Ready pod to change that. It needs a healthy peer, without
// which an NLB sends to all. unchecked counts a new registration too, where that gets no traffic before a check.
func (r Route) Idle(member model.Member, unchecked bool) (Idle, bool) {
	cannotStart := member.Health == v1alpha1.HealthInitial && unchecked && !r.SendsToNewNodes() &&
		!r.AnyPodOnNode(func(pod *model.Pod) bool { return pod.Ready && !r.view.TerminationKnown(pod) })
	// A host port is checked directly, and answers for as long as its pod runs.
	passing := r.AnyPodOnNode(func(pod *model.Pod) bool { return r.path == byHostPort || pod.Serves() })
	failing := member.Health == v1alpha1.HealthUnhealthy || cannotStart
	if !r.needsLocalPod() || passing || !failing || r.belowThreshold(r.lastRead) {
		return Idle{}, false
	}
	anywhere, inZone := r.peerHealthySince()
	return Idle{model.Latest(cmp.Or(inZone, anywhere), member.Since), inZone.IsZero()}, !anywhere.IsZero()
}

func (r Route) peerHealthySince() (anywhere, inZone time.Time) {
	for target, peer := range r.Reading().Members {
		if peer.Health != v1alpha1.HealthHealthy || peer.Shifted {
			continue
		}
		anywhere = model.Earliest(anywhere, peer.Since)
		if !r.CrossZoneOff || r.nodeOf(target.ID).Zone == r.subject.Node.Zone {
			inZone = model.Earliest(inZone, peer.Since)
		}
	}
	return anywhere, inZone
}

// LongIdle reports whether a node has run none of the balancer's pods, and has failed its check beside a healthy
// peer, for all of settle. It goes by the stored members, so any replica can tell.
func (r Route) LongIdle() bool {
	if !r.needsLocalPod() || len(r.Pods()) == 0 || r.RunsPod() {
		return false
	}
	var idle, peer bool
	before := r.view.Now.Add(-r.SettleTime(r.CrossZoneOff && spansZones(r.view)))
	for _, member := range r.Stored {
		long := member.Since.Time.Before(before)
		if member.ID == r.subject.Node.InstanceID {
			if idle = member.Health == v1alpha1.HealthUnhealthy && long; !idle {
				return false
			}
		}
		peer = peer || member.Health == v1alpha1.HealthHealthy && long
	}
	return idle && peer && !r.belowThreshold(r.lastStored)
}

func spansZones(v *model.View) bool {
	zones := map[string]bool{}
	for _, node := range v.Nodes {
		zones[node.Zone] = true
	}
	return len(zones) > 1
}

// OwnerMayDropNode reports whether the balancer's owner is about to deregister a pod's node, or has.
func (r Route) OwnerMayDropNode() bool {
	return r.LostWithNode() && (r.subject.Node.KeptOut(r.view.Departure) || r.subject.Node.Chosen)
}

// LosesPod reports whether a pod's target goes out of use through no act of ours.
func (r Route) LosesPod(own model.Progress) bool {
	switch {
	case r.subject.Pod.Terminating:
		return r.TerminationStopsTraffic()
	case !r.OwnerMayDropNode():
		return false
	case !r.Fresh():
		return r.subject.Node.KeptOut(r.view.Departure) && r.Unreadable()
	}
	for target, member := range r.Members() {
		ref := r.Ref(target)
		owed := slices.ContainsFunc(own.Targets, func(t v1alpha1.TargetStatus) bool { return t.TargetRef == ref && t.Owed })
		if member.Health.Registered() || owed || r.view.Holders(ref).Owed {
			return false
		}
	}
	return true
}

// MayBeCutOff reports whether the balancer is worth polling, to learn whether CutOff holds.
func (r Route) MayBeCutOff() bool {
	return r.Found() && (r.Reading().LacksHealthy() || r.subject.Node.KeptOut(r.view.Departure))
}

// CutOff reports whether every target that leads to a pod has been out for all of settle, or has been failing for so
// long in a balancer that does not fail open.
func (r Route) CutOff() bool {
	if !r.Found() || !r.Fresh() {
		return false
	}
	reading := r.Reading()
	members, sendsToAll := reading.Members, r.failingOpen()
	if !r.ForwardsClusterWide() {
		members = r.Members()
	}
	for target, member := range members {
		failing := member.Health == v1alpha1.HealthUnhealthy && !sendsToAll
		if !r.outForSettle(member, failing) || reading.Pending[target] {
			return false
		}
	}
	// A pod that is too new to be a target is about to be one.
	return len(members) > 0 || r.ForwardsClusterWide()
}

// outForSettle reports whether the last read came a whole settle after a target had left, or had begun to fail.
func (r Route) outForSettle(member model.Member, failing bool) bool {
	since := member.LeftAt
	if failing {
		since = member.Since
	}
	return (failing || !member.Health.Registered()) && !r.Reading().At.Before(since.Add(r.SettleTime(r.CrossZoneOff)))
}

// Unused reports whether the balancer sends a terminating pod nothing any more. What a balancer that fails open
// still sends is not worth a replacement's delay, so it does not count if blocksReplacement is set.
func (r Route) Unused(own model.Progress, blocksReplacement bool) bool {
	since, lag := r.subject.Pod.TerminatingSince, r.view.Settings.StopHook.KubeProxyLag
	switch {
	// It may be of any kind, and may have ip targets.
	case !r.Found():
		return (r.bypassed() || !r.ForwardsClusterWide()) &&
			r.view.Reached(since.Add(lag+slowestCheck+r.view.Settings.Settle.Longest()))
	case r.bypassed():
		return true
	case r.ForwardsClusterWide():
		return r.CutOff()
	case r.Unreadable():
		return r.TerminationStopsTraffic() && r.view.Reached(since.Add(lag+r.timeToFail()+r.SettleTime(r.CrossZoneOff))) ||
			r.lastSeenQuiet(own)
	}
	return r.view.FreshSince(r.BalancerRef, since) && r.seenUnused(blocksReplacement)
}

func (r Route) seenUnused(blocksReplacement bool) bool {
	sendsToAll := r.failingOpen() && r.subject.Pod.Ready && !blocksReplacement
	for _, member := range r.Members() {
		failing := member.Health == v1alpha1.HealthUnhealthy ||
			member.Health == v1alpha1.HealthInitial && r.viaKubeProxy() && !r.SendsToNewNodes()
		if !r.outForSettle(member, failing) || sendsToAll && member.Health != v1alpha1.HealthGone {
			return false
		}
	}
	return true
}

// bypassed reports whether kube-proxy has stopped forwarding to a terminating pod. It forwards to one only while
// that is Ready, and no other is.
func (r Route) bypassed() bool {
	lag := r.view.Settings.StopHook.KubeProxyLag + time.Second
	return r.viaKubeProxy() && (!r.subject.Pod.Ready || r.AnyPod(func(pod *model.Pod) bool {
		return pod.Serves() && r.LeadsTo(pod) && r.view.Reached(pod.ReadySince.Add(lag))
	}))
}

// timeToFail is how long after kube-proxy knows of a termination the balancer stops choosing the target.
func (r Route) timeToFail() time.Duration {
	if r.path == byAddress {
		return 0
	}
	return cmp.Or(r.checkTime(), slowestCheck)
}

// lastSeenQuiet reports whether the pod's targets were seen to leave the balancer, a whole settle ago.
func (r Route) lastSeenQuiet(own model.Progress) bool {
	targets := own.In(r.BalancerRef)
	return len(targets) > 0 && !slices.ContainsFunc(targets, func(t v1alpha1.TargetStatus) bool {
		return t.QuietAt == nil || !r.view.Reached(t.QuietAt.Time)
	})
}

// FailedInUse names the pods that have left their node with nothing to forward to, too lately for the balancer to
// have known by a time.
func (r Route) FailedInUse(by time.Time) (names []string) {
	unnoticed := by.Add(-r.QuietUnaided())
	for _, pod := range r.Pods() {
		if r.needsLocalPod() && pod.FailedAt.After(unnoticed) && r.CanReach(pod) && len(r.serving(pod.NodeName)) == 0 {
			names = append(names, pod.Name)
		}
	}
	return names
}

// EmptyInUse names the nodes that pass for healthy, though they have no Ready pod to forward to.
func (r Route) EmptyInUse() (names []string) {
	if !r.needsLocalPod() || len(r.Pods()) == 0 || !r.Fresh() {
		return nil
	}
	ready := func(pod *model.Pod) bool { return pod.Ready && pod.IsBehind(r.Balancer) }
	for target, member := range r.Reading().Members {
		if member.Health != v1alpha1.HealthHealthy {
			continue
		}
		if node := r.nodeOf(target.ID); node.Name != "" && !slices.ContainsFunc(r.view.PodsOn(node.Name), ready) {
			names = append(names, node.Name)
		}
	}
	return names
}
