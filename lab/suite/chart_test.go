package suite_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const chart = "../../charts/offramp"

func helm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	program, err := binaries.Helm(t.Context(), func(string) {})
	must(t, err)
	cmd := exec.CommandContext(t.Context(), program, args...) //nolint:gosec // the lab's helm
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + os.DevNull}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// template renders the hooks too, as an install does.
func template(t *testing.T, values string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "values.yaml")
	must(t, os.WriteFile(path, []byte(values), 0o600))
	return helm(t, "template", "offramp", chart, "--namespace", "system", "--set", "clusterName=prod", "--values", path, "--api-versions", "batch/v1/Job")
}

// objects decodes strictly, so that a misspelt or misplaced field fails.
func objects(t *testing.T, manifest string) (all []runtime.Object) {
	t.Helper()
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil && !runtime.IsNotRegisteredError(err) {
			t.Errorf("%v, in:\n%s", err, document)
		}
		all = append(all, object)
	}
	return all
}

func settingsOf(t *testing.T, manifest string) (s settings.Settings) {
	t.Helper()
	for _, object := range objects(t, manifest) {
		if file, ok := object.(*corev1.ConfigMap); ok && file.Data["settings.yaml"] != "" {
			var err error
			s, err = settings.Parse([]byte(file.Data["settings.yaml"]))
			must(t, err)
		}
	}
	return s
}

func TestChartRendersTheSameBytesAndFollowsItsValues(t *testing.T) {
	t.Parallel()
	const (
		evictsAnyPod    = "resources: [pods/eviction], verbs: [create]"
		drainsAnyPod    = "resources: [pods], verbs: [list, delete]"
		patchesAnyPod   = "resources: [pods], verbs: [get, list, watch, patch]"
		deletesAnyPod   = "resources: [pods], verbs: [delete]"
		annotates       = "resources: [services], verbs: [patch]"
		readsConfigMaps = "resources: [configmaps], verbs: [get]"
		readsItsSecret  = "resources: [secrets], resourceNames: [offramp-ca]"
	)
	for name, test := range map[string]struct {
		values     string
		has, lacks []string
	}{
		"the defaults":              {"", []string{"replicas: 2", "kind: PodDisruptionBudget", "system-cluster-critical", "helm.sh/hook: pre-delete", evictsAnyPod, deletesAnyPod, readsItsSecret, "name: offramp-agent", drainsAnyPod, "tokenreviews", annotates, "name: offramp-pods", fmt.Sprintf("c.image == %q", settings.Default().Placeholder.Image)}, []string{"caBundle:", "kind: NetworkPolicy", "monitoring.coreos.com", readsConfigMaps}},
		"mode off as YAML reads it": {"mode: off", []string{`mode: "off"`, "replicas: 1"}, []string{"WebhookConfiguration", "kind: Secret", evictsAnyPod}},
		"observe mode":              {"mode: observe", []string{"mode: observe", "replicas: 2", "--witness, --notices=false"}, []string{"WebhookConfiguration", "resources: [nodes], verbs: [patch]", "watch, patch", annotates, "pods/eviction", deletesAnyPod}},
		"the witness":               {"", []string{"--witness", `{"add":["NET_ADMIN"],"drop":["ALL"]}`, "witness: true"}, []string{"privileged", "hostPath:", "hostPID:"}},
		"no witness":                {"agent: {witness: false}", []string{"kind: DaemonSet", "witness: false"}, []string{"NET_ADMIN", `"runAsUser":0`, "resources: [witnesses], verbs"}},
		"one Service enforced":      {"{mode: observe, settings: {enforce: {services: [a/b]}}}", []string{"WebhookConfiguration", deletesAnyPod}, []string{drainsAnyPod}},
		"no admission policies":     {"admissionPolicies: {enabled: false}", nil, []string{"name: offramp-pods"}},
		"no doctor":                 {"{ingressNamespaces: [a], settings: {doctor: {enabled: false}}}", nil, []string{"cronjobs", readsConfigMaps}},
		"no scale-in":               {"{agent: {enabled: false}, settings: {autoScaling: {enabled: false}}}", nil, []string{drainsAnyPod, "name: offramp-agent"}},
		"an open API":               {"settings: {apiAuth: false}", nil, []string{"tokenreviews"}},
		"undoing corrections":       {"settings: {correctBalancers: false}", []string{annotates}, nil},
		"no webhooks":               {"settings: {webhooks: {enabled: false}}", nil, []string{"WebhookConfiguration", "secrets", deletesAnyPod, "helm.sh/hook: test"}},
		"no held deletes":           {"settings: {webhooks: {holdDeletes: false}}", []string{"evictions.offramp.dev"}, []string{"deletions.offramp.dev", deletesAnyPod}},
		"named namespaces":          {"ingressNamespaces: [a, '1']", []string{`namespace: "1"`, `values: ["a","1","system"]`, readsConfigMaps}, nil},
		"cert-manager":              {"certManager: {enabled: true}", []string{"inject-ca-from: system/offramp", "isCA: true", "secretName: offramp-tls"}, []string{"secrets", "certSecret"}},
		"one's own issuer":          {"certManager: {enabled: true, issuerRef: {name: mine, kind: ClusterIssuer}}", []string{`"name":"mine"`}, []string{"kind: Issuer"}},
		"the node's network":        {"{hostNetwork: true, ports: {webhook: 10260}}", []string{"ClusterFirstWithHostNet", "maxSurge: 0", "port: 10260, path: /cordon", "listen: :10260"}, []string{"9443"}},
		"network policies":          {"networkPolicy: {enabled: true, stopHookEgressNamespaces: [a], stopHookFrom: [{ipBlock: {cidr: 10.0.0.0/8}}]}", []string{"name: offramp-stop-hook", "10.0.0.0/8"}, nil},
		"IRSA and a digest":         {"{serviceAccount: {annotations: {eks.amazonaws.com/role-arn: role}}, image: {digest: 'sha256:" + strings.Repeat("0", 64) + "'}}", []string{"role-arn: role", "offramp@sha256:"}, nil},
		"monitoring": {
			"{monitoring: {labels: {release: mine}, serviceMonitor: {enabled: true}, alerts: {enabled: true}, dashboards: {enabled: true}}, notifications: {secretName: slack}}",
			[]string{"release: mine", `replacement: "prod"`, "alert: OfframpNoLeader", "offramp-traffic.json", "offramp-health.json", `grafana_dashboard: "1"`, `name: "slack"`}, nil,
		},
		"alerts of one's own choice": {
			"monitoring: {alerts: {enabled: true, labels: {team: edge}, disabled: [OfframpPaused], runbookURL: 'https://wiki.example.com/offramp'}}",
			[]string{"team: edge", "severity: critical", "runbook_url: https://wiki.example.com/offramp#offrampnoleader", "{{ $labels.object }}"}, []string{"OfframpPaused"},
		},
		"every field of the pod": {
			"{imagePullSecrets: [{name: a}], tolerations: [{operator: Exists}], affinity: {nodeAffinity: {}}, podLabels: {a: b, app.kubernetes.io/component: x}, podAnnotations: {c: d}, " +
				"extraArgs: [--settle=9s], extraEnv: [{name: E, value: '1'}], topologySpreadConstraints: [{topologyKey: rack}]}",
			[]string{"- --settle=9s", "topologyKey: rack"}, []string{"component: x"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			first, err := template(t, test.values)
			if again, _ := template(t, test.values); err != nil || first != again {
				t.Fatalf("two renderings differ, or one failed (%v):\n%s", err, first)
			}
			s := settingsOf(t, first)
			s.StopHook.URL = "http://default"
			must(t, s.Validate())
			clusterRole, _, _ := strings.Cut(first[strings.Index(first, "kind: ClusterRole\nmetadata:\n  name: offramp\n"):], "---")
			if strings.Contains(clusterRole, patchesAnyPod) != (len(s.IngressNamespaces) == 0 && !s.ReadOnly()) {
				t.Errorf("the ClusterRole does not follow ingressNamespaces:\n%s", clusterRole)
			}
			for _, part := range slices.Concat(test.has, test.lacks) {
				if strings.Contains(first, part) != slices.Contains(test.has, part) {
					t.Errorf("it is wrong about %q", part)
				}
			}
		})
	}
}

func TestTheWebhooksAreCalledForExactlyTheProtectedPods(t *testing.T) {
	t.Parallel()
	const name, component = "app.kubernetes.io/name", "app.kubernetes.io/component"
	marks := []labels.Set{{}, {v1alpha1.ProtectLabel: "true"}, {v1alpha1.ProtectLabel: "false"}, {v1alpha1.ProtectLabel: "maybe"}}
	var pods, namespaces []labels.Set
	for _, mark := range marks {
		for _, proxy := range []labels.Set{{name: "ingress-nginx", component: "controller"}, {name: "ingress-nginx"}, {name: "traefik"}, {name: "envoy", component: "proxy"}, {}} {
			pods = append(pods, labels.Merge(proxy, mark))
		}
		for _, namespace := range []string{"shop", "web", "kube-system", stage.Namespace} {
			namespaces = append(namespaces, labels.Merge(labels.Set{corev1.LabelMetadataName: namespace}, mark))
		}
	}
	matches := func(selector *metav1.LabelSelector, set labels.Set) bool {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		must(t, err)
		return selector == nil || parsed.Matches(set)
	}
	for _, values := range []string{"", "settings: {presets: []}", "settings: {presets: [traefik], protect: all}", "{ingressNamespaces: [shop], settings: {protect: all}}"} {
		manifest, err := template(t, values)
		must(t, err)
		s, byOperation := settingsOf(t, manifest), map[admissionv1.OperationType][][2]*metav1.LabelSelector{}
		add := func(rule admissionv1.RuleWithOperations, object, namespace *metav1.LabelSelector) {
			if rule.Resources[0] == "pods" {
				byOperation[rule.Operations[0]] = append(byOperation[rule.Operations[0]], [2]*metav1.LabelSelector{object, namespace})
			}
		}
		for _, object := range objects(t, manifest) {
			switch configuration := object.(type) {
			case *admissionv1.MutatingWebhookConfiguration:
				for _, webhook := range configuration.Webhooks {
					add(webhook.Rules[0], webhook.ObjectSelector, webhook.NamespaceSelector)
				}
			case *admissionv1.ValidatingWebhookConfiguration:
				for _, webhook := range configuration.Webhooks {
					add(webhook.Rules[0], webhook.ObjectSelector, webhook.NamespaceSelector)
				}
			}
		}
		for _, pod := range pods {
			for _, namespace := range namespaces {
				proxy, _ := s.Proxy(pod, nil)
				inherits, _ := s.ProtectsNamespace(namespace[corev1.LabelMetadataName], namespace)
				protected := s.Covers(namespace[corev1.LabelMetadataName]) && (proxy.Protected || inherits && !proxy.Declines)
				for _, operation := range []admissionv1.OperationType{admissionv1.Create, admissionv1.Delete} {
					if slices.ContainsFunc(byOperation[operation], func(both [2]*metav1.LabelSelector) bool {
						return matches(both[0], pod) && matches(both[1], namespace)
					}) != protected {
						t.Errorf("with %q, the %s of the pod {%s} in {%s} must reach offramp: %t", values, operation, pod, namespace, protected)
					}
				}
			}
		}
	}
}

func TestHelmTemplateHasNoHookForKubectlToRun(t *testing.T) {
	t.Parallel()
	manifest, err := helm(t, "template", "offramp", chart, "--set", "clusterName=prod,settings.correctBalancers=false")
	if err != nil || strings.Contains(manifest, "helm.sh/hook") || !strings.Contains(manifest, "kind: Deployment") {
		t.Errorf("%v:\n%s", err, manifest)
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replicas: 3":                                             "replicas",
		"settings: {settle: {nbl: 1s}}":                           "nbl",
		"settings: {settle: {nlb: 90}}":                           "nlb",
		"mode: on":                                                "mode",
		"ports: {api: 9443}":                                      "Two of the ports are the same",
		"settings: {leaderElection: {enabled: false}}":            "needs leader election",
		"{hostNetwork: true, networkPolicy: {enabled: true}}":     "turn one of them off",
		"certManager: {issuerRef: {name: mine}}":                  "set certManager.enabled",
		"monitoring: {alerts: {enabled: true, disabled: [Nope]}}": "is no alert",
		"serviceAccount: {create: false}":                         "serviceAccount.name",
	} {
		if output, err := template(t, values); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s gives %v: %.300s", values, err, output)
		}
	}
	if output, err := helm(t, "template", chart); err == nil || !strings.Contains(output, "--set clusterName=NAME") {
		t.Errorf("no cluster name gives %v: %.300s", err, output)
	}
}

// A new setting fails here until the schema knows it.
func TestChartPassesEverySettingOn(t *testing.T) {
	t.Parallel()
	setByTheChart := []string{
		"apiVersion", "kind", "clusterName", "namespace", "listen", "mode", "ingressNamespaces", "witness",
		"webhooks.listen", "webhooks.certDir", "webhooks.certSecret", "webhooks.name", "stopHook.listen",
	}
	var flow func(group reflect.Value, prefix string) string
	flow = func(group reflect.Value, prefix string) (text string) {
		for field, value := range group.Fields() {
			name := field.Tag.Get("yaml")
			switch {
			case slices.Contains(setByTheChart, prefix+name):
			case value.Kind() == reflect.Struct:
				text += name + ": " + flow(value, name+".") + ", "
			case value.Kind() == reflect.Map:
				text += name + ": {a: b}, "
			case value.Kind() == reflect.Slice:
				text += name + ": " + strings.ReplaceAll(fmt.Sprint(value), " ", ", ") + ", "
			case value.Kind() == reflect.String:
				text += fmt.Sprintf("%s: %q, ", name, value)
			default:
				text += fmt.Sprintf("%s: %v, ", name, value)
			}
		}
		return "{" + text + "}"
	}
	want := settings.Default()
	want.History.MaxCount, want.Settle.NLB = 2_000_000, 1500*time.Millisecond
	manifest, err := template(t, "settings: "+flow(reflect.ValueOf(want), ""))
	if err != nil {
		t.Fatal(manifest)
	}
	if got := settingsOf(t, manifest); got.History != want.History || got.Settle != want.Settle || got.AWS != want.AWS {
		t.Errorf("the settings arrive as %+v", got)
	}
}

func TestChartWorksAsADependency(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	must(t, os.CopyFS(filepath.Join(parent, "charts", "offramp"), os.DirFS(chart)))
	for name, content := range map[string]string{
		"Chart.yaml":  "{apiVersion: v2, name: platform, version: 1.0.0, dependencies: [{name: offramp, version: 0.0.0, condition: offramp.enabled}]}",
		"values.yaml": "{global: {team: sre}, offramp: {enabled: true, clusterName: prod}}",
	} {
		must(t, os.WriteFile(filepath.Join(parent, name), []byte(content), 0o600))
	}
	manifest, err := helm(t, "template", "platform", parent)
	if err != nil {
		t.Fatal(manifest)
	}
	if s := settingsOf(t, manifest); s.Webhooks.Name != "platform-offramp" || !strings.Contains(manifest, "departures.offramp.dev") {
		t.Errorf("the Service is %q, or the CRDs are missing", s.Webhooks.Name)
	}
}
