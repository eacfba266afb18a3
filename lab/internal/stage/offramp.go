package stage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// The ports that a replica listens on.
const (
	apiPort = iota
	webhookPort
	stopHookPort
	portCount
	// profilePort has no front, and only a process has one.
	profilePort = portCount
)

// Account is the user that the controller and the cleanup are.
const Account = "system:serviceaccount:" + Namespace + ":offramp"

// ownPolicy is in the API server's answer when a policy of the chart refuses.
const ownPolicy = "ValidatingAdmissionPolicy 'offramp-"

// IngressLabels are those that make a pod an ingress-nginx pod.
var IngressLabels = client.MatchingLabels{"app.kubernetes.io/name": "ingress-nginx", "app.kubernetes.io/component": "controller"}

// replicas are processes beside simulated nodes, and pods on real ones.
type replicas interface {
	// values are those that the chart needs for them.
	values(ctx context.Context) (string, error)
	install(ctx context.Context, release []string, chart rendering) error
	// ready returns the addresses of one port.
	ready(ctx context.Context, port int) []string
	// ended says which have ended by themselves.
	ended() error

	// KillLeader sends the leader SIGKILL.
	KillLeader(ctx context.Context) error
	// Restart returns once every replica is ready again, and one leads.
	Restart(ctx context.Context) error
}

// Offramp is the chart's release, behind one loopback address for each port.
type Offramp struct {
	replicas
	// Changed is set once a step has changed the release, which may take rights from pods that still run.
	Changed atomic.Bool

	stage  *Stage
	fronts [portCount]string
}

// URL is that of the HTTP API.
func (o *Offramp) URL() string { return "http://" + o.fronts[apiPort] }

// Get returns the body of one of the API's answers.
func (o *Offramp) Get(ctx context.Context, path string) (string, error) {
	return get(ctx, o.fronts[apiPort], path)
}

// Metrics is the text of /metrics.
func (o *Offramp) Metrics(ctx context.Context) (string, error) {
	return get(ctx, o.fronts[apiPort], "/metrics")
}

// Metric returns the value of one sample, which is named as /metrics writes it. One that is not there is 0.
func (o *Offramp) Metric(ctx context.Context, sample string) (float64, error) {
	metrics, err := o.Metrics(ctx)
	for line := range strings.Lines(metrics) {
		if value, found := strings.CutPrefix(line, sample+" "); found {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, err
}

// StopHookURL is that of the stop hooks' port.
func (o *Offramp) StopHookURL() string { return "http://" + o.fronts[stopHookPort] }

func (st *Stage) startOfframp(ctx context.Context) (err error) {
	o := &Offramp{stage: st}
	if st.RealNodes {
		o.replicas = &pods{st}
	} else if o.replicas, err = newProcesses(ctx, st, &o.fronts); err != nil {
		return err
	}
	for port := range o.fronts {
		if o.fronts[port], err = serveFront(ctx, loopback, func() []string { return o.ready(ctx, port) }); err != nil {
			return err
		}
	}
	values, err := o.values(ctx)
	if err != nil {
		return err
	}
	release, err := st.release(values)
	if err != nil {
		return err
	}
	chart, err := st.render(ctx, release)
	if err != nil {
		return err
	}
	if err := st.enforcePolicy(ctx, chart.settings); err != nil {
		return err
	}
	st.Offramp = o
	if err := o.install(ctx, release, chart); err != nil {
		return err
	}
	// An earlier chart may have none.
	if st.Scenario.Offramp.From == "" {
		if err := sandbox.Eventually(ctx, startLimit, st.policiesApply); err != nil {
			return err
		}
	}
	if st.Scenario.Offramp.Mode == "observe" {
		return o.awaitWebhooks(ctx, chart)
	}
	return sandbox.Eventually(ctx, startLimit, st.stopHookIsInjected)
}

// awaitWebhooks is for observe mode, which has none, or injects nothing into a pod of no Service.
func (o *Offramp) awaitWebhooks(ctx context.Context, chart rendering) error {
	return sandbox.Eventually(ctx, startLimit, func(ctx context.Context) (err error) {
		if strings.Contains(chart.manifest, "WebhookConfiguration") {
			_, err = o.stage.CLI(ctx, "self-check")
		}
		return err
	})
}

// Err reports a replica that has ended by itself, or has ever logged a data race, a panic or a refusal by RBAC.
// It also reports a request that one of the chart's admission policies has refused.
func (o *Offramp) Err() error {
	signs := []string{"WARNING: DATA RACE", "Observed a panic", "panic serving", "goroutine 1 [", ownPolicy}
	if !o.Changed.Load() {
		signs = append(signs, "is forbidden: User")
	}
	errs := []error{o.ended(), o.stage.Refusal(ownPolicy)}
	paths, _ := filepath.Glob(o.stage.Box.LogPath("offramp-*"))
	for _, path := range paths {
		log, _ := os.ReadFile(path) //nolint:gosec // the lab's own
		for _, sign := range signs {
			if bytes.Contains(log, []byte(sign)) {
				errs = append(errs, fmt.Errorf("%s has %q", filepath.Base(path), sign))
			}
		}
	}
	return errors.Join(errs...)
}

var failedOpenSample = regexp.MustCompile(`(?m)^apiserver_admission_webhook_fail_open_count\{.*offramp\.dev.*\} (\d+)$`)

// FailedOpen counts the calls of offramp's webhooks that the API server has given up on.
func (st *Stage) FailedOpen(ctx context.Context) (calls int, err error) {
	metrics, err := st.clientset.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	for _, sample := range failedOpenSample.FindAllSubmatch(metrics, -1) {
		n, _ := strconv.Atoi(string(sample[1]))
		calls += n
	}
	return calls, err
}

// policiesApply shows that the API server has loaded the chart's admission policies.
// The group gets the dry run past RBAC.
func (st *Stage) policiesApply(ctx context.Context) error {
	config := rest.CopyConfig(st.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: Account, Groups: []string{"system:masters"}}
	config.UserAgent = "lab"
	kube, err := client.New(config, client.Options{Scheme: st.Kube.Scheme(), Mapper: st.Kube.RESTMapper()})
	if err != nil {
		return err
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}}
	err = kube.Patch(ctx, service, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"a": "b"}}}`)), client.DryRunAll)
	if err != nil && strings.Contains(err.Error(), ownPolicy) {
		return nil
	}
	return errors.Join(errors.New("the chart's admission policies do not apply"), err)
}

// stopHookIsInjected shows that the API server has begun to call the webhooks. They fail open, so nothing else would.
func (st *Stage) stopHookIsInjected(ctx context.Context) error {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ingress", Name: "trial", Labels: map[string]string{v1alpha1.ProtectLabel: "true"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "controller", Image: "ingress-nginx"}}},
	}
	if err := st.Kube.Create(ctx, pod, client.DryRunAll); err != nil || pod.Spec.Containers[0].Lifecycle != nil {
		return err
	}
	return errors.New("the API server does not call offramp's webhooks")
}

// CLI runs one of offramp's commands as an administrator. It returns standard output, and the rest in any error.
func (st *Stage) CLI(ctx context.Context, args ...string) (string, error) {
	binary, err := binaries.Offramp(ctx, st.Say)
	if err != nil {
		return "", err
	}
	cmd := st.Box.Command(ctx, binary, args...)
	var complaint bytes.Buffer
	cmd.Env, cmd.Stderr = append(st.Env(), "PATH="+os.Getenv("PATH")), &complaint
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("offramp %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(complaint.Bytes()))
	}
	return string(output), err
}

// APIs has the address of each ready replica's API.
func (o *Offramp) APIs(ctx context.Context) []string { return o.ready(ctx, apiPort) }

// Webhooks has the address of each ready replica's webhooks.
func (o *Offramp) Webhooks(ctx context.Context) []string { return o.ready(ctx, webhookPort) }
