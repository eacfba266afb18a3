package model

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Earliest takes the zero time to mean never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Reached reports whether a time has come. The zero time never does.
func Reached(at, now time.Time) bool { return !at.IsZero() && !now.Before(at) }

// Stamp rounds as the API server does, so that a stored time equals itself.
func Stamp(t time.Time) *metav1.MicroTime {
	return &metav1.MicroTime{Time: t.Truncate(time.Microsecond)}
}

// Seconds does the same for a field that is stored in whole seconds.
func Seconds(t time.Time) *metav1.Time { return &metav1.Time{Time: t.Truncate(time.Second)} }

// OneIf is 1 for true, and 0 for false.
func OneIf(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
