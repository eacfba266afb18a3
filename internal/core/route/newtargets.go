package route

import (
	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// An NLB sends to a newly registered instance until its checks have failed. Under Local, a node with no pod answers
// none of that. The balancer's owner registers every node at any change of nodes, so the only way to lose nothing is
// never to deregister a node that will come back empty.

// CanLeaveByItsCheck reports whether a pod's node can be left registered, to fail its check while the pod waits in its
// stop hook. That must cut no connection, and fit into the hook's time. An ALB checks the port that the pod still
// answers on.
func (r Route) CanLeaveByItsCheck() bool {
	needed := r.QuietUnaided() - r.SettleTime(false) + r.SettleTime(r.CrossZoneOff)
	return r.path == byLocalNodePort && r.Kind != v1alpha1.KindALB && r.CanWaitInStopHook() &&
		!r.TerminationCuts() && r.ReleaseState() == v1alpha1.TargetQuiet && needed < r.view.Settings.StopHook.Cap
}

// WouldReturnEmpty reports whether registering the subject's node again would have it sent requests that nothing
// there answers. Behind a balancer that is no ingress's we see no pods, and cannot tell.
func (r Route) WouldReturnEmpty() bool {
	return r.SendsToNewNodes() && r.subject.Node.Name != "" && len(r.Pods()) > 0 &&
		!r.AnyPodOnNode(func(pod *model.Pod) bool { return pod.Ready })
}
