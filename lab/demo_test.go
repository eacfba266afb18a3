package main

import (
	"errors"
	"io"
	"testing"

	"github.com/offramp-dev/offramp/internal/cli/probe"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/stage"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

func TestTheDemoFailsOnlyForOfframpsDropsOrABrokenRun(t *testing.T) {
	for name, test := range map[string]struct {
		result play.Result
		want   error
	}{
		"drops without offramp":  {play.Result{With: stage.WithNone, Counts: traffic.Counts{Counts: probe.Counts{Dropped: 90}}}, nil},
		"one drop with it":       {play.Result{With: stage.WithOfframp, Counts: traffic.Counts{Counts: probe.Counts{Dropped: 1}}}, errFailed},
		"a step that failed":     {play.Result{With: stage.WithOfframp, Problem: "line 5"}, errFailed},
		"drops in a starved lab": {play.Result{With: stage.WithOfframp, Counts: traffic.Counts{Counts: probe.Counts{Dropped: 300}}, Starved: "held up"}, errNotMade},
	} {
		if err := printTable(io.Discard, []act{{with: test.result}}); !errors.Is(err, test.want) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
