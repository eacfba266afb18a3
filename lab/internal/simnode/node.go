package simnode

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/offramp-dev/offramp/lab/internal/machine"
)

// Node is one simulated machine.
type Node struct {
	machine.Network
	spec   machine.Spec
	pool   *Pool
	client kubernetes.Interface

	// power lasts while the machine is on.
	power    context.Context
	powerOff context.CancelFunc

	// The pool's lock guards these. A pod stays in pods until another gets its address.
	pods     []*pod
	lastHost byte
}

// NewNode returns a machine that runs until ctx ends. It is no part of the cluster until it has joined.
func (p *Pool) NewNode(ctx context.Context, spec machine.Spec) (machine.Machine, error) {
	config := rest.CopyConfig(p.config.Admin)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + spec.Name, Groups: []string{"system:nodes"}}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	n := &Node{spec: spec, pool: p, client: client}
	n.power, n.powerOff = context.WithCancel(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.nodes[spec.Name] = n
	n.Network = machine.Network(len(p.nodes))
	return n, nil
}

// Join creates the Node object.
func (n *Node) Join(ctx context.Context) error {
	labels := map[string]string{corev1.LabelHostname: n.spec.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, n.spec.Labels)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("16Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	_, err := n.client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.spec.Name, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: n.spec.ProviderID},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.Address().String()}},
			NodeInfo:  corev1.NodeSystemInfo{OperatingSystem: "linux", Architecture: "amd64", KubeletVersion: "simulated"},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("register node %s: %w", n.spec.Name, err)
	}
	return nil
}

// PowerOff is part of machine.Machine.
func (n *Node) PowerOff() { n.powerOff() }
