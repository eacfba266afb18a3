package doctor_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/doctor"
)

func lagging(lag time.Duration, times int) func(*world) {
	return func(w *world) {
		b := &w.rest.Balancers[0]
		b.Applied.Settle.Duration = w.rest.Offramp.Raised(w.rest.Offramp.Settle.NLB, lag)
		w.rest.Lags = map[v1alpha1.BalancerRef][]v1alpha1.Lag{b.BalancerRef: slices.Repeat([]v1alpha1.Lag{{Millis: int32(lag.Milliseconds())}}, times)} //nolint:gosec // a small number
	}
}

func witnessed(faults doctor.Faults) func(*world) {
	return func(w *world) { w.rest.Offramp.Witness, w.rest.Faults = true, faults }
}

// With no says, the finding is not expected.
var evidenceCases = map[string]struct {
	change   func(*world)
	id, says string
}{
	"a quick balancer":       {lagging(20*time.Second, 5), "settle-longer-than-needed", "would save 88 s"},
	"its fix":                {lagging(20*time.Second, 5), "settle-longer-than-needed", "offramp.dev/settle=32s"},
	"too few departures":     {lagging(20*time.Second, 4), "settle-longer-than-needed", ""},
	"a lag near settle":      {lagging(100*time.Second, 9), "settle-longer-than-needed", ""},
	"a lag that raised it":   {lagging(140*time.Second, 1), "settle-too-short", ""},
	"a lag beyond the limit": {lagging(200*time.Second, 1), "settle-too-short", "past 180 s"},
	"a witness that works":   {witnessed(doctor.Faults{Witness: v1alpha1.WitnessSeeing}), "witness-missing", ""},
	"one that is off":        {func(*world) {}, "witness-missing", ""},
	"one that is refused":    {func(w *world) { w.rest.Faults.PodSecurity = "baseline" }, "witness-missing", "level baseline"},
	"one that is silent":     {witnessed(doctor.Faults{Witness: v1alpha1.WitnessMissing}), "witness-missing", "did not report"},
	"one that is blind":      {witnessed(doctor.Faults{Witness: v1alpha1.WitnessBlind}), "witness-missing", "eBPF"},
}

func TestWhatTheDoctorMakesOfEvidence(t *testing.T) {
	for name, test := range evidenceCases {
		f, found := newWorld(t).change(changes{actualNLB, running, test.change}).find(test.id)
		if found != (test.says != "") || !strings.Contains(f.Message+f.Fix, test.says) {
			t.Errorf("%s: want %q, and the finding is %+v", name, test.says, f)
		}
	}
}
