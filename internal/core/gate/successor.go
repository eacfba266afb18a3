package gate

import (
	"fmt"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// Successor is a pod that has taken an earlier one's name, as a StatefulSet's does.
type Successor struct {
	Created time.Time
	Node    model.Node
	// Earlier is the departure in which that one's eviction was held, and EarlierNode is where it ran.
	Earlier     *v1alpha1.Departure
	EarlierNode model.Node
}

// ForSuccessor refuses a drain's retry for the earlier pod, which a rollout or a person has removed meanwhile. kubectl
// and cluster-autoscaler ask by name alone, so our refusal would cost the successor too. They take Gone for success.
func ForSuccessor(s Successor, retriesWithin time.Duration, now time.Time) Answer {
	since := s.Created
	if finished := s.Earlier.Status.FinishedAt; finished != nil {
		since = model.Earliest(since, finished.Time)
	}
	if !s.EarlierNode.TakesNoPods() || s.Node.TakesNoPods() || !now.Before(since.Add(retriesWithin)) {
		return Answer{Open: true}
	}
	return Answer{Gone: true, Departure: s.Earlier.Name, Message: fmt.Sprintf(
		"The pod of this name on %s has gone. This is its successor, whose node is not being drained.", s.EarlierNode.Name)}
}
