package gate

import (
	"fmt"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/words"
	"github.com/offramp-dev/offramp/internal/settings"
)

// ForJob answers someone's eviction of a long job from the node of a departure. A drainer that shares our lifecycle
// hook's scale-in can be quicker than our poll, so it is also held for a moment after a cordon.
func ForJob(d *v1alpha1.Departure, s *settings.Settings, now time.Time) Answer {
	var cordoned time.Time
	for _, cause := range model.Causes(d) {
		if cause.Floor == v1alpha1.FloorHalf {
			cordoned = model.Latest(cordoned, cause.Since.Time)
		}
	}
	switch end, node := model.FinishBy(d, s), d.Spec.Subject.Name; {
	case !d.Open(), model.ReleasedByHand(d):
	case now.Before(end) && (d.Status.Release == nil || d.Status.Hook == nil):
		return Answer{Departure: d.Name, Node: node,
			Message: fmt.Sprintf("Waiting for this pod to finish, until %s at the latest.", words.Clock(end))}
	case end.IsZero() && now.Before(cordoned.Add(s.AutoScaling.PollInterval+s.Holds.CauseGrace)):
		return Answer{Departure: d.Name, Node: node,
			Message: "Finding out whether Auto Scaling is terminating the node. If so, this pod may finish first."}
	}
	return Answer{Open: true}
}

// RestoredGrace is the grace period for a pod that is to be let finish, where an eviction asks for less than the
// pod's own. A request for none is someone's decision to force it.
func RestoredGrace(asked, own, limit time.Duration) time.Duration {
	if asked <= 0 {
		return asked
	}
	return max(asked, min(own, limit))
}
