package starvation

import (
	"slices"
	"testing"
	"time"
)

func TestOnlyTimeLostCloseTogetherStarves(t *testing.T) {
	const ms = time.Millisecond
	times := func(n int, late ...time.Duration) []time.Duration { return slices.Repeat(late, n) }
	calm := times(200, 0)
	for name, test := range map[string]struct {
		lateness []time.Duration
		starved  bool
	}{
		"an idle machine":          {times(1000, ms/10), false},
		"a busy one, for long":     {times(10000, 50*ms), false},
		"hiccups that lie apart":   {slices.Concat(times(1, 700*ms), calm, times(1, 700*ms), calm, times(1, 700*ms)), false},
		"one stall, long ago":      {slices.Concat(times(1, 3*time.Second), calm, calm), true},
		"hiccups in a row":         {times(4, 400*ms, 0), true},
		"every timer is very late": {times(100, 150*ms), true},
	} {
		m, now := &Meter{}, time.Now()
		m.beat(now, tick)
		for _, late := range test.lateness {
			now = now.Add(tick + late)
			m.beat(now, tick)
		}
		if worst := m.Worst(now); (Judge(worst) != nil) != test.starved || worst > window {
			t.Errorf("%s loses %s, which gives %v", name, worst, Judge(worst))
		}
	}
}

func TestAStallCountsBeforeTheTimerHasFired(t *testing.T) {
	m, now := &Meter{}, time.Now()
	m.beat(now, tick)
	now = now.Add(tick + 600*time.Millisecond)
	first := m.Worst(now)
	if m.beat(now, tick); first != 600*time.Millisecond || m.Worst(now) != first {
		t.Errorf("it lost %s, and then %s", first, m.Worst(now))
	}
}
