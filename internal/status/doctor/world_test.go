package doctor_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/doctor"
	"github.com/offramp-dev/offramp/internal/status/manifest"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// world is a cluster and an account that carry out the commands of a fix.
type world struct {
	// keepsUnhealthy is the one attribute of the target group that its Balancer does not show.
	keepsUnhealthy bool

	t *testing.T
	// objects has JSON, by kind/name.
	objects map[string][]byte
	// rest has what no manifest says.
	rest doctor.Inventory
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, objects: map[string][]byte{}}
	for document := range strings.SplitSeq(string(must(os.ReadFile("testdata/sound.yaml"))), "\n---\n") {
		w.add(document)
	}
	w.rest.Groups = []autoscaling.Group{{Name: "nodes", GlobalTimeout: time.Hour}}
	return w
}

func (w *world) add(document string) {
	var object metav1.PartialObjectMetadata
	text := must(yaml.YAMLToJSON([]byte(document)))
	_ = must(0, json.Unmarshal(text, &object))
	w.objects[strings.Replace(strings.ToLower(object.Kind), "horizontalpodautoscaler", "hpa", 1)+"/"+object.Name] = text
}

func (w *world) findings() []view.Finding {
	stream := bytes.Join(slices.Collect(maps.Values(w.objects)), []byte("\n"))
	inventory := must(doctor.FromManifests(must(manifest.Read([]string{"-"}, bytes.NewReader(stream)))))
	inventory.Balancers, inventory.Groups, inventory.Nodes, inventory.Offramp, inventory.Faults = w.rest.Balancers, w.rest.Groups, w.rest.Nodes, w.rest.Offramp, w.rest.Faults
	inventory.Lags, inventory.Namespaces = w.rest.Lags, append(inventory.Namespaces, w.rest.Namespaces...)
	return doctor.Examine(inventory).Findings
}

func (w *world) patch(name, patch string) {
	object, _, err := scheme.Codecs.UniversalDeserializer().Decode(w.objects[name], nil, nil)
	if err != nil {
		w.t.Fatalf("%s: %v", name, err)
	}
	w.objects[name] = must(strategicpatch.StrategicMergePatch(w.objects[name], must(yaml.YAMLToJSON([]byte(patch))), object))
}

func (w *world) annotate(pairs ...string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		w.patch("service/edge", fmt.Sprintf("metadata: {annotations: {service.beta.kubernetes.io/aws-load-balancer-%s: %q}}", name, value))
	}
}

func (w *world) container(fields string) {
	w.patch("deployment/edge", "spec: {template: {spec: {containers: [{name: controller, "+fields+"}]}}}")
}

// run has a real shell read the fix, with the three programs as functions that print their arguments.
func (w *world) run(fix string) {
	const programs = `say() { printf '%s\036' "$@"; printf '\035'; }; kubectl() { say kubectl "$@"; }; aws() { say aws "$@"; }; helm() { say helm "$@"; }; PATH=; `
	output := must(exec.CommandContext(w.t.Context(), "sh", "-c", programs+fix).Output()) //nolint:gosec // with no PATH it can run nothing else
	for command := range strings.SplitSeq(strings.TrimSuffix(string(output), "\036\035"), "\036\035") {
		var words []string
		flags := map[string][]string{}
		for word := range strings.SplitSeq(command, "\036") {
			if name, value, _ := strings.Cut(word, "="); strings.HasPrefix(word, "--") {
				flags[name] = append(flags[name], value)
			} else {
				words = append(words, word)
			}
		}
		w.carryOut(words, flags)
	}
}

func (w *world) carryOut(words []string, flags map[string][]string) {
	flag := func(name string) string { return append(flags[name], "")[0] }
	group := &w.rest.Groups[0]
	switch verb := strings.Join(words[:2], " "); {
	case verb == "kubectl patch":
		w.patch(words[2], flag("--patch"))
	case verb == "kubectl annotate":
		for _, pair := range words[3:] {
			name, value, _ := strings.Cut(pair, "=")
			if removed, ok := strings.CutSuffix(pair, "-"); ok {
				w.patch(words[2], fmt.Sprintf("metadata: {annotations: {%s: null}}", removed))
			} else {
				w.patch(words[2], fmt.Sprintf("metadata: {annotations: {%s: %q}}", name, value))
			}
		}
	case verb == "kubectl create":
		w.add(fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s, namespace: %s}, spec: {selector: %s}}",
			words[3], flag("--namespace"), must(json.Marshal(must(metav1.ParseToLabelSelector(flag("--selector")))))))
	case verb == "kubectl label" && words[2] == "pods":
		// There are none: the patch that follows labels the template.
	case verb == "kubectl label":
		w.rest.Faults.PodSecurity = strings.TrimPrefix(words[4], doctor.PodSecurityLabel+"=")
	case verb == "helm upgrade" && flag("--set") == "agent.enabled=true":
		w.rest.Faults.NoAgent = w.rest.Faults.PodSecurity == "baseline"
	case verb == "helm upgrade":
		w.upgrade(flags["--set"])
	case words[2] == "modify-target-group-attributes" && flag("--target-group-arn") == w.rest.Balancers[0].ID:
		for _, attribute := range words[3:] {
			w.modify(&w.rest.Balancers[0], attribute)
		}
	case words[2] == "suspend-processes" && flag("--auto-scaling-group-name") == group.Name:
		group.Rebalances = flag("--scaling-processes") != "AZRebalance"
	case words[2] == "put-lifecycle-hook" && flag("--auto-scaling-group-name") == group.Name && flag("--lifecycle-hook-name") == "offramp":
		group.GlobalTimeout = 100 * must(time.ParseDuration(flag("--heartbeat-timeout")+"s"))
	case words[2] == "put-role-policy":
		var policy struct{ Statement []struct{ Action []string } }
		_ = must(0, json.Unmarshal([]byte(flag("--policy-document")), &policy))
		w.rest.Faults.Denied = slices.DeleteFunc(w.rest.Faults.Denied, func(action string) bool { return slices.Contains(policy.Statement[0].Action, action) })
	case words[2] == "authorize-security-group-ingress":
		w.rest.Faults.WebhooksNotCalled = flag("--port") != "9443"
	default:
		w.t.Fatalf("no such command: %q %q", words, flags)
	}
}

func (w *world) modify(b *v1alpha1.BalancerSpec, attribute string) {
	switch key, value, _ := strings.Cut(strings.TrimPrefix(attribute, "Key="), ",Value="); key {
	case "deregistration_delay.timeout_seconds":
		_ = must(fmt.Sscan(value, &b.DrainingSeconds))
	case "target_health_state.unhealthy.connection_termination.enabled":
		w.keepsUnhealthy = value == "false"
	case "target_health_state.unhealthy.draining_interval_seconds":
		b.ResetsUnhealthy = !w.keepsUnhealthy || value == "0"
	case "load_balancing.cross_zone.enabled":
		b.CrossZoneOff = value == "false"
	}
}

// upgrade passes the values through the settings' own parser, so that a name which does not exist fails.
func (w *world) upgrade(values []string) {
	for _, pair := range values {
		name, value, _ := strings.Cut(strings.TrimPrefix(pair, "settings."), "=")
		keys := strings.Split(name, ".")
		changed := must(settings.Parse([]byte(strings.Join(keys, ": {") + ": " + value + strings.Repeat("}", len(keys)-1))))
		switch s := w.rest.Offramp; name {
		case "holds.eviction":
			s.Holds.Eviction = changed.Holds.Eviction
		case "holds.lifecycleHook":
			s.Holds.LifecycleHook = changed.Holds.LifecycleHook
		case "queue.url":
			s.Queue = changed.Queue
		case "placeholder.image":
			w.rest.Faults.PlaceholderRefusal = ""
		}
	}
}
