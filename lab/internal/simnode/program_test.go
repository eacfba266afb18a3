package simnode

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func startPod(t *testing.T, containers ...corev1.Container) *pod {
	node := &Node{pool: &Pool{config: Config{Log: slog.New(slog.DiscardHandler)}}}
	p := newPod(node, &corev1.Pod{Spec: corev1.PodSpec{Containers: containers}}, nil)
	p.startContainers(t.Context())
	return p
}

func execHook(command ...string) *corev1.Lifecycle {
	return &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}}
}

// A shell hook in an image with no shell takes the pod's own hook down with it.
func TestEnvoyIsDrainedOnlyByItsManagersOwnHook(t *testing.T) {
	const drain = time.Second
	shutdown := []string{"envoy-gateway", "envoy", "shutdown", "--min-drain-duration=" + drain.String()}
	for name, test := range map[string]struct {
		command []string
		drains  bool
	}{
		"its own":        {shutdown, true},
		"behind a shell": {append([]string{"sh", "-c", `exec "$@"`, "hook"}, shutdown...), false},
	} {
		t.Run(name, func(t *testing.T) {
			p := startPod(t,
				corev1.Container{
					Name: "envoy", Image: "example.com/envoy:distroless", Ports: []corev1.ContainerPort{{ContainerPort: 80}},
					Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{HTTPGet: &corev1.HTTPGetAction{Path: shutdownReadyPath}}},
				},
				corev1.Container{Name: "manager", Args: []string{"envoy", "shutdown-manager"}, Lifecycle: execHook(test.command...)})
			if _, listening := p.listener(80); !listening {
				t.Fatal("Envoy does not listen")
			}
			began := time.Now()
			p.stopContainers(t.Context(), time.Minute)
			if took := time.Since(began); took >= drain != test.drains {
				t.Errorf("the pod stopped in %s", took)
			}
			if _, listening := p.listener(80); listening {
				t.Error("Envoy still listens")
			}
		})
	}
}

func TestACrashingContainerIsReportedAndNeverReady(t *testing.T) {
	var status corev1.PodStatus
	p := startPod(t, corev1.Container{Name: "controller", Args: []string{"/nginx-ingress-controller", "--crash"}})
	p.ips = []string{"10.244.1.2"}
	p.describe(&status, corev1.PodRunning, metav1.Now())
	if one := status.ContainerStatuses[0]; one.Ready || one.State.Waiting == nil || one.State.Waiting.Reason != "CrashLoopBackOff" {
		t.Errorf("its status is %+v", one)
	}
}

func TestAnExitedContainerMakesItsPodUnready(t *testing.T) {
	var status corev1.PodStatus
	p := startPod(t, corev1.Container{Name: "proxy"}, corev1.Container{Name: "sidecar"})
	p.ips = []string{"10.244.1.2"}
	ready := func() bool {
		p.describe(&status, corev1.PodRunning, metav1.Now())
		return slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
	}
	if !ready() {
		t.Fatal("the pod did not start Ready")
	}
	p.container("sidecar").terminate()
	select {
	case <-p.changed:
	case <-time.After(time.Minute):
		t.Fatal("the kubelet was not told of the exit")
	}
	if ready() || !status.ContainerStatuses[0].Ready || status.ContainerStatuses[1].State.Terminated == nil {
		t.Errorf("its status is %+v", status)
	}
}
