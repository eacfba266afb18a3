// Package suite_test has the tests that need the lab: a real API server, the AWS stand-in, or both.
package suite_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

var kubernetes binaries.Version

func TestMain(m *testing.M) {
	flag.Var(&kubernetes, "kubernetes", "the version of Kubernetes")
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// starting lets one lab start at a time. Several at once would starve the
// labs that are playing, whose webhooks fail open after 2 s.
var starting sync.Mutex

func start(t *testing.T, s scenario.Scenario, with stage.With) *play.Play {
	t.Helper()
	return startWith(t, s, stage.Options{With: with})
}

func startWith(t *testing.T, s scenario.Scenario, options stage.Options) *play.Play {
	t.Helper()
	starting.Lock()
	defer starting.Unlock()
	options.Say, options.Kubernetes = func(string) {}, kubernetes
	st, err := stage.Start(t.Context(), s, options)
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			story, _ := os.ReadFile(st.Box.LogPath("lab"))
			t.Logf("All logs are in %s. The lab's own:\n%s", st.KeepLogs(), story)
		}
		st.Close()
	})
	p, err := play.Begin(t.Context(), st)
	must(t, err)
	t.Cleanup(func() {
		if err := p.Starved(); err != nil && t.Failed() {
			t.Logf("This may be no fault of offramp's, since %v.", err)
		}
	})
	return p
}

// attempts bounds the runs of one scenario on a machine that starves them.
const attempts = 3

// attempt runs try, which returns what is wrong with its result, until that is nothing or the lab was not starved.
func attempt(t *testing.T, try func(t *testing.T) (result play.Result, complaint string)) {
	t.Helper()
	for n, again := 1, true; again; n++ {
		again = false
		// A subtest closes its lab before the next starts.
		t.Run(fmt.Sprint("run-", n), func(t *testing.T) {
			switch result, complaint := try(t); {
			case complaint == "":
			case result.Starved == "":
				t.Error(complaint)
			case n == attempts:
				t.Errorf("all %d runs were starved, so they show nothing. In the last, %s: %s", n, result.Starved, complaint)
			default:
				again = true
				t.Skipf("Running it again, since %s: %s", result.Starved, complaint)
			}
		})
	}
}

func parse(t *testing.T, text string) scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse([]byte(text))
	must(t, err)
	return s
}

// steps plays a list of steps, written as in a scenario.
func steps(t *testing.T, p *play.Play, list string) {
	t.Helper()
	must(t, p.Steps(t.Context(), parse(t, "nodes: 50\ningress: {balancer: nlb, policy: Local, replicas: 1}\nsteps: "+list).Steps))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func(context.Context) error) {
	t.Helper()
	must(t, sandbox.Eventually(t.Context(), time.Minute, check))
}
