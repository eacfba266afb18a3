package model

import (
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// A client-go watcher that has lost the API server doubles its pauses, from under a second up to a minute, with as
// much again in jitter. It sits out two more once the server is back: one to reconnect, and one to list again.
const (
	firstPause   = time.Second
	lagPerOutage = 6
	longestLag   = 2 * time.Minute
	// pausesLinger is how long after one outage a watcher may begin the next with long pauses.
	pausesLinger = 3 * time.Minute
	// catchUpLimit is how long repeated outages can keep a stopped pod's node out.
	catchUpLimit = 5 * time.Minute
)

// Outage is a time for which the API server did not answer.
type Outage struct {
	Began, Ended time.Time
	// PreviousEnded is zero if there was none before it.
	PreviousEnded time.Time
}

// CaughtUpAt is when the slowest of the cluster's watchers, which kube-proxy may be, is current again.
func (o Outage) CaughtUpAt() time.Time {
	switch {
	case o.Ended.IsZero():
		return time.Time{}
	case o.Began.Before(o.PreviousEnded.Add(pausesLinger)):
		return o.Ended.Add(longestLag)
	}
	return o.Ended.Add(min(lagPerOutage*(o.Ended.Sub(o.Began)+firstPause), longestLag))
}

// CatchUp is the time that kube-proxy gets to learn of a pod's departure, or nil. It is stored, since the next
// leader may not have seen the outage.
func (v *View) CatchUp() *v1alpha1.CatchUp {
	until, wait := v.Outage.CaughtUpAt(), v.Departure.Status.CatchUp.DeepCopy()
	if wait == nil {
		if !v.IsPod || !until.After(v.Now) {
			return nil
		}
		wait = &v1alpha1.CatchUp{}
	}
	// While the pod runs, the departure's deadline is the limit.
	if !v.Present && wait.Limit == nil {
		wait.Limit = Stamp(v.Now.Add(catchUpLimit))
	}
	if wait.Limit != nil && until.After(wait.Limit.Time) {
		until = wait.Limit.Time
	}
	wait.Until = *Stamp(Latest(wait.Until.Time, until))
	return wait
}

// CaughtUpAt is when that time is over. It is zero if there has been no outage.
func (v *View) CaughtUpAt() time.Time {
	if wait := v.CatchUp(); wait != nil {
		return wait.Until.Time
	}
	return time.Time{}
}

// CaughtUp reports whether kube-proxy can be taken to know of the pod's departure.
func (v *View) CaughtUp() bool { return !v.Now.Before(v.CaughtUpAt()) }
