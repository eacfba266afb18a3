package stage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/realnode"
)

var podPorts = [portCount]string{apiPort: "8080", webhookPort: "9443", stopHookPort: "8081"}

// pods is the built image, installed by helm.
type pods struct{ stage *Stage }

func (p *pods) values(ctx context.Context) (string, error) {
	endpoint := strings.TrimPrefix(p.stage.Cloud.Endpoint(), "http://")
	reachable, err := serveFront(ctx, realnode.Gateway, func() []string { return []string{endpoint} })
	var values strings.Builder
	fmt.Fprintf(&values, "image: {repository: %s, tag: %s}\nextraEnv:\n", realnode.OfframpRepository, realnode.OfframpTag)
	for _, variable := range p.stage.Cloud.Env() {
		name, value, _ := strings.Cut(strings.ReplaceAll(variable, endpoint, reachable), "=")
		fmt.Fprintf(&values, "  - {name: %s, value: %q}\n", name, value)
	}
	return values.String(), err
}

func (p *pods) install(ctx context.Context, release []string, _ rendering) error {
	release, err := p.from(ctx, release)
	if err != nil {
		return err
	}
	if p.stage.Scenario.Offramp.WithKubectl {
		err = p.apply(ctx, release)
	} else {
		_, err = p.stage.Helm(ctx, slices.Concat([]string{"install"}, release, []string{"--wait", "--timeout", startLimit.String()})...)
	}
	if err == nil {
		_, err = awaitLeader(ctx, p)
	}
	return err
}

// from turns the release into that of the scenario's earlier commit, if it has one.
func (p *pods) from(ctx context.Context, release []string) ([]string, error) {
	commit := p.stage.Scenario.Offramp.From
	if commit == "" {
		return release, nil
	}
	source, err := binaries.Source(ctx, commit, p.stage.Say)
	earlier := slices.Clone(release)
	earlier[slices.Index(earlier, chart)] = filepath.Join(source, chart)
	return append(earlier, "--set-string", "image.tag="+commit), err
}

// apply does what helm template | kubectl apply does, and waits as helm --wait would.
func (p *pods) apply(ctx context.Context, release []string) error {
	manifest, err := p.stage.Helm(ctx, append([]string{"template"}, release...)...)
	if err != nil {
		return err
	}
	path, err := p.stage.Box.Write("release.yaml", []byte(manifest))
	if err != nil {
		return err
	}
	if _, err := p.stage.Kubectl(ctx, "apply", "--filename", path); err != nil {
		return err
	}
	_, err = p.stage.Kubectl(ctx, "--namespace", Namespace, "rollout", "status", "deployment/offramp", "--timeout", startLimit.String())
	return err
}

func (p *pods) list(ctx context.Context) []corev1.Pod {
	var list corev1.PodList
	_ = p.stage.Kube.List(ctx, &list, client.InNamespace(Namespace), client.MatchingLabels{"app.kubernetes.io/component": "controller"})
	return list.Items
}

func (p *pods) ready(ctx context.Context, port int) (addresses []string) {
	for _, pod := range p.list(ctx) {
		if statuses := pod.Status.ContainerStatuses; pod.DeletionTimestamp == nil && len(statuses) > 0 && statuses[0].Ready {
			addresses = append(addresses, net.JoinHostPort(pod.Status.PodIP, podPorts[port]))
		}
	}
	return addresses
}

// ended has nothing to say: the kubelet restarts a container, and its log is kept.
func (p *pods) ended() error { return nil }

func (p *pods) leader(ctx context.Context) (*corev1.Pod, error) {
	address, err := awaitLeader(ctx, p)
	for _, pod := range p.list(ctx) {
		if net.JoinHostPort(pod.Status.PodIP, podPorts[apiPort]) == address {
			return &pod, nil
		}
	}
	return nil, errors.Join(err, errors.New("the leader's pod is gone"))
}

// KillLeader looks only at the site's processes, which are all the lab's own.
func (p *pods) KillLeader(ctx context.Context) error {
	pod, err := p.leader(ctx)
	if err != nil {
		return err
	}
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		environment, _ := os.ReadFile(path) //nolint:gosec // see above
		if pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path))); err == nil && bytes.Contains(environment, []byte("POD_NAME="+pod.Name+"\x00")) {
			return syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	return fmt.Errorf("pod %s has no process", pod.Name)
}

// Restart waits only for a leader. The kubelet restarts the killed one, later each time.
func (p *pods) Restart(ctx context.Context) error {
	_, err := awaitLeader(ctx, p)
	return err
}

// LeaderNode returns the node that runs offramp's leader.
func (st *Stage) LeaderNode(ctx context.Context) (string, error) {
	if st.Offramp == nil || !st.RealNodes {
		return "", errors.New("only on real nodes does offramp run on a node")
	}
	pod, err := (&pods{st}).leader(ctx)
	if err != nil {
		return "", err
	}
	return pod.Spec.NodeName, nil
}
