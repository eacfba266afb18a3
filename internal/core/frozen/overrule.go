package frozen

import (
	"fmt"
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Paused reports whether an operator has told offramp to stand aside.
func (w *World) Paused() bool { return w.Now.Before(w.PausedUntil) }

// releasedByHand stays true for as long as the departure lasts, so its cause cannot bring the hold back.
func releasedByHand(d *v1alpha1.Departure) bool {
	value, set := d.Annotations[v1alpha1.ReleaseAnnotation]
	return set && value != "false"
}

// NodeReleasedByHand reports whether an operator has ended the hold of a node, and so those of its pods.
func (w *World) NodeReleasedByHand(name string) bool {
	return slices.ContainsFunc(w.Departures, func(d v1alpha1.Departure) bool {
		return d.Spec.Subject.Kind == v1alpha1.SubjectNode && d.Spec.Subject.Name == name && wanted(&d) && releasedByHand(&d)
	})
}

// overruled is the release that an operator has asked for. A pause spares the long jobs, whose loss nobody can undo.
func (s *stepper) overruled() (reason v1alpha1.Reason, message string, ok bool) {
	switch {
	case !s.present:
	case releasedByHand(s.departure), s.isPod && s.NodeReleasedByHand(s.node.Name):
		return v1alpha1.ReasonReleasedByHand, "An operator ended the hold.", true
	case s.Paused() && !s.letsFinish():
		return v1alpha1.ReasonPaused, fmt.Sprintf("offramp is paused until %s, so nothing is held.", clock(s.PausedUntil)), true
	}
	return "", "", false
}

// resumed reports whether a pause has ended before anyone has acted on its release.
func (s *stepper) resumed() bool {
	release := s.Status.Release
	s.wakeAt(s.PausedUntil)
	return release != nil && release.Reason == v1alpha1.ReasonPaused && !s.Paused() &&
		s.present && !s.pod.Terminating && s.Status.Hook == nil && !reached(Deadline(s.departure), s.Now)
}
