package realnode

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/controlplane"
	"github.com/offramp-dev/offramp/lab/internal/machine"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const proxyHealthPort = 10256

//go:embed node.tmpl
var nodeTemplates string

var nodeFiles = template.Must(template.New("").Parse(nodeTemplates))

// Pool is the real nodes of one cluster. It works only inside a site.
type Pool struct {
	box             *sandbox.Sandbox
	plane           *controlplane.ControlPlane
	kube            client.Reader
	proxyKubeconfig string
	closed          sync.Map

	mu    sync.Mutex
	nodes []*node
}

// NewPool also starts the cluster's DNS, and keeps the pods' logs, until ctx ends.
func NewPool(ctx context.Context, box *sandbox.Sandbox, plane *controlplane.ControlPlane, kube client.Reader) (_ *Pool, err error) {
	p := &Pool{box: box, plane: plane, kube: kube}
	if p.proxyKubeconfig, err = plane.KubeconfigAs("system:kube-proxy"); err != nil {
		return nil, err
	}
	go p.keepPodLogs(ctx)
	return p, serveDNS(ctx, kube)
}

type node struct {
	machine.Spec
	machine.Network
	pool    *Pool
	process *sandbox.Process
}

// NewNode is part of machine.Pool.
func (p *Pool) NewNode(_ context.Context, spec machine.Spec) (machine.Machine, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.nodes) == maxNodes {
		return nil, fmt.Errorf("there can be at most %d real nodes", maxNodes)
	}
	n := &node{Spec: spec, Network: machine.Network(len(p.nodes) + 1), pool: p}
	p.nodes = append(p.nodes, n)
	return n, nil
}

// Join returns once the node takes pods and forwards connections.
func (n *node) Join(ctx context.Context) error {
	box := n.pool.box
	dir := filepath.Join("nodes", n.Name)
	values := struct {
		Number                                                         int
		Dir, ProviderID, Plugins, PauseImage, Gateway, ProxyKubeconfig string
	}{int(n.Network), box.Path(dir), n.ProviderID, filepath.Join(os.Getenv(rootVariable), "usr", "lib", "cni"), PauseImage, Gateway, n.pool.proxyKubeconfig}
	for _, name := range []string{"containerd.toml", "cni/pods.conflist", "kubelet.yaml", "kube-proxy.yaml"} {
		var content bytes.Buffer
		if err := nodeFiles.ExecuteTemplate(&content, name, values); err != nil {
			return err
		}
		if _, err := box.Write(filepath.Join(dir, name), content.Bytes()); err != nil {
			return err
		}
	}
	kubeconfig, err := n.pool.plane.KubeconfigAs("system:node:"+n.Name, "system:nodes")
	if err != nil {
		return err
	}
	n.process, err = box.Start(n.Name, box.Command(ctx, "sh", filepath.Join(os.Getenv(sandbox.ParentVariable), scriptFile),
		"node", strconv.Itoa(int(n.Network)), n.Name, box.Path(dir), "--kubeconfig="+kubeconfig, "--node-labels="+labels.Set(n.Labels).String()))
	if err != nil {
		return err
	}
	return n.process.Await(ctx, controlplane.StartLimit, n.usable)
}

func (n *node) usable(ctx context.Context) error {
	var object corev1.Node
	if err := n.pool.kube.Get(ctx, client.ObjectKey{Name: n.Name}, &object); err != nil {
		return err
	}
	ready := slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	if !ready || len(object.Spec.Taints) > 0 {
		return errors.New("it is not Ready")
	}
	conn, err := n.Dial(ctx, proxyHealthPort)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (n *node) Dial(ctx context.Context, port int) (net.Conn, error) {
	return n.DialAddress(ctx, netip.AddrPortFrom(n.Address(), uint16(port))) //nolint:gosec // a port fits
}

// DialAddress goes by the site's routes, which lead to each node's pods.
func (n *node) DialAddress(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	return &watched{TCPConn: conn.(*net.TCPConn), closed: &n.pool.closed}, nil
}

// PowerOff pulls the cable first, so that the dying processes' sockets say nothing.
func (n *node) PowerOff() {
	_ = n.pool.box.Command(context.Background(), "ip", "link", "delete", fmt.Sprint("node", int(n.Network))).Run()
	n.process.Kill()
}
