package bench

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// appsSize is a cluster of applications, each with a target group of its own.
type appsSize struct{ nodes, groups, rollouts int }

const (
	appReplicas = 10
	appsRest    = 2 * time.Minute
)

// appsCost is what one size took.
type appsCost struct {
	rest cost
	// cpu, calls and writes are those of the rollouts, and peak the most memory at any time, in MiB.
	cpu           time.Duration
	calls, writes int
	peak          float64
}

// apps measures a tenth of the size first, to compare with.
func (r *run) apps(ctx context.Context) error {
	small, err := r.appsAt(ctx, appsSize{50, 30, 5})
	if err != nil {
		return err
	}
	large, err := r.appsAt(ctx, appsSize{500, 300, 50})
	if err != nil {
		return err
	}
	for _, growth := range []struct {
		what         string
		small, large float64
	}{
		{"peak memory", small.peak, large.peak}, {"CPU at rest", small.rest.millicores, large.rest.millicores},
		{"CPU for the rollouts", small.cpu.Seconds(), large.cpu.Seconds()},
		{"load balancer calls for the rollouts", float64(small.calls), float64(large.calls)},
		{"API server writes for the rollouts", float64(small.writes), float64(large.writes)},
	} {
		r.atMost("At ten times the size: "+growth.what, growth.large/growth.small, 10, "times")
	}
	return nil
}

func (r *run) appsAt(ctx context.Context, size appsSize) (c appsCost, err error) {
	a, err := newApps(ctx, size)
	if err != nil {
		return c, err
	}
	defer a.Close()
	name := fmt.Sprintf("%d target groups, %d pods and %d nodes", size.groups, size.groups*appReplicas, size.nodes)
	r.say("Measuring " + name + ".")
	// The leader that has found the groups is not restarted, so that its peak counts too.
	if c.rest, err = a.rest(ctx, appsRest); err != nil {
		return c, err
	}
	r.atMost(name+", at rest: load balancer calls", c.rest.callsPerSecond, 1, "a second")
	r.note(name+", at rest", c.rest.String())
	r.say(fmt.Sprint("Those calls were: ", c.rest.actions))
	r.keepProfile(ctx, a.Stage, "heap", fmt.Sprint("heap-apps-", size.groups))
	err = r.manyRollouts(ctx, a, size, &c)
	r.atMost(name+": peak memory", c.peak, 150, "MiB")
	return c, errors.Join(err, a.Err())
}

func (r *run) manyRollouts(ctx context.Context, a *apps, size appsSize, c *appsCost) error {
	began, name := time.Now(), fmt.Sprint(size.rollouts, " rollouts at once: ")
	before, err := a.Offramp.Usage()
	if err = errors.Join(err, each(0, size.rollouts, func(i int) error { return a.restart(ctx, i) })); err != nil {
		return err
	}
	var profiling sync.WaitGroup
	defer profiling.Wait()
	profiling.Go(func() { r.keepProfile(ctx, a.Stage, "profile?seconds=45", fmt.Sprint("rollouts-", size.rollouts)) })
	departures, err := a.awaitDepartures(ctx, size.rollouts*appReplicas)
	took, calls := time.Since(began), a.Cloud.CallsSince(began)
	after, usageErr := a.Offramp.Usage()
	writes, writesErr := a.writesSince(began)
	within, gateErr := a.gateShareWithin(ctx, "0.025")
	if err = errors.Join(err, usageErr, writesErr, gateErr); err != nil {
		return err
	}
	c.cpu, c.calls, c.writes, c.peak = after.CPU-before.CPU, countCalls(calls, balancing), writes, after.PeakMiB
	count := func(such func(*v1alpha1.DepartureStatus) bool) float64 {
		return float64(len(slices.DeleteFunc(slices.Clone(departures), func(d v1alpha1.Departure) bool { return !such(&d.Status) })))
	}
	r.atMost(name+"throttled calls", float64(countCalls(calls, func(c cloud.Call) bool { return c.Throttled })), 0, "")
	r.atMost(name+"holds that reached their deadline", count(func(s *v1alpha1.DepartureStatus) bool {
		return s.Release != nil && s.Release.Reason == v1alpha1.ReasonDeadlineReached
	}), 0, "")
	r.atMost(name+"answers of the gate that took over 25 ms", 100*(1-within), 1, "%")
	r.say(gateTimes(ctx, a))
	r.note(name+"all old pods gone", fmt.Sprintf("%s, with %g of %d departures at risk, %d load balancer calls, %d writes and %s of CPU", short(took),
		count(func(s *v1alpha1.DepartureStatus) bool { return s.Verdict == v1alpha1.VerdictAtRisk }), len(departures), c.calls, c.writes, short(c.cpu)))
	return nil
}

var finishedPods = regexp.MustCompile(`(?m)^offramp_departures_finished_total{.*kind="Pod",outcome="(?:[^C].*)"} (.+)$`)

// awaitDepartures returns them all, once so many have finished without being cancelled.
func (a *apps) awaitDepartures(ctx context.Context, wanted int) ([]v1alpha1.Departure, error) {
	for began := time.Now(); ; {
		var done float64
		metrics, err := a.Offramp.Metrics(ctx)
		for _, sample := range finishedPods.FindAllStringSubmatch(metrics, -1) {
			n, _ := strconv.ParseFloat(sample[1], 64)
			done += n
		}
		if err == nil && int(done) < wanted && time.Since(began) > 15*time.Minute {
			err = fmt.Errorf("%g of %d departures have finished after 15 minutes", done, wanted)
		}
		if err != nil || int(done) >= wanted {
			var list v1alpha1.DepartureList
			err = errors.Join(err, a.Kube.List(ctx, &list))
			return list.Items, err
		}
		if err := sandbox.Sleep(ctx, 2*time.Second); err != nil {
			return nil, err
		}
	}
}

// gateShareWithin goes by offramp's own histogram, which has a bucket that ends at that many seconds.
func (a *apps) gateShareWithin(ctx context.Context, seconds string) (float64, error) {
	const histogram, gate = "offramp_webhook_duration_seconds", `webhook="gate/deletion"`
	within, withinErr := a.Offramp.Metric(ctx, fmt.Sprintf(`%s_bucket{%s,le=%q}`, histogram, gate, seconds))
	all, err := a.Offramp.Metric(ctx, fmt.Sprintf("%s_count{%s}", histogram, gate))
	if all == 0 {
		err = errors.Join(err, errors.New("the gate has not been asked"))
	}
	return within / all, errors.Join(withinErr, err)
}

var gateBucket = regexp.MustCompile(`(?m)^offramp_webhook_duration_seconds_bucket{webhook="gate/deletion",le="(.+)"} (.+)$`)

func gateTimes(ctx context.Context, a *apps) string {
	metrics, _ := a.Offramp.Metrics(ctx)
	var buckets []string
	for _, bucket := range gateBucket.FindAllStringSubmatch(metrics, -1) {
		buckets = append(buckets, bucket[1]+": "+bucket[2])
	}
	return "The gate's answers within so many seconds: " + strings.Join(buckets, "; ")
}
