// Package lbc imitates the AWS Load Balancer Controller, and EKS Auto Mode, which behaves like it
// under other names. It makes balancers and bindings for Services, Ingresses and Gateways, and keeps the
// members of every binding's target group. It can also run the real controller.
package lbc

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	networkinglisters "k8s.io/client-go/listers/networking/v1"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// latency stands for the AWS calls that the real controller makes before it changes anything.
const latency = 200 * time.Millisecond

// Config is what a Controller needs.
type Config struct {
	Flavour     Flavour
	Cloud       *cloud.Cloud
	ClusterName string
	Kube        kubernetes.Interface
	Dynamic     dynamic.Interface
	// Informers must be started by the caller, after Start.
	Informers informers.SharedInformerFactory
	Log       *slog.Logger
	// Gateways has Install add the CRDs of the Gateway API too.
	Gateways bool
}

// Controller is the imitation. Its CRD is absent until Install, or until it first has a balancer to make.
type Controller struct {
	*Bindings
	config Config

	nodes     corelisters.NodeLister
	pods      corelisters.PodLister
	services  corelisters.ServiceLister
	endpoints discoverylisters.EndpointSliceLister
	ingresses networkinglisters.IngressLister
	classes   networkinglisters.IngressClassLister

	gateways atomic.Pointer[gatewayAPI]

	// installing keeps a second caller from starting a second watch.
	installing sync.Mutex

	// Only sync uses these.
	stacks      map[types.UID]*stack
	checkpoints map[types.UID]checkpoint
	complaints  map[types.UID]string
}

// Start returns a controller that works until ctx ends.
func Start(ctx context.Context, config Config) *Controller {
	c := newController(config)
	go func() {
		for sandbox.Sleep(ctx, latency) == nil {
			c.syncStacks(ctx)
			c.syncMembers(c.list())
		}
	}()
	return c
}

func newController(config Config) *Controller {
	core, networking := config.Informers.Core().V1(), config.Informers.Networking().V1()
	return &Controller{
		Bindings: newBindings(config), config: config,
		nodes: core.Nodes().Lister(), pods: core.Pods().Lister(), services: core.Services().Lister(),
		endpoints: config.Informers.Discovery().V1().EndpointSlices().Lister(),
		ingresses: networking.Ingresses().Lister(), classes: networking.IngressClasses().Lister(),
		stacks: map[types.UID]*stack{}, checkpoints: map[types.UID]checkpoint{}, complaints: map[types.UID]string{},
	}
}

// Install adds the binding CRD, unless that has been done, and watches bindings until ctx ends.
func (c *Controller) Install(ctx context.Context) error {
	c.installing.Lock()
	defer c.installing.Unlock()
	if c.watching() {
		return nil
	}
	if err := c.define(ctx); err != nil {
		return err
	}
	if c.config.Gateways {
		if err := c.watchGateways(ctx); err != nil {
			return err
		}
	}
	return c.watch(ctx)
}

// Err is always nil: the imitation ends only with its context.
func (c *Controller) Err() error { return nil }

// complain logs an object's error once, though every pass meets it again.
func (c *Controller) complain(uid types.UID, name string, err error) {
	if err == nil {
		delete(c.complaints, uid)
	} else if c.complaints[uid] != err.Error() {
		c.complaints[uid] = err.Error()
		c.config.Log.Warn("The balancer controller failed, and will try again", "object", name, "error", err)
	}
}
