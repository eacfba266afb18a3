package gate

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// leaderAnswers is how soon after a pod's termination a leader has stored its first step, unless something is wrong.
const leaderAnswers = 5 * time.Second

// MayStop answers a pod's stop hook. A hook that runs outside a termination, such as after a failed liveness probe,
// has nothing to wait for.
func MayStop(s *model.Snapshot, uid types.UID) bool {
	pod, v := s.Pods[uid], s.View()
	routes := route.ForPod(v, &pod)
	overruled := pod.Released || s.Paused() || s.NodeReleasedByHand(pod.NodeName)
	if !pod.Terminating || overruled || routes.Any(prolongsOutage) {
		return true
	}
	for _, d := range v.DeparturesOf(uid) {
		if model.Wanted(d) {
			return d.Status.Release != nil || model.ReleasedByHand(d) || s.Reached(model.Deadline(d)) ||
				d.Status.Phase == "" && leftUnaided(s, &pod, routes)
		}
	}
	return !NeedsDeparture(s, pod) || leftUnaided(s, &pod, routes)
}

// MayStopWithoutLeader answers it while no replica leads, and so nobody takes the pod's targets out or releases it.
// The pod waits only for as long as that keeps requests from failing.
func MayStopWithoutLeader(s *model.Snapshot, uid types.UID) bool {
	pod := s.Pods[uid]
	return MayStop(s, uid) ||
		!route.ForPod(s.View(), &pod).Any(func(r route.Route) bool { return s.Now.Before(r.TrafficEndsByItselfAt()) })
}

// MayStopAtOnce answers a stop hook before its pause for kube-proxy. Even that would prolong the outage of a balancer
// whose last pod is out of use already, and can be enough for a node to fail its health check.
func MayStopAtOnce(s *model.Snapshot, uid types.UID) bool {
	pod := s.Pods[uid]
	routes := route.ForPod(s.View(), &pod)
	return pod.Terminating && (routes.Any(prolongsOutage) || !pod.Ready && !routes.Any(route.Route.OthersServe))
}

// NeedsDeparture reports whether a terminating pod may still be taking traffic.
func NeedsDeparture(s *model.Snapshot, pod model.Pod) bool {
	return pod.Terminating && pod.Ready && Guards(s, pod)
}

// prolongsOutage reports whether a terminating pod is a balancer's last, and keeps the next one from starting. The
// leader would say the same, but on a slow API server it needs many seconds to store that.
func prolongsOutage(r route.Route) bool {
	return r.TerminationStopsTraffic() && !r.OthersServe() && r.TakesRoom()
}

// leftUnaided reports whether a terminating pod has gone out of use by itself, before the leader got round to it.
func leftUnaided(s *model.Snapshot, pod *model.Pod, routes route.Routes) bool {
	return s.Reached(pod.TerminatingSince.Add(leaderAnswers)) && !s.Now.Before(s.Outage.CaughtUpAt()) &&
		!routes.Any(func(r route.Route) bool { return !r.Found() || !s.Reached(r.TrafficEndsByItselfAt()) })
}

// HookWaits are the fixed waits that are written into a new pod's stop hook.
type HookWaits struct {
	// Fallback is how long a hook that asks offramp waits with no answer.
	Fallback time.Duration
	// Sleep is the whole wait of a hook that cannot ask.
	Sleep time.Duration
}

// HookWaitsOf works them out for a pod, which has no node yet.
func HookWaitsOf(s *model.Snapshot, pod model.Pod) HookWaits {
	lag := s.Settings.StopHook.KubeProxyLag
	waits := HookWaits{Fallback: lag, Sleep: lag}
	routes := route.ToPod(s.View(), &pod)
	found := routes.Found()
	unknown := func(key types.UID) bool { return !found.Any(func(r route.Route) bool { return r.Key() == key }) }
	// A new install's pods start before their balancer is there, and it may be of any kind.
	if len(found) == 0 || len(found) < len(routes) || slices.ContainsFunc(pod.Behind, unknown) {
		waits.Fallback = max(lag, s.Settings.Settle.Longest())
	}
	for _, r := range found {
		waits.Fallback, waits.Sleep = max(waits.Fallback, r.QuietUnaided()), max(waits.Sleep, r.SleepTime())
	}
	return waits
}

// SurvivesDelete reports whether a pod's stop hook alone keeps its requests, where another pod serves.
func SurvivesDelete(v *model.View, pod *model.Pod) bool {
	return route.ToPod(v, pod).Every(func(r route.Route) bool {
		return pod.Hooked && !r.TerminationCuts() || r.SleptThrough(false)
	})
}
