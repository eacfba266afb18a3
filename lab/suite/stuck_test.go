package suite_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/offramp-dev/offramp/lab/internal/stage"
)

var (
	refusalLine = regexp.MustCompile(`denied the request: (.*?) See: offramp (status \S+)\n`)
	uid         = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-`)
)

// The reader has only kubectl's output. It names one command, whose output has the cause and the next command.
func TestAStuckDrainLeadsToItsCauseAndTheWayOut(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		cluster, before string
		// refusal is from kubectl. status is from the first command, and ends with the second, which prints result.
		refusal      string
		status       []string
		result, ever string
	}{
		"no room": {
			"{nodes: 2, ingress: {balancer: alb, targets: ip, replicas: 1}}",
			`[{kubectl: 'patch node node-2 --subresource=status --type=merge --patch={"status":{"allocatable":{"pods":"0"}}}'}]`,
			"In 9m this pod is evicted anyway, and ingress/ingress goes down.",
			[]string{"Held pods:", "In 9m this pod is evicted anyway", "The scheduler says of ingress-", "Too many pods", "Make room", "kubectl uncordon node-1", "offramp extend node-1 --for 30m"},
			"is held until", `offramp_outage_ahead_seconds{node="node-1",object="ingress/deployment/ingress"}`,
		},
		"a budget": {
			"{nodes: 3, ingress: {balancer: nlb, policy: Local, replicas: 2, minAvailable: 2}}", "[]",
			"Waiting for a PodDisruptionBudget, for as long as it refuses.",
			[]string{"PodDisruptionBudget ingress/ingress", "Add a replica", "kubectl -n ingress get poddisruptionbudgets"},
			"ALLOWED DISRUPTIONS", `offramp_hold_age_seconds{object="node/node-1"}`,
		},
		"AWS is down": {
			"{nodes: 3, ingress: {balancer: nlb, policy: Cluster, replicas: 2}}", "[{aws: errors}]",
			"Waiting for AWS, which cannot be read, until",
			[]string{"Cannot read the NLB of ingress/ingress", "Calls to AWS fail", "which can drop requests", "offramp release node-1"},
			"Requests to it can be dropped", `offramp_hold_age_seconds{object="node/node-1"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, parse(t, test.cluster), stage.WithOfframp)
			p.Traffic.Stop()
			steps(t, p, test.before)
			var first, status string
			eventually(t, func(ctx context.Context) error {
				output, _ := p.Kubectl(ctx, "drain", "node-1", "--ignore-daemonsets", "--timeout=2s")
				for _, line := range refusalLine.FindAllStringSubmatch(output, -1) {
					if len(line[1]) > 100 || uid.MatchString(line[0]) {
						t.Errorf("the refusal is %q", line[0])
					}
					if strings.HasPrefix(line[1], test.refusal) {
						first = line[2]
						return nil
					}
				}
				return fmt.Errorf("kubectl prints:\n%s", output)
			})
			eventually(t, func(ctx context.Context) (err error) {
				status, err = p.CLI(ctx, strings.Fields(first)...)
				for _, part := range test.status {
					if !strings.Contains(status, part) {
						err = errors.Join(err, fmt.Errorf("offramp %s lacks %q:\n%s", first, part, status))
					}
				}
				return err
			})
			t.Log(status)
			overview, err := p.CLI(t.Context(), "status")
			table, tableErr := p.Kubectl(t.Context(), "get", "departures")
			if must(t, errors.Join(err, tableErr)); uid.MatchString(status + overview + table) {
				t.Errorf("a UID is shown:\n%s\n%s\n%s", status, overview, table)
			}
			answers(t, p.Offramp.URL()+"/metrics", test.ever)
			answers(t, p.Offramp.URL()+"/v1/nodes/node-1", test.status[len(test.status)-1])
			program, args, _ := strings.Cut(test.status[len(test.status)-1], " ")
			steps(t, p, fmt.Sprintf("[{%s: %s, prints: %s}]", program, args, test.result))
			must(t, p.Err())
		})
	}
}

func TestThePreviewTheAPIAndADryRunAgreeAndChangeNothing(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, `
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 5m}`), stage.WithOfframp)
	p.Traffic.Stop()
	const forecast = "leaves 1 balancer; waits for the NLB of ingress/ingress"
	answers(t, p.Offramp.URL()+"/v1/preview?node=node-3", `"name":"node-3","verdict":"Clean","duration":"5m3s","reasons":["`+forecast)
	steps(t, p, `
  - {offramp: preview node-3, prints: "node-3  clean, about 5m3s    `+forecast+`"}
  - {offramp: preview node/node-1 node-2 -o yaml, prints: "name: node-2"}
  - {offramp: preview deploy/ingress -n ingress, prints: "ingress/deployment/ingress  clean, about"}
  - {kubectl: drain node-3 --dry-run=server --ignore-daemonsets, prints: "Warning: offramp: node-3: clean, about 5m3s"}
  - expect: {departures: [{count: 0}], cordoned: 0, awsWrites: 0, objectWrites: 0}
  - kubectl: run bare --image=idle --overrides={"spec":{"nodeName":"node-3"}}`)
	for args, want := range map[string]struct {
		code int
		text string
	}{
		"preview node-3":                  {2, "pod default/bare has no controller"},
		"preview node-1 node-2 node-3":    {2, "PodDisruptionBudget ingress/ingress does not allow evicting"},
		"preview node-9":                  {1, `node "node-9" was not found`},
		"preview deployment/ingress":      {1, `in the namespace "default"`},
		"preview node-1 deployment/other": {1, "takes nodes, or one workload"},
	} {
		if output, err := p.CLI(t.Context(), strings.Fields(args)...); exitCode(err) != want.code || !strings.Contains(output+fmt.Sprint(err), want.text) {
			t.Errorf("%s gives %v, and prints:\n%s", args, err, output)
		}
	}
	must(t, p.Err())
}

func TestTheHistoryHasALineForEachDrainAndRollout(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "{nodes: 4, ingress: {balancer: nlb, policy: Cluster, replicas: 2}}"), stage.WithOfframp)
	p.Traffic.Stop()
	steps(t, p, `
  - drain: node-1
  - rollout: ingress
  - expect: {departures: [{kind: Pod, phase: Done, count: 3}]}
  - {offramp: history, prints: "Total: 2. Clean: 2. At risk: 0. Cancelled: 0. In progress: 0. Pods: 3."}
  - {offramp: history deploy/ingress -n ingress --since 1h, prints: node/node-1}
  - {offramp: history -n other, prints: No drain or rollout is on record.}
  - {offramp: history --since 0s, prints: No drain or rollout is on record.}
  - {offramp: pause --for 24h --reason=upgrade, prints: requests can be dropped}
  - {offramp: status, prints: "Reason: upgrade"}
  - {offramp: status, prints: "Paused by "}`)
	answers(t, p.Offramp.URL()+"/v1/history?namespace=ingress&since=1h", `"name":"ingress/deployment/ingress","cause":"Rollout","verdict":"Clean"`)
	answers(t, p.Offramp.URL()+"/metrics", `offramp_verdicts{verdict="Clean",workload="ingress/deployment/ingress"} 3`)
	must(t, p.Err())
}
