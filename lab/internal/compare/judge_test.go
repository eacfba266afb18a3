package compare

import (
	"strings"
	"testing"

	"github.com/offramp-dev/offramp/internal/cli/probe"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

func TestWhatCountsAsWorse(t *testing.T) {
	drops := func(n ...int) Half {
		h := Half{ByService: map[string]traffic.Counts{}}
		for i, dropped := range n {
			h.ByService[string(rune('a'+i))] = traffic.Counts{Counts: probe.Counts{Dropped: dropped}}
		}
		return h
	}
	sent := func(n int) Half {
		return Half{ByService: map[string]traffic.Counts{"a": {Counts: probe.Counts{Sent: n}}}}
	}
	service := func(state play.ServiceState) Half {
		return Half{State: play.State{Services: map[string]play.ServiceState{"a": state}}}
	}
	healthy := func(n, leaving int) Half { return service(play.ServiceState{Healthy: n, Leaving: leaving}) }
	dropping := service(play.ServiceState{Dropping: true})
	failed := func(line int) Half { return Half{Failures: []Failure{{Line: line, Problem: "it failed"}}} }
	harmed := func(fewest int) Half { return Half{Result: play.Result{Harm: "too few", FewestReady: &fewest}} }
	s := scenario.Bare()
	for name, test := range map[string]struct {
		none, offramp Half
		// finding is empty if it is no worse.
		finding string
	}{
		"fewer drops":                     {drops(400), drops(0), ""},
		"a few drops":                     {drops(0), drops(10), ""},
		"drops where there were none":     {drops(0), drops(11), "a dropped 11 requests, against 0"},
		"an outage where there was none":  {drops(7), drops(200), "dropped 200"},
		"one more health check":           {drops(439), drops(739), ""},
		"two more health checks":          {drops(439), drops(1039), "dropped 1039"},
		"a long outage, a little longer":  {drops(4000), drops(4800), ""},
		"one Service gains, another not":  {drops(900, 0), drops(0, 50), "b dropped 50"},
		"served a health check later":     {sent(2000), sent(1700), ""},
		"drops before the other served":   {Half{Unsent: map[string]int{"a": 700}}, drops(700), ""},
		"more drops than that":            {Half{Unsent: map[string]int{"a": 700}}, drops(1400), "dropped 1400"},
		"served much later":               {sent(2000), sent(1000), "began to serve late"},
		"never served":                    {sent(2000), Half{}, "began to serve late"},
		"a cordoned node taken out":       {healthy(3, 0), healthy(2, 1), ""},
		"another node taken out":          {healthy(3, 0), healthy(1, 1), "1 healthy targets, against 3"},
		"the last node taken out":         {healthy(1, 0), healthy(0, 1), "0 healthy targets"},
		"no target either way":            {healthy(0, 1), healthy(0, 1), ""},
		"a balancer missing":              {healthy(1, 0), Half{}, "0 healthy targets"},
		"still dropping":                  {healthy(0, 0), dropping, "still drops"},
		"both still dropping":             {dropping, dropping, ""},
		"fewer Ready pods":                {Half{State: play.State{ReadyPods: 2}}, Half{State: play.State{ReadyPods: 1}}, "1 pods are Ready"},
		"a stray pod":                     {Half{}, Half{State: play.State{ReadyPods: 1, StrayPods: 1}}, "outlive"},
		"a step that fails without it":    {failed(4), Half{}, ""},
		"a step that fails either way":    {failed(4), failed(4), ""},
		"a step that fails only with it":  {failed(4), failed(5), "line 5: it failed"},
		"the same harm":                   {harmed(1), harmed(1), ""},
		"greater harm":                    {harmed(1), harmed(0), "too few"},
		"harm of its own":                 {Half{}, harmed(1), "too few"},
		"the same leftovers":              {Half{Leftovers: "x"}, Half{Leftovers: "x"}, ""},
		"leftovers of its own":            {Half{Leftovers: "x"}, Half{Leftovers: "x; a label"}, "a label"},
		"a false verdict, with few drops": {drops(400), Half{Result: play.Result{Problem: "is Clean"}}, "is Clean"},
	} {
		if found := strings.Join(judge(&s, test.none, test.offramp), "; "); (found == "") != (test.finding == "") || !strings.Contains(found, test.finding) {
			t.Errorf("%s gives %q; want %q", name, found, test.finding)
		}
	}
}
