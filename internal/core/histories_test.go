package core_test

import (
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

var (
	histories = flag.Uint64("histories", 2000, "how many random histories to run; with 1, both runs of it are logged")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random history; the others count up from it")
)

// findings takes the place of a test for one history. It lets the run go on, so that one fault hides no other.
type findings struct {
	log reporter
	// broken has the first message of each invariant, by its format.
	broken map[string]string
}

func (f *findings) Helper()                         {}
func (f *findings) Logf(format string, args ...any) { f.log.Logf(format, args...) }

func (f *findings) Fatalf(format string, args ...any) {
	if _, known := f.broken[format]; !known {
		if f.broken[format] = fmt.Sprintf(format, args...); f.log != nil {
			f.Logf("!! %s", f.broken[format])
		}
	}
}

type outcome struct {
	broken map[string]string
	with   *simulation
	whole  bool
}

// run logs both runs, unless log is nil.
func (h history) run(log reporter) outcome {
	f := &findings{log: log, broken: map[string]string{}}
	without := simulate(f, h, false, log == nil)
	if log != nil {
		log.Logf("That was without offramp. With it:")
	}
	with := simulate(f, h, true, log == nil)
	whole := compare(with, without)
	with.tidyUp()
	return outcome{f.broken, with, whole}
}

// shrink leaves out the incidents without which an invariant is still broken.
func (h history) shrink(invariant string) history {
	for i := range slices.Backward(h.incidents) {
		shorter := history{h.setup, slices.Delete(slices.Clone(h.incidents), i, i+1)}
		if shorter.run(nil).broken[invariant] != "" {
			h = shorter
		}
	}
	return h
}

// TestRandomHistories runs each history with offramp and without, and holds it to the rules.
func TestRandomHistories(t *testing.T) {
	// The heap is tiny, and collecting it at every few megabytes would take a third of the time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	var log reporter
	if *histories == 1 {
		log = t
	}
	var running uint64
	defer func() {
		if fault := recover(); fault != nil {
			t.Fatalf("the history of seed %d panics: %v\n%s", running, fault, debug.Stack())
		}
	}()
	seeds, seen := map[string][]uint64{}, map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		running = seed
		result := drawHistory(seed).run(log)
		for invariant := range result.broken {
			seeds[invariant] = append(seeds[invariant], seed)
		}
		result.tally(seen)
	}
	for _, invariant := range slices.Sorted(maps.Keys(seeds)) {
		all := seeds[invariant]
		h := drawHistory(all[0]).shrink(invariant)
		t.Errorf("%s\nin %d of %d histories, first in %v. For the log, pass -seed=%d -histories=1. It needs only:\n%s",
			h.run(nil).broken[invariant], len(all), *histories, all[:min(len(all), 8)], all[0], h)
	}
	t.Logf("In %d histories: %v", *histories, seen)

	// Histories that never get this far would pass every check.
	for _, want := range []string{
		comparedWhole, takenPod, partialClaim, string(v1alpha1.VerdictClean), string(v1alpha1.VerdictAtRisk), string(v1alpha1.VerdictCancelled),
		string(v1alpha1.ReasonQuiet), string(v1alpha1.ReasonDrained), string(v1alpha1.ReasonLastTarget), string(v1alpha1.ReasonDeadlineReached),
	} {
		if *histories >= 1000 && seen[want] == 0 {
			t.Errorf("no history has: %s", want)
		}
	}
}

const comparedWhole, takenPod, partialClaim = "compared to the end", "a pod taken from its ReplicaSet", "a claim that leaves a balancer out"

func (o outcome) tally(seen map[string]int) {
	seen[comparedWhole] += count(o.whole)
	seen[partialClaim] += count(o.with.sawPartial)
	for _, d := range o.with.departures {
		if seen[string(d.Status.Verdict)]++; d.Status.Release != nil {
			seen[string(d.Status.Release.Reason)]++
		}
		seen[takenPod] += count(slices.ContainsFunc(d.Status.Timeline, func(m v1alpha1.Moment) bool { return m.Reason == v1alpha1.ReasonReplacing }))
	}
}
