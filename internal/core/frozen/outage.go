package frozen

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// A client-go watcher that has lost the API server doubles its pauses, from under a second up to a minute, with as much
// again in jitter. It sits out two more once the server is back: one to reconnect, and one to list again.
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

// allowCatchUp stores the wait, for a leader that has not lived through the outage.
func (s *stepper) allowCatchUp() {
	until := s.Outage.CaughtUpAt()
	if s.isPod && s.Status.CatchUp == nil && until.After(s.Now) {
		s.Status.CatchUp = &v1alpha1.CatchUp{}
	}
	wait := s.Status.CatchUp
	if wait == nil {
		return
	}
	// While the pod runs, the departure's deadline is the limit.
	if !s.present && wait.Limit == nil {
		wait.Limit = stamp(s.Now.Add(catchUpLimit))
	}
	if wait.Limit != nil && until.After(wait.Limit.Time) {
		until = wait.Limit.Time
	}
	wait.Until = *stamp(latest(wait.Until.Time, until))
}

func (s *stepper) caughtUp() bool {
	wait := s.Status.CatchUp
	if wait == nil {
		return true
	}
	s.wakeAt(wait.Until.Time)
	return !s.Now.Before(wait.Until.Time)
}

// awaitsCatchUp reports whether only kube-proxy can take the pod out of use, and may be too far behind to.
func (s *stepper) awaitsCatchUp() bool {
	stillRouted := func(b Balancer) bool { return b.byNodePort() && s.affects(b) && !s.leaves(s.subject, b) }
	return !s.caughtUp() && slices.ContainsFunc(s.Balancers, stillRouted)
}
