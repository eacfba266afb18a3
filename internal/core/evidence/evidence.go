// Package evidence says what follows from the reports of a witness: the agent on a departing target's node.
//
// This file has every rule by which evidence changes a hold:
//
//   - Evidence can make quiet later. Silence never makes it earlier, since a thin stream from one slow machine of the
//     balancer looks like silence.
//   - Evidence can make drained earlier: the target is quiet, and two counts in a row find no connection open.
//   - Only a witness that has seen the target's traffic counts, and only while it keeps reporting.
package evidence

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

const (
	// staleAfter is how long a report counts.
	staleAfter = 2 * v1alpha1.ReportInterval
	// pausesOfSilence is how many of a stream's longest gaps must pass before it is taken to have ended.
	pausesOfSilence = 4
)

// Evidence is the latest report on one target. The zero value changes nothing.
type Evidence struct {
	state  v1alpha1.WitnessState
	report v1alpha1.Report
	at     time.Time
	view   *model.View
	route  route.Route
}

// Of returns what the witness of a view's departure says of a target whose receipt is still open.
func Of(v *model.View, ref v1alpha1.TargetRef, receipt v1alpha1.Receipt) Evidence {
	if receipt.Witness == "" || receipt.WatchEnded {
		return Evidence{}
	}
	status := &v.Witnessed
	e := Evidence{state: v1alpha1.WitnessMissing, view: v, route: route.To(v, ref.Balancer)}
	i := slices.IndexFunc(status.Reports, func(r v1alpha1.Report) bool { return r.TargetRef == ref })
	if i < 0 || status.At == nil {
		if status.Problem != "" {
			e.state = v1alpha1.WitnessFailed
		}
		return e
	}
	e.report, e.at = status.Reports[i], status.At.Time
	switch {
	// A node whose clock is far ahead would otherwise never be stale.
	case v.Now.Sub(e.at).Abs() >= staleAfter:
		e.state = v1alpha1.WitnessStale
	case e.report.Sighted, e.report.Arrivals > 0:
		e.state = v1alpha1.WitnessSeeing
	default:
		e.state = v1alpha1.WitnessBlind
	}
	return e
}

func (e Evidence) counts() bool { return e.state == v1alpha1.WitnessSeeing }

func (e Evidence) reporting() bool { return e.counts() || e.state == v1alpha1.WitnessBlind }

// QuietAt is when the traffic seen so far can be taken to have ended, for a target that left at one time and has
// a settle. It is zero with no traffic. The caller takes the later of this and the end of settle.
func (e Evidence) QuietAt(left time.Time, settle time.Duration) time.Time {
	if !e.counts() || e.report.LastTrafficAt == nil {
		return time.Time{}
	}
	last := model.Earliest(e.report.LastTrafficAt.Time, e.at)
	// Sparse traffic must not slow every departure, so only that which has outlasted settle gets much patience.
	patience := settle / 4
	switch pod := &e.view.Pod; {
	case last.After(left.Add(settle)):
		patience = settle
	// A fixed sleep cannot wait for the silence. Any traffic after it still shows on the receipt.
	case pod.Terminating && !pod.Hooked:
		return time.Time{}
	}
	at := last.Add(e.silence(patience))
	// A WebSocket's data looks like requests, and ends only with the pod.
	if e.route.Pooled() {
		return model.Earliest(at, left.Add(e.view.Settings.FitsEveryHold()))
	}
	return at
}

func (e Evidence) silence(atMost time.Duration) time.Duration {
	pause := time.Duration(e.report.PauseMillis) * time.Millisecond
	return max(v1alpha1.ShortestSilence, min(pausesOfSilence*pause, atMost))
}

// Awaited reports whether a witness that counts has yet to report on a time.
func (e Evidence) Awaited(at time.Time) bool { return e.counts() && !e.covers(at) }

// covers allows for an agent that has only just begun to count.
func (e Evidence) covers(at time.Time) bool {
	return !e.at.Before(model.Latest(at, e.report.Since.Add(v1alpha1.ShortestSilence)))
}

// ShowsDrained reports whether a target that has been quiet since a time has no connection left. Arrivals alone do
// not show that the kernel tracks the connections.
func (e Evidence) ShowsDrained(quietAt time.Time) bool {
	return e.counts() && e.report.Sighted && e.route.DrainedWhenEmpty() && e.report.EmptySince(quietAt)
}

// checks asks for a look when the report stops counting.
func (e Evidence) checks() model.Checks {
	return model.Checks{model.At(e.at.Add(staleAfter))}.If(e.reporting())
}
