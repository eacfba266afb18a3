// Package verdict says whether requests may have been lost during a departure.
package verdict

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// Facts is what the earlier stages of a step have decided.
type Facts struct {
	model.Progress
	Release *v1alpha1.Moment
	// CompletesHook is set if this step lets Auto Scaling terminate the instance.
	CompletesHook bool
}

// Result is a verdict, as soon as it is known. Only a new risk changes one, and nothing changes AtRisk.
type Result struct {
	Verdict v1alpha1.Verdict
	Risk    *v1alpha1.Moment
	Checks  model.Checks
}

// Judge returns the verdict of a departure that offramp holds.
func Judge(v *model.View, facts Facts) Result {
	stored := &v.Departure.Status
	if stored.Risk != nil {
		return Result{Verdict: stored.Verdict, Risk: stored.Risk}
	}
	routes := route.All(v, v.Subject).Found()
	result := Result{Verdict: stored.Verdict, Checks: checks(v, routes, facts)}
	result.Risk = cmp.Or(
		stoppedEarly(v, routes, facts),
		// The stored release may just have been taken back.
		forced(v, stored.Release), forced(v, facts.Release),
		lastPodStops(v, routes, facts),
		balancerRisk(v, routes, facts),
		returnsEmpty(v, facts),
		trafficAfterStop(v, facts),
	)
	switch {
	case result.Risk != nil:
		result.Verdict = v1alpha1.VerdictAtRisk
	case facts.Release != nil && (!v.Present || v.Pod.Terminating || !v.IsPod && model.IsRemoval(v.Departure)):
		result.Verdict = v1alpha1.VerdictClean
	}
	return result
}

// checks asks for the looks without which a risk could pass unseen.
func checks(v *model.View, routes route.Routes, facts Facts) (checks model.Checks) {
	// No watch tells a released departure that another pod has begun to terminate.
	if v.Pod.Terminating && facts.Release != nil {
		checks = append(checks, model.At(v.Poll()))
	}
	// The replacement has to be seen healthy before the balancer's owner deregisters the node.
	for _, r := range routes {
		if v.Pod.Replaced && r.LostWithNode() && r.Reaches() && r.HasReadyPod() && !r.HasCapacity() {
			checks = append(checks, v.NextRead(r.BalancerRef))
		}
	}
	// A target that is being put back is otherwise read too seldom to see how its draining ends.
	for _, t := range facts.Targets {
		r := route.To(v, t.Balancer)
		if r.CutsClients() && r.HasReadyPod() && r.Reading().Member(t.Target).Health == v1alpha1.HealthDraining {
			checks = append(checks, v.NextRead(t.Balancer))
		}
	}
	return checks
}

func forced(v *model.View, release *v1alpha1.Moment) *v1alpha1.Moment {
	if release == nil || !release.Reason.Forced() {
		return nil
	}
	return v.Moment(release.Reason, "%s", release.Message)
}

func trafficAfterStop(v *model.View, facts Facts) *v1alpha1.Moment {
	for _, t := range facts.Targets {
		if t.ArrivedAfterStop != nil && *t.ArrivedAfterStop > 0 {
			return v.Moment(v1alpha1.ReasonTrafficAfterStop, "After the %s was let go, %s still opened connections to it. "+
				"Requests may have been dropped.", v.Noun(), route.To(v, t.Balancer).Name())
		}
	}
	return nil
}

func returnsEmpty(v *model.View, facts Facts) *v1alpha1.Moment {
	for _, t := range facts.Targets {
		if r := route.To(v, t.Balancer); t.State == v1alpha1.TargetRestoring && r.WouldReturnEmpty() &&
			!v.Holders(t.TargetRef).Held {
			return v.Moment(v1alpha1.ReasonReturnedEmpty, "The node is registered again with no pod behind it, and %s "+
				"sends it requests until its check fails. Requests may be dropped.", r.Name())
		}
	}
	return nil
}

func lastPodStops(v *model.View, routes route.Routes, facts Facts) *v1alpha1.Moment {
	alone := routes.Where(route.Route.Reaches).Where(route.Route.NoPodTakesOver)
	if !v.Pod.Terminating || facts.Release == nil || len(alone) == 0 {
		return nil
	}
	return v.Moment(v1alpha1.ReasonLastTarget,
		"The pod is stopping, and no other serves %s any more. Requests may be dropped.", alone[0].Name())
}

// PodStopped reports whether any pod of a leaving node has been told to stop.
func PodStopped(v *model.View, records []v1alpha1.PodRecord) bool {
	told := slices.ContainsFunc(records, func(pod v1alpha1.PodRecord) bool { return pod.ToldToStopAt != nil })
	return !v.IsPod && (told ||
		v.Present && slices.ContainsFunc(v.PodsOn(v.Node.Name), func(pod *model.Pod) bool { return pod.Terminating }))
}

// Final is the verdict of a departure that ends.
func Final(v *model.View, status *v1alpha1.DepartureStatus) v1alpha1.Verdict {
	if !v.Present || v.Pod.Terminating || meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionPodStopped) {
		return cmp.Or(status.Verdict, v1alpha1.VerdictClean)
	}
	return cmp.Or(status.Verdict, v1alpha1.VerdictCancelled)
}
