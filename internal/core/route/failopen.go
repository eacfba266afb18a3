package route

import (
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// This file says when a balancer sends to the targets that fail their check too.

// failsOpen reports whether the balancer ever does.
func (r Route) failsOpen() bool { return r.Kind != v1alpha1.KindCLB }

// failingOpen reports whether it did at the last read.
func (r Route) failingOpen() bool {
	return r.failsOpen() && (r.Reading().LacksHealthy() || r.belowThreshold(r.lastRead))
}

// census counts the targets to which a raised threshold applies: with cross-zone balancing off, those of one zone.
type census struct{ registered, healthy, healthyElsewhere int }

// members yields a balancer's.
type members func(yield func(id string, health v1alpha1.Health))

func (r Route) lastRead(yield func(string, v1alpha1.Health)) {
	for target, member := range r.Reading().Members {
		yield(target.ID, member.Health)
	}
}

func (r Route) lastStored(yield func(string, v1alpha1.Health)) {
	for _, member := range r.Stored {
		yield(member.ID, member.Health)
	}
}

func (r Route) census(of members, except []string) (c census) {
	zone := r.subject.Node.Zone
	of(func(id string, health v1alpha1.Health) {
		healthy := model.OneIf(health == v1alpha1.HealthHealthy)
		switch {
		case !health.Registered(), slices.Contains(except, id):
		case r.CrossZoneOff && zone != EveryZone && r.nodeOf(id).Zone != zone:
			c.healthyElsewhere += healthy
		default:
			c.registered, c.healthy = c.registered+1, c.healthy+healthy
		}
	})
	return c
}

func (r Route) thresholdRaised() bool { return r.FailOpenBelow != v1alpha1.Threshold{} }

// belowThreshold reports whether the balancer fails open although it may have healthy targets.
func (r Route) belowThreshold(of members) bool {
	if !r.thresholdRaised() {
		return false
	}
	c := r.census(of, nil)
	return c.healthy < r.FailOpenBelow.Of(c.registered)
}

// keptClosedBy is how many other targets the balancer needs, so as not to fail open once the subject has left. It is
// 0 where that would do no harm, because no other target fails its check.
func (r Route) keptClosedBy() int {
	if !r.thresholdRaised() {
		return 0
	}
	c := r.census(r.lastRead, r.IDs())
	if c.healthy == c.registered {
		return 0
	}
	return r.FailOpenBelow.Of(c.registered) + c.healthyElsewhere
}
