package witness

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// writeInterval is the least between two reports, but for one that is due.
const writeInterval = time.Second

// served is one Witness.
type served struct {
	name    string
	watched []*watched
	// problem is why some watch has no counter. None is tried again before retryAt.
	problem error
	retryAt time.Time

	written v1alpha1.WitnessStatus
	triedAt time.Time
	failed  bool
}

// watched is one watch with its counter.
type watched struct {
	*tally
	flow    Flow
	counter Counter
}

// follow starts over with a watch whose flow has changed.
func (s *served) follow(source Source, watches []v1alpha1.Watch, now time.Time) {
	var kept []*watched
	var problem error
	retries := !now.Before(s.retryAt)
	for _, watch := range watches {
		flow, err := flowOf(watch)
		i := slices.IndexFunc(s.watched, func(w *watched) bool {
			return w.watch.TargetRef == watch.TargetRef && w.flow.equal(flow)
		})
		switch {
		case i >= 0:
			s.watched[i].follow(watch)
			kept = append(kept, s.watched[i])
		case err == nil && retries:
			var counter Counter
			if counter, err = source.Count(flow); err == nil {
				kept = append(kept, &watched{newTally(watch, now), flow, counter})
			}
		}
		problem = errors.Join(problem, err)
	}
	if problem = errors.Join(problem, s.keepOnly(kept)); retries {
		s.fail(problem, now)
	}
}

func (s *served) fail(problem error, now time.Time) {
	if s.problem = problem; problem != nil {
		s.retryAt = now.Add(v1alpha1.ReportInterval)
	}
}

func (s *served) keepOnly(kept []*watched) (err error) {
	for _, w := range s.watched {
		if !slices.Contains(kept, w) {
			err = errors.Join(err, w.counter.Close())
		}
	}
	s.watched = kept
	return err
}

// read drops a watch whose counter fails, as after someone has flushed the node's rules. Its silence would be false.
func (s *served) read(now time.Time) v1alpha1.WitnessStatus {
	status := v1alpha1.WitnessStatus{At: stamp(now)}
	s.watched = slices.DeleteFunc(s.watched, func(w *watched) bool {
		counts, err := w.counter.Read()
		if err != nil {
			s.fail(errors.Join(err, w.counter.Close()), now)
			return true
		}
		w.read(now, counts)
		status.Reports = append(status.Reports, w.current())
		return false
	})
	if s.problem != nil {
		status.Problem = fmt.Sprintf("%.500s", s.problem)
	}
	return status
}

// worthWriting keeps the writes to those that can change a decision or a receipt, and a sign of life.
func (s *served) worthWriting(status v1alpha1.WitnessStatus, now time.Time) bool {
	rested := now.Sub(s.triedAt) >= writeInterval
	if s.written.At == nil || s.failed {
		return rested
	}
	if now.Sub(s.written.At.Time) >= v1alpha1.ReportInterval || len(status.Reports) != len(s.written.Reports) {
		return true
	}
	for i, w := range s.watched {
		due, before, after := w.dueAt(), &s.written.Reports[i], &status.Reports[i]
		reached := !due.IsZero() && !status.At.Time.Before(due)
		news := changesReceipt(before, after) || reached && changesDecision(before, after, w.watch.Due.Time)
		if reached && s.written.At.Time.Before(due) || news && rested {
			return true
		}
	}
	return false
}

func changesReceipt(before, after *v1alpha1.Report) bool {
	return before.Sighted != after.Sighted || !ptr.Equal(before.OpenAtStop, after.OpenAtStop) ||
		!ptr.Equal(before.ArrivedAfterStop, after.ArrivedAfterStop) || before.Arrivals == 0 && after.Arrivals > 0
}

func changesDecision(before, after *v1alpha1.Report, due time.Time) bool {
	return before.Arrivals != after.Arrivals || before.EmptySince(due) != after.EmptySince(due)
}
