package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// trial is one run of some steps under traffic.
type trial struct {
	took           time.Duration
	dropped, calls int
	release        *play.Release
}

// starting lets one lab start at a time, so that it starves no other.
var starting sync.Mutex

// try times all the steps but the last, which waits for any damage to show.
func try(ctx context.Context, text string, options stage.Options, before time.Duration) (t trial, err error) {
	starting.Lock()
	st, err := start(ctx, text, options)
	starting.Unlock()
	if err != nil {
		return t, err
	}
	defer st.Close()
	p, err := play.Begin(ctx, st)
	if err == nil {
		err = sandbox.Sleep(ctx, before)
	}
	if err != nil {
		return t, err
	}
	steps, began := st.Scenario.Steps, time.Now()
	err = p.Steps(ctx, steps[:len(steps)-1])
	t.took, t.calls = time.Since(began), countCalls(st.Cloud.CallsSince(began), balancing)
	if err == nil {
		err = p.Steps(ctx, steps[len(steps)-1:])
	}
	result := p.End(t.took, err)
	if t.dropped, t.release = result.Dropped, result.Release; result.Problem != "" {
		return t, fmt.Errorf("with %s: %s", options.With, result.Problem)
	}
	return t, nil
}

// withOfframp fails on a drop: a time means nothing then.
func withOfframp(ctx context.Context, text string, before time.Duration) (trial, error) {
	t, err := try(ctx, text, stage.Options{With: stage.WithOfframp}, before)
	if err == nil && t.dropped > 0 {
		err = fmt.Errorf("offramp dropped %d requests in %s", t.dropped, text)
	}
	return t, err
}

// shortestSleep bisects whole seconds, with one run for each. found is false if even the longest drops.
func shortestSleep(ctx context.Context, text string, longest int) (seconds int, best trial, found bool, err error) {
	for low, high := 1, longest; low <= high; {
		middle := (low + high) / 2
		t, err := try(ctx, text, stage.Options{With: stage.WithSleep, Sleep: time.Duration(middle) * time.Second}, 2*time.Second)
		switch {
		case err != nil:
			return 0, best, false, err
		case t.dropped > 0:
			low = middle + 1
		default:
			seconds, best, found, high = middle, t, true, middle-1
		}
	}
	return seconds, best, found, nil
}

// secondLook is the time after which discovery leaves a new balancer alone.
const secondLook = 17 * time.Second

// classicDrain has short connections: no fixed wait saves a kept-alive one through the node, and offramp waits the whole 300 s for it.
const classicDrain = `
ingress: {balancer: clb, policy: Cluster, replicas: 2, connectionDraining: 300s}
cloud: {foreign: %d}
traffic: {slow: 1s, noKeepAlive: true}
offramp: {settings: {settle: {clb: 1s}}}
steps: [{drain: node-3}, {terminate: node-3}, {wait: 3s}]`

const emptyLocalDrain = `
ingress: {balancer: nlb, policy: Local, replicas: 2}
offramp: {settings: {settle: {nlb: 3s}, aws: {idleInterval: 5s}}}
steps: [{drain: node-3}, {terminate: node-3}, {wait: 3s}]`

// waits runs its labs side by side, since they mostly wait.
func (r *run) waits(ctx context.Context) error {
	var both errgroup.Group
	both.Go(func() error { return r.drains(ctx) })
	both.Go(func() error { return r.rollouts(ctx) })
	return both.Wait()
}

func (r *run) drains(ctx context.Context) error {
	var ours, crowded, fixed, empty, stock trial
	var sleep int
	var found bool
	var all errgroup.Group
	all.Go(func() (err error) {
		sleep, fixed, found, err = shortestSleep(ctx, fmt.Sprintf(classicDrain, 3), 7)
		return err
	})
	all.Go(func() error {
		var errs [2]error
		ours, errs[0] = withOfframp(ctx, fmt.Sprintf(classicDrain, 3), secondLook)
		crowded, errs[1] = withOfframp(ctx, fmt.Sprintf(classicDrain, 500), secondLook)
		return errors.Join(errs[:]...)
	})
	if err := all.Wait(); err != nil || !found {
		return cmp.Or(err, errors.New("every fixed wait dropped requests"))
	}
	var errs [2]error
	empty, errs[0] = withOfframp(ctx, emptyLocalDrain, secondLook)
	stock, errs[1] = try(ctx, emptyLocalDrain, stage.Options{With: stage.WithNone}, time.Second)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	r.within("Classic drain, over the shortest fixed wait that drops nothing", ours.took-fixed.took, 3*time.Second)
	r.note("Classic drain: offramp, the shortest fixed wait, a wait of 300 s",
		fmt.Sprintf("%s, %s, %s", short(ours.took), short(fixed.took), short(fixed.took+time.Duration(300-sleep)*time.Second)))
	r.atMost("Load balancer calls for that drain", float64(ours.calls), 6, "")
	r.atMost("The same with 500 foreign target groups", float64(crowded.calls), 6, "")
	r.within("Drain of a Local node with no ingress pod, over no offramp", empty.took-stock.took, time.Second)
	return nil
}

// rollout has the lab's short times, with each settle a second above the stand-in's lag.
const rollout = `
nodes: 4
ingress: {replicas: 2, %s}
offramp: {settings: {settle: {clb: 2s, nlb: 3s}, warmUp: 1s, stopHook: {kubeProxyLag: 2s}, aws: {pollInterval: 500ms}}}
steps: [{rollout: ingress}, {expect: {ingressPods: 2}}, {wait: 4s}]`

func (r *run) rollouts(ctx context.Context) error {
	var all errgroup.Group
	for _, shape := range []struct {
		name, ingress string
		judged        bool
	}{
		{"CLB with Local", "balancer: clb, policy: Local", true}, {"NLB with ip targets", "balancer: nlb, targets: ip", true}, {"NLB with Local", "balancer: nlb, policy: Local", false},
	} {
		all.Go(func() error {
			const longest = 15
			text := fmt.Sprintf(rollout, shape.ingress)
			ours, err := withOfframp(ctx, text, 2*time.Second)
			sleep, fixed, found, sleepErr := shortestSleep(ctx, text, longest)
			if err = errors.Join(err, sleepErr); err != nil {
				return err
			}
			row := Row{Measure: "Rollout against the shortest drop-free sleep, " + shape.name, Value: fmt.Sprintf("%s; every sleep up to %d s drops", short(ours.took), longest), Met: true}
			if ratio := ours.took.Seconds() / fixed.took.Seconds(); found {
				row.Value, row.Met = fmt.Sprintf("%.2f times: %s against %s, with sleeps of %d s", ratio, short(ours.took), short(fixed.took), sleep), !shape.judged || ratio <= 1.2
			}
			if shape.judged {
				row.Target = "1.2 times"
			}
			r.add(row)
			return nil
		})
	}
	return all.Wait()
}
