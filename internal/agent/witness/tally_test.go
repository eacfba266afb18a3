package witness

import (
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

var began = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func at(second int) time.Time { return began.Add(time.Duration(second) * time.Second) }

// play reads once a second. The pod stops after 30 s.
func play(watch v1alpha1.Watch, each func(second int) Counts) v1alpha1.Report {
	watch.CheckSeconds = 10
	t, total := newTally(watch, began), Counts{}
	for second := 1; second <= 90; second++ {
		if second == 32 {
			watch.StoppedAt = stamp(at(30))
			t.follow(watch)
		}
		more := each(second)
		total = Counts{total.Opened + more.Opened, total.Used + more.Used, total.Reused + more.Reused}
		t.read(at(second), total)
	}
	return t.current()
}

func TestHealthChecksAreNoTraffic(t *testing.T) {
	every := func(period int, counts Counts) func(int) Counts {
		return func(second int) (none Counts) {
			if second%period == 0 {
				return counts
			}
			return none
		}
	}
	for name, test := range map[string]struct {
		watch  v1alpha1.Watch
		checks func(int) Counts
	}{
		"TCP checks":                   {v1alpha1.Watch{CountsNew: true, Checks: 3}, every(10, Counts{Opened: 3})},
		"ten times as many as are due": {v1alpha1.Watch{CountsNew: true, Checks: 3}, every(1, Counts{Opened: 3})},
		"pings where none is expected": {v1alpha1.Watch{CountsNew: true}, every(5, Counts{Opened: 1})},
		"HTTP checks":                  {v1alpha1.Watch{CountsReuse: true, Checks: 2}, every(10, Counts{Opened: 2, Used: 2})},
		"data on an NLB's old flows":   {v1alpha1.Watch{CountsNew: true}, every(1, Counts{Reused: 50})},
	} {
		if r := play(test.watch, test.checks); r.Arrivals != 0 || r.LastTrafficAt != nil || *r.ArrivedAfterStop != 0 {
			t.Errorf("%s: %d arrivals, %d after the stop", name, r.Arrivals, *r.ArrivedAfterStop)
		}
	}
}

func TestConnectionsThatNothingAnswersCountAfterTheStop(t *testing.T) {
	r := play(v1alpha1.Watch{CountsNew: true, Checks: 1}, func(second int) (c Counts) {
		if second%10 == 0 {
			c.Opened++
		}
		if second <= 40 {
			c.Opened += 20
		}
		if second <= 30 {
			c.Used += 20
		}
		return c
	})
	if arrived := *r.ArrivedAfterStop; arrived < 195 || arrived > 200 || !r.LastTrafficAt.Time.Equal(at(40)) {
		t.Errorf("200 came until second 40, and the report has %d until %s", arrived, r.LastTrafficAt)
	}
}

func TestThePauseIsTheLongestOfTheLastFewGaps(t *testing.T) {
	r := play(v1alpha1.Watch{CountsNew: true}, func(second int) (c Counts) {
		if second == 1 || second >= 12 && second < 20 || second == 24 {
			return Counts{Opened: 1, Used: 1}
		}
		return c
	})
	if r.PauseMillis != 5000 || !r.LastTrafficAt.Time.Equal(at(24)) {
		t.Errorf("%+v", r)
	}
}

func TestOnlyTheFirstCountShowsSightAndTwoShowEmptiness(t *testing.T) {
	blind, seeing := newTally(v1alpha1.Watch{}, began), newTally(v1alpha1.Watch{}, began)
	blind.count(at(0), Census{})
	if blind.count(at(1), Census{Tracked: 1}); blind.current().Sighted {
		t.Error("a connection from after the watch began shows that the older ones are tracked")
	}
	for second, step := range []struct {
		open  int32
		empty bool
	}{{0, false}, {2, false}, {0, false}, {0, true}, {1, false}} {
		seeing.count(at(second), Census{Tracked: 2, Open: step.open})
		if r := seeing.current(); !r.Sighted || r.EmptySince(at(second)) != step.empty || r.EmptySince(at(second+1)) {
			t.Errorf("second %d: %+v", second, r)
		}
	}
}
