package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/history"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// InProgress is the verdict of an Entry that has none yet.
const InProgress = "InProgress"

// Entry is one drain or rollout: a node's departure with those of its pods, or a run of one workload's pods.
type Entry struct {
	ID         string    `json:"id" doc:"For /v1/history/{id}."`
	Name       string    `json:"name" doc:"As in node/node-3, or shop/deployment/cart."`
	Cause      string    `json:"cause,omitempty"`
	Verdict    string    `json:"verdict" doc:"AtRisk if any departure is. Otherwise InProgress, Cancelled if all were, or Clean."`
	Risk       *Moment   `json:"risk,omitempty" doc:"The first."`
	StartedAt  time.Time `json:"startedAt"`
	FinishedAt time.Time `json:"finishedAt,omitzero" doc:"When the last hold ended. Left out while one lasts."`
	Duration   string    `json:"duration"`
	Pods       int       `json:"pods" doc:"Those behind a balancer that went."`
	Workloads  []string  `json:"workloads,omitempty" doc:"Theirs, as in shop/deployment/cart."`

	OpenAtStop       *int32 `json:"openAtStop,omitempty" doc:"The connections that were open at a stop, summed over the receipts. Left out where no witness has counted."`
	ArrivedAfterStop *int32 `json:"arrivedAfterStop,omitempty" doc:"The connections that arrived after a stop, summed over the receipts. Left out where no witness has counted."`
	Exposure         string `json:"exposure,omitempty" doc:"In observe mode, the sum of the exposures."`

	// departures leaves out those that have been summed up.
	departures []*v1alpha1.Departure
	// controller is the ReplicaSet that a rollout takes its pods from, if that is known.
	controller string
	// ended is the latest end so far, and running is set while any departure has none.
	ended            time.Time
	running, stopped bool
	exposure         time.Duration
}

// WorkloadOf is as in shop/deployment/cart, or node/node-3 for a node.
func WorkloadOf(d *v1alpha1.Departure) string {
	if model.IsNode(d) {
		return SubjectOf(d).String()
	}
	return d.Spec.Subject.Namespace + "/" + cmp.Or(d.Status.Workload, "pod/"+d.Spec.Subject.Name)
}

// EndOf is when a departure's node or pod was let go or put back. It is zero until then.
// A drained node's departure is not finished for as long as the node stays cordoned.
func EndOf(d *v1alpha1.Departure) time.Time {
	status := &d.Status
	switch {
	case status.Release != nil && (d.Finished() || status.Verdict != ""):
		return model.Latest(status.Release.At.Time, microUTC(status.StoppedAt))
	case d.Finished():
		return cmp.Or(microUTC(status.FinishedAt), d.CreationTimestamp.Time)
	}
	return time.Time{}
}

func entryOf(d *v1alpha1.Departure) Entry {
	e := Entry{
		ID: d.Name, Name: WorkloadOf(d), Cause: string(d.Status.Cause), StartedAt: d.CreationTimestamp.UTC(),
		departures: []*v1alpha1.Departure{d}, controller: d.Labels[v1alpha1.ControllerLabel], ended: EndOf(d),
	}
	verdict, risk := history.Verdict(d)
	if e.running, e.stopped = e.ended.IsZero(), verdict != v1alpha1.VerdictCancelled; risk != nil {
		e.Risk = new(ofMoment(*risk))
	}
	if !model.IsNode(d) {
		e.Pods, e.Workloads = model.OneIf(e.stopped), []string{e.Name}
	}
	for _, receipt := range d.Status.Receipts() {
		e.OpenAtStop = history.Sum(e.OpenAtStop, receipt.OpenAtStop)
		e.ArrivedAfterStop = history.Sum(e.ArrivedAfterStop, receipt.ArrivedAfterStop)
	}
	if exposure := d.Status.Exposure; exposure != nil && d.Finished() {
		e.exposure = time.Duration(exposure.Seconds) * time.Second
	}
	return e
}

func entryOfSummary(s Summary) Entry {
	name := s.Namespace + "/" + cmp.Or(s.Workload, "pods")
	return Entry{
		ID:   history.Key{Namespace: s.Namespace, Workload: s.Workload}.Name() + s.StartedAt.Format("-20060102150405"),
		Name: name, Cause: s.Cause, Risk: s.Risk, StartedAt: s.StartedAt, Pods: int(s.Departures), Workloads: []string{name},
		ArrivedAfterStop: s.ArrivedAfterStop, ended: s.FinishedAt, stopped: s.Verdict != string(v1alpha1.VerdictCancelled),
	}
}

func (e *Entry) add(other Entry) {
	if e.Risk == nil || other.Risk != nil && other.Risk.At.Before(e.Risk.At) {
		e.Risk = other.Risk
	}
	for _, workload := range other.Workloads {
		if !slices.Contains(e.Workloads, workload) {
			e.Workloads = append(e.Workloads, workload)
		}
	}
	e.StartedAt, e.ended = model.Earliest(e.StartedAt, other.StartedAt), model.Latest(e.ended, other.ended)
	e.OpenAtStop = history.Sum(e.OpenAtStop, other.OpenAtStop)
	e.ArrivedAfterStop = history.Sum(e.ArrivedAfterStop, other.ArrivedAfterStop)
	e.departures, e.controller = append(e.departures, other.departures...), cmp.Or(e.controller, other.controller)
	e.Pods, e.exposure = e.Pods+other.Pods, e.exposure+other.exposure
	e.running, e.stopped = e.running || other.running, e.stopped || other.stopped
}

// goesOnWith reports whether a workload's next pod belongs to the same rollout.
func (e *Entry) goesOnWith(next Entry) bool {
	return e.Cause == next.Cause && (e.controller == "" || e.controller == next.controller) &&
		(e.running || !next.StartedAt.After(e.ended.Add(history.Pause)))
}

// drains reports whether a node's entry is the reason that a pod went.
func (e *Entry) drains(pod Entry) bool {
	return pod.Cause != string(v1alpha1.CauseRollout) && e.Cause != string(v1alpha1.CauseCordon) &&
		(pod.running || !pod.ended.Before(e.StartedAt)) &&
		(!e.departures[0].Finished() || !pod.StartedAt.After(microUTC(e.departures[0].Status.FinishedAt)))
}

func (e *Entry) conclude(now time.Time) {
	switch {
	case e.Risk != nil:
		e.Verdict = string(v1alpha1.VerdictAtRisk)
	case e.running:
		e.Verdict = InProgress
	case e.stopped:
		e.Verdict = string(v1alpha1.VerdictClean)
	default:
		e.Verdict = string(v1alpha1.VerdictCancelled)
	}
	if !e.running {
		e.FinishedAt = e.ended.UTC()
	}
	if e.Duration = words.Span(cmp.Or(e.FinishedAt, now).Sub(e.StartedAt)); e.exposure > 0 {
		e.Exposure = e.exposure.String()
	}
	slices.Sort(e.Workloads)
}

// entries has those that go on first, and then the latest end.
func (s Snapshot) entries() []*Entry {
	var all []*Entry
	var pods []Entry
	drains, runs := map[string][]*Entry{}, map[string][]*Entry{}
	for i := range s.Departures {
		switch d := &s.Departures[i]; {
		// A bare cordon, or an early sign, is neither a drain nor a rollout.
		case !d.Finished() && !model.IsRemoval(d):
		case model.IsNode(d):
			e := entryOf(d)
			all, drains[d.Spec.Subject.Name] = append(all, &e), append(drains[d.Spec.Subject.Name], &e)
		default:
			pods = append(pods, entryOf(d))
		}
	}
	for _, summary := range s.Summaries() {
		pods = append(pods, entryOfSummary(summary))
	}
	slices.SortFunc(pods, func(a, b Entry) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.ID, b.ID))
	})
	for _, pod := range pods {
		if home := homeOf(pod, drains, runs[pod.Name]); home != nil {
			home.add(pod)
		} else {
			all, runs[pod.Name] = append(all, &pod), append(runs[pod.Name], &pod)
		}
	}
	for _, e := range all {
		e.conclude(s.Now)
	}
	slices.SortFunc(all, func(a, b *Entry) int { return a.position().compare(b.position()) })
	return all
}

// recentRuns is how many of a workload's entries a pod is tried against. Those of a few causes can overlap.
const recentRuns = 4

func homeOf(pod Entry, drains map[string][]*Entry, runs []*Entry) *Entry {
	for _, d := range pod.departures {
		for _, drain := range drains[d.Status.NodeName] {
			if drain.drains(pod) {
				return drain
			}
		}
	}
	for _, run := range slices.Backward(runs[max(0, len(runs)-recentRuns):]) {
		if run.goesOnWith(pod) {
			return run
		}
	}
	return nil
}
