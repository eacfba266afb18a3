// Package correct decides on the two AWS defaults that cut requests whatever offramp waits for: a Classic balancer's
// connection draining, which is off, and an NLB's reset of the connections to a target that fails its check.
package correct

import (
	"fmt"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/words"
	"github.com/offramp-dev/offramp/internal/settings"
)

const (
	// maxWrites is how often a correction is made before whoever reverts it has their way.
	maxWrites = 3
	// showTime is how long a write may take to show in a cache, or in AWS's replies.
	showTime = 10 * time.Second
	// maxReadAge bounds the age of the values that are recorded and compared before a write.
	maxReadAge = 30 * time.Second
	// firstRead is the least wait for a read.
	firstRead = time.Second / 2
	// busyRetry is how often a write that waits for a departure is considered again.
	busyRetry = 2 * time.Second
)

// Balancer is one as it was last looked up.
type Balancer struct {
	v1alpha1.BalancerSpec
	model.Attributes
	ReadAt time.Time
	// Annotations are its Service's.
	Annotations map[string]string
	// CloudControllers is set if the cloud controller sets a Classic balancer up from those.
	CloudControllers bool
	// Busy is set while nothing may be written.
	Busy bool
	// Record is nil if offramp has changed nothing.
	Record *Record
	// Failure is the latest write, if that failed.
	Failure Failure
}

// Failure is a write that is not to be repeated before a time.
type Failure struct {
	Err error
	// Refused is set if the write will fail until someone changes a policy.
	Refused bool
	RetryAt time.Time
}

// Step is what to show and do now.
type Step struct {
	// Correction is nil where there is nothing to correct.
	Correction *v1alpha1.Correction
	// Write, unless empty, is to be recorded and then written.
	Write []v1alpha1.Change
	// Undo is set if the record is not wanted any more.
	Undo bool
	// ReadAt, unless zero, is when to look the balancer up again. AgainAt is when to decide again.
	ReadAt, AgainAt time.Time
}

// need is one kind of balancer's answer.
type need struct {
	// safe is set if AWS shows that the balancer cuts nothing.
	safe bool
	// changes is empty if there is nothing to write.
	changes []v1alpha1.Change
	// obstacle, if set, is why nothing may be written.
	obstacle *v1alpha1.Correction
	// made says what the correction achieves.
	made string
}

// Next decides on one balancer.
func Next(s *settings.Settings, b Balancer, now time.Time) Step {
	if !Wanted(s, b.BalancerSpec) || b.Kind == v1alpha1.KindNLB && !b.Group.TCP {
		return Step{Undo: b.Record != nil}
	}
	n := groupNeed(b)
	if b.Kind == v1alpha1.KindCLB {
		n = classicNeed(b)
	}
	switch {
	case n.obstacle != nil && n.obstacle.State == v1alpha1.CorrectionDeclared && n.safe:
		return Step{Undo: b.Record != nil}
	case n.obstacle != nil && !n.safe:
		return Step{Correction: n.obstacle, Undo: b.Record != nil}
	case n.safe && b.Record == nil:
		return Step{}
	case n.safe:
		return b.show(v1alpha1.CorrectionMade, "%s", n.made)
	case len(n.changes) == 0, b.Record != nil && now.Before(b.Record.WrittenAt.Add(showTime)):
		return b.awaitEffect(now)
	case b.Record != nil && b.Record.Writes >= maxWrites:
		return b.show(v1alpha1.CorrectionGivenUp,
			"offramp has corrected this %d times, and something has reverted it each time. It has given up.", maxWrites)
	}
	return b.write(n.changes, now)
}

// Wanted reports whether offramp corrects such a balancer, should it need that.
func Wanted(s *settings.Settings, b v1alpha1.BalancerSpec) bool {
	pods := s.EnforcesService(b.Service.Namespace, b.Service.Name)
	switch {
	case !s.CorrectBalancers, b.TargetType != v1alpha1.TargetTypeInstance:
		return false
	case b.Kind == v1alpha1.KindCLB:
		return pods || s.EnforcesNodes()
	}
	return pods && b.Kind == v1alpha1.KindNLB && b.Service.TrafficPolicy == v1alpha1.PolicyLocal
}

// awaitEffect reads AWS back, more and more seldom.
func (b Balancer) awaitEffect(now time.Time) Step {
	step := b.show(v1alpha1.CorrectionPending, "offramp has corrected this, but AWS does not show that yet.")
	written := b.Record.WrittenAt
	step.ReadAt = model.Latest(b.ReadAt, written).Add(max(firstRead, b.ReadAt.Sub(written)/2))
	if shown := written.Add(showTime); now.Before(shown) {
		step.ReadAt = model.Earliest(step.ReadAt, shown)
	}
	return step
}

func (b Balancer) write(changes []v1alpha1.Change, now time.Time) Step {
	step := b.show(v1alpha1.CorrectionPending, "offramp is about to correct this.")
	switch failure := b.Failure; {
	case failure.Refused:
		step = b.show(v1alpha1.CorrectionRefused, "offramp may not correct this: %v.", failure.Err)
	case failure.Err != nil:
		step = b.show(v1alpha1.CorrectionPending, "offramp could not correct this yet: %v.", failure.Err)
	case b.Busy:
		step = b.show(v1alpha1.CorrectionPending, "offramp will correct this, but not during a pause or a departure.")
	}
	switch {
	case now.Before(b.Failure.RetryAt):
		step.AgainAt = b.Failure.RetryAt
	case b.Busy:
		step.AgainAt = now.Add(busyRetry)
	case now.Sub(b.ReadAt) > maxReadAge, b.Record != nil && !b.ReadAt.After(b.Record.WrittenAt):
		step.ReadAt = now.Add(firstRead)
	default:
		step.Write = changes
	}
	return step
}

func (b Balancer) show(state v1alpha1.CorrectionState, format string, args ...any) Step {
	correction := obstacle(state, format, args...)
	if b.Record != nil {
		correction.Changes = b.Record.Changes
	}
	return Step{Correction: correction}
}

func obstacle(state v1alpha1.CorrectionState, format string, args ...any) *v1alpha1.Correction {
	return &v1alpha1.Correction{State: state, Message: words.Clip(fmt.Sprintf(format, args...))}
}
