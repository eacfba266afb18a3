package compare

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

// Half is the outcome of one of the two runs. Its Problem is only what no step and no closing check found.
type Half struct {
	play.Result
	ByService map[string]traffic.Counts `json:"byService"`
	// Unsent has the requests that a new Service did not get before it served.
	Unsent   map[string]int `json:"unsent"`
	State    play.State     `json:"state"`
	Failures []Failure      `json:"failures,omitempty"`
	// Leftovers is what the closing checks found.
	Leftovers string `json:"leftovers,omitempty"`
}

// Failure is a step that failed.
type Failure struct {
	Line    int    `json:"line"`
	Step    string `json:"step"`
	Problem string `json:"problem"`
}

// runner plays one half.
type runner struct {
	*play.Play
	// peer is the half with offramp, and nil in that one.
	peer *runner

	took    time.Duration
	problem error
	state   play.State
	closing error

	mu       sync.Mutex
	failures []Failure
	// taken has a signal for each step, which is raised when the step has ended.
	taken map[stepKey]signal
}

type stepKey struct {
	line int
	text string
}

type signal struct {
	raised chan struct{}
	raise  func()
}

var errNotWithoutOfframp = errors.New("it did not come about without offramp")

func (r *runner) takeSteps(ctx context.Context) {
	r.Compare(r.take)
	r.took, r.problem = r.TakeSteps(ctx)
}

// take notes a step's failure and goes on, so that both halves meet the same events.
func (r *runner) take(ctx context.Context, step scenario.Step, act func(context.Context) error) error {
	if r.With != stage.WithOfframp && step.NeedsOfframp() {
		return nil
	}
	defer r.signalOf(step).raise()
	stepCtx := ctx
	if r.peer != nil && step.Expect != nil {
		// Waiting out what only offramp brings about would put the later steps off, and with them the end of an outage.
		var giveUp context.CancelCauseFunc
		stepCtx, giveUp = context.WithCancelCause(ctx)
		defer giveUp(nil)
		go func() {
			select {
			case <-stepCtx.Done():
			case <-r.peer.signalOf(step).raised:
				_ = sandbox.Sleep(stepCtx, calm(&r.Scenario)+step.For)
				giveUp(errNotWithoutOfframp)
			}
		}()
	}
	if err := act(stepCtx); err != nil && ctx.Err() == nil {
		r.Tell("Line %d failed: %s", step.Line, oneLine(err))
		r.mu.Lock()
		defer r.mu.Unlock()
		r.failures = append(r.failures, Failure{Line: step.Line, Step: step.String(), Problem: oneLine(err)})
	}
	return context.Cause(ctx)
}

func (r *runner) signalOf(step scenario.Step) signal {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := stepKey{step.Line, step.String()}
	s, known := r.taken[key]
	if !known {
		raised := make(chan struct{})
		s = signal{raised, sync.OnceFunc(func() { close(raised) })}
		r.taken[key] = s
	}
	return s
}

func (r *runner) end() Half {
	h := Half{Result: r.End(r.took, r.problem), ByService: r.Traffic.ByService(), Unsent: r.Traffic.Unsent(), State: r.state, Failures: r.failures, Leftovers: oneLine(r.closing)}
	h.OK = h.OK && len(h.Failures) == 0 && h.Leftovers == ""
	return h
}

func oneLine(err error) string {
	if err == nil {
		return ""
	}
	return strings.ReplaceAll(err.Error(), "\n", "; ")
}
