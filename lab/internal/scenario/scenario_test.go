package scenario_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

func TestEveryBuiltInScenarioIsValidAndExpectsSomething(t *testing.T) {
	all, err := scenario.All()
	if err != nil || len(all) == 0 {
		t.Fatalf("found %d scenarios: %v", len(all), err)
	}
	for _, s := range all {
		// Steps that only end a fault may follow the last check.
		last := len(s.Steps) - 1
		for last > 0 && endsAFault(s.Steps[last]) {
			last--
		}
		if step := s.Steps[last]; s.Description == "" || step.Expect == nil && step.Prints == "" {
			t.Errorf("%s has no description, or does not end in a check", s.Name)
		}
	}
}

func endsAFault(step scenario.Step) bool {
	return step.AWS == cloud.NoOutage || step.SlowAPI != nil || strings.Contains(step.String(), "delete lease")
}

func TestAFileAsEditorsSaveItReadsLikeACleanOne(t *testing.T) {
	const clean = "nodes: 2\nsteps:\n  - kubectl: cordon node-1\n  - expect: {registered: 1 or more}\n"
	want, err := scenario.Parse([]byte(clean))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"a byte order mark": "\ufeff" + clean,
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"a stray separator": clean + "---\n",
		"a list of words":   strings.Replace(clean, "cordon node-1", "[cordon, node-1]", 1),
	} {
		got, err := scenario.Parse([]byte(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "the file is empty",
		"node: 3":                            `line 1: the file has no field "node"`,
		"nodes: 2.5":                         "a whole number",
		"nodes: 51":                          "from 1 to 50",
		"steps: [{wait: 5}]":                 "a duration with a unit",
		"steps: [{drain: node-4}]":           "one of node-1, node-2, node-3",
		"steps: [{drain: node-1, wait: 1s}]": `a "-" of its own`,
		"steps: &s [{drain: node-1, meanwhile: *s}]": "cannot be an alias",
		"steps: [{helm: list}]":                      "add the tag real",
		"steps: [{expect: {}}]":                      "expects nothing",
		"steps: [{expect: {labelled: }}]":            "labelled has no value",
		"offramp: {settings: {setle: 1s}}":           "offramp.settings",
		"ingress: {balancer: glb, replicas: 1}":      "one of clb, nlb, alb",
		"```yaml\nnodes: 2\n```":                     "line 1: a Markdown fence",
		"traffic: {slow: 1m}":                        "traffic.slow",
		"zones: 4":                                   "from 1 to 3",
		"always: {serving: 1}":                       "always.serving",
		"cloud: {networkLag: -1s}":                   "cloud.networkLag",
		"steps: [{rollout: ingress}]":                "the scenario has none",
		"steps: [{wait: 1s, interruptAfter: 1s}]":    "only with drain",
		"steps: [{wait: 1s, only: none}]":            "write one of offramp",
		"steps: [{unready: node-1}]":                 "has no end",
		"steps: [{slowAPI: -1s}]":                    "slowAPI cannot be",

		"steps: [{expect: {departures: [{verdict: Safe}]}}]": "one of Clean, AtRisk, Cancelled",

		"ingress: {balancer: clb, targets: ip, replicas: 1}":                          "has no clb",
		"ingress: {balancer: nlb, owner: group, replicas: 1}":                         "hostNetwork or hostPort",
		"ingress: {balancer: nlb, owner: cloud-controller, targets: ip, replicas: 1}": "has no ip targets",
		"ingress: {balancer: nlb, policy: Local, workload: DaemonSet, replicas: 1}":   "a pod on every node",
		"ingress: {balancer: nlb, policy: Local, replicas: 1, maxSurge: some}":        "a share such as",
	} {
		if _, err := scenario.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v; want %q", text, err, want)
		}
	}
}

func TestAStepThatActsOnOfframpNeedsIt(t *testing.T) {
	for step, needs := range map[string]bool{
		"{wait: 1s, only: offramp}":                                       true,
		"{offramp: status}":                                               true,
		"{crash: leader}":                                                 true,
		"{depose: true}":                                                  true,
		"{kubectl: -n offramp delete lease offramp}":                      true,
		"{kubectl: get pods --namespace=offramp}":                         true,
		"{kubectl: delete departures --all}":                              true,
		"{kubectl: wait node/node-1 --for=condition=offramp.dev/Serving}": true,
		"{kubectl: -n offramp-demo delete pods --all}":                    false,
		"{kubectl: label pods --all offramp.dev/protect=true}":            false,
		"{aws: errors}":                                                   false,
		"{drain: node-1}":                                                 false,
	} {
		s, err := scenario.Parse([]byte("steps: [" + step + "]"))
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Steps[0].NeedsOfframp(); got != needs {
			t.Errorf("%s gives %t", step, got)
		}
	}
}
