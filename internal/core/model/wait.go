package model

import (
	"fmt"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Blocks says what a wait keeps from happening.
type Blocks int

const (
	// BlocksNothing is for a wait that is only shown.
	BlocksNothing Blocks = iota
	// BlocksRelease keeps a node's drain from returning, a lifecycle hook from completing, or a stop hook from ending.
	BlocksRelease
	// BlocksGate also keeps a pod's eviction or deletion from going through.
	BlocksGate
)

// Wait is one reason to go on holding a node or a pod. A hold ends when no wait blocks it.
type Wait struct {
	Phase   v1alpha1.Phase
	Reason  v1alpha1.Reason
	Message string
	Blocks  Blocks
	// Until, unless zero, is when to look again. Otherwise a watch or a read of AWS tells of the wait's end.
	Until time.Time
	// Timed is set if only the balancers' timers are left, so that the message can say when the release is expected.
	Timed bool
}

// NewWait returns one with a formatted message.
func NewWait(blocks Blocks, phase v1alpha1.Phase, reason v1alpha1.Reason, format string, args ...any) Wait {
	return Wait{Phase: phase, Reason: reason, Message: fmt.Sprintf(format, args...), Blocks: blocks}
}

// Waits are in the order in which they end. The first gives the departure's phase and message.
type Waits []Wait

// Block reports whether any wait blocks at least so much.
func (w Waits) Block(hold Blocks) bool {
	return slices.ContainsFunc(w, func(wait Wait) bool { return wait.Blocks >= hold })
}

// Checks returns the times at which the waits are to be looked at again.
func (w Waits) Checks() (checks Checks) {
	for _, wait := range w {
		checks = append(checks, At(wait.Until))
	}
	return checks
}

// Check asks for another look: at a time, or after a read of a balancer that begins at that time.
type Check struct {
	at   time.Time
	read v1alpha1.BalancerRef
}

// At asks for another look at a time. One that is zero or past asks for nothing.
func At(at time.Time) Check { return Check{at: at} }

// ReadAt asks for a read of a balancer. Each read is followed by another look.
func ReadAt(ref v1alpha1.BalancerRef, at time.Time) Check { return Check{at, ref} }

// NotBefore puts a check off until a time.
func (c Check) NotBefore(at time.Time) Check { return Check{Latest(c.at, at), c.read} }

// Checks is what a decision needs in order to be made again in time.
type Checks []Check

// If returns the checks only if they are needed.
func (c Checks) If(needed bool) Checks {
	if !needed {
		return nil
	}
	return c
}

// Schedule says when to decide again, and when to read each balancer.
type Schedule struct {
	// Wake is when to look again if nothing else happens. Zero is never.
	Wake  time.Time
	Reads Reads
}

// Reads says when each balancer should next be read.
type Reads map[v1alpha1.BalancerRef]time.Time

// Schedule keeps the earliest of each kind.
func (c Checks) Schedule(now time.Time) Schedule {
	s := Schedule{Reads: Reads{}}
	for _, check := range c {
		if check.read.ID != "" {
			s.Reads[check.read] = Earliest(s.Reads[check.read], check.at)
		} else if check.at.After(now) {
			s.Wake = Earliest(s.Wake, check.at)
		}
	}
	return s
}
