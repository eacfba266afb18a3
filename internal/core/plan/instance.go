package plan

import (
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// InstanceStep is the next move for an instance that our lifecycle hook holds, and that is no Node. It gets no
// departure: it has no pods that we could find, and is never put back.
type InstanceStep struct {
	Deregister []v1alpha1.TargetRef
	// Free is set once the hook can be completed.
	Free bool
	model.Schedule
}

// InstanceWithoutNode takes such an instance out of any balancer that has it. since is when its wait was first seen.
func InstanceWithoutNode(s *model.Snapshot, instanceID string, since, ceiling time.Time) (step InstanceStep) {
	var reads model.Checks
	for _, r := range route.For(s.View(), &model.Subject{Node: model.Node{InstanceID: instanceID}}).Found() {
		reading := r.Reading()
		// A balancer that cannot be read is no reason to keep an instance that was never seen in it.
		busy := reading.At.Before(since) && reading.Err == nil
		for target, member := range r.Members() {
			if model.Refusal(reading.Failures[target].Err) {
				continue
			}
			if member.Health.Registered() && !reading.Pending[target] {
				step.Deregister = append(step.Deregister, r.Ref(target))
			}
			busy = busy || member.Health != v1alpha1.HealthGone || s.Now.Before(member.LeftAt.Add(r.SettleTime(false)))
		}
		reads = append(reads, model.Checks{model.ReadAt(r.BalancerRef, s.Now)}.If(busy)...)
	}
	step.Free, step.Schedule = len(reads) == 0 || s.Reached(ceiling), reads.Schedule(s.Now)
	return step
}
