package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// The faults that need a cluster or AWS are tested in the lab.
func TestBadInputGetsOneLineThatNamesTheFix(t *testing.T) {
	const named = "run --cluster-name lab "
	for name, test := range map[string]struct{ args, region, want string }{
		"an unknown command":    {"walk", "", "offramp --help lists them"},
		"an unknown flag":       {"run --setle 2s", "", "offramp run --help lists the flags"},
		"a switch's value":      {"run --webhooks false", "", "--webhooks=false"},
		"no cluster name":       {"run", "", "--cluster-name"},
		"a settle with no unit": {named + "--settle 2", "", "such as 30s"},
		"a bad address":         {named + "--listen 8080", "", ":8080"},
		"a missing file":        {named + "--config /no/such/file", "", "point --config at"},
		"an unknown setting":    {named + "--config " + write(t, "setle: {nlb: 1s}"), "", "settle"},
		"no region":             {named, "", "set AWS_REGION"},
		"no cluster":            {named, "us-east-1", "pass --kubeconfig"},
		"a broken kubeconfig":   {named + "--kubeconfig " + write(t, "{"), "us-east-1", "to a working one"},
	} {
		t.Run(name, func(t *testing.T) {
			for variable, value := range map[string]string{
				"AWS_REGION": test.region, "AWS_DEFAULT_REGION": "", "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
				"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_ENDPOINT_URL": "http://127.0.0.1:1", "AWS_EC2_METADATA_DISABLED": "true",
				"KUBECONFIG": os.DevNull, "KUBERNETES_SERVICE_HOST": "", "KUBERNETES_MASTER": "",
			} {
				t.Setenv(variable, value)
			}
			var stdout, stderr strings.Builder
			code := Main(t.Context(), append([]string{"offramp"}, strings.Fields(test.args)...), &stdout, &stderr)
			if code == 0 || stdout.Len() > 0 || strings.Count(stderr.String(), "\n") != 1 || !strings.Contains(stderr.String(), test.want) {
				t.Errorf("it exits %d, printing %q and %q; want one line with %q", code, &stdout, &stderr, test.want)
			}
		})
	}
}

func TestAFlagOverridesTheFileOnlyIfGiven(t *testing.T) {
	t.Setenv("POD_NAMESPACE", "system")
	file := write(t, "clusterName: file\nlisten: ':1'\nwebhooks: {enabled: false}\nleaderElection: {enabled: false}\nsettle: {clb: 1s, nlb: 2s}")
	var flags runFlags
	flags.register(pflag.NewFlagSet("run", pflag.ContinueOnError))
	if err := flags.set.Parse([]string{"--config", file, "--cluster-name", "flag", "--leader-elect", "--settle", "nlb=9s"}); err != nil {
		t.Fatal(err)
	}
	s, err := flags.settings("kubeconfig")
	if err != nil {
		t.Fatal(err)
	}
	if s.ClusterName != "flag" || !s.LeaderElection.Enabled || s.Settle.NLB != 9*time.Second {
		t.Errorf("a flag was ignored: %+v", s)
	}
	if s.Listen != ":1" || s.Webhooks.Enabled || s.Settle.CLB != time.Second {
		t.Errorf("a flag's default overrode the file: %+v", s)
	}
	if s.StopHook.URL != "http://offramp.system.svc:8081" {
		t.Errorf("the stop hook's URL is %s", s.StopHook.URL)
	}
}
