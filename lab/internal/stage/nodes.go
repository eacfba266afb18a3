package stage

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/machine"
	"github.com/offramp-dev/offramp/lab/internal/realnode"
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

// ProviderID is that of an EC2 node.
func (st *Stage) ProviderID(node string) string {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.providerIDs[node]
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

// Host is the address at which pods and kubelets reach the lab's own servers.
func (st *Stage) Host() string {
	if st.RealNodes {
		return realnode.Gateway
	}
	return loopback
}

// Dial connects to a port of a node.
func (st *Stage) Dial(ctx context.Context, node string, port int32) (net.Conn, error) {
	if m := st.machine(node); m != nil {
		return m.Dial(ctx, int(port))
	}
	return nil, fmt.Errorf("%s has not started", node)
}

func (st *Stage) machine(node string) machine.Machine {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.machines[node]
}

func (st *Stage) newPool(ctx context.Context, factory informers.SharedInformerFactory) (machine.Pool, error) {
	if st.RealNodes {
		return realnode.NewPool(ctx, st.Box, st.ControlPlane, st.Kube)
	}
	toolbox, err := binaries.Toolbox(ctx, st.Say)
	if err != nil {
		return nil, err
	}
	return simnode.NewPool(ctx, simnode.Config{
		Admin: st.Config, Informers: factory, Sandbox: st.Box, Toolbox: toolbox, Log: st.Log,
		IPv6: st.Scenario.Ingress != nil && st.Scenario.Ingress.Targets == scenario.IPv6, DropsTerminating: st.Scenario.DataPlane == scenario.OtherDataPlane,
	})
}

// StallKubeProxy is for simulated nodes. A scenario that asks for it runs on no others.
func (st *Stage) StallKubeProxy(stalled bool) {
	if pool, ok := st.pool.(*simnode.Pool); ok {
		pool.StallKubeProxy(stalled)
	}
}

// FailProbes is for simulated nodes, too.
func (st *Stage) FailProbes(node string, period time.Duration) {
	if pool, ok := st.pool.(*simnode.Pool); ok {
		pool.FailProbes(node, period)
	}
}

// populate joins the later nodes last, so that the ingress pods, and offramp's, run on the first ones.
func (st *Stage) populate(ctx context.Context) error {
	var specs []machine.Spec
	for number := range st.Scenario.Nodes {
		spec := st.launch(ctx, scenario.NodeName(number+1), cloud.ZoneName(number%st.Scenario.Zones))
		if err := st.Group.Add(st.InstanceID(spec.Name)); err != nil {
			return err
		}
		specs = append(specs, spec)
	}
	for _, foreign := range st.Scenario.ForeignNodes {
		specs = append(specs, machine.Spec{Name: foreign.Name, ProviderID: foreign.ProviderID})
	}
	first, older := st.Scenario.Nodes, false
	if ingress := st.Scenario.Ingress; ingress != nil {
		first, older = ingress.Hosts(), ingress.Older
	}
	bindings, err := st.createOwnBalancers()
	if err != nil {
		return err
	}
	before, after := st.protect, st.startPods
	if older {
		before, after = after, before
	}
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return st.join(ctx, specs[:first]) },
		before, after,
		func(ctx context.Context) error { return st.installBindings(ctx, scenario.Late) },
		// The real cloud controller misses a node that joins while it creates a balancer.
		func(ctx context.Context) error { return st.join(ctx, specs[first:]) },
		func(ctx context.Context) error { return st.expose(ctx, bindings) },
		func(ctx context.Context) error { return st.startAgents(ctx, st.Nodes()...) },
		func(ctx context.Context) error { return sandbox.Eventually(ctx, startLimit, st.warmUp) },
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	// Sooner, it would terminate the nodes whose pods were still starting.
	if st.Scenario.Cloud.GroupFollowsBalancers {
		st.Group.FollowBalancerChecks()
	}
	return nil
}

// launch makes the instance, which is no node until it has joined.
func (st *Stage) launch(ctx context.Context, name, zone string) machine.Spec {
	id := st.Cloud.LaunchIn(zone,
		func(ctx context.Context, port int32) (net.Conn, error) { return st.Dial(ctx, name, port) },
		func() {
			if m := st.machine(name); m != nil {
				m.PowerOff()
				go st.deleteNode(ctx, name)
			}
		})
	if group := st.Scenario.Cloud.SecurityGroups[name]; group != "" {
		st.Cloud.SetSecurityGroup(id, group, clusterTags())
	}
	st.mu.Lock()
	st.instances[name], st.providerIDs[name] = id, fmt.Sprintf("aws:///%s/%s", zone, id)
	st.mu.Unlock()
	labels := map[string]string{corev1.LabelTopologyZone: zone}
	return machine.Spec{Name: name, ProviderID: st.ProviderID(name), Labels: labels}
}

func (st *Stage) join(ctx context.Context, specs []machine.Spec) error {
	var joining errgroup.Group
	for _, spec := range specs {
		joining.Go(func() error {
			node, err := st.pool.NewNode(ctx, spec)
			if err != nil {
				return err
			}
			st.mu.Lock()
			st.machines[spec.Name] = node
			st.mu.Unlock()
			if id := st.InstanceID(spec.Name); id != "" {
				if err := st.Cloud.Assign(id, node.Ranges(), node.DialAddress); err != nil {
					return err
				}
			}
			return node.Join(ctx)
		})
	}
	return joining.Wait()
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
