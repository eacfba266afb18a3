package play

import (
	"fmt"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

// aftermath is how long kube-proxy and a balancer go on sending to a target that has gone.
// Without it, a departure that lets go too soon and finishes at once would have no drop to its name.
const aftermath = 2 * time.Second

// falselyClean names a Clean departure during which requests were dropped, unless any departure is AtRisk.
// The lab cannot tell which of several caused a drop, so one admission covers the run.
func falselyClean(departures []*v1alpha1.Departure, drops []traffic.Drop) error {
	if slices.ContainsFunc(departures, func(d *v1alpha1.Departure) bool { return d.Status.Verdict == v1alpha1.VerdictAtRisk }) {
		return nil
	}
	for _, d := range departures {
		during := count(drops, func(drop traffic.Drop) bool {
			over := d.Status.FinishedAt != nil && drop.Began.After(d.Status.FinishedAt.Add(aftermath))
			return !over && !drop.Began.Before(d.CreationTimestamp.Time)
		})
		if during > 0 && d.Status.Verdict == v1alpha1.VerdictClean {
			return fmt.Errorf("%d requests were dropped during the departure of %s, whose verdict is Clean, and no departure is AtRisk", during, d.Spec.Subject.Name)
		}
	}
	return nil
}
