package suite_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// The faults come in the order in which someone who starts from a stock cluster would meet them.
func TestRunOutsideACluster(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "ingress: {balancer: clb, policy: Cluster, replicas: 1}"), stage.WithNone)

	refuses(t, p, "kubectl apply -f charts/offramp/definitions", nil)
	_, err := p.Kubectl(t.Context(), "apply", "-f", "charts/offramp/definitions")
	must(t, err)
	eventually(t, func(ctx context.Context) error {
		_, err := p.Kubectl(ctx, "get", "departures,balancers")
		return err
	})
	refuses(t, p, "give offramp an IAM role", []string{"AWS_ACCESS_KEY_ID=WRONG"})
	refuses(t, p, "give offramp an IAM role", []string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="})
	lift, err := p.Cloud.Fail("DescribeLoadBalancers", "AccessDenied")
	must(t, err)
	refuses(t, p, "allow offramp's role", nil)
	lift()
	refuses(t, p, "--webhooks=false", nil, "--webhook-cert-dir", p.Box.Path("missing"))

	// With no webhooks and no lease, a cordon still takes the node out.
	process, err := p.Box.Start("offramp", offrampRun(t.Context(), t, p, "--webhooks=false", "--leader-elect=false", "--settle", "2s"))
	must(t, err)
	steps(t, p, `
  - kubectl: cordon node-3
  - expect: {targets: {node-3: gone}}
  - kubectl: wait departures --all --for=jsonpath={.status.phase}=Released --timeout=60s
  - kubectl: uncordon node-3
  - expect: {targets: {node-3: registered}}`)
	must(t, process.Err())
}

func offrampRun(ctx context.Context, t *testing.T, p *play.Play, flags ...string) *exec.Cmd {
	t.Helper()
	binary, err := binaries.Offramp(ctx, p.Say)
	must(t, err)
	addresses, err := p.Box.Addresses(ctx, 2)
	must(t, err)
	settings, err := p.Box.Write("settings.yaml", fmt.Appendf(nil, "{stopHook: {listen: %q}, holds: {causeGrace: 1s}}", addresses[1]))
	must(t, err)
	policy, err := p.Box.Command(ctx, binary, "iam-policy", "--cluster-name", stage.ClusterName, "--config", settings, "--partition", "aws").Output()
	must(t, errors.Join(err, p.Cloud.Enforce(policy)))
	cmd := p.Box.Command(ctx, binary, append([]string{"run", "--cluster-name", stage.ClusterName, "--config", settings, "--listen", addresses[0]}, flags...)...)
	cmd.Env = p.Env()
	return cmd
}

func refuses(t *testing.T, p *play.Play, fix string, env []string, flags ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := offrampRun(ctx, t, p, flags...)
	cmd.Env = append(cmd.Env, env...)
	output, err := cmd.CombinedOutput()
	exit, _ := errors.AsType[*exec.ExitError](err)
	if exit == nil || exit.ExitCode() != 1 || strings.Count(string(output), "\n") != 1 || !strings.Contains(string(output), fix) {
		t.Fatalf("want one line with %q; got %v and:\n%s", fix, err, output)
	}
	t.Logf("%s", output)
}
