package stage

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/agent/witness"
	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/simnode"
)

func (st *Stage) agentPod(ctx context.Context, node string) (pod corev1.Pod, err error) {
	var pods corev1.PodList
	err = st.Kube.List(ctx, &pods, client.InNamespace(Namespace), client.MatchingLabels{"app.kubernetes.io/component": "agent"}, client.MatchingFields{"spec.nodeName": node})
	if len(pods.Items) == 0 {
		return pod, cmp.Or(err, errors.New("the agent has no pod on "+node))
	}
	return pods.Items[0], nil
}

// AgentKubeconfig has a token of the agent's pod on a node, as the kubelet would get it.
func (st *Stage) AgentKubeconfig(ctx context.Context, node string) (string, error) {
	var pod corev1.Pod
	err := sandbox.Eventually(ctx, startLimit, func(ctx context.Context) (err error) {
		pod, err = st.agentPod(ctx, node)
		return err
	})
	if err != nil {
		return "", err
	}
	request, err := st.clientset.CoreV1().ServiceAccounts(Namespace).CreateToken(ctx, pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return st.KubeconfigWith("agent-"+node, request.Status.Token)
}

// StartAgent runs the built agent for a node, against a metadata service on loopback. The flag --witness is only for
// a lab that has a network namespace of its own.
func (st *Stage) StartAgent(ctx context.Context, node, metadataURL string, flags ...string) (*sandbox.Process, error) {
	binary, err := binaries.Agent(ctx, st.Say)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := st.AgentKubeconfig(ctx, node)
	if err != nil {
		return nil, err
	}
	args := append([]string{"--node", node, "--kubeconfig", kubeconfig, "--metadata-endpoint", metadataURL}, flags...)
	cmd := st.Box.Command(st.lifetime, binary, args...) //nolint:contextcheck // it outlasts the step
	cmd.Env = st.Cloud.Env()
	process, err := st.Box.Start("offramp-agent-"+node, cmd)
	if err != nil {
		return nil, err
	}
	return process, process.Await(ctx, startLimit, func(ctx context.Context) error {
		var object corev1.Node
		if err := st.Kube.Get(ctx, client.ObjectKey{Name: node}, &object); err != nil || metav1.HasAnnotation(object.ObjectMeta, v1alpha1.NoticesAnnotation) {
			return err
		}
		return fmt.Errorf("the agent has not annotated %s", node)
	})
}

// startAgents does the work of each simulated node's agent pod. On a real node it waits for the pod.
func (st *Stage) startAgents(ctx context.Context, nodes ...string) error {
	if st.Offramp == nil || !st.Scenario.Offramp.Agent || st.NoAgents {
		return nil
	}
	var starting errgroup.Group
	for _, node := range nodes {
		starting.Go(func() error {
			if st.RealNodes {
				return st.awaitAgent(ctx, node)
			}
			if err := st.startWitness(ctx, node); err != nil {
				return err
			}
			return st.startNotices(ctx, node)
		})
	}
	return starting.Wait()
}

func (st *Stage) awaitAgent(ctx context.Context, node string) error {
	return sandbox.Eventually(ctx, startLimit, func(ctx context.Context) error {
		pod, err := st.agentPod(ctx, node)
		if err == nil && pod.Status.Phase != corev1.PodRunning {
			err = errors.New("the agent does not run on " + node)
		}
		return err
	})
}

func (st *Stage) startNotices(ctx context.Context, node string) error {
	if st.Scenario.Offramp.Mode == "observe" {
		return nil
	}
	url, err := st.Cloud.ServeMetadata(st.lifetime, st.InstanceID(node)) //nolint:contextcheck // it outlasts the step
	if err == nil {
		_, err = st.StartAgent(ctx, node, url, "--interval", "1s")
	}
	return err
}

// startWitness runs the agent's own reporting code, with its pod's token, on the node's forwarder.
//
//nolint:contextcheck // it outlasts the step
func (st *Stage) startWitness(ctx context.Context, name string) error {
	node, simulated := st.machine(name).(*simnode.Node)
	kubeconfig, err := st.AgentKubeconfig(ctx, name)
	if err != nil || !simulated {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(node.Power())
	st.mu.Lock()
	st.witnesses = append(st.witnesses, stop)
	st.mu.Unlock()
	reporter := &witness.Reporter{Config: config, Node: name, Source: node.Forwarder(), Log: logr.FromSlogHandler(st.Log.With("witness", name).Handler())}
	go func() {
		if err := reporter.Run(running); err != nil {
			st.Log.Error("The witness did not start", "node", name, "error", err)
		}
	}()
	return nil
}

// CrashWitnesses ends those of the simulated nodes, for good.
func (st *Stage) CrashWitnesses() {
	st.mu.Lock()
	defer st.mu.Unlock()
	for _, stop := range st.witnesses {
		stop()
	}
}
