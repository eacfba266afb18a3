package traffic

import (
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/internal/cli/probe"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

func TestOnlyWhatNoControllerCouldSaveIsCountedApart(t *testing.T) {
	config := Config{
		PassesOn:      func(service string) bool { return service == "cluster" },
		ClosedByProxy: func(id string) bool { return id == "quit" },
	}
	after := func(id string) cloud.Loss { return cloud.Loss{ClosedAfter: http.Header{probe.ConnectionHeader: {id}}} }
	outlasted, sent := cloud.Loss{OutlastedDraining: true}, probe.Counts{Sent: 1}
	dropped := Counts{Counts: probe.Counts{Sent: 1, Dropped: 1, DroppedBy: map[probe.Failure]int{probe.CutIdle: 1}}}
	for name, test := range map[string]struct {
		service string
		reused  bool
		loss    cloud.Loss
		want    Counts
	}{
		"a kept-alive connection that outlasted draining": {"cluster", true, outlasted, Counts{Counts: sent, OutlastedDraining: 1}},
		"one that was cut sooner":                         {"cluster", true, cloud.Loss{}, dropped},
		"one that ends at the node's own pod":             {"local", true, outlasted, dropped},
		"the first request of a connection":               {"cluster", false, outlasted, dropped},
		"a pooled connection that the proxy closed":       {"local", false, after("quit"), Counts{Counts: probe.Counts{Sent: 1, ReuseClosed: 1}}},
		"a connection to a new target":                    {"local", false, cloud.Loss{NewTarget: true}, Counts{Counts: sent, NewTarget: 1}},
		"one whose proxy was killed":                      {"local", false, after("killed"), dropped},
	} {
		got := config.judge(Route{Service: test.service}, probe.Result{Failure: probe.CutIdle, Reused: test.reused}, test.loss)
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
