package suite_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

func TestCleanupFromALaptopWithTheCRDsGone(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, `
nodes: 6
ingress: {balancer: nlb, policy: Local, replicas: 4}
offramp: {settings: {settle: {nlb: 2m}}}`), stage.WithOfframp)
	p.Traffic.Stop()
	says(t, p, "calls offramp's webhooks", true, "self-check")
	answers(t, p.Offramp.URL()+"/metrics", "offramp_webhook_reachable 1")

	t.Log("A cordon, a scale-in and a rollout are under way, and someone else has excluded a node.")
	steps(t, p, `
  - kubectl: label node node-6 node.kubernetes.io/exclude-from-external-load-balancers=true
  - expect: {targets: {node-6: deregistered}}
  - stall: CloudController
  - kubectl: cordon node-5
  - scaleIn: node-2
  - expect: {targets: {node-5: deregistered, node-2: deregistered}, labelled: 2, placeholders: 1}
  - kubectl: -n ingress scale deployment/ingress --replicas=2
  - expect: {departures: [{kind: Pod, count: 2 or more}]}`)

	t.Log("A webhook that the API server cannot reach is reported.")
	steps(t, p, `
  - kubectl: delete validatingwebhookconfiguration offramp
  - expect: {event: {reason: WebhookUnreachable}}`)
	answers(t, p.Offramp.URL()+"/metrics", "offramp_webhook_reachable 0")
	says(t, p, "does not reach offramp's webhooks", false, "self-check")

	says(t, p, "offramp is running in namespace offramp", false, "cleanup", "--timeout=2s")
	must(t, p.Offramp.KillLeader(t.Context()))
	steps(t, p, `[{kubectl: -n offramp delete lease offramp}]`)
	names, err := p.Kubectl(t.Context(), "get", "departures", "--output=name")
	must(t, err)
	_, err = p.Kubectl(t.Context(), append([]string{"patch", "--type=merge", `--patch={"metadata": {"finalizers": null}}`}, strings.Fields(names)...)...)
	must(t, err)
	steps(t, p, `[{kubectl: delete --filename=charts/offramp/definitions}]`)

	t.Log("If AWS refuses, the notes of what is owed are kept.")
	lift, err := p.Cloud.Fail("RegisterTargets", "AccessDenied")
	must(t, err)
	says(t, p, "run this again", false, "cleanup", "--cluster-name", stage.ClusterName)
	steps(t, p, `[{kubectl: get node node-5 --output=yaml, prints: owed.offramp.dev}]`)
	lift()

	// The hook was completed above.
	steps(t, p, `[{kubectl: wait --for=delete node/node-2}]`)
	for range 2 {
		says(t, p, "safe to remove", true, "cleanup")
	}
	steps(t, p, `[{kubectl: "get nodes,mutatingwebhookconfigurations --output=yaml", neverPrints: offramp}]`)
	registered := p.CloudController.Balancers()[0].Registered()
	for node, want := range map[string]bool{"node-1": true, "node-3": true, "node-4": true, "node-5": true, "node-6": false} {
		if slices.Contains(registered, p.InstanceID(node)) != want {
			t.Errorf("%s being registered is %t", node, !want)
		}
	}
	var pods corev1.PodList
	must(t, p.Kube.List(t.Context(), &pods))
	for _, pod := range pods.Items {
		if len(pod.Annotations) > 0 || pod.Namespace == stage.Namespace {
			t.Errorf("pod %s is left, with %v", pod.Name, pod.Annotations)
		}
	}
}

// says runs a command of the built binary as an administrator.
func says(t *testing.T, p *play.Play, part string, succeeds bool, args ...string) {
	t.Helper()
	binary, err := binaries.Offramp(t.Context(), p.Say)
	must(t, err)
	cmd := p.Box.Command(t.Context(), binary, args...)
	cmd.Env = p.Env()
	output, err := cmd.CombinedOutput()
	if (err == nil) != succeeds || !strings.Contains(string(output), part) {
		t.Fatalf("offramp %s ends with %v, without %q:\n%s", args, err, part, output)
	}
	t.Logf("%s", output)
}

func TestADryRunOfTheCleanupListsAllAndChangesNothing(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, `
nodes: 5
ingress: {balancer: nlb, policy: Local, replicas: 4}
cloud: {deregistrationDelay: 5m}
offramp: {settings: {settle: {nlb: 2m}}}`), stage.WithOfframp)
	p.Traffic.Stop()
	steps(t, p, `
  - kubectl: cordon node-1
  - scaleIn: node-2
  - expect: {targets: {node-1: deregistered, node-2: deregistered}, labelled: 2, placeholders: 1}
  - kubectl: -n offramp wait --for=create configmap/offramp-corrections`)
	output, err := p.CLI(t.Context(), "cleanup", "--dry-run", "--cluster-name", stage.ClusterName)
	must(t, err)
	for _, line := range []string{
		"Would complete the lifecycle hook of " + p.InstanceID("node-2"), "Would delete the validating webhooks offramp.", "Would delete the placeholder",
		"Would take offramp's marks off node-1.", "Would register " + p.InstanceID("node-1"), "Would undo the correction of the NLB of ingress/ingress.",
		"Would delete the departure", "nothing was changed",
	} {
		if !strings.Contains(output, line) {
			t.Errorf("it lacks %q:\n%s", line, output)
		}
	}
	steps(t, p, `
  - expect:
      targets: {node-1: deregistered, node-2: deregistered}
      labelled: 2
      placeholders: 1
      running: [node-2]
      departures: [{kind: Node, count: 2}]
      attributes: {target_health_state.unhealthy.connection_termination.enabled: "false"}
    for: 3s
  - kubectl: get validatingwebhookconfiguration offramp`)
	must(t, p.Err())
}
