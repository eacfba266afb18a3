package frozen

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// doom is the end of a node that offramp drains, where that cannot be put off: whatever runs there then is killed.
type doom struct {
	// at is zero for a node with no such end.
	at    time.Time
	since time.Time
	// hard is set if AWS takes the instance. Otherwise our own lifecycle hook lets it go.
	hard bool
}

// doomOf takes a hard deadline from the Node alone, so that nobody can set one by writing a Departure.
func (w *World) doomOf(node Node) doom {
	d := w.removalOf(node.UID)
	if d == nil || !Evicts(d) {
		return doom{}
	}
	var found doom
	for _, cause := range standing(d) {
		if byOfframp(cause) {
			found.since = latest(found.since, cause.Since.Time)
		}
	}
	if hook := d.Status.Hook; hook != nil && hook.CompletedAt == nil {
		found.at = Deadline(d)
	}
	if hard := node.HardDeadline; !hard.IsZero() && !hard.After(earliest(found.at, hard)) {
		found.at, found.hard = hard, true
	}
	return found
}

func (a applicant) doom() doom { return a.doomOf(a.node) }
func (s *stepper) doom() doom  { return s.doomOf(s.node) }

// before returns the time that leaves so long until the end, but no more than a share of all the time that there was.
func (d doom) before(wanted time.Duration, parts int) time.Time {
	if d.at.IsZero() {
		return time.Time{}
	}
	return d.at.Add(-min(wanted, max(0, d.at.Sub(d.since))/time.Duration(parts)))
}

// stopBy is when a balancer's backend has to stop, quiet or not. Most of the time goes to settle.
func (w *World) stopBy(d doom) time.Time { return d.before(w.Settings.StopHook.ExitAllowance, 4) }

// longestSettle is that of the balancers which the applicant affects.
func (a applicant) longestSettle() (settle time.Duration) {
	for _, b := range a.Balancers {
		if a.affects(b) {
			settle = max(settle, a.settle(b, false))
		}
	}
	return settle
}

func (a applicant) doomIsNear() bool {
	end := a.doom().at
	return !end.IsZero() && end.Sub(a.Now) <= a.longestSettle()+timeToSpare
}

// doomOverrules reports whether the floor gives way. Taking out a balancer's last target only brings its
// outage forward, so that is done at the very end, and only for the sake of the subject's other balancers.
func (a applicant) doomOverrules(targets []v1alpha1.TargetStatus) bool {
	if !a.doomIsNear() {
		return false
	}
	var last, spared bool
	for _, b := range a.Balancers {
		switch {
		case a.isPod && a.affects(b) && b.spread():
			last = last || !slices.ContainsFunc(a.others(b, everyZone), func(pod Pod) bool { return pod.Ready && a.stays(pod) })
		case a.takes(b, targets) > 0, a.keepsOut(b, targets) && !a.spares(b, a.departure, a.subject):
			alone := !a.hasCapacity(b, a.subject, everyZone)
			last, spared = last || alone, spared || !alone
		}
	}
	return !last || spared && a.doom().at.Sub(a.Now) <= min(a.longestSettle(), timeToSpare/2)
}
