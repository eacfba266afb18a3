package witness

import (
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

const (
	// lastArrivals is how many are kept, for the gaps between them.
	lastArrivals = 8
	// lateNews is how long after a stop the agent may hear of it.
	lateNews = time.Minute
	// censusAhead is how long before a report is due the open connections are counted, so that there are two counts.
	censusAhead = 2 * censusInterval
)

// tally turns the readings of one watch into its report.
type tally struct {
	watch v1alpha1.Watch
	// report has all that does not depend on the stop.
	report   v1alpha1.Report
	counts   Counts
	arrivals []time.Time
	// attempts has the readings that found any, from a while before the stop.
	attempts   []attempts
	openAtStop *int32
}

// attempts are the new connections between two readings. Those that are not traffic may be health checks.
type attempts struct {
	at              time.Time
	opened, traffic int64
}

func newTally(watch v1alpha1.Watch, now time.Time) *tally {
	return &tally{watch: watch, report: v1alpha1.Report{TargetRef: watch.TargetRef, Since: *stamp(now)}}
}

func stamp(at time.Time) *metav1.MicroTime {
	return &metav1.MicroTime{Time: at.Truncate(time.Microsecond)}
}

func (t *tally) read(now time.Time, counts Counts) {
	latest, arrived := attempts{at: now, opened: counts.Opened - t.counts.Opened}, int64(0)
	if t.watch.CountsNew {
		latest.traffic = counts.Used - t.counts.Used
	}
	if arrived = latest.traffic; t.watch.CountsReuse {
		arrived += counts.Reused - t.counts.Reused
	}
	if t.counts = counts; arrived > 0 {
		t.report.Arrivals += arrived
		t.arrivals = append(t.arrivals[max(0, len(t.arrivals)+1-lastArrivals):], now)
	}
	if latest.opened > 0 || latest.traffic > 0 {
		t.attempts = append(t.attempts, latest)
	}
	if t.watch.StoppedAt == nil {
		forgotten := now.Add(-lateNews - t.lookBack())
		t.attempts = slices.DeleteFunc(t.attempts, func(a attempts) bool { return a.at.Before(forgotten) })
	}
}

func (t *tally) checkInterval() time.Duration {
	return time.Duration(max(t.watch.CheckSeconds, 1)) * time.Second
}

func (t *tally) lookBack() time.Duration { return 2 * t.checkInterval() }

// dueAt is zero if no report is asked for.
func (t *tally) dueAt() time.Time {
	if t.watch.Due == nil {
		return time.Time{}
	}
	if first := t.report.Since.Add(v1alpha1.ShortestSilence); first.After(t.watch.Due.Time) {
		return first
	}
	return t.watch.Due.Time
}

// wantsCensus keeps the costly count to the times at which it can matter.
func (t *tally) wantsCensus(now time.Time) bool {
	if t.watch.StoppedAt != nil {
		return t.openAtStop == nil
	}
	return t.report.CountedAt == nil || t.watch.Due != nil && !now.Before(t.watch.Due.Add(-censusAhead))
}

func (t *tally) count(now time.Time, census Census) {
	r := &t.report
	if r.CountedAt == nil {
		r.Sighted = census.Tracked > 0
	}
	if r.Open, r.CountedAt, r.EmptyCounts = census.Open, stamp(now), min(r.EmptyCounts+1, 2); census.Open > 0 {
		r.EmptyCounts = 0
	}
	t.follow(t.watch)
}

// follow takes the leader's latest word. A count from just before the stop is better than one after it,
// by when the pod has begun to close its connections.
func (t *tally) follow(watch v1alpha1.Watch) {
	switch t.watch = watch; {
	case watch.StoppedAt == nil:
		t.openAtStop = nil
	case t.openAtStop == nil && t.report.CountedAt != nil && watch.StoppedAt.Sub(t.report.CountedAt.Time) < censusAhead:
		t.openAtStop = new(t.report.Open)
	}
}

func (t *tally) current() v1alpha1.Report {
	r, arrivals := t.report, t.arrivals
	if t.watch.StoppedAt != nil {
		known, unanswered, at := t.afterStop()
		r.OpenAtStop = t.openAtStop
		r.ArrivedAfterStop = new(int32(min(known+unanswered, math.MaxInt32))) //nolint:gosec // it is bounded
		r.Arrivals += unanswered
		arrivals = slices.SortedFunc(slices.Values(slices.Concat(arrivals, at)), time.Time.Compare)
		arrivals = arrivals[max(0, len(arrivals)-lastArrivals):]
	}
	for i, at := range arrivals {
		if r.LastTrafficAt = stamp(at); i > 0 {
			pause := min(at.Sub(arrivals[i-1]), time.Hour)
			r.PauseMillis = max(r.PauseMillis, int32(pause.Milliseconds())) //nolint:gosec // an hour fits
		}
	}
	return r
}

// afterStop counts the connections since the stop. One that nothing answers sends no data, and so looks like a health
// check. It counts only beyond the checks that are to be expected: those of the watch, or twice as many as came
// before the stop.
func (t *tally) afterStop() (known, unanswered int64, at []time.Time) {
	stopped := t.watch.StoppedAt.Time
	var before int64
	for _, a := range t.attempts {
		if !a.at.After(stopped) && stopped.Sub(a.at) < t.lookBack() {
			before += a.opened - a.traffic
		}
	}
	expected := max(int64(t.watch.Checks), before)
	checks := rate.NewLimiter(rate.Limit(float64(expected)/t.checkInterval().Seconds()), int(expected)+int(t.watch.Checks))
	for _, a := range t.attempts {
		if !a.at.After(stopped) {
			continue
		}
		others := max(0, a.opened-a.traffic)
		excused := min(others, int64(checks.TokensAt(a.at)))
		checks.AllowN(a.at, int(excused))
		if known, unanswered = known+a.traffic, unanswered+others-excused; others > excused {
			at = append(at, a.at)
		}
	}
	return known, unanswered, at
}
