package simnode

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/watch"
)

// proxyLag is kube-proxy's default minSyncPeriod. The real one is often quicker.
const proxyLag = time.Second

const proxyHealthPort = 10256

// kubeProxy keeps the rules that every node routes by, a little out of date.
type kubeProxy struct {
	nodes     corelisters.NodeLister
	services  corelisters.ServiceLister
	endpoints discoverylisters.EndpointSliceLister
	rules     atomic.Pointer[rules]
	// stalled, unless nil, stands in for the rules.
	stalled atomic.Pointer[rules]

	dropsTerminating bool
}

// rules holds what each node port does.
type rules map[int]rule

type rule struct {
	local       bool
	healthCheck bool
	readyOnly   bool
	endpoints   []endpoint
}

type endpoint struct {
	ip, node                    string
	port                        int32
	ready, serving, terminating bool
}

func startKubeProxy(ctx context.Context, factory informers.SharedInformerFactory, dropsTerminating bool) (*kubeProxy, error) {
	services, endpoints := factory.Core().V1().Services(), factory.Discovery().V1().EndpointSlices()
	k := &kubeProxy{nodes: factory.Core().V1().Nodes().Lister(), services: services.Lister(), endpoints: endpoints.Lister(), dropsTerminating: dropsTerminating}
	k.rules.Store(&rules{})

	type pending struct {
		rules rules
		due   time.Time
	}
	changed, queue := make(chan struct{}, 1), make(chan pending, 1024)
	notify := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	go func() {
		defer close(queue)
		for {
			select {
			case <-ctx.Done():
				return
			case <-changed:
				queue <- pending{k.read(), time.Now().Add(proxyLag)}
			}
		}
	}()
	go func() {
		for next := range queue {
			if sandbox.Sleep(ctx, time.Until(next.due)) == nil {
				k.rules.Store(&next.rules)
			}
		}
	}()
	return k, errors.Join(
		watch.Changes(services.Informer(), func(_, _ *corev1.Service) { notify() }),
		watch.Changes(endpoints.Informer(), func(_, _ *discoveryv1.EndpointSlice) { notify() }),
	)
}

func (k *kubeProxy) current() rules { return *cmp.Or(k.stalled.Load(), k.rules.Load()) }

// StallKubeProxy has every node keep its rules, as if kube-proxy's watches had not come back; or ends that.
func (p *Pool) StallKubeProxy(stalled bool) {
	if stalled {
		p.proxy.stalled.CompareAndSwap(nil, p.proxy.rules.Load())
	} else {
		p.proxy.stalled.Store(nil)
	}
}

// eligible is kube-proxy's own health check. No Service's check and no forwarding depends on it.
func (k *kubeProxy) eligible(name string) bool {
	node, err := k.nodes.Get(name)
	return err == nil && node.DeletionTimestamp == nil &&
		!slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "ToBeDeletedByClusterAutoscaler" })
}

func (k *kubeProxy) read() rules {
	all := rules{}
	services, _ := k.services.List(labels.Everything())
	for _, service := range services {
		slices, _ := k.endpoints.EndpointSlices(service.Namespace).List(labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: service.Name}))
		check := rule{healthCheck: true}
		for _, port := range service.Spec.Ports {
			r := rule{local: service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal, endpoints: endpointsOf(slices, port.Name)}
			r.readyOnly = k.dropsTerminating
			check.endpoints = append(check.endpoints, r.endpoints...)
			all[int(port.NodePort)] = r
		}
		all[int(service.Spec.HealthCheckNodePort)] = check
	}
	delete(all, 0)
	return all
}

func endpointsOf(slices []*discoveryv1.EndpointSlice, portName string) []endpoint {
	var found []endpoint
	for _, slice := range slices {
		for _, port := range slice.Ports {
			if ptr.Deref(port.Name, "") != portName {
				continue
			}
			for _, e := range slice.Endpoints {
				found = append(found, endpoint{
					ip: e.Addresses[0], node: ptr.Deref(e.NodeName, ""), port: ptr.Deref(port.Port, 0),
					ready: ptr.Deref(e.Conditions.Ready, true), serving: ptr.Deref(e.Conditions.Serving, true), terminating: ptr.Deref(e.Conditions.Terminating, false),
				})
			}
		}
	}
	return found
}

// passes reports whether the health check passes on a node. Terminating pods do not count.
func (r rule) passes(node string) bool {
	for _, e := range r.endpoints {
		if e.ready && e.node == node {
			return true
		}
	}
	return false
}

// choices returns the endpoints that a node forwards to: the ready ones, or
// else those that are terminating but still serving.
func (r rule) choices(node string) []endpoint {
	var ready, terminating []endpoint
	for _, e := range r.endpoints {
		switch {
		case r.local && e.node != node:
		case e.ready:
			ready = append(ready, e)
		case e.serving && e.terminating && !r.readyOnly:
			terminating = append(terminating, e)
		}
	}
	if len(ready) > 0 {
		return ready
	}
	return terminating
}
