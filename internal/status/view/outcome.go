package view

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Forced reports whether a departure was released without waiting for everything.
func Forced(d *v1alpha1.Departure) bool {
	return d.Status.Release != nil && d.Status.Release.Reason.Forced()
}

// Early reports whether it was released while a balancer could still send it new connections.
func Early(d *v1alpha1.Departure) bool {
	return Forced(d) && !meta.IsStatusConditionTrue(d.Status.Conditions, v1alpha1.ConditionQuiet)
}

// Outcome is one word for how a departure ended. It is empty until it is released or cancelled.
func Outcome(d *v1alpha1.Departure) string {
	switch {
	case d.Status.Phase == v1alpha1.PhaseCancelled:
		return string(v1alpha1.PhaseCancelled)
	case d.Status.Exposure != nil && d.Finished():
		return string(v1alpha1.ReasonObserved)
	case d.Status.Release != nil:
		return string(d.Status.Release.Reason)
	}
	return ""
}

// HeldSince returns when a departure began to keep a remover waiting, if it does. A bare cordon keeps nobody.
func HeldSince(d *v1alpha1.Departure) (since time.Time, held bool) {
	for _, cause := range d.Spec.Causes {
		if cause.Floor == v1alpha1.FloorOne && (!held || cause.Since.Time.Before(since)) {
			since, held = cause.Since.Time, true
		}
	}
	return since, held && d.Open() && d.Status.Release == nil && d.Status.Exposure == nil
}
