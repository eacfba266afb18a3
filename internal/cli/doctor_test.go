package cli_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/offramp-dev/offramp/internal/cli"
)

func runMain(t *testing.T, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	code = cli.Main(t.Context(), append([]string{"offramp"}, args...), &out, &errs)
	return code, out.String(), errs.String()
}

func examine(t *testing.T, text string) (code int, stdout, stderr string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "in.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return runMain(t, "doctor", "-f", path, "-o", "json")
}

const (
	service = `apiVersion: v1
kind: Service
metadata:
  name: edge
  namespace: web
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector: {app: edge}
`
	deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: edge
  namespace: web
spec:
  template:
    metadata: {labels: {app: edge}}
    spec: {containers: [{name: edge}]}
`
	clean = service + "---\n" + deployment
)

func TestManifestsAsPeopleHaveThemGiveTheSameFindings(t *testing.T) {
	wantCode, want, _ := examine(t, clean)
	if wantCode != 1 || !strings.Contains(want, `"id": "local-unprotected"`) {
		t.Fatalf("the clean file gives %d, %s", wantCode, want)
	}
	asJSON := func(text string) string {
		raw, _ := yaml.YAMLToJSON([]byte(text))
		return string(raw)
	}
	item := func(text string) string {
		return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"CRLF and a byte-order mark":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR alone":                     strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":                       wide,
		"comments and empty documents": "# a\n---\n---  # b\n" + service + "...\n---\n\n# c\n---\n" + deployment + "---",
		"a List":                       "apiVersion: v1\nkind: List\nitems:\n" + item(service) + item(deployment),
		"a stream of JSON":             asJSON(service) + "\n" + asJSON(deployment),
		"a JSON array":                 "[" + asJSON(service) + ",\n\t" + asJSON(deployment) + "]",
		"a JSON List":                  `{"kind": "List", "items": [` + asJSON(service) + "," + asJSON(deployment) + "]}",
		"JSON among YAML":              asJSON(service) + "\n---\n" + deployment,
		"Helm's own text":              "WARNING: The file is readable. Location: /a: b\nNAME: edge\nHOOKS:\nMANIFEST:\n---\n# Source: edge/a.yaml\n" + clean + "\nNOTES:\nIt may take a while: wait.\n  kind: Ingress\n",
		"a manifest in a string":       strings.Replace(clean, "  name: edge\n", "  annotations:\n    a: |\n      kind: A\n      kind: B\n  name: edge\n", 1),
		"a repeated key":               strings.Replace(clean, "  type: LoadBalancer", "  type: ClusterIP\n  type: LoadBalancer", 1),
		"aliases and yes":              strings.Replace(clean, "    spec: {containers: [{name: edge}]}", "    x: &x {hostPID: no}\n    spec: {<<: *x, containers: [{name: edge}]}", 1),
		"the same object twice":        clean + "---\n" + clean,
	} {
		if code, got, errs := examine(t, text); code != wantCode || got != want {
			t.Errorf("%s gives %d, %s%s", name, code, errs, got)
		}
	}
	if _, got, _ := examine(t, strings.Replace(clean, "  namespace: web\n", "", 1)); strings.Count(got, `"id"`) != strings.Count(want, `"id"`) {
		t.Errorf("with no namespace: %s", got)
	}
	folder := t.TempDir()
	err := os.CopyFS(folder, fstest.MapFS{
		"a/service.YML": {Data: []byte(service)}, "b.json": {Data: []byte(asJSON(deployment))}, "values.yaml": {Data: []byte("a: b")}, "README.md": {Data: []byte("a: b: c")}, ".git/x.yaml": {Data: []byte("[")},
	})
	if _, got, errs := runMain(t, "doctor", "-f", folder, "-o", "json"); err != nil || got != want {
		t.Errorf("a folder gives %s%s (%v)", errs, got, err)
	}
}

func TestWhatCannotBeReadGetsTheFileTheLineAndTheCause(t *testing.T) {
	bomb := "kind: Other\na0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s*a%d]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8), i)
	}
	for text, want := range map[string]string{
		strings.Replace(clean, "  template:", "\ttemplate:", 1):                                "in.yaml: line 17: found character",
		strings.Replace(clean, "  template:", "  replicas: two\n  template:", 1):               "in.yaml: the Deployment from line 11: a string in spec.replicas",
		strings.Replace(clean, "  name: edge\n", "  annotations:\n    a: b\n    c: true\n", 1): "in.yaml: the Service from line 1: a bool in metadata.annotations",
		strings.Replace(clean, "name: edge\n", "name: {{ .Release.Name }}\n", 1):               "in.yaml: line 4: this is a template",
		"{\"kind\": \"Service\",\n\"spec\": {\n\"type\": 3}}":                                  "in.yaml: the Service from line 1: a number in spec.type",
		"{\"kind\": \"Service\",\n\"spec\": {\n\"type\"":                                       "in.yaml: line 1: unexpected EOF",
		service + deployment: "in.yaml: line 10: a second manifest begins with no ---",
		strings.Replace(clean, "kind: Service", "kind: service", 1): `in.yaml: line 1: Kubernetes has no kind "service"; write Service`,
		strings.Replace(clean, "kind: Deployment\n", "", 1):         "in.yaml: line 11: the manifest has no kind",
		"```yaml\n" + clean + "```":                                 "line 1: a Markdown fence",
		"a: &a {<<: *a}":                                            "contains itself", bomb: "in.yaml: line 1: document contains excessive aliasing", "": "has no Kubernetes object", "Error: no such chart\n": "has no Kubernetes object",
	} {
		if code, out, errs := examine(t, text); code != 2 || out != "" || !strings.Contains(errs, want) {
			t.Errorf("%.60q gives %d, %s; want %s", text, code, errs, want)
		}
	}
	huge := filepath.Join(t.TempDir(), "huge.yaml")
	if err := errors.Join(os.WriteFile(huge, nil, 0o600), os.Truncate(huge, 65<<20)); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"-f", huge}, {"-f", filepath.Dir(huge)}, {"-f", "no-such-file"}, {"--nonsense"}, {"file.yaml"}, {"-f", "x", "-o", "xml"}} {
		if code, _, errs := runMain(t, append([]string{"doctor"}, args...)...); code != 2 || errs == "" {
			t.Errorf("%v gives %d, %s", args, code, errs)
		}
	}
	if code, out, _ := runMain(t, "doctor", "-f", "../status/doctor/testdata/sound.yaml", "-o", "json"); code != 0 || !strings.HasPrefix(out, "{\n  \"findings\": [],\n") {
		t.Errorf("a sound set-up gives %d, %s", code, out)
	}
}

func TestItSaysWhatItExaminedAndWhatItSkipped(t *testing.T) {
	const (
		release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: edge, namespace: web}}"
		patch   = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: edge}, spec: {replicas: 5}}"
		both    = "Services examined: 1. Workloads behind them: 1."
	)
	for name, c := range map[string]struct {
		documents []string
		code      int
		says      []string
	}{
		"a HelmRelease":   {[]string{release}, 0, []string{"no target was examined", "Skipped HelmRelease web/edge: it stands for other manifests"}},
		"a patch":         {[]string{clean, patch}, 1, []string{"local-unprotected", both, "in.yaml: line 22): it is a patch"}},
		"a placed patch":  {[]string{clean, strings.Replace(patch, "name: edge", "name: edge, namespace: web", 1)}, 1, []string{"local-unprotected", "it is a patch"}},
		"two of one name": {[]string{clean, strings.Replace(service, "Local", "Cluster", 1)}, 1, []string{"client-ip-lost", "Service web/edge (", "line 1): a later one"}},
		"no workload":     {[]string{service}, 1, []string{"Skipped the pods of Service web/edge"}},
		"unknown kinds": {
			[]string{clean, "{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: edge, namespace: web}, spec: 3}", "{kind: Other, items: 1, metadata: 2}"},
			1, []string{both, "Skipped Service web/edge: no check", "Skipped Other (no name): no check"},
		},
	} {
		path := filepath.Join(t.TempDir(), "in.yaml")
		err := os.WriteFile(path, []byte(strings.Join(c.documents, "\n---\n")), 0o600)
		code, out, errs := runMain(t, "doctor", "-f", path)
		for _, part := range c.says {
			if err != nil || code != c.code || !strings.Contains(out, part) || strings.Contains(out, "No findings") {
				t.Errorf("%s gives %d, and not %q:\n%s%s", name, code, part, out, errs)
			}
		}
	}
}
