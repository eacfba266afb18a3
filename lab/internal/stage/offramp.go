package stage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// The ports that a replica listens on.
const (
	apiPort = iota
	webhookPort
	stopHookPort
	portCount
)

// IngressLabels are those that make a pod an ingress-nginx pod.
var IngressLabels = client.MatchingLabels{"app.kubernetes.io/name": "ingress-nginx", "app.kubernetes.io/component": "controller"}

// Offramp is the replicas of the built binary, behind one address for each port.
type Offramp struct {
	// Binary is the program's path.
	Binary string

	stage      *Stage
	kubeconfig string
	replicas   []*replica
	fronts     [portCount]string
	// lifetime outlasts the step that restarts a replica.
	lifetime context.Context
}

type replica struct {
	name      string
	addresses []string
	// process is nil unless the replica is ready.
	process atomic.Pointer[sandbox.Process]
}

// URL is that of the HTTP API.
func (o *Offramp) URL() string { return "http://" + o.fronts[apiPort] }

// StopHookURL is the one that pods' stop hooks ask.
func (o *Offramp) StopHookURL() string { return "http://" + o.fronts[stopHookPort] }

func (st *Stage) startOfframp(ctx context.Context) (err error) {
	o := &Offramp{stage: st, lifetime: ctx}
	if o.Binary, err = binaries.Offramp(ctx, st.Say); err != nil {
		return err
	}
	if o.kubeconfig, err = st.serviceAccountKubeconfig(ctx); err != nil {
		return err
	}
	for i := range st.Scenario.Offramp.Replicas {
		r := &replica{name: fmt.Sprintf("offramp-%d", i+1)}
		if r.addresses, err = st.Box.Addresses(ctx, portCount); err != nil {
			return err
		}
		o.replicas = append(o.replicas, r)
	}
	for port := range o.fronts {
		if o.fronts[port], err = o.serveFront(ctx, port); err != nil {
			return err
		}
	}
	st.Offramp = o
	return o.Restart(ctx)
}

// Restart starts the replicas that are down, and waits until they are ready and one replica leads.
func (o *Offramp) Restart(ctx context.Context) error {
	for _, r := range o.replicas {
		if r.process.Load() != nil {
			continue
		}
		if err := o.start(ctx, r); err != nil {
			return err
		}
	}
	_, err := o.awaitLeader(ctx)
	return err
}

func (o *Offramp) start(ctx context.Context, r *replica) error {
	st := o.stage
	settings, err := o.settingsFile(r)
	if err != nil {
		return err
	}
	path, err := st.Box.Write(r.name+".yaml", settings)
	if err != nil {
		return err
	}
	if err := st.enforcePolicy(ctx, o.Binary, path); err != nil {
		return err
	}
	//nolint:contextcheck // see lifetime
	cmd := st.Box.Command(o.lifetime, o.Binary, "run", "--config", path, "--kubeconfig", o.kubeconfig,
		"--cluster-name", ClusterName, "--listen", r.addresses[apiPort], "--webhook-cert-dir", st.CertDir)
	cmd.Env = st.Cloud.Env()
	process, err := st.Box.Start(r.name, cmd)
	if err != nil {
		return err
	}
	err = process.Await(ctx, startLimit, func(ctx context.Context) error {
		_, err := r.get(ctx, "/readyz")
		return err
	})
	if err == nil {
		r.process.Store(process)
	}
	return err
}

// KillLeader sends the leader SIGKILL. It stays down until Restart.
func (o *Offramp) KillLeader(ctx context.Context) error {
	leader, err := o.awaitLeader(ctx)
	if err != nil {
		return err
	}
	// It is taken out of the fronts only afterwards, as a Service would.
	leader.process.Load().Kill()
	leader.process.Store(nil)
	return nil
}

func (o *Offramp) awaitLeader(ctx context.Context) (leader *replica, err error) {
	err = sandbox.Eventually(ctx, startLimit, func(ctx context.Context) error {
		for _, r := range o.replicas {
			if metrics, _ := r.get(ctx, "/metrics"); strings.Contains(metrics, `leader_election_master_status{name="offramp"} 1`) {
				leader = r
				return nil
			}
		}
		return errors.New("no replica of offramp leads")
	})
	return leader, err
}

// Err reports a replica that has ended by itself, or has ever logged a data race or a panic.
func (o *Offramp) Err() error {
	var errs []error
	for _, r := range o.replicas {
		if process := r.process.Load(); process != nil {
			errs = append(errs, process.Err())
		}
		log, _ := os.ReadFile(o.stage.Box.LogPath(r.name))
		for _, sign := range []string{"WARNING: DATA RACE", "Observed a panic", "panic serving", "is forbidden: User"} {
			if bytes.Contains(log, []byte(sign)) {
				errs = append(errs, fmt.Errorf("%s logged %q", r.name, sign))
			}
		}
	}
	return errors.Join(errs...)
}

func (r *replica) get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.addresses[apiPort]+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(body))
	}
	return string(body), err
}

// stopHookIsInjected shows that the API server has begun to call the webhooks. They fail open, so nothing else would.
func (st *Stage) stopHookIsInjected(ctx context.Context) error {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "trial", Labels: IngressLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "controller", Image: "ingress-nginx"}}},
	}
	if err := st.Kube.Create(ctx, pod, client.DryRunAll); err != nil || pod.Spec.Containers[0].Lifecycle != nil {
		return err
	}
	return errors.New("the API server does not call offramp's webhooks")
}
