package model

import (
	"errors"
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
	// Shifted is set on a healthy target that a zonal shift keeps new connections from.
	Shifted bool
	// Since is when this health was first seen.
	Since time.Time
	// LeftAt is when the target was seen to go from registered to leaving. It
	// is zero while it is registered, and if it had left before the first read.
	LeftAt time.Time
	// SeenRegisteredAt is when a read last showed it registered.
	SeenRegisteredAt time.Time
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

// LacksHealthy reports whether the balancer exists, and had no healthy target in use at the last read.
func (r Reading) LacksHealthy() bool {
	for _, member := range r.Members {
		if member.Health == v1alpha1.HealthHealthy && !member.Shifted {
			return false
		}
	}
	return !r.At.IsZero() && !r.Missing
}

// The faults of an AWS call that the decisions tell apart, with errors.Is.
var (
	ErrCredentials   = errors.New("AWS refused the credentials")
	ErrDenied        = errors.New("IAM denied the call")
	ErrExpired       = errors.New("the AWS credentials have expired")
	ErrInvalidTarget = errors.New("AWS does not accept the target")
)

// Refusal reports whether a call will fail again however often it is repeated. Expired credentials are renewed.
func Refusal(err error) bool { return errors.Is(err, ErrDenied) || errors.Is(err, ErrCredentials) }

// BatchWindow is how long a write may wait to share a call with others. The zero value does not wait, and sends
// the writes that are waiting too.
type BatchWindow struct {
	// Lull is the wait for one more write, and Longest that for all.
	Lull, Longest time.Duration
}

// Live reports whether a target takes traffic, or may at any moment.
func Live(health v1alpha1.Health) bool {
	return health.Registered() && health != v1alpha1.HealthUnhealthy
}

// Fresh reports whether a balancer was read lately.
func (s *Snapshot) Fresh(ref v1alpha1.BalancerRef) bool { return s.FreshSince(ref, time.Time{}) }

// FreshSince reports whether a balancer was read lately, and not before the given time.
func (s *Snapshot) FreshSince(ref v1alpha1.BalancerRef, notBefore time.Time) bool {
	at := s.Readings[ref].At
	return !at.Before(notBefore) && s.Now.Sub(at) <= s.Settings.AWS.MaxReadAge
}

// Refresh asks for the read that makes a balancer Fresh.
func (s *Snapshot) Refresh(ref v1alpha1.BalancerRef) Check { return s.RefreshSince(ref, time.Time{}) }

// RefreshSince asks for the read that makes a balancer FreshSince. Its time is past, so a read under way answers it.
func (s *Snapshot) RefreshSince(ref v1alpha1.BalancerRef, notBefore time.Time) Check {
	return ReadAt(ref, Latest(notBefore, s.Now.Add(-s.Settings.AWS.MaxReadAge/2)))
}

// NextRead asks for a balancer's next poll. Its time stays the same until the balancer has been read again.
func (s *Snapshot) NextRead(ref v1alpha1.BalancerRef) Check {
	return ReadAt(ref, s.Readings[ref].At.Add(s.Settings.AWS.PollInterval))
}
