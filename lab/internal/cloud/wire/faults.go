package wire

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
	server  *Server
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
func (s *Server) Stall(action string, moment Moment) (*Stall, error) {
	if !knownAction(action) {
		return nil, fmt.Errorf("stall %q: no such action", action)
	}
	stall := &Stall{server: s, action: action, moment: moment, reached: make(chan struct{}), lifted: make(chan struct{})}
	stall.reach = sync.OnceFunc(func() { close(stall.reached) })
	stall.lift = sync.OnceFunc(func() { close(stall.lifted) })
	defer s.lock()()
	s.stalls = append(s.stalls, stall)
	return stall, nil
}

// Wait returns once a call has been held, or with an error when ctx ends first.
func (stall *Stall) Wait(ctx context.Context) error {
	select {
	case <-stall.reached:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("wait for a call of %s: %w", stall.action, ctx.Err())
	}
}

// Lift lets the held calls go on, and holds no more.
func (stall *Stall) Lift() {
	defer stall.server.lock()()
	stall.server.stalls = slices.DeleteFunc(stall.server.stalls, func(other *Stall) bool { return other == stall })
	stall.lift()
}

// Fail answers every call of a wire action with an error code, such as
// "Throttling" or "AccessDenied", until lift is called.
func (s *Server) Fail(action, code string) (lift func(), err error) {
	if !knownAction(action) {
		return nil, fmt.Errorf("fail %q: no such action", action)
	}
	f := &failure{action: action, code: code}
	defer s.lock()()
	s.failures = append(s.failures, f)
	return func() {
		defer s.lock()()
		s.failures = slices.DeleteFunc(s.failures, func(other *failure) bool { return other == f })
	}, nil
}

func (s *Server) injectedFailure(action string) *apiError {
	for _, f := range s.failures {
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
func (s *Server) passStalls(r *http.Request, action string, moment Moment) bool {
	unlock := s.lock()
	stalls := slices.Clone(s.stalls)
	unlock()
	for _, stall := range stalls {
		if stall.action != action || stall.moment != moment {
			continue
		}
		stall.reach()
		select {
		case <-stall.lifted:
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
