package stage

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/simnode"
)

// nodeDeletionDelay is how long a Node outlives its instance. In a real cluster it is most of a minute.
const nodeDeletionDelay = 3 * time.Second

// InstanceID returns the instance of an EC2 node.
func (st *Stage) InstanceID(node string) string {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.instances[node]
}

// Returned reports whether a node has left a balancer and been registered again, however briefly.
func (st *Stage) Returned(node string) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	left := false
	for _, event := range st.cloudEvents {
		if left && strings.HasPrefix(event, st.instances[node]+" registered with") {
			return true
		}
		left = left || strings.HasPrefix(event, st.instances[node]+" deregistered from")
	}
	return false
}

// populate joins the later nodes after the ingress pods are placed, so that those run on the first ones.
func (st *Stage) populate(ctx context.Context) error {
	first := 0
	if ingress := st.Scenario.Ingress; ingress != nil {
		first = ingress.Replicas
		if err := st.launch(ctx, 1, first); err != nil {
			return err
		}
		if err := st.deployIngress(ctx); err != nil {
			return err
		}
	}
	if err := st.launch(ctx, first+1, st.Scenario.Nodes); err != nil {
		return err
	}
	for _, foreign := range st.Scenario.ForeignNodes {
		node, err := st.pool.NewNode(ctx, simnode.Spec{Name: foreign.Name, ProviderID: foreign.ProviderID})
		if err != nil {
			return err
		}
		if err := node.Join(ctx); err != nil {
			return err
		}
	}
	return sandbox.Eventually(ctx, startLimit, st.warmUp)
}

func (st *Stage) launch(ctx context.Context, firstNumber, lastNumber int) error {
	for number := firstNumber; number <= lastNumber; number++ {
		if err := st.launchNode(ctx, scenario.NodeName(number)); err != nil {
			return err
		}
	}
	return nil
}

func (st *Stage) launchNode(ctx context.Context, name string) error {
	// Nothing dials or terminates the instance before its node has joined.
	var node *simnode.Node
	id := st.Cloud.Launch(
		func(ctx context.Context, port int32) (net.Conn, error) { return node.Dial(ctx, int(port)) },
		func() {
			node.PowerOff()
			go st.deleteNode(ctx, name)
		})
	node, err := st.pool.NewNode(ctx, simnode.Spec{
		Name: name, ProviderID: fmt.Sprintf("aws:///%s/%s", cloud.Zone, id),
		Labels: map[string]string{corev1.LabelTopologyZone: cloud.Zone},
	})
	if err != nil {
		return err
	}
	st.mu.Lock()
	st.instances[name] = id
	st.mu.Unlock()
	if err := st.Group.Add(id); err != nil {
		return err
	}
	return node.Join(ctx)
}

// deleteNode does the work of the cloud controller's node lifecycle loop.
func (st *Stage) deleteNode(ctx context.Context, name string) {
	if sandbox.Sleep(ctx, nodeDeletionDelay) != nil {
		return
	}
	if err := st.clientset.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		st.Log.Warn("Cannot delete a terminated instance's Node", "node", name, "error", err)
	}
}
