package main

import (
	"io"
	"testing"

	"github.com/offramp-dev/offramp/internal/probe"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

func TestTheDemoFailsOnlyForOfframpsDropsOrABrokenRun(t *testing.T) {
	for name, test := range map[string]struct {
		result play.Result
		fails  bool
	}{
		"drops without offramp": {play.Result{With: stage.WithNone, Counts: probe.Counts{Dropped: 90}}, false},
		"one drop with it":      {play.Result{With: stage.WithOfframp, Counts: probe.Counts{Dropped: 1}}, true},
		"a step that failed":    {play.Result{With: stage.WithOfframp, Problem: "line 5"}, true},
	} {
		if err := printTable(io.Discard, []play.Result{test.result}); (err != nil) != test.fails {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
