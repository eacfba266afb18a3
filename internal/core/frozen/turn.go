package frozen

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// noTimeToQueue is how near a hard deadline is when a node no longer waits for its turn. A spot notice is nearer.
const noTimeToQueue = 3 * time.Minute

// StatefulReplacement begins the selector of a pod that is created only once its namesake has gone.
const StatefulReplacement = "statefulset.kubernetes.io/pod-name="

// Kin names the pods that one selector of a PodRecord takes.
type Kin struct{ Namespace, Selector string }

// Relative is one of them that is not terminating.
type Relative struct {
	Created time.Time
	Ready   bool
}

// hasTurn reports whether a departure uses up one of the turns.
func hasTurn(status v1alpha1.DepartureStatus) bool {
	return status.Turn != nil && status.Turn.EndedAt == nil
}

// Awaited lists the pods whose readiness a departure's turn depends on.
func Awaited(d *v1alpha1.Departure) (awaited []Kin) {
	for _, record := range d.Status.Pods {
		if kin := (Kin{record.Namespace, record.Replacements}); hasTurn(d.Status) && kin.Selector != "" && !slices.Contains(awaited, kin) {
			awaited = append(awaited, kin)
		}
	}
	return awaited
}

// nextTurn grants one to the most urgent node that could use it. One that still
// waits for its claim could not, and the claim may be waiting for the others.
func (w *World) nextTurn() *v1alpha1.Departure {
	if len(w.takingTurns("")) >= w.Settings.Pacing.NodesAtOnce {
		return nil
	}
	for i := range w.Departures {
		d := &w.Departures[i]
		ready := claimIs(d.Status.Claim, v1alpha1.ClaimConfirmed, v1alpha1.ClaimRefused) || d.Status.Claim != nil && d.Status.HardDeadline != nil
		if ready && d.Status.Turn == nil && Evicts(d) && w.subject(d).present {
			d.Status.Turn = &v1alpha1.Turn{StartedAt: metav1.NewMicroTime(w.Now)}
			return d
		}
	}
	return nil
}

func (w *World) takingTurns(except string) (nodes []string) {
	for i := range w.Departures {
		if d := &w.Departures[i]; hasTurn(d.Status) && d.Name != except {
			nodes = append(nodes, d.Spec.Subject.Name)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// moveTurn takes a turn that a deadline forces, and ends one that is over.
func (s *stepper) moveTurn() {
	status := &s.Status
	if !Evicts(s.departure) {
		status.Turn = nil
		return
	}
	if s.wakeAt(s.turnBy()); status.Turn == nil && s.present && reached(s.turnBy(), s.Now) {
		status.Turn = &v1alpha1.Turn{StartedAt: *stamp(s.Now)}
	}
	if !hasTurn(*status) {
		return
	}
	s.wakeAt(s.Now.Add(s.Settings.AWS.PollInterval))
	if reached(Deadline(s.departure), s.Now) || s.instance.PodsErr == nil && !slices.ContainsFunc(s.instance.Pods, s.awaitsTurn) && s.replaced() {
		status.Turn.EndedAt = stamp(s.Now)
	}
}

// turnBy is when a node goes ahead without a turn: with half its time left.
func (s *stepper) turnBy() time.Time {
	doom := s.doom()
	if doom.at.IsZero() {
		doom.at, doom.since = Deadline(s.departure), removalSince(s.departure)
	}
	at := doom.before(doom.at.Sub(doom.since), 2)
	if doom.hard {
		return earliest(at, doom.at.Add(-noTimeToQueue))
	}
	return at
}

// awaitsTurn leaves out the ingress pods, which the floor paces, and those that go last.
func (s *stepper) awaitsTurn(pod Resident) bool {
	return !pod.Terminating && !pod.LongJob && !pod.Self && !s.Holds(s.Pods[pod.UID])
}

// replaced reports whether what took the pods' places is Ready. Where a workload has been scaled down, nothing comes.
func (s *stepper) replaced() bool {
	missing, since := map[Kin]int{}, map[Kin]time.Time{}
	for _, record := range s.Status.Pods {
		kin := Kin{record.Namespace, record.Replacements}
		if kin.Selector == "" || record.ToldToStopAt == nil {
			continue
		}
		from := record.ToldToStopAt
		if strings.HasPrefix(kin.Selector, StatefulReplacement) {
			if record.EndedAt == nil && !s.Settings.LongJobs.Allows(record.Namespace) {
				return false
			}
			from = record.EndedAt
		}
		if missing[kin]++; from != nil {
			since[kin] = latest(since[kin], from.Time)
		}
	}
	for kin, wanted := range missing {
		relatives, read := s.instance.Relatives[kin]
		fresh := slices.DeleteFunc(slices.Clone(relatives), func(r Relative) bool { return r.Created.Before(s.Status.Turn.StartedAt.Truncate(time.Second)) })
		if !read || slices.ContainsFunc(fresh, func(r Relative) bool { return !r.Ready }) ||
			len(fresh) < wanted && s.Now.Before(since[kin].Add(s.Settings.Holds.ReplacementGrace)) {
			return false
		}
	}
	return true
}

func (s *stepper) turnMessage() string {
	if ahead := s.takingTurns(s.departure.Name); len(ahead) > 0 {
		return fmt.Sprintf("Waiting for the pods of %s to be Ready elsewhere, until %s at the latest.", listed(ahead), clock(s.turnBy()))
	}
	return "Waiting for its turn to move its pods."
}
