package frozen

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Prune returns the finished departures that are too old or too many, and when the next one will be too old.
func Prune(departures []v1alpha1.Departure, limits settings.History, now time.Time) (surplus []v1alpha1.Departure, next time.Time) {
	finished := slices.DeleteFunc(slices.Clone(departures), func(d v1alpha1.Departure) bool {
		return !d.Finished() || d.Status.FinishedAt == nil || d.DeletionTimestamp != nil
	})
	slices.SortFunc(finished, func(a, b v1alpha1.Departure) int { return b.Status.FinishedAt.Compare(a.Status.FinishedAt.Time) })
	for i, d := range finished {
		expiry := d.Status.FinishedAt.Add(limits.MaxAge)
		if i >= limits.MaxCount || reached(expiry, now) {
			return finished[i:], next
		}
		next = expiry
	}
	return nil, next
}
