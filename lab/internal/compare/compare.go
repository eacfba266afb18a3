// Package compare runs a scenario without and with offramp, side by side, and says where offramp made things worse.
package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const (
	lookInterval = 500 * time.Millisecond
	// patience is how long offramp has, beyond the calm, to draw level.
	patience = time.Minute
)

// Comparison is the outcome of both runs.
type Comparison struct {
	Scenario string `json:"scenario"`
	// OK is set if offramp was in no way Worse, and the machine has not Starved the lab.
	OK      bool     `json:"ok"`
	Worse   []string `json:"worse,omitempty"`
	Starved string   `json:"starved,omitempty"`
	None    Half     `json:"none"`
	Offramp Half     `json:"offramp"`
}

// Narrator is told what happens in each half.
type Narrator func(with stage.With, sentence string)

// starting lets one pair start at a time, since that takes the whole of a small machine.
var starting sync.Mutex

// Run returns an error if the comparison could not be made.
func Run(ctx context.Context, s scenario.Scenario, say Narrator) (Comparison, error) {
	if s.Has(scenario.TagReal) {
		return Comparison{}, errors.New("it needs offramp's pods, and a comparison has simulated nodes")
	}
	stages, err := start(ctx, s, say)
	for _, st := range stages {
		if st != nil {
			defer st.Close()
		}
	}
	if err != nil {
		return Comparison{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	offramp := &runner{taken: map[stepKey]signal{}}
	none := &runner{taken: map[stepKey]signal{}, peer: offramp}
	var beginning errgroup.Group
	for i, r := range []*runner{none, offramp} {
		beginning.Go(func() (err error) {
			r.Play, err = play.Begin(ctx, stages[i])
			return err
		})
	}
	if err := beginning.Wait(); err != nil {
		return Comparison{}, err
	}
	both := func(act func(r *runner)) {
		var acting sync.WaitGroup
		acting.Go(func() { act(none) })
		act(offramp)
		acting.Wait()
	}

	// The traffic of both begins and ends together, so that the half that takes longer is not also tried for longer.
	both(func(r *runner) { r.takeSteps(ctx) })
	err = cmp.Or(none.LiftFaults(), offramp.LiftFaults(), settle(ctx, none, offramp))
	both(func(r *runner) { r.StopTraffic() })
	if err == nil && len(worseState(none.state, offramp.state)) == 0 {
		// The cluster without offramp is looked at only to excuse what its owners leave behind by themselves.
		if offramp.closing = offramp.CheckEnd(ctx); offramp.closing != nil {
			none.closing = none.CheckEnd(ctx)
		}
	}
	c := Comparison{Scenario: s.Name, None: none.end(), Offramp: offramp.end()}
	if ctx.Err() != nil {
		return c, context.Cause(ctx)
	}
	if err = cmp.Or(none.Err(), offramp.ClusterErr(), err); err != nil {
		return c, fmt.Errorf("%w (the logs are in %s and %s)", err, none.KeepLogs(), offramp.KeepLogs())
	}
	c.Worse, c.Starved = judge(&s, c.None, c.Offramp), cmp.Or(c.Offramp.Starved, c.None.Starved)
	if c.OK = len(c.Worse) == 0 && c.Starved == ""; len(c.Worse) > 0 && c.Starved == "" {
		c.None.Logs, c.Offramp.Logs = none.KeepLogs(), offramp.KeepLogs()
	}
	return c, nil
}

// start returns the stage without offramp, and the one with it. Even after an error, any that is not nil must be closed.
func start(ctx context.Context, s scenario.Scenario, say Narrator) (stages [2]*stage.Stage, err error) {
	starting.Lock()
	defer starting.Unlock()
	var errs [2]error
	var both sync.WaitGroup
	for i, with := range []stage.With{stage.WithNone, stage.WithOfframp} {
		both.Go(func() {
			stages[i], errs[i] = stage.Start(ctx, s, stage.Options{With: with, Say: func(sentence string) { say(with, sentence) }})
		})
	}
	both.Wait()
	return stages, cmp.Or(errs[:]...)
}

// calm is the longest that a balancer takes to show a change: a cluster that is still for so long has come to rest.
func calm(s *scenario.Scenario) time.Duration {
	const kubeProxyAndReadiness = 2 * time.Second
	check := healthCheck(s)
	return *cmp.Or(s.Cloud.RegistrationLag, new(time.Second)) + check.Interval*time.Duration(max(check.Healthy, check.Unhealthy)) + kubeProxyAndReadiness
}

// settle returns once both clusters are at rest and offramp's is no worse, or time is up. It leaves the last state in each.
func settle(ctx context.Context, none, offramp *runner) error {
	offramp.Tell("Waiting for both clusters to come to rest.")
	rest := calm(&offramp.Scenario)
	changed, end := time.Now(), time.Now().Add(rest+patience)
	for {
		var errs []error
		for _, r := range []*runner{none, offramp} {
			state, err := r.State(ctx)
			if errs = append(errs, err); err != nil || !reflect.DeepEqual(state, r.state) {
				r.state, changed = state, time.Now()
			}
		}
		if time.Since(changed) >= rest && len(worseState(none.state, offramp.state)) == 0 || time.Now().After(end) {
			return errors.Join(errs...)
		}
		if err := sandbox.Sleep(ctx, lookInterval); err != nil {
			return err
		}
	}
}
