package cloud

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
)

// Moment is where in a call a Stall holds it.
type Moment int

const (
	// BeforeEffect holds a call before it changes anything. If its client goes
	// away meanwhile, it never does.
	BeforeEffect Moment = iota
	// AfterEffect holds the reply to a call that has taken effect.
	AfterEffect
)

// Stall holds every call of one action until it is lifted.
type Stall struct {
	cloud   *Cloud
	action  string
	moment  Moment
	reached chan struct{}
	reach   func()
	lifted  chan struct{}
	lift    func()
}

type failure struct {
	action string
	code   string
}

// Stall holds the calls of a wire action, such as "DeregisterTargets", from now on.
func (c *Cloud) Stall(action string, moment Moment) (*Stall, error) {
	if !knownAction(action) {
		return nil, fmt.Errorf("stall %q: no such action", action)
	}
	s := &Stall{cloud: c, action: action, moment: moment, reached: make(chan struct{}), lifted: make(chan struct{})}
	s.reach = sync.OnceFunc(func() { close(s.reached) })
	s.lift = sync.OnceFunc(func() { close(s.lifted) })
	defer c.lock()()
	c.stalls = append(c.stalls, s)
	return s, nil
}

// Wait returns once a call has been held, or with an error when ctx ends first.
func (s *Stall) Wait(ctx context.Context) error {
	select {
	case <-s.reached:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("wait for a call of %s: %w", s.action, ctx.Err())
	}
}

// Lift lets the held calls go on, and holds no more.
func (s *Stall) Lift() {
	defer s.cloud.lock()()
	s.cloud.stalls = slices.DeleteFunc(s.cloud.stalls, func(other *Stall) bool { return other == s })
	s.lift()
}

// Fail answers every call of a wire action with an error code, such as
// "Throttling" or "AccessDenied", until lift is called.
func (c *Cloud) Fail(action, code string) (lift func(), err error) {
	if !knownAction(action) {
		return nil, fmt.Errorf("fail %q: no such action", action)
	}
	f := &failure{action: action, code: code}
	defer c.lock()()
	c.failures = append(c.failures, f)
	return func() {
		defer c.lock()()
		c.failures = slices.DeleteFunc(c.failures, func(other *failure) bool { return other == f })
	}, nil
}

func (c *Cloud) injectedFailure(action string) *apiError {
	for _, f := range c.failures {
		if f.action != action {
			continue
		}
		if f.code == errThrottled.Code {
			return errThrottled
		}
		return refuse(f.code, "%s failed with %s", action, f.code)
	}
	return nil
}

// passStalls waits out the stalls on a call, and reports whether its client is still there.
func (c *Cloud) passStalls(r *http.Request, action string, moment Moment) bool {
	unlock := c.lock()
	stalls := slices.Clone(c.stalls)
	unlock()
	for _, s := range stalls {
		if s.action != action || s.moment != moment {
			continue
		}
		s.reach()
		select {
		case <-s.lifted:
		case <-r.Context().Done():
		}
		// The server notices a closed connection a moment after the fact, and a
		// caller may kill the client and lift the stall in one breath.
		notice, cancel := context.WithTimeout(r.Context(), 5*tick)
		<-notice.Done()
		cancel()
		if r.Context().Err() != nil {
			return false
		}
	}
	return true
}
