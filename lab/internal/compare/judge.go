package compare

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

// judge says in which ways the half with offramp was worse.
func judge(s *scenario.Scenario, none, offramp Half) (worse []string) {
	services := map[string]traffic.Counts{}
	maps.Copy(services, none.ByService)
	maps.Copy(services, offramp.ByService)
	for _, service := range slices.Sorted(maps.Keys(services)) {
		with, without := offramp.ByService[service], none.ByService[service]
		// A new balancer gets no requests, and so drops none, until it has a healthy target. That is no merit, in either half.
		lost := without.Dropped + max(0, none.Unsent[service]-offramp.Unsent[service])
		if with.Dropped > lost+chance(s, lost) {
			worse = append(worse, fmt.Sprintf("%s dropped %d requests, against %d", service, with.Dropped, without.Dropped))
		}
		if without.Sent-with.Sent > requests(s, calm(s)) {
			worse = append(worse, fmt.Sprintf("%s began to serve late, and so got %d requests, against %d", service, with.Sent, without.Sent))
		}
	}
	worse = append(worse, worseState(none.State, offramp.State)...)
	if offramp.Harm != "" && (none.Harm == "" || fewer(offramp.FewestReady, none.FewestReady)) {
		worse = append(worse, offramp.Harm)
	}
	for _, failure := range offramp.Failures {
		if !slices.ContainsFunc(none.Failures, func(other Failure) bool { return other.Line == failure.Line && other.Step == failure.Step }) {
			worse = append(worse, fmt.Sprintf("line %d: %s", failure.Line, failure.Problem))
		}
	}
	if offramp.Leftovers != "" && offramp.Leftovers != none.Leftovers {
		worse = append(worse, offramp.Leftovers)
	}
	if offramp.Problem != "" {
		worse = append(worse, offramp.Problem)
	}
	return worse
}

func fewer(a, b *int) bool { return a != nil && b != nil && *a < *b }

// chance is by how many drops two runs of the same cluster can differ. An outage ends at a health
// check, whose phase is luck, so it can last one interval more; though not one that never began.
func chance(s *scenario.Scenario, dropped int) int {
	const jitter = time.Second / 6
	return requests(s, jitter) + max(dropped/4, min(dropped, requests(s, healthCheck(s).Interval)))
}

// requests is how many one listener gets in so long.
func requests(s *scenario.Scenario, d time.Duration) int {
	return int(math.Round(d.Seconds() * float64(s.Traffic.Rate)))
}

// healthCheck takes the lab's usual one for the balancers that a scenario applies itself.
func healthCheck(s *scenario.Scenario) scenario.HealthCheck {
	if s.Ingress == nil {
		return scenario.FastestHealthCheck
	}
	return s.Ingress.HealthCheck
}

func worseState(none, offramp play.State) (worse []string) {
	add := func(format string, args ...any) { worse = append(worse, "at the end, "+fmt.Sprintf(format, args...)) }
	if offramp.ReadyPods < none.ReadyPods {
		add("%d pods are Ready, against %d", offramp.ReadyPods, none.ReadyPods)
	}
	if offramp.StrayPods > none.StrayPods {
		add("%d pods outlive their workload, against %d", offramp.StrayPods, none.StrayPods)
	}
	for _, service := range slices.Sorted(maps.Keys(none.Services)) {
		with, without := offramp.Services[service], none.Services[service]
		// A node may be out because it is leaving, but not if that leaves the balancer with nothing.
		if with.Healthy+with.Leaving < without.Healthy || with.Healthy == 0 && without.Healthy > 0 {
			add("%s has %d healthy targets, against %d", service, with.Healthy, without.Healthy)
		}
		if with.Dropping && !without.Dropping {
			add("%s still drops requests", service)
		}
	}
	return worse
}
