package core_test

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// This file holds each verdict against what really happened. checkVerdict has the part of rule 6 that needs no history.

func podOf(address string) types.UID { return types.UID(subjectOf(address)) }

// during notes something for each departure that was under way when this moment began.
func (s *simulation) during(note func(*v1alpha1.Departure, *facts)) {
	for i := range s.departures {
		if i == len(s.facts) {
			s.facts = append(s.facts, facts{})
		}
		if !s.facts[i].judged {
			note(&s.departures[i], &s.facts[i])
		}
	}
}

func (s *simulation) noteStop(l *life) {
	s.during(func(d *v1alpha1.Departure, f *facts) {
		if d.Spec.Subject.UID != l.pod.UID {
			return
		}
		// A pod that comes back into use only just before its end may not be seen to.
		if f.completed = "its pod was stopped"; l.used.length(s.now) > s.settings.AWS.PollInterval+s.cacheLag {
			f.risk = "its pod stopped while a balancer still chose it"
		}
	})
}

// noteDrain is for a drain that offramp has let return.
func (s *simulation) noteDrain(node string) {
	s.during(func(d *v1alpha1.Departure, f *facts) {
		if d.Spec.Subject.Name == node && really(d) && d.Status.Release != nil {
			f.completed = "its drain had completed"
		}
	})
}

// noteEmpty counts a balancer only once it has had no healthy target for long enough to be read so.
func (s *simulation) noteEmpty(b *balancer, since time.Time) {
	s.during(func(d *v1alpha1.Departure, f *facts) {
		concerned := !b.byAddress()
		if d.Spec.Subject.Kind == v1alpha1.SubjectPod {
			// Once the pod has gone, its departure only registers the node again.
			_, concerned = s.pods[d.Spec.Subject.UID]
		}
		// One with no pod at all looks like any that is not an ingress's, unless it had a healthy target for long enough to be read so.
		known := len(s.lives) > 0
		for _, t := range b.targets {
			known = known || t.healthyAt.After(d.CreationTimestamp.Time) && b.reading.EmptiedAt.After(t.healthyAt)
		}
		if concerned && known && f.risk == "" && s.now.Sub(later(since, d.CreationTimestamp.Time)) > s.settings.AWS.IdleInterval+s.slack() {
			f.risk = fmt.Sprintf("%s had no healthy target", b.ID)
			f.emptied = true
		}
	})
}

func (s *simulation) checkVerdicts() {
	s.during(func(d *v1alpha1.Departure, f *facts) {
		if !d.Finished() {
			return
		}
		f.judged = true
		verdict := d.Status.Verdict
		if f.completed != "" && verdict != v1alpha1.VerdictClean && verdict != v1alpha1.VerdictAtRisk {
			s.t.Fatalf("rule 6: %s is neither Clean nor AtRisk, though %s", d.Name, f.completed)
		}
		switch {
		case f.risk == "", verdict == v1alpha1.VerdictAtRisk, verdict == v1alpha1.VerdictCancelled:
		case f.emptied:
			s.t.Fatalf("rule 6: %s is not AtRisk, though for a while %s", d.Name, f.risk)
		default:
			s.t.Fatalf("rule 6: %s is not AtRisk, though %s", d.Name, f.risk)
		}
	})
}
