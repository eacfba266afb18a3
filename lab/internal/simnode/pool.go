// Package simnode simulates nodes without privileges: a kubelet that runs pods'
// real preStop commands, and a kube-proxy that routes real TCP connections.
package simnode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"

	"github.com/offramp-dev/offramp/lab/internal/nginx"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/watch"
)

// Config is what a Pool needs.
type Config struct {
	// Admin may impersonate the nodes.
	Admin *rest.Config
	// Informers must be started by the caller, after NewPool.
	Informers informers.SharedInformerFactory
	Sandbox   *sandbox.Sandbox
	// Toolbox is the directory of the containers' wget, timeout and wait-shutdown.
	Toolbox string
	Log     *slog.Logger
	// IPv6 gives each pod a second address.
	IPv6 bool
	// DropsTerminating is a data plane that, unlike kube-proxy, never forwards to a terminating pod, and bypasses netfilter.
	DropsTerminating bool
}

// Pool is all the simulated nodes of one cluster.
type Pool struct {
	ledger nginx.Ledger
	config Config
	proxy  *kubeProxy
	// The addresses of three small servers.
	waitShutdown, healthy, unhealthy string

	mu    sync.Mutex
	nodes map[string]*Node
	pods  map[types.UID]*pod
	fates []Fate
}

// NewPool returns a pool with no nodes, which works until ctx ends.
func NewPool(ctx context.Context, config Config) (*Pool, error) {
	p := &Pool{
		config: config, nodes: map[string]*Node{}, pods: map[types.UID]*pod{},
	}
	hooks := http.NewServeMux()
	hooks.HandleFunc("GET /{pod}/{container}", p.serveWaitShutdown)

	var errs [5]error
	p.waitShutdown, errs[0] = serve(ctx, hooks)
	p.healthy, errs[1] = serve(ctx, answer(http.StatusOK))
	p.unhealthy, errs[2] = serve(ctx, answer(http.StatusServiceUnavailable))
	p.proxy, errs[3] = startKubeProxy(ctx, config.Informers, config.DropsTerminating)
	errs[4] = watch.Changes(config.Informers.Core().V1().Pods().Informer(), func(before, after *corev1.Pod) {
		if after == nil {
			p.podRemoved(before)
			return
		}
		p.podChanged(after)
	})
	return p, errors.Join(errs[:]...)
}

// ClosedByProxy is part of machine.Pool.
func (p *Pool) ClosedByProxy(id string) bool { return p.ledger.ClosedByProxy(id) }

func (p *Pool) podChanged(object *corev1.Pod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	running, node := p.pods[object.UID], p.nodes[object.Spec.NodeName]
	if running == nil {
		if node == nil {
			return
		}
		running = newPod(node, object, node.addressesFor(object))
		p.pods[object.UID], node.pods = running, append(node.pods, running)
		go running.run(node.power)
	}
	if object.DeletionGracePeriodSeconds != nil {
		running.askToStop(time.Duration(*object.DeletionGracePeriodSeconds) * time.Second)
	}
}

// podRemoved stops a pod that was deleted by force.
func (p *Pool) podRemoved(object *corev1.Pod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if running := p.pods[object.UID]; running != nil {
		running.removed.Store(true)
		running.askToStop(0)
	}
}

// FailProbes has the pods that a node runs now fail their health checks for so long. They go on serving.
func (p *Pool) FailProbes(node string, period time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, running := range p.pods {
		if running.node.spec.Name == node {
			running.ailments.Add(1)
			time.AfterFunc(period, func() { running.ailments.Add(-1) })
		}
	}
}

func (p *Pool) node(name string) *Node {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.nodes[name]
}

// serveWaitShutdown does the work of ingress-nginx's /wait-shutdown, which
// delays nothing: it sends SIGTERM at once, then waits for nginx to be gone.
func (p *Pool) serveWaitShutdown(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	running := p.pods[types.UID(r.PathValue("pod"))]
	p.mu.Unlock()
	c := running.container(r.PathValue("container"))
	if c == nil || c.program != ingressNginx || c.server == nil {
		http.NotFound(w, r)
		return
	}
	c.terminate()
	select {
	case <-c.server.Exited():
	case <-r.Context().Done():
	}
}

func answer(status int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
}

func serve(ctx context.Context, handler http.Handler) (string, error) {
	listener, err := sandbox.Listen(ctx)
	if err != nil {
		return "", fmt.Errorf("listen for the simulated nodes: %w", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), nil
}
