package suite_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

var withPrometheus = flag.Bool("prometheus", false, "run the tests that download Prometheus from Debian")

const alertsFile = chart + "/alerts.yaml"

func prometheusProgram(t *testing.T, name string) string {
	t.Helper()
	if !*withPrometheus {
		t.Skip("make check-dashboards runs this")
	}
	dir, err := binaries.Prometheus(t.Context(), func(string) {})
	must(t, err)
	return filepath.Join(dir, name)
}

type alert struct {
	Alert, Expr string
	For         time.Duration     `yaml:",omitempty"`
	Labels      map[string]string `yaml:",omitempty"`
	Annotations struct {
		Runbook string `yaml:"runbook_url"`
	}
}

func alerts(t *testing.T) []alert {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alert } }
	text, err := os.ReadFile(alertsFile)
	must(t, errors.Join(err, yaml.Unmarshal(text, &file)))
	return file.Groups[0].Rules
}

func TestEachAlertHasASectionAndARuleTest(t *testing.T) {
	t.Parallel()
	page, pageErr := os.ReadFile("../../docs/troubleshooting.md")
	tests, testsErr := os.ReadFile("testdata/alerts_test.yaml")
	must(t, errors.Join(pageErr, testsErr))
	for _, a := range alerts(t) {
		if !bytes.Contains(page, []byte("\n### "+a.Alert+"\n")) || !bytes.Contains(tests, []byte(`alertname="`+a.Alert+`", alertstate="firing"`)) {
			t.Errorf("%s lacks one of them", a.Alert)
		}
		if !strings.HasSuffix(a.Annotations.Runbook, "/docs/troubleshooting.md#"+strings.ToLower(a.Alert)) {
			t.Errorf("%s links to %q", a.Alert, a.Annotations.Runbook)
		}
	}
}

func TestEveryAlertFires(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), prometheusProgram(t, "promtool"), "test", "rules", "testdata/alerts_test.yaml").CombinedOutput() //nolint:gosec // the lab's own
	if err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}

// startPrometheus returns a function that counts a query's samples which are numbers.
func startPrometheus(t *testing.T, p *play.Play, program string) func(ctx context.Context, query string) (int, error) {
	t.Helper()
	addresses, err := p.Box.Addresses(t.Context(), 1)
	must(t, err)
	targets, _ := json.Marshal(p.Offramp.APIs(t.Context()))
	config, err := p.Box.Write("prometheus.yaml", fmt.Appendf(nil,
		"{global: {scrape_interval: 1s}, scrape_configs: [{job_name: offramp, static_configs: [{labels: {cluster: lab}, targets: %s}]}]}", targets))
	must(t, err)
	_, err = p.Box.Start("prometheus", p.Box.Command(t.Context(), program, "--config.file="+config, "--web.listen-address="+addresses[0], "--storage.tsdb.path="+p.Box.Path("prometheus")))
	must(t, err)
	return func(ctx context.Context, query string) (numbers int, err error) {
		status, body, err := ask(ctx, "http://"+addresses[0]+"/api/v1/query?query="+url.QueryEscape(query))
		var reply struct {
			Data struct {
				Result []struct{ Value [2]json.RawMessage }
			}
		}
		if err != nil || status != http.StatusOK || json.Unmarshal([]byte(body), &reply) != nil {
			return 0, errors.Join(err, fmt.Errorf("%s gives %d, %s", query, status, body))
		}
		for _, sample := range reply.Data.Result {
			if string(sample.Value[1]) != `"NaN"` {
				numbers++
			}
		}
		return numbers, nil
	}
}

func TestEveryPanelHasDataAndNoAlertHoldsOnAHealthyRun(t *testing.T) {
	t.Parallel()
	program := prometheusProgram(t, "prometheus")
	p := start(t, parse(t, "{nodes: 4, ingress: {balancer: nlb, policy: Local, replicas: 2}, offramp: {replicas: 2, queue: true}}"), stage.WithOfframp)
	samples := startPrometheus(t, p, program)
	hasData := func(query string) func(context.Context) error {
		return func(ctx context.Context) error {
			n, err := samples(ctx, query)
			if err == nil && n == 0 {
				err = fmt.Errorf("%s has no data", query)
			}
			return err
		}
	}
	eventually(t, hasData("count(offramp_leader) == 2"))
	steps(t, p, "[{rollout: ingress}, {scaleIn: node-4}, {expect: {terminated: node-4}}]")
	eventually(t, p.Leftovers)

	variables := strings.NewReplacer("$cluster", "lab", "$__range", "1h", "$__rate_interval", "5m")
	paths, _ := filepath.Glob(chart + "/dashboards/*.json")
	queries := 0
	for _, path := range paths {
		var dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
		text, err := os.ReadFile(path) //nolint:gosec // a file of the chart
		must(t, errors.Join(err, json.Unmarshal(text, &dashboard)))
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				queries++
				eventually(t, hasData(variables.Replace(target.Expr)))
			}
		}
	}
	if t.Logf("%d queries have data", queries); len(paths) != 2 || queries == 0 {
		t.Errorf("there are %d dashboards", len(paths))
	}
	// A condition is stricter than its alert, which may also need it to last. The subquery looks at every second since the first scrape.
	for _, a := range alerts(t) {
		if n, err := samples(t.Context(), fmt.Sprintf("count_over_time(((%s) and on () (count(up offset 1s) == 2))[10m:1s])", a.Expr)); n > 0 || err != nil {
			t.Errorf("the condition of %s has held (%v)", a.Alert, err)
		}
	}
	if result := p.End(0, nil); !result.OK {
		t.Errorf("%+v", result)
	}
}
