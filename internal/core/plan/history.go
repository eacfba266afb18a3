package plan

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Prune returns the finished departures that are too old or too many, and when the next one will be too old.
func Prune(all []v1alpha1.Departure, limits settings.History, now time.Time) ([]v1alpha1.Departure, time.Time) {
	finished := slices.DeleteFunc(slices.Clone(all), func(d v1alpha1.Departure) bool {
		return !d.Finished() || d.Status.FinishedAt == nil || d.DeletionTimestamp != nil
	})
	slices.SortFunc(finished, func(a, b v1alpha1.Departure) int {
		return b.Status.FinishedAt.Compare(a.Status.FinishedAt.Time)
	})
	var next time.Time
	for i, d := range finished {
		expiry := d.Status.FinishedAt.Add(limits.MaxAge)
		if i >= limits.MaxCount || model.Reached(expiry, now) {
			return finished[i:], next
		}
		next = expiry
	}
	return nil, next
}
