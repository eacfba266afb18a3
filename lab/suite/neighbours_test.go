package suite_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

var neighbours = flag.Bool("neighbours", false, "build and run the real Karpenter, Argo Rollouts and descheduler")

// needsOriginals builds them before any lab starts, since a build would starve it.
func needsOriginals(t *testing.T) {
	t.Helper()
	if !*neighbours {
		t.Skip("make e2e-neighbours runs this")
	}
	for _, build := range []func(context.Context, binaries.Progress) (binaries.Controller, error){binaries.Karpenter, binaries.ArgoRollouts, binaries.Descheduler} {
		_, err := build(t.Context(), func(sentence string) { t.Log(sentence) })
		must(t, err)
	}
	t.Parallel()
}

func TestTheRealRemoversInTheirScenarios(t *testing.T) {
	needsOriginals(t)
	all, err := scenario.All()
	must(t, err)
	var table dropTable
	t.Cleanup(func() { t.Logf("Requests dropped:\n%s", &table) })
	for _, s := range all {
		if scenario.AnyStep(s.Steps, func(step scenario.Step) bool { return step.Karpenter+step.Argo != "" || step.Every != 0 }) {
			runBothWays(t, s, stage.Options{RemoverKind: stage.Real}, true, &table)
		}
	}
}

// No other node takes pods here, so Karpenter would launch one for any pod that it wanted to move.
func TestTheRealRemoversLeaveAPlaceholderWhereItIs(t *testing.T) {
	needsOriginals(t)
	p := startWith(t, parse(t, `
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - kubectl: taint nodes node-1 node-2 full=true:NoSchedule
  - {karpenter: node-3, meanwhile: [{expect: {placeholders: 1}}]}`), stage.Options{With: stage.WithOfframp, RemoverKind: stage.Real})
	if result := finish(t, p); !result.OK || len(p.Nodes()) != 3 {
		t.Errorf("the nodes have been %v, and the result is %+v", p.Nodes(), result)
	}
}

// forBothKinds holds the original and its imitation to one story, with no offramp in the way.
func forBothKinds(t *testing.T, setting string, story func(r remover)) {
	t.Helper()
	needsOriginals(t)
	for _, kind := range []stage.ControllerKind{stage.Real, stage.Imitated} {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			p := startWith(t, parse(t, setting), stage.Options{With: stage.WithNone, RemoverKind: kind})
			p.StopTraffic()
			story(remover{p, t})
		})
	}
}

// remover is a lab whose scenario's steps are those of one remover.
type remover struct {
	*play.Play
	t *testing.T
}

// begin takes the steps in the background. wait fails the test if one of them did.
func (r remover) begin() (wait func()) {
	done := make(chan error, 1)
	go func() { done <- r.Steps(r.t.Context(), r.Scenario.Steps) }()
	return func() { must(r.t, <-done) }
}

func (r remover) kubectl(args string) {
	r.t.Helper()
	_, err := r.Kubectl(r.t.Context(), strings.Fields(args)...)
	must(r.t, err)
}

// expect waits for an outcome, which must then hold for longer than a remover takes to look again.
func (r remover) expect(event, wanted string, outcome func() string) {
	r.t.Helper()
	check := func(context.Context) error {
		if got := outcome(); got != wanted {
			return fmt.Errorf("when %s, it is %q, not %q", event, got, wanted)
		}
		return nil
	}
	eventually(r.t, check)
	must(r.t, sandbox.Consistently(r.t.Context(), 2500*time.Millisecond, check))
}

// evictions has the times at which each pod was asked for.
func (r remover) evictions() map[string][]time.Time {
	all, err := r.Evictions()
	must(r.t, err)
	times := map[string][]time.Time{}
	for _, eviction := range all {
		times[eviction.Pod] = append(times[eviction.Pod], eviction.At)
	}
	return times
}

// asked names the pods for which an eviction has come.
func (r remover) asked() string {
	var pods []string
	for pod := range r.evictions() {
		pods = append(pods, pod)
	}
	slices.Sort(pods)
	return strings.Join(pods, " ")
}

// about fails the test unless a time is within a second or so of what it should be.
func (r remover) about(what string, got, wanted time.Duration) {
	r.t.Helper()
	if (got - wanted).Abs() > 1500*time.Millisecond {
		r.t.Errorf("%s took %s, not about %s", what, got, wanted)
	}
}

// history is what watches have seen, with each state noted once, when it began.
type history struct {
	mu     sync.Mutex
	states []string
	began  map[string]time.Time
}

// follow notes what describe says of each change, unless that is empty. Its calls do not overlap.
func (r remover) follow(h *history, list client.ObjectList, describe func(watch.Event) string) {
	watcher, err := r.Kube.Watch(r.t.Context(), list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	must(r.t, err)
	go func() {
		for event := range watcher.ResultChan() {
			if event.Type != watch.Error {
				h.note(func() string { return describe(event) })
			}
		}
	}()
}

func (h *history) note(describe func() string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.began == nil {
		h.began = map[string]time.Time{}
	}
	if state := describe(); state != "" && h.began[state].IsZero() {
		h.states, h.began[state] = append(h.states, state), time.Now()
	}
}

func (h *history) between(first, second string) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.began[second].Sub(h.began[first])
}

func (r remover) expectHistory(h *history, wanted ...string) {
	r.t.Helper()
	must(r.t, sandbox.Eventually(r.t.Context(), 5*time.Second, func(context.Context) error {
		h.mu.Lock()
		defer h.mu.Unlock()
		if diff := cmp.Diff(wanted, h.states); diff != "" {
			return fmt.Errorf("the events differ (-wanted +got):\n%s", diff)
		}
		return nil
	}))
}
