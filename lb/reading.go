package lb

import (
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// memory is how long a watcher remembers a gone target, a failure, or that it was asked for.
const memory = time.Hour

// healthyButShifted is a driver's word for a healthy target in a zone that a zonal shift has taken out of use.
const healthyButShifted v1alpha1.Health = "HealthyButShifted"

// nextMembers carries the times over from one read to the next. previous is nil at the first.
func nextMembers(
	previous map[v1alpha1.Target]model.Member, seen map[v1alpha1.Target]v1alpha1.Health, now time.Time,
) map[v1alpha1.Target]model.Member {
	members := make(map[v1alpha1.Target]model.Member, len(seen))
	advance := func(target v1alpha1.Target, health v1alpha1.Health) {
		member, known := previous[target]
		if member.Shifted = health == healthyButShifted; member.Shifted {
			health = v1alpha1.HealthHealthy
		}
		switch {
		case health.Registered():
			member.LeftAt, member.SeenRegisteredAt = time.Time{}, now
		case known && member.Health.Registered():
			member.LeftAt = now
		// It was registered, and left again, between two reads.
		case !known && previous != nil, member.Health == v1alpha1.HealthGone && health == v1alpha1.HealthDraining:
			member.LeftAt = now
		}
		if member.Health != health {
			member.Health, member.Since = health, now
		}
		members[target] = member
	}
	for target, health := range seen {
		advance(target, health)
	}
	for target, member := range previous {
		_, listed := seen[target]
		if !listed && (member.Health != v1alpha1.HealthGone || now.Sub(member.Since) < memory) {
			advance(target, v1alpha1.HealthGone)
		}
	}
	return members
}
