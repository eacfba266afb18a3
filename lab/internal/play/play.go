// Package play runs a scenario's steps on a stage, under traffic, and judges the outcome.
package play

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/removers"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
	"github.com/offramp-dev/offramp/lab/internal/starvation"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

const (
	// leastSent makes "none dropped" mean something.
	leastSent = 1000
	// leadIn lets kept-alive connections open before the first step.
	leadIn = time.Second
	// patience bounds a step that sets no limit of its own, and each closing check.
	patience = 2 * time.Minute
)

// Result is the outcome of one run.
type Result struct {
	Scenario string     `json:"scenario"`
	With     stage.With `json:"with"`
	traffic.Counts
	// Seconds is the time that the steps took.
	Seconds  float64 `json:"seconds"`
	AWSCalls int     `json:"awsCalls"`
	// RolloutSeconds has, for each rollout step, the time until kubectl rollout status returned.
	RolloutSeconds []float64 `json:"rolloutSeconds,omitempty"`
	*Release
	// Preview is there under the tag preview.
	Preview *Previewed `json:"preview,omitempty"`
	// OK is set if no request was dropped, unless the scenario is tagged so, and there is neither Harm nor a Problem.
	OK bool `json:"ok"`
	// Harm is what was lost besides requests.
	Harm string `json:"harm,omitempty"`
	// FewestReady is the least number of the pods that the scenario counts.
	FewestReady *int `json:"fewestReady,omitempty"`
	// Problem is the first step or check that failed.
	Problem string `json:"problem,omitempty"`
	// HeldUp is the most seconds that the lab lost to the machine in a short while.
	HeldUp float64 `json:"heldUp"`
	// Starved is set if that was enough to drop requests. The run then shows nothing against offramp.
	Starved string `json:"starved,omitempty"`
	// Logs is where the logs of a run that went wrong are kept.
	Logs string `json:"logs,omitempty"`
}

// Hurt reports whether a run came to its end, and lost something.
func (r Result) Hurt() bool { return r.Problem == "" && (r.Dropped > 0 || r.Harm != "") }

// Play is one run in progress.
type Play struct {
	*stage.Stage
	Traffic *traffic.Traffic

	neighbours     removers.Neighbours
	trafficStopped bool
	stalls         map[string]*cloud.Stall
	record         *record
	meter          *starvation.Meter
	// referee is nil outside a comparison.
	referee    Referee
	leaderNode string
	firstDrain atomic.Pointer[completedDrain]
	previewed  atomic.Pointer[Previewed]
	rolloutsMu sync.Mutex
	rollouts   []float64
	// shifted is the zone of the zonal shift, if there is one.
	shifted string
	// failedOpenBefore is the count from the lab's own start.
	failedOpenBefore int
	// These belong to watchForHarm.
	fewestReady *int
	podsStarted atomic.Bool
	launchHarm  error

	// background starts work that goes on beside the steps. endBackground ends all of it, and returns the first failure.
	background    func(work func(context.Context) error)
	endBackground func() error
}

// Begin starts the traffic, and the record of what happens to departures.
func Begin(ctx context.Context, st *stage.Stage) (*Play, error) {
	neighbours, err := removers.Start(ctx, st)
	if err != nil {
		return nil, err
	}
	r, err := startRecord(ctx, st)
	if err != nil {
		return nil, err
	}
	failedOpen, err := st.FailedOpen(ctx)
	if err != nil {
		return nil, err
	}
	p := &Play{Stage: st, neighbours: neighbours, Traffic: st.StartTraffic(ctx), stalls: map[string]*cloud.Stall{}, record: r, meter: starvation.Start(ctx), failedOpenBefore: failedOpen}
	var running errgroup.Group
	ctx, cancel := context.WithCancel(ctx)
	p.background = func(work func(context.Context) error) { running.Go(func() error { return work(ctx) }) }
	p.endBackground = func() error {
		cancel()
		return running.Wait()
	}
	return p, nil
}

// Referee decides whether a step is taken, by calling act, and what its failure means.
type Referee func(ctx context.Context, step scenario.Step, act func(context.Context) error) error

// Compare makes the run one half of a comparison, whose steps go through the referee.
func (p *Play) Compare(referee Referee) { p.referee = referee }

// TakeSteps takes the scenario's, and watches for what must always hold.
func (p *Play) TakeSteps(ctx context.Context) (time.Duration, error) {
	err := sandbox.Sleep(ctx, leadIn)
	began := time.Now()
	if least := p.Scenario.Always.Serving; least > 0 && p.judgesOfframp() {
		p.background(func(ctx context.Context) error { return p.keepServing(ctx, least) })
	}
	p.background(p.watchForHarm)
	if p.Scenario.Group.Drainer && !p.HasCRDs() {
		p.background(removers.Removers{Stage: p.Stage}.DrainOnHook)
	}
	if err == nil {
		err = p.Steps(ctx, p.Scenario.Steps)
	}
	took := time.Since(began)
	return took, errors.Join(err, p.endBackground())
}

// StopTraffic waits for the requests under way.
func (p *Play) StopTraffic() {
	p.trafficStopped = true
	p.Traffic.Stop()
}

// Run takes every step, makes the closing checks and stops the traffic. Its only error is an interruption.
func (p *Play) Run(ctx context.Context) (Result, error) {
	took, err := p.TakeSteps(ctx)
	if err == nil {
		err = p.CheckEnd(ctx)
	}
	result := p.End(took, err)
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	if result.Problem != "" || !result.OK && p.With == stage.WithOfframp {
		result.Logs = p.KeepLogs()
	}
	return result, nil
}

// Starved says so if the machine has starved the lab since Begin.
func (p *Play) Starved() error { return starvation.Judge(p.meter.Worst(time.Now())) }

// End stops the traffic and sums up.
func (p *Play) End(took time.Duration, problem error) Result {
	p.Traffic.Stop()
	result := Result{
		Scenario: p.Scenario.Name, With: p.With, Counts: p.Traffic.Counts(),
		Seconds: math.Round(took.Seconds()*10) / 10, AWSCalls: p.Cloud.Calls(), RolloutSeconds: p.rollouts, FewestReady: p.fewestReady, Release: p.release(),
	}
	heldUp := p.meter.Worst(time.Now())
	result.HeldUp = heldUp.Round(10 * time.Millisecond).Seconds()
	if err := starvation.Judge(heldUp); err != nil {
		result.Starved = err.Error()
	}
	result.Preview = p.previewed.Load()
	problem = errors.Join(problem, result.Preview.judge(p.record.departures(), p.Traffic.Drops()))
	if problem = errors.Join(problem, p.record.judge(p.Traffic.Drops()), p.Err()); problem != nil {
		result.Problem = strings.ReplaceAll(problem.Error(), "\n", "; ")
	}
	if harm := p.harm(); harm != nil {
		result.Harm = strings.ReplaceAll(harm.Error(), "\n", "; ")
	}
	result.OK = problem == nil && (result.Dropped == 0 || p.Scenario.Has(scenario.TagDrops)) && result.Harm == ""
	return result
}

// CheckEnd looks for leftovers twice. An uncordon makes the cloud controller
// register every node, which would hide a missing one from the first look.
func (p *Play) CheckEnd(ctx context.Context) error {
	if err := p.LiftFaults(); err != nil {
		return err
	}
	p.Tell("Checking that nothing is left behind.")
	if err := sandbox.Eventually(ctx, p.Scenario.Patience(patience), p.Leftovers); err != nil {
		return fmt.Errorf("at the end: %w", err)
	}
	// An NLB under Local drops requests whenever an empty node is uncordoned, and this uncordon is no step of the scenario.
	if i := p.Scenario.Ingress; i != nil && i.Policy == scenario.Local && (i.Balancer == scenario.NLB || i.Internal == scenario.NLB) {
		if err := p.sendEnough(ctx); err != nil {
			return err
		}
		if s, err := p.look(ctx); err != nil || slices.ContainsFunc(s.nodes, func(node corev1.Node) bool { return node.Spec.Unschedulable }) {
			p.StopTraffic()
		}
	}
	if err := p.uncordonAll(ctx); err != nil {
		return err
	}
	if err := sandbox.Eventually(ctx, p.Scenario.Patience(patience), p.Leftovers); err != nil {
		return fmt.Errorf("with every node uncordoned: %w", err)
	}
	return p.sendEnough(ctx)
}

func (p *Play) sendEnough(ctx context.Context) error {
	if p.trafficStopped || len(p.Traffic.ByService()) == 0 {
		return nil
	}
	return sandbox.Eventually(ctx, patience, func(context.Context) error {
		if sent := p.Traffic.Counts().Sent; sent < leastSent {
			return fmt.Errorf("only %d requests were sent", sent)
		}
		return nil
	})
}

// judgesOfframp reports whether expectations of offramp's own objects apply.
// Without offramp a guard scenario must fail on them, and any other on its drops.
// In a comparison they would only hold that half up.
func (p *Play) judgesOfframp() bool {
	return p.With == stage.WithOfframp || p.Scenario.Has(scenario.TagGuard) && p.referee == nil
}
