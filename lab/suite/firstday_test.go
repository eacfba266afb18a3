package suite_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/nginx"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// The probe's command touches a file, on which the test deregisters a target as the AWS CLI would.
func TestTheProbeMeasuresTheLag(t *testing.T) {
	t.Parallel()
	offramp, err := binaries.Offramp(t.Context(), func(string) {})
	must(t, err)
	var runs sync.WaitGroup
	defer runs.Wait()
	for _, lag := range []time.Duration{0, 10 * time.Second, 40 * time.Second} {
		balancer, ids := laggingNLB(t, lag)
		signal := filepath.Join(t.TempDir(), "deregister")
		// Only a request that meets both that target and the slowest balancer node shows the whole lag, so it takes many.
		cmd := exec.CommandContext(t.Context(), offramp, "probe", balancer.Addr(80), "--json", "--rate=100", "--timeout=30s", "--measure-settle=X-Served-By", //nolint:gosec // the lab's own
			"--before=3s", "--after="+(lag+20*time.Second).String(), "--", "touch", signal)
		cmd.Env = []string{"KUBECONFIG=" + os.DevNull, "PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true"}
		var deregistered time.Time
		var watching sync.WaitGroup
		watching.Go(func() {
			_ = sandbox.Eventually(t.Context(), 2*time.Minute, func(context.Context) error {
				_, err := os.Stat(signal)
				return err
			})
			balancer.Deregister(ids[0])
			deregistered = time.Now()
		})
		runs.Go(func() {
			var report struct {
				Marks []struct{ At time.Time }
				Lag   struct {
					LagSeconds float64
					Settle     string
				}
			}
			output, err := cmd.Output()
			if watching.Wait(); err != nil || json.Unmarshal(output, &report) != nil {
				t.Errorf("with a lag of %s: %v, %.300s", lag, err, output)
				return
			}
			// The probe counts from its command's start.
			truth := lag + deregistered.Sub(report.Marks[0].At)
			settle, _ := time.ParseDuration(report.Lag.Settle)
			if t.Logf("a lag of %s is measured as %.1f s, with a settle of %s", lag, report.Lag.LagSeconds, settle); math.Abs(report.Lag.LagSeconds-truth.Seconds()) > 2 || settle <= lag {
				t.Errorf("the truth is %s", truth)
			}
		})
	}
}

func laggingNLB(t *testing.T, lag time.Duration) (*cloud.Balancer, []string) {
	t.Helper()
	aws, err := cloud.Start(cloud.Options{NetworkLag: cmp.Or(lag, cloud.None)})
	must(t, err)
	t.Cleanup(aws.Close)
	var ids []string
	for range 3 {
		server, err := nginx.Start(t.Context(), &nginx.Ledger{}, 0)
		must(t, err)
		address, _ := server.Address()
		ids = append(ids, aws.Launch(func(ctx context.Context, _ int32) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}, nil))
	}
	balancer, err := aws.CreateNetwork(cloud.NetworkSpec{Name: "lagging", Listeners: []cloud.Listener{{Port: 80, InstancePort: 80}}})
	must(t, err)
	must(t, balancer.Register(ids...))
	balancer.WarmUp(t.Context())
	return balancer, ids
}

func TestTheDoctorAndTheControllerAgree(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "{ingress: {balancer: clb, policy: Local, replicas: 1, connectionDraining: 0s, annotations: {service.beta.kubernetes.io/aws-load-balancer-connection-draining-enabled: 'false'}}, group: {noHook: true}}"), stage.WithOfframp)
	p.Traffic.Stop()
	agree := func(has, lacks []string) {
		t.Helper()
		eventually(t, func(ctx context.Context) error {
			var own, served struct {
				Findings []struct{ ID, Severity, Object, Message, Fix string }
			}
			printed, _ := p.CLI(ctx, "doctor", "-o", "json")
			_, body, err := ask(ctx, p.Offramp.URL()+"/v1/findings")
			if err = errors.Join(err, json.Unmarshal([]byte(printed), &own), json.Unmarshal([]byte(body), &served)); err != nil || !slices.Equal(own.Findings, served.Findings) {
				return errors.Join(err, fmt.Errorf("the command finds %v, and the controller %v", own, served))
			}
			for _, part := range slices.Concat(has, lacks) {
				if strings.Contains(fmt.Sprint(own), "{"+part) != slices.Contains(has, part) {
					return fmt.Errorf("it is wrong about %s: %v", part, own)
				}
			}
			return nil
		})
	}
	lift, err := p.Cloud.Fail("DescribeInstanceHealth", "AccessDenied")
	must(t, err)
	must(t, p.Apply(t.Context(), `
{apiVersion: v1, kind: LimitRange, metadata: {name: least, namespace: offramp}, spec: {limits: [{type: Container, min: {cpu: 10m}}]}}`))
	agree([]string{"clb-draining-off error", "local-unprotected info", "no-lifecycle-hook warning", "iam-permission-missing error", "placeholder-refused error"}, nil)
	answers(t, p.Offramp.URL()+"/metrics", `offramp_findings{id="clb-draining-off",severity="error"} 1`)

	t.Log("The real kubectl takes a fix as it is printed.")
	printed, _ := p.CLI(t.Context(), "doctor")
	fix := regexp.MustCompile(`(?s)clb-draining-off.*?Fix: kubectl ([^\n]*)`).FindStringSubmatch(printed)
	lift()
	steps(t, p, fmt.Sprintf("[{kubectl: %q}, {kubectl: -n offramp delete limitrange least}]", fix[1]))
	agree([]string{"single-replica info"}, []string{"clb-draining-off", "iam-permission-missing", "placeholder-refused"})
}

func TestTheDoctorNeedsNoOfframp(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "{ingress: {balancer: nlb, policy: Local, replicas: 2}, group: {noHook: true}}"), stage.WithNone)
	p.Traffic.Stop()
	printed, err := p.CLI(t.Context(), "doctor", "--cluster-name="+stage.ClusterName)
	// Only AWS knows the target group's ARN, and its delay of 6 s.
	if exitCode(err) != 1 || !strings.Contains(printed, "ERROR  local-unprotected") || !strings.Contains(printed, "--target-group-arn=arn:aws") || !strings.Contains(printed, "no-lifecycle-hook") || strings.Contains(printed, "slow-drains") {
		t.Errorf("%v:\n%s", err, printed)
	}
	steps(t, p, "[{expect: {awsWrites: 0}}]")
}

func TestTheDoctorFindsAnApplicationThatOfframpDoesNotProtect(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "{ingress: {balancer: alb, targets: ip, replicas: 2}}"), stage.WithOfframp)
	p.Traffic.Stop()
	must(t, p.Apply(t.Context(), `
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: default}
spec:
  replicas: 0
  selector: {matchLabels: {app: cart}}
  template: {metadata: {labels: {app: cart}}, spec: {containers: [{name: app, image: cart}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: cart, namespace: default}, spec: {selector: {app: cart}, ports: [{port: 80}]}}
---
apiVersion: elbv2.k8s.aws/v1beta1
kind: TargetGroupBinding
metadata: {name: cart, namespace: default}
spec: {targetGroupARN: "arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/cart/1", targetType: ip, serviceRef: {name: cart, port: 80}}`))
	const finding = "target-unprotected  deployment/default/cart"
	var printed string
	eventually(t, func(ctx context.Context) error {
		if printed, _ = p.CLI(ctx, "doctor"); !strings.Contains(printed, "ERROR  "+finding) || !strings.Contains(printed, "neither they nor their namespace have the label") {
			return fmt.Errorf("it prints:\n%s", printed)
		}
		return nil
	})

	t.Log("After the fix, offramp covers it.")
	fix := regexp.MustCompile(`(?s)` + finding + `.*?Fix: kubectl (.*?) && kubectl ([^\n]*)`).FindStringSubmatch(printed)
	steps(t, p, fmt.Sprintf("[{kubectl: %q}, {kubectl: %q}]", fix[1], strings.ReplaceAll(fix[2], "'", "")))
	if printed, _ = p.CLI(t.Context(), "doctor"); !strings.Contains(printed, "INFO  "+finding) {
		t.Errorf("it prints:\n%s", printed)
	}
}
