package simnode

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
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

	forwarder Forwarder

	// power lasts while the machine is on.
	power    context.Context
	powerOff context.CancelFunc

	// The pool's lock guards these. A pod stays in pods until another gets its address.
	pods     []*pod
	lastHost byte
}

// NewNode returns a machine that runs until ctx ends. It is no part of the cluster until it has joined.
// With the name of one that is powered off, it is that one after a reboot.
func (p *Pool) NewNode(ctx context.Context, spec machine.Spec) (machine.Machine, error) {
	config := rest.CopyConfig(p.config.Admin)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + spec.Name, Groups: []string{"system:nodes"}}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	n := &Node{spec: spec, pool: p, client: client, forwarder: Forwarder{bypassed: p.config.DropsTerminating}}
	n.power, n.powerOff = context.WithCancel(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	n.Network = machine.Network(len(p.nodes) + 1)
	if before := p.nodes[spec.Name]; before != nil {
		n.Network, n.lastHost = before.Network, before.lastHost
		maps.DeleteFunc(p.pods, func(_ types.UID, running *pod) bool { return running.node == before })
	}
	p.nodes[spec.Name] = n
	return n, nil
}

// Join creates the Node object.
func (n *Node) Join(ctx context.Context) error {
	own := map[string]string{corev1.LabelHostname: n.spec.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(own, n.spec.Labels)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("16Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	_, err := n.client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.spec.Name, Labels: own},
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
	if apierrors.IsAlreadyExists(err) {
		err = n.rejoin(ctx)
	}
	if err != nil {
		return fmt.Errorf("register node %s: %w", n.spec.Name, err)
	}
	return nil
}

// rejoin reports the node Ready anew, and starts its pods again.
func (n *Node) rejoin(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": %q}]}}`, time.Now().UTC().Format(time.RFC3339))
	if _, err := n.client.CoreV1().Nodes().PatchStatus(ctx, n.spec.Name, patch); err != nil {
		return err
	}
	pods, err := n.pool.config.Informers.Core().V1().Pods().Lister().List(labels.Everything())
	for _, object := range pods {
		if object.Spec.NodeName == n.spec.Name && object.Status.Phase != corev1.PodSucceeded {
			n.pool.podChanged(object)
		}
	}
	return err
}

// Power lasts while the machine is on.
func (n *Node) Power() context.Context { return n.power }

// PowerOff is part of machine.Machine.
func (n *Node) PowerOff() { n.powerOff() }
