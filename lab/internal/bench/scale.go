package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const (
	// wholeCycle is the interval of discovery and of the doctor.
	wholeCycle = 5 * time.Minute
	// These are the intervals of the reads at rest, with 100 targets and with 1,000.
	smallRound, largeRound = 30 * time.Second, 100 * time.Second
	leaving                = 100
	// The default call budget.
	callsPerSecond, callBurst = 4, 20
)

// scale grows one cluster, and starts offramp anew at each size.
func (r *run) scale(ctx context.Context) error {
	f, err := newFleet(ctx, 1, 100, 20)
	if err != nil {
		return err
	}
	defer f.Close()
	// A new leader would take a second look at Services that are this young.
	if err := f.awaitRest(ctx); err != nil {
		return err
	}
	small, err := f.idle(ctx, smallRound)
	if err != nil {
		return err
	}
	r.note("Idle at 100 nodes and 20 balancers", small.String())
	if err := f.growNodes(ctx, 1000); err != nil {
		return err
	}
	bare, err := f.idle(ctx, wholeCycle)
	if err != nil {
		return err
	}
	r.atMost("Idle at 1,000 nodes and 20 balancers: load balancer calls", bare.callsPerSecond, 1, "a second")
	r.atMost("Idle at 1,000 nodes: stored writes but the lease", float64(bare.writes), 0, "")
	r.atMost("Idle at 1,000 nodes: CPU", bare.millicores, 20, "millicores")
	r.note("Resident memory at 1,000 nodes and no pods", fmt.Sprintf("%.3g MiB, at most %.3g", bare.resident, bare.peak))
	r.keepProfile(ctx, f.Stage, fmt.Sprint("profile?seconds=", largeRound.Seconds()), "rest")
	return errors.Join(r.massDeparture(ctx, f), f.Err())
}

type cost struct {
	callsPerSecond, millicores float64
	writes                     int
	// actions counts the load balancer calls of each kind.
	actions map[string]int
	// resident and peak are in MiB.
	resident, peak float64
}

func (c cost) String() string {
	return fmt.Sprintf("%.2g calls a second, %d writes, %.2g millicores, %.3g MiB", c.callsPerSecond, c.writes, c.millicores, c.resident)
}

func (f *fleet) idle(ctx context.Context, period time.Duration) (c cost, err error) {
	if err := errors.Join(f.Offramp.StopLeader(ctx), f.Offramp.Restart(ctx), f.awaitRest(ctx)); err != nil {
		return c, err
	}
	return f.rest(ctx, period)
}

func (f *fleet) rest(ctx context.Context, period time.Duration) (c cost, err error) {
	began := time.Now()
	before, beforeErr := f.Offramp.Usage()
	sleepErr := sandbox.Sleep(ctx, period)
	after, afterErr := f.Offramp.Usage()
	c.writes, err = f.writesSince(began)
	c.callsPerSecond = float64(countCalls(f.Cloud.CallsSince(began), balancing)) / period.Seconds()
	c.actions = map[string]int{}
	for _, call := range f.Cloud.CallsSince(began) {
		if call.Balancing {
			c.actions[call.Action]++
		}
	}
	c.millicores, c.resident, c.peak = 1000*(after.CPU-before.CPU).Seconds()/period.Seconds(), after.ResidentMiB, after.PeakMiB
	return c, errors.Join(beforeErr, sleepErr, afterErr, err)
}

// writesSince leaves out those of the lease.
func (f *fleet) writesSince(since time.Time) (count int, err error) {
	writes, err := f.Writes()
	for _, write := range writes {
		if write.At.After(since) && write.Resource != "leases" {
			count++
		}
	}
	return count, err
}

// massDeparture scales the first nodes in, so that each has a lifecycle hook to be kept alive. The clock starts at the scale-in.
func (r *run) massDeparture(ctx context.Context, f *fleet) error {
	ids, began := f.ids[:leaving], time.Now()
	var profiling sync.WaitGroup
	defer profiling.Wait()
	profiling.Go(func() { r.keepProfile(ctx, f.Stage, "profile?seconds=30", "mass-departure") })
	before, err := f.Offramp.Usage()
	for _, id := range ids {
		err = errors.Join(err, f.Group.ScaleIn(id))
	}
	for left := leaving; err == nil && left > 0; {
		if left = len(slices.DeleteFunc(slices.Clone(ids), f.Cloud.Terminated)); time.Since(began) > 10*time.Minute {
			return fmt.Errorf("%d instances are still there after 10 minutes", left)
		}
		err = sandbox.Sleep(ctx, time.Second)
	}
	after, usageErr := f.Offramp.Usage()
	if err = errors.Join(err, usageErr); err != nil {
		return err
	}
	calls, took, name := f.Cloud.CallsSince(began), time.Since(began), "100 of 1,000 nodes leaving 20 balancers: "
	if left := f.CountEvents(" deregistered from "); left != leaving*len(f.balancers) {
		r.add(Row{name + "targets deregistered", fmt.Sprint(left), fmt.Sprint(leaving * len(f.balancers)), false})
	}
	r.within(name+"all deregistered", f.LastEvent(" deregistered from ").Sub(began), 30*time.Second)
	r.atMost(name+"calls over the budget", float64(overBudget(calls)), 0, "")
	r.atMost(name+"throttled calls", float64(countCalls(calls, func(c cloud.Call) bool { return c.Throttled })), 0, "")
	r.atMost(name+"hooks that timed out", float64(f.CountEvents(" timed out for ")), 0, "")
	r.note(name+"all terminated", fmt.Sprintf("%s, with %d load balancer calls, %s of CPU and at most %.3g MiB", short(took), countCalls(calls, balancing), short(after.CPU-before.CPU), after.PeakMiB))
	return nil
}

// overBudget allows a second's worth for calls that were paid for apart and arrived together.
func overBudget(calls []cloud.Call) (over int) {
	budget := rate.NewLimiter(callsPerSecond, callBurst+callsPerSecond)
	return countCalls(calls, func(c cloud.Call) bool { return c.Balancing && !budget.AllowN(c.At, 1) })
}

// memory starts offramp anew at each size, since its peak comes as its caches fill.
func (r *run) memory(ctx context.Context) error {
	f, err := newFleet(ctx, 1, 1000, 20)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.growPods(ctx, 30_000); err != nil {
		return err
	}
	for _, size := range []struct {
		name   string
		nodes  int
		target float64
	}{{"1,000", 1000, 80}, {"5,000", 5000, 150}} {
		if err := f.growNodes(ctx, size.nodes); err != nil {
			return err
		}
		c, err := f.idle(ctx, largeRound)
		if err != nil {
			return err
		}
		r.keepProfile(ctx, f.Stage, "heap", fmt.Sprint("heap-", size.nodes))
		r.atMost("Peak memory at "+size.name+" nodes and 30,000 pods", c.peak, size.target, "MiB")
		r.note("Idle at "+size.name+" nodes and 30,000 pods", c.String())
	}
	return f.Err()
}
