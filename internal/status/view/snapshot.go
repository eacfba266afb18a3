package view

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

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
	Pause      Pause
	// Leaderless is set if there is a lease, and nobody has renewed it lately.
	Leaderless bool
	Report     Report
}

// Pause is an operator's wish that offramp stand aside.
type Pause struct {
	// Until is zero, or past, unless offramp is paused.
	Until time.Time
	// By and Reason are as its maker gave them, and may be empty.
	By, Reason string
}

// Report is what only the leader can tell. It stores it as JSON.
type Report struct {
	Removers []Remover `json:"removers"`
	Findings []Finding `json:"findings,omitempty"`
	// Workloads has the least protected first, and OmittedWorkloads counts those that do not fit.
	Workloads           []Covered `json:"workloads,omitempty"`
	OmittedWorkloads    int       `json:"omittedWorkloads,omitempty"`
	WebhooksUnreachable bool      `json:"webhooksUnreachable,omitempty"`
	// DeregistrationDenied is set if IAM denied the last try at one.
	DeregistrationDenied bool `json:"deregistrationDenied,omitempty"`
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
	Warning     string      `json:"warning,omitempty" doc:"Why nothing is being held, or holds cannot work, if that is so."`
	PausedUntil time.Time   `json:"pausedUntil,omitzero"`
	PausedBy    string      `json:"pausedBy,omitempty"`
	PauseReason string      `json:"pauseReason,omitempty"`
	Departures  []Departure `json:"departures" nullable:"false" doc:"The unfinished ones, newest first."`
	Balancers   []Balancer  `json:"balancers" nullable:"false"`
	Removers    []Remover   `json:"removers" nullable:"false"`
}

// Paused reports whether offramp stands aside.
func (s Snapshot) Paused() bool { return s.Now.Before(s.Pause.Until) }

// Status returns the view of it all.
func (s Snapshot) Status() Status {
	status := Status{
		Now: s.Now.UTC().Truncate(time.Millisecond), Balancers: s.OfBalancers(), Warning: s.warning(),
		Removers:   append([]Remover{}, s.Report.Removers...),
		Departures: s.OfDepartures(func(d *v1alpha1.Departure) bool { return !d.Finished() }),
	}
	if s.Paused() {
		status.PausedUntil, status.PausedBy, status.PauseReason = s.Pause.Until.UTC(), s.Pause.By, s.Pause.Reason
	}
	for i, d := range status.Departures {
		if d.Subject.Kind == string(v1alpha1.SubjectNode) && d.Release != nil {
			node := s.safety(NodeIdentity{d.Subject.Name, types.UID(d.Subject.UID), d.InstanceID})
			status.Departures[i].SafeToTerminate = node.SafeToTerminate && d.InstanceID != ""
		}
	}
	for i := range status.Removers {
		status.Removers[i].Protected = status.Removers[i].Protected && status.Warning == ""
	}
	return status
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
