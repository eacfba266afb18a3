package plan

import (
	"cmp"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// outlook is what a pod's hold is heading for. It changes no decision.
type outlook struct {
	replacement *v1alpha1.StuckPod
	outage      *v1alpha1.ExpectedOutage
}

func lookAhead(v *model.View, routes route.Routes, held hold) (o outlook) {
	if !v.Present || v.Pod.Terminating || held.gateOpenedAt != nil || !model.IsRemoval(v.Departure) {
		return o
	}
	for _, r := range routes {
		stuck, relieved := successors(v, r)
		if stuck == nil {
			continue
		}
		o.replacement = cmp.Or(o.replacement,
			&v1alpha1.StuckPod{Name: stuck.Name, Problem: stuck.Trouble, Scheduler: words.Clip(stuck.Scheduler)})
		// A budget that refuses the eviction puts the deadline off.
		if !relieved && !model.BlockedByBudget(v.Departure) {
			at := model.Earliest(model.Earliest(model.Deadline(v.Departure), model.GateBy(v.Departure)), v.StopBy())
			o.outage = &v1alpha1.ExpectedOutage{At: *model.Seconds(at), Of: v.Pod.WorkloadName()}
		}
	}
	return o
}

// successors returns the first of a balancer's staying pods that cannot start, and whether any other can.
func successors(v *model.View, r route.Route) (stuck *model.Pod, relieved bool) {
	for _, pod := range r.Pods() {
		switch {
		case pod.UID == v.Pod.UID, pod.Terminating, v.BeingRemoved(pod.UID), v.BeingRemoved(v.Nodes[pod.NodeName].UID):
		case pod.Trouble == "":
			relieved = true
		case stuck == nil || pod.Name < stuck.Name:
			stuck = pod
		}
	}
	return stuck, relieved
}
