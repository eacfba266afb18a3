package lb

import (
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Reading is what is known of one balancer. Its maps must not be changed.
type Reading struct {
	// At is when the last successful read began. It is zero before the first.
	At time.Time
	// Missing is set if AWS said that the balancer does not exist.
	Missing bool
	// Members includes, for a while, targets that have gone.
	Members map[v1alpha1.Target]Member
	// EmptiedAt is when a read last found no healthy target, where the one before had.
	EmptiedAt time.Time
	// Err is why the latest read failed. The rest is then from an earlier one.
	Err error
	// Pending has the targets with a write that Members does not show yet.
	Pending map[v1alpha1.Target]bool
	// Failures has each target's latest write, if that failed.
	Failures map[v1alpha1.Target]Failure
}

// Member is one target's health, with the times that AWS does not report.
type Member struct {
	Health v1alpha1.Health
	// Since is when this health was first seen.
	Since time.Time
	// LeftAt is when the target was seen to go from registered to leaving. It
	// is zero while it is registered, and if it had left before the first read.
	LeftAt time.Time
}

// Failure is a write that AWS did not take.
type Failure struct {
	At  time.Time
	Err error
}

// Member returns a target's health: Gone for one that AWS does not list, and
// Unknown until a read has succeeded.
func (r Reading) Member(target v1alpha1.Target) Member {
	if member, ok := r.Members[target]; ok {
		return member
	}
	if r.At.IsZero() {
		return Member{Health: v1alpha1.HealthUnknown}
	}
	return Member{Health: v1alpha1.HealthGone}
}

// LacksHealthy reports whether the balancer exists, and had no healthy target at the last read.
func (r Reading) LacksHealthy() bool {
	for _, member := range r.Members {
		if member.Health == v1alpha1.HealthHealthy {
			return false
		}
	}
	return !r.At.IsZero() && !r.Missing
}

// memory is how long a watcher remembers a gone target, a failure, or that it was asked for.
const memory = time.Hour

// nextMembers carries the times over from one read to the next. previous is nil at the first.
func nextMembers(previous map[v1alpha1.Target]Member, seen map[v1alpha1.Target]v1alpha1.Health, now time.Time) map[v1alpha1.Target]Member {
	members := make(map[v1alpha1.Target]Member, len(seen))
	advance := func(target v1alpha1.Target, health v1alpha1.Health) {
		member, known := previous[target]
		switch {
		case health.Registered():
			member.LeftAt = time.Time{}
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
