// Package suite_test has the tests that need the lab: a real API server, the AWS stand-in, or both.
package suite_test

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

func TestMain(m *testing.M) {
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
	options.Say = func(string) {}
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
	return p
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
