package main

import (
	"errors"
	"io"
	"testing"

	"github.com/offramp-dev/offramp/lab/internal/compare"
)

func TestOnlyAFindingOfALabThatWasNotStarvedExitsWithOne(t *testing.T) {
	var (
		ok      = outcome{Comparison: compare.Comparison{OK: true}}
		worse   = outcome{Comparison: compare.Comparison{Worse: []string{"drops"}}}
		starved = outcome{Comparison: compare.Comparison{Worse: []string{"drops"}, Starved: "held up"}}
		notMade = outcome{Error: "etcd ended"}
	)
	for name, test := range map[string]struct {
		outcomes []outcome
		want     error
	}{
		"all ok":            {[]outcome{ok, ok}, nil},
		"one worse":         {[]outcome{worse, ok}, errFailed},
		"one starved":       {[]outcome{starved, ok}, errNotMade},
		"one not made":      {[]outcome{ok, notMade}, errNotMade},
		"worse and starved": {[]outcome{worse, starved}, errFailed},
	} {
		var total tally
		for _, o := range test.outcomes {
			if err := total.report(io.Discard, o, false); err != nil {
				t.Fatal(err)
			}
		}
		if err := total.exit(io.Discard); !errors.Is(err, test.want) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
