package drain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// Nodes move their pods in turns, so that a large scale-in does not stop every replica of a workload at once.
// claim.Admit grants a turn. It ends once the pods are Ready elsewhere.

// noTimeToQueue is how near a hard deadline is when a node no longer waits for its turn. A spot notice is nearer.
const noTimeToQueue = 3 * time.Minute

// StatefulReplacement begins the selector of a pod that is created only once its namesake has gone.
const StatefulReplacement = "statefulset.kubernetes.io/pod-name="

// ReplacementSelector names the pods that take the place of an evicted one.
type ReplacementSelector struct{ Namespace, Selector string }

// Replacement is one of those pods that is not terminating.
type Replacement struct {
	Created time.Time
	Ready   bool
}

// Awaited lists the pods whose readiness a departure's turn depends on.
func Awaited(d *v1alpha1.Departure) (awaited []ReplacementSelector) {
	for _, record := range d.Status.Pods {
		selector := ReplacementSelector{record.Namespace, record.Replacements}
		if d.Status.Turn.Running() && selector.Selector != "" && !slices.Contains(awaited, selector) {
			awaited = append(awaited, selector)
		}
	}
	return awaited
}

// turn takes one that a deadline forces, and ends one that is over.
func (d drain) turn(records []v1alpha1.PodRecord) (*v1alpha1.Turn, model.Checks) {
	if !model.Evicts(d.Departure) {
		return nil, nil
	}
	turn, checks := d.Departure.Status.Turn.DeepCopy(), model.Checks{model.At(d.turnBy())}
	if turn == nil && d.Present && d.Reached(d.turnBy()) {
		turn = &v1alpha1.Turn{StartedAt: *model.Stamp(d.Now)}
	}
	if !turn.Running() {
		return turn, checks
	}
	moved := d.instance.PodsErr == nil && !slices.ContainsFunc(d.remaining(), d.awaitsTurn) &&
		(!d.Node.Ready() || d.NoNodeIsLeft() || d.replaced(records, turn))
	if moved || d.Reached(model.Deadline(d.Departure)) {
		turn.EndedAt = model.Stamp(d.Now)
	}
	return turn, append(checks, model.At(d.Poll()))
}

// turnBy is when a node goes ahead without a turn: with half its time left.
func (d drain) turnBy() time.Time {
	end := d.NodeDeadline()
	if end.At.IsZero() {
		end.At, end.Since = model.Deadline(d.Departure), model.RemovalSince(d.Departure)
	}
	at := end.Before(end.At.Sub(end.Since), 2)
	if end.Hard {
		return model.Earliest(at, end.At.Add(-noTimeToQueue))
	}
	return at
}

// awaitsTurn leaves out the ingress pods, which the floor paces, and those that go last.
func (d drain) awaitsTurn(pod Pod) bool {
	return !pod.Terminating && !pod.LongJob && !pod.Self && !d.gated(pod)
}

// vacancy is how many pods of one selector have been told to stop, and since when their replacements can exist.
type vacancy struct {
	pods  int
	since time.Time
}

// replaced reports whether what took the pods' places is Ready. Where a workload has been scaled down, nothing comes.
func (d drain) replaced(records []v1alpha1.PodRecord, turn *v1alpha1.Turn) bool {
	vacancies, complete := d.vacancies(records)
	for selector, vacant := range vacancies {
		all, read := d.instance.Replacements[selector]
		fresh := slices.DeleteFunc(slices.Clone(all), func(r Replacement) bool {
			return r.Created.Before(turn.StartedAt.Truncate(time.Second))
		})
		expected := len(fresh) < vacant.pods && d.Now.Before(vacant.since.Add(d.Settings.Holds.ReplacementGrace))
		if !read || expected || slices.ContainsFunc(fresh, func(r Replacement) bool { return !r.Ready }) {
			return false
		}
	}
	return complete
}

// vacancies is not complete while a StatefulSet's pod has yet to stop.
func (d drain) vacancies(records []v1alpha1.PodRecord) (vacancies map[ReplacementSelector]vacancy, complete bool) {
	vacancies = map[ReplacementSelector]vacancy{}
	for _, record := range records {
		selector, from := ReplacementSelector{record.Namespace, record.Replacements}, record.ToldToStopAt
		if selector.Selector == "" || from == nil {
			continue
		}
		if strings.HasPrefix(selector.Selector, StatefulReplacement) {
			from = record.EndedAt
		}
		vacant := vacancies[selector]
		if from != nil {
			vacant.since = model.Latest(vacant.since, from.Time)
		} else if !d.Settings.LongJobs.Allows(record.Namespace) {
			return nil, false
		}
		vacant.pods++
		vacancies[selector] = vacant
	}
	return vacancies, true
}

func (d drain) turnMessage() string {
	var ahead []string
	for i := range d.Departures {
		if other := &d.Departures[i]; other.Status.Turn.Running() && other.Name != d.Departure.Name {
			ahead = append(ahead, other.Spec.Subject.Name)
		}
	}
	if len(ahead) == 0 {
		return "Waiting for its turn to move its pods."
	}
	return fmt.Sprintf("Waiting for the pods of %s to be Ready elsewhere, until %s at the latest.",
		words.List(ahead), words.Clock(d.turnBy()))
}
