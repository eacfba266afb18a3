package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Snapshot is all that offramp has stored, at one moment. It is shared, and must not be changed.
type Snapshot struct {
	Now        time.Time
	Namespace  string
	Departures []v1alpha1.Departure
	Balancers  []v1alpha1.Balancer
	Histories  []v1alpha1.History
	// PausedUntil is zero, or past, unless offramp is paused.
	PausedUntil time.Time
	// Leaderless is set if there is a lease, and nobody has renewed it lately.
	Leaderless bool
	Report     Report
}

// Report is what only the leader can tell. It stores it as JSON.
type Report struct {
	Removers []Remover `json:"removers"`
	Findings []Finding `json:"findings,omitempty"`
	// Workloads has the least protected first, and OmittedWorkloads counts those that do not fit.
	Workloads           []Covered `json:"workloads,omitempty"`
	OmittedWorkloads    int       `json:"omittedWorkloads,omitempty"`
	WebhooksUnreachable bool      `json:"webhooksUnreachable,omitempty"`
	// Settings lets the commands tell what it covers.
	Settings *settings.Settings `json:"settings,omitempty"`
}

// Remover says whether one way of removing nodes or pods is protected.
type Remover struct {
	Name      string `json:"name"`
	Protected bool   `json:"protected"`
	Note      string `json:"note,omitempty" doc:"A limit of the protection, or what to do about its lack."`
}

// Status is the state at a glance.
type Status struct {
	Now         time.Time   `json:"now"`
	Warning     string      `json:"warning,omitempty" doc:"Why nothing is being held, if that is so."`
	PausedUntil time.Time   `json:"pausedUntil,omitzero"`
	Departures  []Departure `json:"departures" nullable:"false" doc:"The unfinished ones, newest first."`
	Balancers   []Balancer  `json:"balancers" nullable:"false"`
	Removers    []Remover   `json:"removers" nullable:"false"`
}

// Paused reports whether offramp stands aside.
func (s Snapshot) Paused() bool { return s.Now.Before(s.PausedUntil) }

// Status returns the view of it all.
func (s Snapshot) Status() Status {
	status := Status{
		Now: s.Now.UTC().Truncate(time.Millisecond), Balancers: s.OfBalancers(), Warning: s.warning(),
		Removers:   append([]Remover{}, s.Report.Removers...),
		Departures: s.OfDepartures(func(d *v1alpha1.Departure) bool { return !d.Finished() }),
	}
	if s.Paused() {
		status.PausedUntil = s.PausedUntil.UTC()
	}
	for i := range status.Removers {
		status.Removers[i].Protected = status.Removers[i].Protected && status.Warning == ""
	}
	return status
}

// warning says why nothing is held, if that is so.
func (s Snapshot) warning() string {
	switch {
	case s.Leaderless:
		return "offramp has no leader, so nothing is held, and what follows may be out of date."
	case s.Paused():
		return "offramp is paused until " + clock(s.PausedUntil) + ", so nothing is held."
	case s.Report.Settings != nil && s.Report.Settings.ReadOnly():
		return "offramp only observes, so nothing is held."
	case len(s.Report.Removers) == 0:
		return "offramp has stored no report in the namespace " + s.Namespace + ". It may not be running."
	}
	return ""
}

// OfDepartures returns the views of some, newest first.
func (s Snapshot) OfDepartures(wanted func(*v1alpha1.Departure) bool) []Departure {
	views := []Departure{}
	for i := range s.Departures {
		if wanted(&s.Departures[i]) {
			views = append(views, s.OfDeparture(&s.Departures[i]))
		}
	}
	slices.SortFunc(views, func(a, b Departure) int {
		return cmp.Or(b.StartedAt.Compare(a.StartedAt), cmp.Compare(a.Name, b.Name))
	})
	return views
}

// Concerns reports whether a departure is that of a name:
// its own, its subject's with or without a namespace, or its node's or instance's.
func Concerns(d *v1alpha1.Departure, name string) bool {
	subject := d.Spec.Subject
	return slices.Contains([]string{
		d.Name, subject.Name, subject.Namespace + "/" + subject.Name, d.Status.NodeName, d.Status.InstanceID,
	}, name)
}
