// Package bench measures offramp's speed and cost in the lab. docs/limits.md has the method.
package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// Row is one figure. A row with no target is there for comparison, and counts as met.
type Row struct {
	Measure string `json:"measure"`
	Value   string `json:"value"`
	Target  string `json:"target"`
	Met     bool   `json:"met"`
}

// Part is the measures that share a lab.
type Part struct {
	Name string
	run  func(*run, context.Context) error
}

// Parts are in the order in which they run.
var Parts = []Part{
	{"reaction", (*run).reaction}, {"failover", (*run).failover}, {"waits", (*run).waits}, {"witness", (*run).witness}, {"agent", (*run).agent},
	{"preview", (*run).previews}, {"preview-speed", (*run).previewSpeed},
	{"rollout", (*run).rollout}, {"apps", (*run).apps}, {"scale", (*run).scale}, {"memory", (*run).memory},
}

type run struct {
	say func(string)
	// profiles is a folder for them, or empty.
	profiles string
	mu       sync.Mutex
	rows     []Row
}

// Run returns the rows so far beside any error.
func (p Part) Run(ctx context.Context, say func(string), profiles string) ([]Row, error) {
	r := &run{say: say, profiles: profiles}
	if err := p.run(r, ctx); err != nil {
		return r.rows, fmt.Errorf("%s: %w", p.Name, err)
	}
	return r.rows, nil
}

func (r *run) add(row Row) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if row.Met {
		r.say(row.Measure + ": " + row.Value)
	} else {
		r.say(row.Measure + ": " + row.Value + ", which misses " + row.Target)
	}
	r.rows = append(r.rows, row)
}

func (r *run) keepProfile(ctx context.Context, st *stage.Stage, profile, file string) {
	if r.profiles == "" {
		return
	}
	data, err := st.Offramp.Profile(ctx, profile)
	if err = errors.Join(err, os.MkdirAll(r.profiles, 0o750), os.WriteFile(filepath.Join(r.profiles, file+".pprof"), []byte(data), 0o600)); err != nil {
		r.say(fmt.Sprintf("Cannot keep a profile: %v.", err))
	}
}

func (r *run) note(measure, value string) { r.add(Row{Measure: measure, Value: value, Met: true}) }

func (r *run) within(measure string, took, target time.Duration) {
	r.add(Row{measure, short(took), short(target), took <= target})
}

func (r *run) atMost(measure string, value, target float64, unit string) {
	r.add(Row{measure, strings.TrimSpace(fmt.Sprintf("%.3g %s", value, unit)), strings.TrimSpace(fmt.Sprintf("%g %s", target, unit)), value <= target})
}

func short(d time.Duration) string {
	if d.Abs() < time.Second {
		return fmt.Sprintf("%.3g ms", float64(d)/float64(time.Millisecond))
	}
	return fmt.Sprintf("%.3g s", d.Seconds())
}

// percentile is by the nearest rank, so with few samples a high one is the slowest.
func percentile(samples []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(samples))[(len(samples)*p+99)/100-1]
}

// start has offramp's and AWS's defaults wherever the scenario's text does not say otherwise.
func start(ctx context.Context, text string, options stage.Options) (*stage.Stage, error) {
	s, err := scenario.Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	s.Name, s.RealTime, options.Say = "bench", true, func(string) {}
	return stage.Start(ctx, s, options)
}

func countCalls(calls []cloud.Call, counts func(cloud.Call) bool) int {
	return len(slices.DeleteFunc(slices.Clone(calls), func(c cloud.Call) bool { return !counts(c) }))
}

func balancing(c cloud.Call) bool { return c.Balancing }

func deregistration(c cloud.Call) bool { return strings.HasPrefix(c.Action, "Deregister") }

// firstDeregistration waits for one.
func firstDeregistration(ctx context.Context, st *stage.Stage, since time.Time) (took time.Duration, err error) {
	err = sandbox.Eventually(ctx, time.Minute, func(context.Context) error {
		calls := st.Cloud.CallsSince(since)
		i := slices.IndexFunc(calls, deregistration)
		if i < 0 {
			return errors.New("no deregistration has come")
		}
		took = calls[i].At.Sub(since)
		return nil
	})
	return took, err
}
