package settings

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

// wantSentence checks that an error is one line of the form "fault; fix".
func wantSentence(t *testing.T, err error, fault, fix string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one about %q", fault)
	}
	gotFault, gotFix, _ := strings.Cut(err.Error(), "; ")
	if !strings.Contains(gotFault, fault) || !strings.Contains(gotFix, fix) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %q, want one line with %q, a semicolon and %q", err, fault, fix)
	}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestParseOverlaysTheDefaults(t *testing.T) {
	const (
		bom = "\ufeff"
		nlb = "settle:\n  nlb: 1m\n"
	)
	nothing := func(*Settings) {}
	onlyNLB := func(s *Settings) { s.Settle.NLB = time.Minute }
	for name, test := range map[string]struct {
		file   string
		change func(*Settings)
	}{
		"an empty file":          {"", nothing},
		"only comments":          {"# nothing yet\n", nothing},
		"empty values":           {"settle:\nlisten:\naws: {burst: null}\n", nothing},
		"one setting of a group": {nlb, onlyNLB},
		"a BOM":                  {bom + nlb, onlyNLB},
		"CRLF":                   {strings.ReplaceAll(nlb, "\n", "\r\n"), onlyNLB},
		"UTF-16LE":               {inUTF16(binary.LittleEndian, bom+nlb), onlyNLB},
		"UTF-16BE":               {inUTF16(binary.BigEndian, bom+nlb), onlyNLB},
		"stray separators":       {"---\n" + nlb + "---\n", onlyNLB},
		"JSON with tabs":         {"{\n\t\"settle\": {\n\t\t\"nlb\": \"1m\"\n\t}\n}", onlyNLB},
		"false over true":        {"webhooks: {enabled: false}", func(s *Settings) { s.Webhooks.Enabled = false }},
		"zero over a default":    {"settle: {clb: 0s}", func(s *Settings) { s.Settle.CLB = 0 }},
		"an alias":               {"settle: {nlb: &a 1m, alb: *a}", func(s *Settings) { s.Settle.NLB, s.Settle.ALB = time.Minute, time.Minute }},
		"a name like a number":   {"clusterName: 1.10", func(s *Settings) { s.ClusterName = "1.10" }},
		"a rate below one":       {"aws: {callsPerSecond: 0.5}", func(s *Settings) { s.AWS.CallsPerSecond = 0.5 }},
		"whole numbers as floats": {"aws: {burst: 10.0}\nhistory: {maxCount: 1e+06}", func(s *Settings) {
			s.AWS.Burst, s.History.MaxCount = 10, 1_000_000
		}},
		"labels": {"placeholder: {labels: {a.example/b: true, c: }}", func(s *Settings) {
			s.Placeholder.Labels = map[string]string{"a.example/b": "true", "c": ""}
		}},
		"the version": {"apiVersion: offramp.dev/v1alpha1\nkind: Settings", func(s *Settings) { s.APIVersion, s.Kind = APIVersion, Kind }},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Parse([]byte(test.file))
			if err != nil {
				t.Fatal(err)
			}
			want := Default()
			test.change(&want)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestParseNamesTheFix(t *testing.T) {
	for name, test := range map[string]struct{ file, fault, fix string }{
		"an unknown key":         {"clustername: a", `line 1: there is no setting "clustername"`, "clusterName"},
		"an unknown inner key":   {"settle:\n  elb: 1s", `line 2: there is no setting "settle.elb"`, "clb, nlb, alb"},
		"a dotted key":           {"settle.nlb: 1s", `"settle.nlb" has a dot`, `"nlb:" on an indented line under "settle:"`},
		"a repeated key":         {"listen: a\nlisten: b", "line 2: listen is set twice", "keep one"},
		"a repeated label":       {"placeholder: {labels: {a: b, a: c}}", `placeholder.labels["a"] is set twice`, "keep one"},
		"a list for a label":     {"placeholder: {labels: {a: [b]}}", `placeholder.labels["a"] cannot be a list`, "a single value"},
		"a list of labels":       {"placeholder: {labels: [a=b]}", "placeholder.labels cannot be a list", `"name: value" lines`},
		"a value for a group":    {"settle: 5s", `settle cannot be "5s"`, "clb, nlb, alb"},
		"a group for a value":    {"listen: {port: 80}", "listen cannot be a group", "a single value"},
		"a list for the file":    {"- a", "the file cannot be a list", `"name: value" lines`},
		"a quoted boolean":       {`webhooks: {enabled: "false"}`, "webhooks.enabled cannot be", "true or false, without quotes"},
		"a quoted number":        {`aws: {callsPerSecond: "2"}`, "aws.callsPerSecond cannot be", "a number, without quotes"},
		"a fraction":             {"aws: {burst: 2.5}", `aws.burst cannot be "2.5"`, "a whole number"},
		"infinity":               {"aws: {burst: .inf}", "aws.burst cannot be", "a whole number"},
		"an octal number":        {"aws: {burst: 010}", `aws.burst cannot be "010"`, "without a leading zero"},
		"a duration, no unit":    {"settle: {nlb: 60}", `settle.nlb cannot be "60"`, "a unit of s, m or h"},
		"a duration in days":     {"history: {maxAge: 7d}", `history.maxAge cannot be "7d"`, "a unit of s, m or h"},
		"another version":        {"novelty: 1\napiVersion: offramp.dev/v2", `line 2: apiVersion cannot be "offramp.dev/v2"`, APIVersion},
		"another kind":           {"kind: ConfigMap", `kind cannot be "ConfigMap"`, "kind: Settings"},
		"two documents":          {"listen: a\n---\ncordon: b", "line 2: a second document", "merge"},
		"tabs":                   {"settle:\n\tnlb: 1m", "line 2", "indented with spaces"},
		"UTF-16 without a BOM":   {inUTF16(binary.LittleEndian, "listen: a"), "control characters", "UTF-8"},
		"Latin-1":                {"# caf\xe9\nlisten: a", "UTF-8", "UTF-8"},
		"a Markdown fence":       {"```yaml\nlisten: a\n```", "line 1: a Markdown fence", "remove"},
		"a no-break space":       {"listen:\u00a0a\ncordon: b", "line 1: a no-break space", "ordinary"},
		"an alias inside itself": {"&a {settle: *a}", `there is no setting "settle.settle"`, "clb, nlb, alb"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse([]byte(test.file))
			wantSentence(t, err, test.fault, test.fix)
		})
	}
}

func TestLoad(t *testing.T) {
	folder := t.TempDir()
	file := func(name, content string) string {
		path := filepath.Join(folder, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	const last = "\nclusterName: lab"
	largest := strings.Repeat("#", maxFileBytes-len(last)) + last
	if s, err := Load(file("largest", largest)); err != nil || s.ClusterName != "lab" {
		t.Errorf("the largest file gave the name %q and the error %v", s.ClusterName, err)
	}
	for name, test := range map[string]struct{ path, fault, fix string }{
		"too large": {file("large", largest+"\n"), "larger than 256 KiB", "--config"},
		"missing":   {filepath.Join(folder, "missing"), "no such file", "--config"},
		"a folder":  {folder, "is a directory", "--config"},
		"wrong":     {file("wrong.yaml", "settle: 1"), "wrong.yaml: line 1", "clb"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Load(test.path)
			wantSentence(t, err, test.fault, test.fix)
		})
	}
}
