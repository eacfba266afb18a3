package suite_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

type coveredWorkload struct {
	Namespace, Workload, Reason, Gap, Fix string
	Protected, Delete                     bool
	Balancers                             []string
}

// covered waits for the ingress to be the only workload that is listed, and to have a gap.
func covered(t *testing.T, p *play.Play, gap string) (w coveredWorkload) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		var coverage struct{ Items []coveredWorkload }
		text, err := p.CLI(ctx, "coverage", "-o", "json")
		if err = errors.Join(err, json.Unmarshal([]byte(text), &coverage)); err != nil {
			return err
		}
		if len(coverage.Items) != 1 || coverage.Items[0].Workload != "deployment/ingress" || coverage.Items[0].Gap != gap {
			return fmt.Errorf("the gap is not %q in %s", gap, text)
		}
		w = coverage.Items[0]
		return nil
	})
	return w
}

// follow runs a kubectl command that offramp has printed, with further arguments.
func follow(t *testing.T, p *play.Play, command string, more ...string) {
	t.Helper()
	args := strings.Fields(strings.ReplaceAll(command, "'", ""))
	_, err := p.Kubectl(t.Context(), slices.Concat(args[1:], more)...)
	must(t, err)
}

func podsWith(t *testing.T, p *play.Play, key, value string) []corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	must(t, p.Kube.List(t.Context(), &pods, client.InNamespace(stage.IngressNamespace), client.MatchingLabels{key: value}))
	return pods.Items
}

const worker = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: ingress}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec: {containers: [{name: worker, image: worker}]}
`

func TestCoverageLeadsFromNoProtectionToAll(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, `
ingress: {proxy: plain, replicas: 2, placement: together, balancer: alb, targets: ip, namespaceLabels: {offramp.dev/protect: "true"}}
offramp: {settings: {history: {maxCount: 1}}}`), stage.WithOfframp)
	follow(t, p, "kubectl label namespace ingress offramp.dev/protect-")

	w := covered(t, p, "NotEnabled")
	if w.Protected || w.Namespace != stage.IngressNamespace || w.Reason == "" || len(w.Balancers) != 1 {
		t.Fatalf("the workload is %+v", w)
	}
	answers(t, p.Offramp.URL()+"/v1/coverage", `"protected":false,"reason":"`+w.Reason)
	answers(t, p.Offramp.URL()+"/metrics", `offramp_workloads{gap="NotEnabled",protected="false"} 1`)

	t.Log("The label covers the running pods.")
	follow(t, p, w.Fix)
	if w = covered(t, p, "NoStopHook"); !w.Protected || w.Delete {
		t.Fatalf("the workload is %+v", w)
	}
	steps(t, p, `[{expect: {healthy: 2, metrics: {offramp_unhooked_pods: 2}}}]`)
	follow(t, p, w.Fix)
	steps(t, p, `[{kubectl: -n ingress rollout status deployment/ingress}, {expect: {ingressPods: 2, healthy: 2}}]`)
	if w = covered(t, p, ""); !w.Protected || !w.Delete || w.Reason+w.Fix != "" {
		t.Fatalf("the workload is %+v", w)
	}
	steps(t, p, `[{kubectl: -n ingress delete pod `+podsWith(t, p, stage.InstanceLabel, stage.ClusterName)[0].Name+`}, {expect: {ingressPods: 2, healthy: 2}}]`)

	t.Log("A pod that is no target is neither changed nor held.")
	must(t, p.Apply(t.Context(), worker))
	steps(t, p, `[{kubectl: -n ingress rollout status deployment/worker}, {kubectl: -n ingress rollout restart deployment/worker}, {kubectl: -n ingress rollout status deployment/worker}]`)
	for _, pod := range podsWith(t, p, "app", "worker") {
		if pod.Spec.Containers[0].Lifecycle != nil || *pod.Spec.TerminationGracePeriodSeconds != corev1.DefaultTerminationGracePeriodSeconds {
			t.Errorf("the worker has become %+v", pod.Spec)
		}
	}
	steps(t, p, `[{kubectl: -n ingress get events, neverPrints: describe pod worker}]`)

	t.Log("The departures for which there is no room have left a summary.")
	answers(t, p.Offramp.URL()+"/v1/summaries", `"verdict":"Clean","departures":2`)
	steps(t, p, `[{offramp: history, prints: deployment/ingress}]`)
	p.Traffic.Stop()
	if counts := p.Traffic.ByService()["ingress/ingress"]; counts.Sent == 0 || counts.Dropped > 0 {
		t.Errorf("of %d requests, %d were dropped: %v", counts.Sent, counts.Dropped, counts.DroppedBy)
	}

	t.Log("A pod's own label wins. A strategy with an outage gets no sleep, which would make that longer.")
	follow(t, p, `kubectl -n ingress patch deployment ingress --type=merge -p {"spec":{"strategy":{"type":"Recreate","rollingUpdate":null},"template":{"metadata":{"labels":{"offramp.dev/protect":"false"}}}}}`)
	follow(t, p, covered(t, p, "OptedOut").Fix)
	w = covered(t, p, "Recreate")
	steps(t, p, `[{kubectl: [-n, ingress, get, pods, -o, "jsonpath={.items[*].spec.containers[*].lifecycle}"], neverPrints: sleep}]`)
	follow(t, p, w.Fix)
	must(t, p.Err())
}

// The role has what Kubernetes' own role admin has for these. The lab runs no controller that would put that together.
const team = `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: team, namespace: ingress}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: team}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: team}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: team, namespace: ingress}
rules: [{apiGroups: [""], resources: [pods, events], verbs: [get, list, patch]}]
`

func TestANamespacesAdminSeesWhyAPodIsHeldAndEndsTheHold(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, `
nodes: 1
ingress: {proxy: plain, replicas: 1, maxSurge: 0, maxUnavailable: 1, placement: together, balancer: alb, targets: ip, namespaceLabels: {offramp.dev/protect: "true"}}`), stage.WithOfframp)
	p.Traffic.Stop()
	must(t, p.Apply(t.Context(), team))
	held := podsWith(t, p, stage.InstanceLabel, stage.ClusterName)[0].Name
	follow(t, p, `kubectl -n ingress patch deployment ingress -p {"spec":{"template":{"spec":{"containers":[{"name":"proxy","args":["--crash"]}]}}}}`)

	var command string
	eventually(t, func(ctx context.Context) error {
		text, err := p.Kubectl(ctx, "--as=team", "-n", "ingress", "describe", "pod", held)
		_, after, _ := strings.Cut(text, "which can drop requests: ")
		if command, _, _ = strings.Cut(after, "\n"); command == "" || !strings.Contains(text, "Waiting for a replacement") {
			return errors.Join(err, fmt.Errorf("the team sees:\n%s", text))
		}
		return nil
	})
	steps(t, p, `[{kubectl: -n ingress get events --field-selector reason=FailedDelete, prints: "See: kubectl -n ingress describe pod `+held+`"}]`)
	follow(t, p, command, "--as=team")
	steps(t, p, `[{expect: {departures: [{subject: `+held+`, phase: Done, released: ReleasedByHand}]}}]`)
	must(t, p.Err())
}
