package suite_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

var allScenarios = flag.Bool("all", false, "run every scenario and not only those tagged ci, and without offramp too")

func TestScenarios(t *testing.T) {
	t.Parallel()
	all, err := scenario.All()
	must(t, err)
	var table dropTable
	t.Cleanup(func() { t.Logf("Requests dropped:\n%s", &table) })
	for _, s := range all {
		if s.Has(scenario.TagReal) || !s.Has(scenario.TagCI) && !*allScenarios {
			continue
		}
		runBothWays(t, s, stage.Options{}, *allScenarios, &table)
	}
}

// runBothWays runs a scenario with offramp, and if wanted without it.
func runBothWays(t *testing.T, s scenario.Scenario, options stage.Options, without bool, table *dropTable) {
	t.Helper()
	runWith := func(t *testing.T, with stage.With) play.Result {
		options := options
		options.With = with
		return table.add(finish(t, startWith(t, s, options)))
	}
	t.Run(s.Name, func(t *testing.T) {
		t.Parallel()
		attempt(t, func(t *testing.T) (play.Result, string) {
			result := runWith(t, stage.WithOfframp)
			if result.OK {
				return result, ""
			}
			return result, fmt.Sprintf("dropped %v; %s %s", result.DroppedBy, result.Harm, result.Problem)
		})
	})
	if s.Has(scenario.TagGuard) || !without {
		return
	}
	t.Run(s.Name+"-none", func(t *testing.T) {
		t.Parallel()
		attempt(t, func(t *testing.T) (play.Result, string) {
			result := runWith(t, stage.WithNone)
			if result.Hurt() {
				return result, ""
			}
			return result, "a scenario counts only if it runs to its end and loses something without offramp; " + result.Problem
		})
	})
}

// dropTable has the last result of each scenario, without offramp and with it.
type dropTable struct {
	mu    sync.Mutex
	cells map[string]map[stage.With]string
}

func (d *dropTable) add(result play.Result) play.Result {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cells == nil {
		d.cells = map[string]map[stage.With]string{}
	}
	if d.cells[result.Scenario] == nil {
		d.cells[result.Scenario] = map[stage.With]string{}
	}
	d.cells[result.Scenario][result.With] = fmt.Sprintf("%d of %d", result.Dropped, result.Sent)
	return result
}

func (d *dropTable) String() string {
	const row = "%-40s %-16s %s\n"
	text := fmt.Appendf(nil, row, "SCENARIO", "WITHOUT OFFRAMP", "WITH IT")
	for _, name := range slices.Sorted(maps.Keys(d.cells)) {
		text = fmt.Appendf(text, row, name, cmp.Or(d.cells[name][stage.WithNone], "not run"), d.cells[name][stage.WithOfframp])
	}
	return string(text)
}

func run(t *testing.T, s scenario.Scenario, with stage.With) play.Result {
	t.Helper()
	return finish(t, start(t, s, with))
}

func finish(t *testing.T, p *play.Play) play.Result {
	t.Helper()
	result, err := p.Run(t.Context())
	must(t, err)
	t.Logf("sent %d, dropped %d, in %.1f s, held up for %.2f s", result.Sent, result.Dropped, result.Seconds, result.HeldUp)
	return result
}

func TestTheClosingCheckFindsEachLeftover(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "ingress: {balancer: nlb, policy: Cluster, replicas: 1}"), stage.WithExternal)
	must(t, p.Leftovers(t.Context()))
	steps(t, p, `
  - stall: CloudController
  - kubectl: label node node-1 node.kubernetes.io/exclude-from-external-load-balancers=offramp
  - kubectl: taint node node-1 status-taint.cluster-autoscaler.kubernetes.io/offramp:NoSchedule
  - kubectl: annotate node node-1 owed.offramp.dev/uid=[]
  - kubectl: -n ingress annotate pods --all offramp.dev/gate-open=now controller.kubernetes.io/pod-deletion-cost=-2147483647
  - kubectl: -n ingress label pods --all offramp.dev/placeholder=true
  - scaleIn: node-3
  - apply: |
      {apiVersion: offramp.dev/v1alpha1, kind: Departure, metadata: {name: left}, spec: {subject: {kind: Node, name: node-1, uid: uid}}}`)
	p.CloudController.Balancers()[0].Deregister(p.InstanceID("node-2"))
	err := p.Leftovers(t.Context())
	for _, leftover := range []string{
		"exclude-from-external", "status-taint", "owed.offramp.dev", "gate-open", "pod-deletion-cost", "a placeholder is left",
		"still holds node-3", "the departure of node-1 is not over", "node-2 is not registered",
	} {
		if err == nil || !strings.Contains(err.Error(), leftover) {
			t.Errorf("%q is not among the findings: %v", leftover, err)
		}
	}
}

func TestTheClosingCheckFindsEachLeftoverOfAPod(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "ingress: {balancer: nlb, targets: ip, replicas: 2}"), stage.WithNone)
	steps(t, p, `
  - kubectl: -n ingress annotate pods --all offramp.dev/stop-hook=none
  - kubectl: -n ingress label pods --all offramp.dev/protect=true`)
	must(t, p.Leftovers(t.Context()))

	group, _ := p.Cloud.TargetGroupWithARN(p.Routes()[0].ID())
	steps(t, p, `
  - kubectl: -n ingress label pods --field-selector spec.nodeName=node-1 pod-template-hash-
  - expect: {registered: 3}`)
	group.Deregister(group.Registered()[0])
	must(t, group.Register(cloud.Target{ID: "10.244.9.9", Port: 80}))
	err := p.Leftovers(t.Context())
	for _, leftover := range []string{"taken from its ReplicaSet", "is not registered", "keeps 10.244.9.9"} {
		if err == nil || !strings.Contains(err.Error(), leftover) {
			t.Errorf("%q is not among the findings: %v", leftover, err)
		}
	}
}

func TestTooFewServingPodsFailARun(t *testing.T) {
	t.Parallel()
	result := run(t, parse(t, `
tags: [guard]
ingress: {balancer: clb, policy: Local, replicas: 2}
always: {serving: 2}
steps: [{stopTraffic: true}, {evict: node-1}, {wait: 2s}]`), stage.WithNone)
	if !strings.Contains(result.Problem, "only 1 Ready pods") {
		t.Errorf("the problem is %q", result.Problem)
	}
}
