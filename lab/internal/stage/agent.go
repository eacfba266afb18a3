package stage

import (
	"context"
	"errors"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// AgentKubeconfig has a token of the agent's pod on a node, as the kubelet would get it.
func (st *Stage) AgentKubeconfig(ctx context.Context, node string) (string, error) {
	var pods corev1.PodList
	err := sandbox.Eventually(ctx, startLimit, func(ctx context.Context) error {
		err := st.Kube.List(ctx, &pods, client.InNamespace(Namespace), client.MatchingLabels{"app.kubernetes.io/component": "agent"}, client.MatchingFields{"spec.nodeName": node})
		if err == nil && len(pods.Items) == 0 {
			err = errors.New("the agent has no pod on " + node)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	pod := pods.Items[0]
	request, err := st.clientset.CoreV1().ServiceAccounts(Namespace).CreateToken(ctx, pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return st.KubeconfigWith("agent-"+node, request.Status.Token)
}

// StartAgent runs the built agent for a node, against a metadata service on loopback.
func (st *Stage) StartAgent(ctx context.Context, node, metadataURL string) (*sandbox.Process, error) {
	binary, err := binaries.Offramp(ctx, st.Say)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := st.AgentKubeconfig(ctx, node)
	if err != nil {
		return nil, err
	}
	cmd := st.Box.Command(st.lifetime, binary, "agent", "--node", node, "--kubeconfig", kubeconfig, "--metadata-endpoint", metadataURL, "--interval", "1s") //nolint:contextcheck // it outlasts the step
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

func (st *Stage) startAgents(ctx context.Context, nodes ...string) error {
	if st.Offramp == nil || !st.Scenario.Offramp.Agent {
		return nil
	}
	for _, node := range nodes {
		url, err := st.Cloud.ServeMetadata(st.lifetime, st.InstanceID(node)) //nolint:contextcheck // it outlasts the step
		if err != nil {
			return err
		}
		if _, err := st.StartAgent(ctx, node, url); err != nil {
			return err
		}
	}
	return nil
}
