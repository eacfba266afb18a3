package webhook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
)

const (
	// errandLimit is how long a request can be refused for a hold that cannot be recorded.
	errandLimit = time.Minute
	retryPause  = time.Second
	// keepOutcome outlasts the pause between two tries of any remover that has a fixed one.
	keepOutcome = 30 * time.Second
	// forgetErrand outlasts a workload controller's longest back-off.
	forgetErrand = 30 * time.Minute
	maxErrands   = 4096
	// restAfterRefusal keeps a controller that asks many times a second from costing as many calls.
	restAfterRefusal = 2 * time.Second
)

// errPending means that an errand has no outcome yet.
var errPending = errors.New("the API server has not answered yet")

// errands make a request's API calls beside it, so that a slow call outlives the request and the
// next one finds its outcome.
type errands struct {
	mu    sync.Mutex
	byKey map[string]*errand
	// refused has when each errand of the last moments ended with a refusal.
	refused map[string]time.Time
}

type errand struct {
	// first is when the earliest errand began whose outcome nobody took.
	first, began time.Time
	done         chan struct{}

	// These are set before done is closed.
	ended  time.Time
	answer gate.Answer
	err    error
}

type task func(context.Context) (gate.Answer, error)

// await starts the task, unless one with that key is under way or has left an outcome.
// It waits until that is as old as patience.
func (e *errands) await(ctx context.Context, key string, patience time.Duration, do task) (gate.Answer, error) {
	job, err := e.join(ctx, key, do)
	if err != nil {
		return gate.Answer{}, err
	}
	select {
	case <-job.done:
	case <-ctx.Done():
	case <-time.After(time.Until(job.began.Add(patience))):
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if job.ended.IsZero() {
		return gate.Answer{}, errPending
	}
	if e.byKey[key] == job {
		delete(e.byKey, key)
	}
	return job.answer, job.err
}

func (e *errands) join(ctx context.Context, key string, do task) (*errand, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	job := &errand{first: now, began: now, done: make(chan struct{})}
	if earlier := e.byKey[key]; earlier != nil {
		// An outcome lasts longer each time that it is missed, or a remover that backs off would never meet one.
		if earlier.ended.IsZero() || now.Sub(earlier.ended) <= max(keepOutcome, earlier.ended.Sub(earlier.first)) {
			return earlier, nil
		}
		job.first = earlier.first
	}
	maps.DeleteFunc(e.byKey, func(_ string, old *errand) bool { return now.Sub(old.began) > forgetErrand })
	if len(e.byKey) >= maxErrands {
		return nil, fmt.Errorf("%d requests are already waiting for the API server", maxErrands)
	}
	if e.byKey == nil {
		e.byKey, e.refused = map[string]*errand{}, map[string]time.Time{}
	}
	e.byKey[key] = job
	go e.run(context.WithoutCancel(ctx), key, job, do)
	return job, nil
}

func (e *errands) run(ctx context.Context, key string, job *errand, do task) {
	answer, err := persist(ctx, do)
	e.mu.Lock()
	defer e.mu.Unlock()
	job.ended, job.answer, job.err = time.Now(), answer, err
	close(job.done)
	// A refusal goes stale, and so does what a departure said. The next request works those out anew.
	if err == nil && (!answer.Open || answer.Departure != "") && e.byKey[key] == job {
		delete(e.byKey, key)
	}
	if err == nil && !answer.Open {
		maps.DeleteFunc(e.refused, func(_ string, at time.Time) bool { return job.ended.Sub(at) >= restAfterRefusal })
		e.refused[key] = job.ended
	}
}

// lately reports whether an errand has only just ended with a refusal.
func (e *errands) lately(key string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return time.Since(e.refused[key]) < restAfterRefusal
}

// persist tries again after a passing fault, until errandLimit.
func persist(ctx context.Context, do task) (answer gate.Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, errandLimit)
	defer cancel()
	// No server stands above this goroutine, to keep one request from ending the process.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("panic serving a request: %v", fault)
		}
	}()
	for {
		if answer, err = do(ctx); err == nil || placeholder.Refused(err) {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return answer, err
		case <-time.After(retryPause):
		}
	}
}
