package evidence

import (
	"cmp"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// This file opens each target's watch, copies its reports to the target's receipt, and ends it.

const (
	// longestWatch bounds one after the stop, however long the traffic goes on.
	longestWatch = 10 * time.Minute
	// enoughArrivals is the least traffic whose end says when the balancer stopped sending.
	enoughArrivals = 20
)

// Watching is what a departure asks of its witness. The departure does not finish while it has a watch.
type Watching struct {
	Watches []v1alpha1.Watch
	Checks  model.Checks
}

// Result has a held departure's targets with their receipts.
type Result struct {
	model.Progress
	Watching
	StoppedAt *metav1.MicroTime
}

// watched is one target, held or only observed, as its watch needs it.
type watched struct {
	v1alpha1.TargetRef
	v1alpha1.Receipt
	// left is when settle began, if that is where the balancer's lag begins.
	left time.Time
	// due is when a report is needed before the stop. From listenFrom on, the watch only awaits late traffic.
	due, listenFrom time.Time
	stoppedAt       *metav1.MicroTime
	// unwanted keeps a watch from opening, and void ends it without another report.
	unwanted, void bool
	// awaitsFirst is set if the watch goes on with no report yet.
	awaitsFirst bool
}

// Follow is the last stage before the verdict, since it needs the release.
func Follow(v *model.View, p model.Progress, release *v1alpha1.Moment) Result {
	result := Result{Progress: p, StoppedAt: stoppedAt(v, release)}
	result.Targets = slices.Clone(p.Targets)
	for i := range result.Targets {
		t := &result.Targets[i]
		t.Receipt = result.follow(v, held(v, p, t, result.StoppedAt))
		if release != nil && !t.Undoing() {
			t.DecidedBy = cmp.Or(t.DecidedBy, v1alpha1.DecidedByTimer)
		}
	}
	return result
}

// stoppedAt takes a removed node to stop at its release: its instance may be terminated at any moment after that.
func stoppedAt(v *model.View, release *v1alpha1.Moment) *metav1.MicroTime {
	if !v.Present || release != nil && (v.Pod.Terminating || !v.IsPod && model.IsRemoval(v.Departure)) {
		return cmp.Or(v.Departure.Status.StoppedAt, model.Stamp(v.Now))
	}
	return nil
}

func held(v *model.View, p model.Progress, t *v1alpha1.TargetStatus, stopped *metav1.MicroTime) watched {
	w := watched{TargetRef: t.TargetRef, Receipt: t.Receipt, stoppedAt: stopped}
	w.void = !p.Confirmed() || t.State == v1alpha1.TargetRestoring || t.Undoing() && stopped == nil
	w.unwanted = stopped != nil || t.State == v1alpha1.TargetDrained
	// DNS adds a lag of its own.
	if !t.LastInZone && (stopped != nil || t.Reached(v1alpha1.TargetQuiet)) {
		w.left = t.LeftAt()
	}
	if from := cmp.Or(stopped, t.DrainedAt); from != nil {
		w.listenFrom = from.Time
	}
	if t.QuietAt != nil {
		w.due = t.QuietAt.Time
	}
	// A balancer that keeps the node or pod goes on sending to the same port.
	service := v.Balancer(t.Balancer).Key()
	w.void = w.void || slices.ContainsFunc(p.LeftOut, func(c v1alpha1.BalancerClaim) bool {
		return c.Service == "" && v.Balancer(c.Balancer).Key() == service
	})
	return w
}

// Observe does the same for the targets of a pod that nobody holds. A node takes its witness with it.
func Observe(v *model.View, exposure *v1alpha1.Exposure) (w Watching) {
	for i := range exposure.Targets {
		t := &exposure.Targets[i]
		one := watched{
			TargetRef: t.TargetRef, Receipt: t.Receipt, stoppedAt: exposure.StoppedAt, awaitsFirst: true,
			void: !v.IsPod || v.Departure.DeletionTimestamp != nil,
		}
		if t.LeftAt != nil {
			one.left = t.LeftAt.Time
		}
		if t.Until != nil {
			one.listenFrom = model.Latest(t.Until.Time, exposure.StoppedAt.Time)
		}
		if t.Receipt = w.follow(v, one); t.Until != nil {
			t.DecidedBy = v1alpha1.DecidedByTimer
		}
		if t.Until != nil && t.Witness == v1alpha1.WitnessSeeing && t.ArrivedAfterStop != nil {
			t.DecidedBy = v1alpha1.DecidedByEvidence
		}
	}
	return w
}

// follow adds a target's watch if that goes on, and returns its receipt.
func (all *Watching) follow(v *model.View, t watched) v1alpha1.Receipt {
	if !v.Settings.Witness && t.Witness == "" || t.WatchEnded {
		return t.Receipt
	}
	r := route.To(v, t.Balancer)
	watch, possible := r.Watch(t.Target)
	if !possible || t.void || !v.Settings.Witness || v.Node.Name == "" || r.TakenOver(t.Target) ||
		t.Witness == "" && t.unwanted {
		t.WatchEnded = t.Witness != ""
		return t.Receipt
	}
	t.Witness = cmp.Or(t.Witness, v1alpha1.WitnessMissing)
	e := Of(v, t.TargetRef, t.Receipt)
	t.Receipt = e.copyTo(t.Receipt, t.left)
	if !t.listenFrom.IsZero() {
		if t.due = e.listenUntil(t); e.heardAll(t) {
			return e.close(t.Receipt)
		}
	}
	if watch.StoppedAt = t.stoppedAt; !t.due.IsZero() {
		watch.Due = model.Stamp(t.due)
	}
	all.Watches, all.Checks = append(all.Watches, watch), slices.Concat(all.Checks, e.checks())
	all.Checks = append(all.Checks, model.At(t.due))
	return t.Receipt
}

// copyTo keeps what an agent had reported before its restart.
func (e Evidence) copyTo(receipt v1alpha1.Receipt, left time.Time) v1alpha1.Receipt {
	if receipt.Witness = e.state; !e.counts() {
		return receipt
	}
	report := e.report
	if last := report.LastTrafficAt; last != nil && (receipt.LastTrafficAt == nil || receipt.LastTrafficAt.Before(last)) {
		receipt.LastTrafficAt = model.Stamp(model.Earliest(last.Time, e.at))
	}
	if report.Sighted {
		receipt.OpenAtStop = cmp.Or(receipt.OpenAtStop, report.OpenAtStop)
	}
	if arrived := report.ArrivedAfterStop; arrived != nil {
		receipt.ArrivedAfterStop = new(max(0, *arrived, *cmp.Or(receipt.ArrivedAfterStop, arrived)))
	}
	if !left.IsZero() && receipt.LastTrafficAt != nil {
		receipt.LagMillis = e.lag(left, receipt.LastTrafficAt.Time)
	}
	return receipt
}

// lag is nil where the end of the traffic says nothing of the balancer: there was little, a pooled connection never
// fell silent, or the balancer may have failed open.
func (e Evidence) lag(left, last time.Time) *int32 {
	lag := max(0, last.Sub(left))
	sparse := e.report.Arrivals < enoughArrivals && lag <= e.route.SettleTime(false)
	endless := e.route.Pooled() && lag+v1alpha1.ShortestSilence >= e.view.Settings.FitsEveryHold()
	if reading := e.route.Reading(); sparse || endless || reading.LacksHealthy() || reading.EmptiedAt.After(left) {
		return nil
	}
	return new(int32(min(lag.Milliseconds(), math.MaxInt32))) //nolint:gosec // it is bounded
}

// listenUntil is when a watch ends unless more traffic comes.
func (e Evidence) listenUntil(t watched) time.Time {
	settle, last := e.route.SettleTime(false), t.listenFrom
	if t.LastTrafficAt != nil {
		last = model.Latest(last, t.LastTrafficAt.Time)
	}
	return model.Earliest(last.Add(max(e.silence(settle/4), settle/8)), t.listenFrom.Add(longestWatch))
}

func (e Evidence) heardAll(t watched) bool {
	if e.reporting() {
		return e.covers(t.due)
	}
	return !t.awaitsFirst || e.view.Reached(t.due)
}

// close takes the last count for a target that had drained long before its node or pod stopped.
func (e Evidence) close(receipt v1alpha1.Receipt) v1alpha1.Receipt {
	if receipt.WatchEnded = true; e.counts() && e.report.Sighted {
		receipt.OpenAtStop = cmp.Or(receipt.OpenAtStop, new(e.report.Open))
	}
	return receipt
}
