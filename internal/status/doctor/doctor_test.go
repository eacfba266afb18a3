package doctor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/doctor"
	"github.com/offramp-dev/offramp/internal/status/view"
)

func controllerNLB(w *world) { w.annotate("type=external", "nlb-target-type=instance") }

func spreadPolicy(w *world) { w.patch("service/edge", "spec: {externalTrafficPolicy: Cluster}") }

func actualNLB(w *world) {
	w.annotate("type=nlb")
	w.rest.Balancers = []v1alpha1.BalancerSpec{{
		BalancerRef: v1alpha1.BalancerRef{Kind: v1alpha1.KindNLB, ID: "arn:aws:group/1"}, Service: v1alpha1.ServiceRef{Namespace: "web", Name: "edge"},
		TargetType: v1alpha1.TargetTypeInstance, DrainingSeconds: 300, ResetsUnhealthy: true,
	}}
}

func ipTargets(w *world) { w.annotate("type=nlb-ip") }

func running(w *world) { w.rest.Offramp = new(settings.Default()) }

func annotated(pairs ...string) func(*world) { return func(w *world) { w.annotate(pairs...) } }

func patched(name, patch string) func(*world) { return func(w *world) { w.patch(name, patch) } }

func container(fields string) func(*world) { return func(w *world) { w.container(fields) } }

func preStop(script string) func(*world) {
	return container(fmt.Sprintf("lifecycle: {preStop: {exec: {command: [sh, -c, %q]}}}", script))
}

type changes = []func(*world)

const (
	hpa      = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: edge, namespace: web}, spec: {scaleTargetRef: {kind: Deployment, name: edge}, minReplicas: %d, maxReplicas: 9}}"
	jobsPods = "spec: {jobTemplate: {spec: {template: %s}}}"
)

// Each case breaks the sound set-up. says is a part of the message, and covered is set where a running offramp lowers the finding.
var cases = []struct {
	id, says string
	covered  bool
	changes  changes
}{
	{"clb-draining-off", "0 s", false, changes{annotated("connection-draining-enabled=false")}},
	{"clb-draining-off", "0 s", true, changes{patched("service/edge", "metadata: {annotations: {"+v1alpha1.DrainingAnnotation+": null}}")}},
	{"cross-zone-off", "60 s", true, changes{annotated("cross-zone-load-balancing-enabled=false")}},
	{"cross-zone-off", "", true, changes{controllerNLB, annotated("cross-zone-load-balancing-enabled=", "attributes=deletion_protection.enabled=true")}},
	{"cross-zone-off", "", true, changes{controllerNLB, annotated("target-group-attributes=load_balancing.cross_zone.enabled=false")}},
	{"nlb-resets-unhealthy", "20 s", true, changes{controllerNLB}},
	{"nlb-resets-unhealthy", "", true, changes{actualNLB, annotated("target-group-attributes=target_health_state.unhealthy.connection_termination.enabled=false")}},
	{"nlb-resets-unhealthy", "", true, changes{controllerNLB, annotated("target-group-attributes=target_health_state.unhealthy.connection_termination.enabled=false")}},
	{"nlb-resets-unhealthy", "IAM denied the call", false, changes{actualNLB, func(w *world) {
		w.rest.Balancers[0].Correction = &v1alpha1.Correction{State: v1alpha1.CorrectionRefused, Message: "IAM denied the call."}
	}}},
	{"slow-health-check", "50 s", true, changes{annotated("type=nlb", "healthcheck-unhealthy-threshold=5")}},
	{"health-check-on-tls-port", "plain HTTP", false, changes{annotated("type=nlb", "healthcheck-port=30443")}},
	{"health-check-on-tls-port", "plain HTTP", false, changes{spreadPolicy, annotated("type=nlb", "healthcheck-protocol=HTTP")}},
	{"client-ip-lost", "", false, changes{spreadPolicy, annotated("type=nlb")}},
	{"keepalive-time-outlives-drain", "3600 s", false, changes{spreadPolicy}},
	{"keepalive-time-outlives-drain", "3600 s", false, changes{spreadPolicy, patched("configmap/edge", "data: {http-snippet: '# keepalive_time 5s;'}")}},
	{"keepalive-time-outlives-drain", "150 s", false, changes{spreadPolicy, patched("configmap/edge", `data: {http-snippet: "keepalive_time 5s;", server-snippet: "gzip on; keepalive_time 2m 30;"}`)}},
	{"iam-permission-missing", "Without ec2:DescribeInstances", false, changes{running, func(w *world) {
		w.rest.Faults.Denied = []string{"autoscaling:PutLifecycleHook", "ec2:DescribeInstances"}
	}}},
	{"slow-health-check", "60 s", true, changes{annotated("healthcheck-unhealthy-threshold=")}},
	{"slow-health-check", "90 s", true, changes{spreadPolicy, annotated("type=nlb", "healthcheck-unhealthy-threshold=")}},
	{"health-check-on-tls-port", "handshakes", false, changes{spreadPolicy}},
	{"health-check-on-tls-port", "plain HTTP", false, changes{controllerNLB, annotated("healthcheck-port=30443")}},
	{"slow-drains", "With 40 such nodes, that adds 3h20m0s", false, changes{spreadPolicy, actualNLB, func(w *world) { w.rest.Nodes.All = 40 }}},
	{"slow-drains", "300 s", false, changes{controllerNLB}},
	{"local-unprotected", "up to 60 s", true, changes{annotated("healthcheck-unhealthy-threshold="), preStop("/wait-shutdown")}},
	{"local-unprotected", "up to 15 s", true, changes{preStop("sleep 5; /wait-shutdown; sleep 60")}},
	{"target-unprotected", "stops with no wait, while the NLB of edge may go on sending to it for 120 s", true, changes{ipTargets, preStop("/wait-shutdown")}},
	{"target-unprotected", "Installing offramp would hold", true, changes{ipTargets, container("lifecycle: null")}},
	{"target-unprotected", "unless it waits in another way", true, changes{ipTargets, preStop("drain --gently")}},
	{"target-wait-too-short", "stops after 35 s", true, changes{ipTargets}},
	{"shutdown-grace-fails-readiness", "up to 40 s", true, changes{annotated("healthcheck-unhealthy-threshold="), preStop("/wait-shutdown"), container("args: [/nginx-ingress-controller, --shutdown-grace-period, '90']")}},
	{"grace-period-too-short", "after 30 s", false, changes{patched("deployment/edge", "spec: {template: {spec: {terminationGracePeriodSeconds: null}}}")}},
	{"no-min-ready-seconds", "20 s", true, changes{patched("deployment/edge", "spec: {minReadySeconds: 0}")}},
	{"single-replica", "", true, changes{patched("deployment/edge", "spec: {replicas: null}")}},
	{"single-replica", "", true, changes{func(w *world) { w.add(fmt.Sprintf(hpa, 1)) }}},
	{"no-disruption-budget", "3 replicas", true, changes{func(w *world) { delete(w.objects, "poddisruptionbudget/edge") }}},
	{"recreate-strategy", "", false, changes{patched("deployment/edge", "spec: {strategy: {type: Recreate}}")}},
	{"keepalive-outlives-drain", "75 s", false, changes{annotated("connection-draining-timeout=30")}},
	{"proxy-protocol-mismatch", "400", false, changes{annotated("proxy-protocol=*")}},
	{"proxy-protocol-mismatch", "does not send", false, changes{patched("configmap/edge", "data: {use-proxy-protocol: 'true'}")}},
	{"proxy-protocol-mismatch", "ignores", false, changes{annotated("type=nlb", "proxy-protocol=*"), patched("configmap/edge", "data: {use-proxy-protocol: 'true'}")}},
	{"client-ip-lost", "", false, changes{spreadPolicy}},
	{"client-ip-lost", "", false, changes{spreadPolicy, controllerNLB}},
	{"draining-exceeds-spot-notice", "the client or the mesh retry", false, changes{annotated("connection-draining-timeout="), func(w *world) { w.rest.Nodes = doctor.Nodes{All: 3, Spot: 2} }}},
	{"remover-ceiling-too-short", "cluster-autoscaler gives an eviction 120 s", false, changes{controllerNLB, patched("deployment/autoscaler", "spec: {template: {spec: {containers: [{name: autoscaler, command: null}]}}}")}},
	{"remover-ceiling-too-short", "a drain 120 s", false, changes{controllerNLB, patched("deployment/handler", "spec: {template: {spec: {containers: [{name: handler, env: null}]}}}")}},
	{"remover-ceiling-too-short", "The hook ends after 100 s", false, changes{controllerNLB, func(w *world) { w.rest.Groups[0].GlobalTimeout = 100 * time.Second }}},
	{"remover-ceiling-too-short", "holds a node for 240 s", false, changes{controllerNLB, running, func(w *world) { w.rest.Offramp.Holds.Eviction = 4 * time.Minute }}},
	{"az-rebalance-active", "", true, changes{func(w *world) { w.rest.Groups[0].Rebalances = true }}},
	{"no-lifecycle-hook", "", false, changes{func(w *world) { w.rest.Groups[0] = autoscaling.Group{Name: "it's $(a) `group`; #"} }}},
	{"autoscaler-grace-too-short", "7200 s", false, changes{patched("cronjob/worker", fmt.Sprintf(jobsPods, "{spec: {terminationGracePeriodSeconds: 7200}}"))}},
	{"safe-to-evict-misplaced", "a label", false, changes{patched("cronjob/worker", fmt.Sprintf(jobsPods, "{metadata: {labels: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'}}}"))}},
	{"safe-to-evict-misplaced", "on the deployment", false, changes{patched("deployment/edge", "metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'}}")}},
	{"iam-permission-missing", "sqs:DeleteMessage", false, changes{running, func(w *world) { w.rest.Faults.Denied = []string{"sqs:DeleteMessage"} }}},
	{"webhooks-not-called", "", false, changes{running, func(w *world) { w.rest.Faults.WebhooksNotCalled = true }}},
	{"placeholder-refused", "no such image", false, changes{running, func(w *world) { w.rest.Faults.PlaceholderRefusal = "no such image" }}},
	{"agent-missing", "no spot", false, changes{running, func(w *world) { w.rest.Nodes.All, w.rest.Faults.NoAgent = 3, true }}},
	{"agent-missing", "level baseline", false, changes{running, func(w *world) {
		w.rest.Nodes.All, w.rest.Faults = 3, doctor.Faults{NoAgent: true, PodSecurity: "baseline"}
	}}},
	{"queue-shared", "", false, changes{running, func(w *world) { w.rest.Offramp.Queue.URL = "https://sqs.eu-west-1.amazonaws.com/111122223333/handler" }}},
}

func (w *world) find(id string) (view.Finding, bool) {
	for _, f := range w.findings() {
		if f.ID == id {
			return f, true
		}
	}
	return view.Finding{}, false
}

func (w *world) change(all changes) *world {
	for _, change := range all {
		change(w)
	}
	return w
}

func TestEachFindingFiresAndItsOwnFixSilencesIt(t *testing.T) {
	for _, c := range cases {
		t.Run(c.id, func(t *testing.T) {
			w := newWorld(t).change(c.changes)
			f, found := w.find(c.id)
			if !found || !strings.Contains(f.Message, c.says) {
				t.Fatalf("the findings are\n%s", view.Findings{Findings: w.findings()})
			}
			if w.rest.Offramp == nil {
				beside, _ := newWorld(t).change(append(changes{running}, c.changes...)).find(c.id)
				if lowered := beside.Severity != f.Severity; lowered != c.covered || lowered && beside.Severity != view.Info {
					t.Errorf("beside offramp, a %s is a %s", f.Severity, beside.Severity)
				}
			}
			errorsBefore := view.Findings{Findings: w.findings()}.Count(view.Error)
			w.run(f.Fix)
			if _, still := w.find(c.id); still || (view.Findings{Findings: w.findings()}).Count(view.Error) > errorsBefore {
				t.Errorf("after %s\nthe findings are\n%s", f.Fix, view.Findings{Findings: w.findings()})
			}
		})
	}
}

// The cloud controller switches an NLB to new target groups at once, if the check's protocol or interval changes.
func TestNoFixCostsAnNLBItsTargetGroups(t *testing.T) {
	for _, c := range cases {
		w := newWorld(t).change(c.changes)
		if !strings.Contains(string(w.objects["service/edge"]), `aws-load-balancer-type":"nlb"`) {
			continue
		}
		for _, f := range w.findings() {
			if costly := regexp.MustCompile(`healthcheck-(interval|protocol)|externalTrafficPolicy`).FindString(f.Fix); costly != "" {
				t.Errorf("the fix of %s changes %s", f.ID, costly)
			}
		}
	}
}

func TestEveryFindingHasACaseAndIsInTheDocs(t *testing.T) {
	page, tested := string(must(os.ReadFile("../../../docs/try-it.md"))), map[string]bool{}
	for _, c := range cases {
		tested[c.id] = true
	}
	for _, c := range evidenceCases {
		tested[c.id] = true
	}
	for _, path := range must(filepath.Glob("*.go")) {
		for _, match := range regexp.MustCompile(`"([a-z]+(?:-[a-z]+)+)", (?:view\.(?:Error|Warning)|severity),`).FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) { //nolint:gosec // our source
			if id := match[1]; !tested[id] || !strings.Contains(page, "`"+id+"`") {
				t.Errorf("%s lacks one of them", id)
			}
		}
	}
}

func TestItIsQuietAboutWhatIsFine(t *testing.T) {
	for name, all := range map[string]changes{
		"the sound set-up":    nil,
		"True":                {annotated("connection-draining-enabled=True", "cross-zone-load-balancing-enabled=1")},
		"one zone":            {annotated("cross-zone-load-balancing-enabled=false"), func(w *world) { w.rest.Nodes = doctor.Nodes{All: 3, Zones: 1} }},
		"no spot nodes":       {annotated("connection-draining-timeout=300"), func(w *world) { w.rest.Nodes.All = 3 }},
		"another class":       {annotated("connection-draining-enabled=false"), patched("service/edge", "spec: {loadBalancerClass: example.com/other}")},
		"an autoscaler":       {patched("deployment/edge", "spec: {replicas: null}"), func(w *world) { w.add(fmt.Sprintf(hpa, 2)) }},
		"the kubelet's sleep": {container("lifecycle: {preStop: {exec: null, sleep: {seconds: 30}}}")},
		"a sleep in minutes":  {preStop("/bin/sleep 1m; /wait-shutdown")},
		"someone else's hook": {func(w *world) { w.rest.Groups[0] = autoscaling.Group{OtherHook: true} }},
		"ip targets": {spreadPolicy, preStop("sleep 2m; /wait-shutdown"), annotated("type=nlb-ip", "healthcheck-unhealthy-threshold=",
			"target-group-attributes=preserve_client_ip.enabled=true, deregistration_delay.timeout_seconds=60")},
	} {
		if found := newWorld(t).change(all).findings(); len(found) > 0 {
			t.Errorf("%s:\n%s", name, view.Findings{Findings: found})
		}
	}
}

func TestAnOfframpThatOnlyObservesCoversNothing(t *testing.T) {
	w := newWorld(t).change(changes{preStop("/wait-shutdown"), running})
	w.rest.Offramp.Mode = settings.ModeObserve
	if f, _ := w.find("local-unprotected"); f.Severity != view.Error {
		t.Errorf("observed: %+v", f)
	}
	w.rest.Offramp.Enforce.Services = []string{"web/edge"}
	if f, _ := w.find("local-unprotected"); f.Severity != view.Info {
		t.Errorf("enforced: %+v", f)
	}
}
