package gate

import (
	"cmp"
	"fmt"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// awaited has a few words for each reason. kubectl drain prints a refusal every 5 s, for every held pod.
var awaited = map[v1alpha1.Reason]string{
	v1alpha1.ReasonBalancerUnreadable:  "AWS, which cannot be read",
	v1alpha1.ReasonWriteFailed:         "AWS, which refuses the deregistration",
	v1alpha1.ReasonBalancerNotFound:    "a load balancer that has not been found",
	v1alpha1.ReasonFloorReached:        "more healthy targets",
	v1alpha1.ReasonAwaitingCapacity:    "a replacement to serve",
	v1alpha1.ReasonAwaitingTurn:        "other nodes or pods to leave first",
	v1alpha1.ReasonSettling:            "new connections to stop",
	v1alpha1.ReasonTrafficArriving:     "new connections to stop",
	v1alpha1.ReasonConnectionDraining:  "connection draining",
	v1alpha1.ReasonAwaitingHealthCheck: "the node's health check to fail",
	v1alpha1.ReasonAwaitingNode:        "the node to leave its load balancers",
	v1alpha1.ReasonIsolating:           "the pod to leave its Services",
	v1alpha1.ReasonMovingDaemonSetPod:  "a DaemonSet's pod to stop",
	v1alpha1.ReasonEvicting:            "the node's pods to stop",
	v1alpha1.ReasonLettingFinish:       "a long job to finish",
}

// refusal says what a departure waits for, and until when.
func refusal(d *v1alpha1.Departure, ceiling, now time.Time) string {
	what := cmp.Or(awaited[d.Status.Reason], "the load balancers")
	switch expected := d.Status.ExpectedRelease(); {
	case d.Status.Outage != nil:
		return words.OutageIn(d, now)
	case d.Status.Reason == v1alpha1.ReasonDisruptionBudget:
		return "Waiting for a PodDisruptionBudget, for as long as it refuses."
	case expected.After(now) && expected.Before(ceiling):
		return fmt.Sprintf("Waiting for %s; done at about %s.", what, words.Clock(expected))
	}
	return fmt.Sprintf("Waiting for %s, until %s at the latest.", what, words.Clock(ceiling))
}
