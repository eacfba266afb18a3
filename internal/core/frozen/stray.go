package frozen

import (
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Stray is the next move for an instance that our lifecycle hook holds, and that is no Node. It
// gets no departure: it has no pods that we could find, and is never put back.
type Stray struct {
	Deregister []v1alpha1.TargetRef
	Reads      Reads
	// Free is set once the hook can be completed.
	Free bool
}

// Stray takes such an instance out of any balancer that still has it. since is when its wait was first seen.
func (w *World) Stray(instanceID string, since, ceiling time.Time) Stray {
	move := Stray{Reads: Reads{}, Free: true}
	for _, b := range w.Balancers {
		if b.byAddress() {
			continue
		}
		reading := w.Readings[b.BalancerRef]
		// A balancer that cannot be read is no reason to keep an instance that was never seen in it.
		busy := reading.At.Before(since) && reading.Err == nil
		for target, member := range reading.Members {
			if target.ID != instanceID || refusal(reading.Failures[target].Err) {
				continue
			}
			if member.Health.Registered() && !reading.Pending[target] {
				move.Deregister = append(move.Deregister, v1alpha1.TargetRef{Balancer: b.BalancerRef, Target: target})
			}
			busy = busy || member.Health != v1alpha1.HealthGone || w.Now.Before(member.LeftAt.Add(w.settle(b, false)))
		}
		if busy {
			move.Free = false
			move.Reads.ask(b.BalancerRef, w.Now)
		}
	}
	move.Free = move.Free || reached(ceiling, w.Now)
	return move
}
