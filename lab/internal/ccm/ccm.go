// Package ccm imitates the AWS cloud controller manager: which nodes it puts in
// a balancer and, as important, when it does nothing about a missing one. It
// can also run the real one, to which lab/owners holds the imitation.
package ccm

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/watch"
)

const (
	// latency stands for the AWS calls that the real controller makes before it changes anything.
	latency = 200 * time.Millisecond

	firstRetry, longestRetry = 5 * time.Second, 5 * time.Minute
)

// Config is what a Controller needs.
type Config struct {
	Cloud       *cloud.Cloud
	ClusterName string
	Kube        kubernetes.Interface
	// Informers must be started by the caller, after Start.
	Informers informers.SharedInformerFactory
	// DeregistrationDelay is given to every target group, since no annotation sets it.
	DeregistrationDelay time.Duration
	Log                 *slog.Logger
}

// Controller gives each Service of type LoadBalancer a balancer in the stand-in.
type Controller struct {
	config   Config
	nodes    corelisters.NodeLister
	services corelisters.ServiceLister

	mu        sync.Mutex
	paused    bool
	nodesDue  bool
	due       map[types.UID]bool
	retries   map[types.UID]retry
	balancers map[types.UID]*Balancer
}

// retry is the next attempt at a Service whose sync has failed.
type retry struct {
	at   time.Time
	wait time.Duration
}

// Balancer is the load balancer of one Service.
type Balancer struct {
	*cloud.Balancer
	// Service is NAMESPACE/NAME.
	Service string

	// lastNodes is the only thing that a node sync compares with. AWS is not asked.
	lastNodes map[string]string
	check     cloud.HealthCheck
}

// Start returns a controller that works until ctx ends.
func Start(ctx context.Context, config Config) (*Controller, error) {
	nodes, services := config.Informers.Core().V1().Nodes(), config.Informers.Core().V1().Services()
	c := &Controller{
		config: config, nodes: nodes.Lister(), services: services.Lister(),
		due: map[types.UID]bool{}, retries: map[types.UID]retry{}, balancers: map[types.UID]*Balancer{},
	}
	go func() {
		for sandbox.Sleep(ctx, latency) == nil {
			c.sync(ctx, time.Now())
		}
	}()
	return c, errors.Join(watch.Changes(nodes.Informer(), c.nodeChanged), watch.Changes(services.Informer(), c.serviceChanged))
}

func (c *Controller) nodeChanged(before, after *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodesDue = c.nodesDue || triggersNodeSync(before, after)
}

func (c *Controller) serviceChanged(before, after *corev1.Service) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if after != nil && triggersServiceSync(before, after) {
		c.due[after.UID] = true
	}
}

// Pause stops or resumes all work. What falls due meanwhile is kept.
func (c *Controller) Pause(paused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.paused = paused
}

// Restart forgets the retries, and syncs every Service.
func (c *Controller) Restart() error {
	services, err := c.services.List(labels.Everything())
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.retries)
	for _, service := range services {
		c.due[service.UID] = true
	}
	return err
}

// Err is always nil: the imitation ends only with its context.
func (c *Controller) Err() error { return nil }

// Balancers returns those that exist now, in no order.
func (c *Controller) Balancers() []*Balancer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.balancers))
}

func (c *Controller) sync(ctx context.Context, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.paused {
		return
	}
	nodes, _ := c.nodes.List(labels.Everything())
	services, _ := c.services.List(labels.Everything())
	services = slices.DeleteFunc(services, func(s *corev1.Service) bool { return !managed(s) })
	for uid, b := range c.balancers {
		if !slices.ContainsFunc(services, func(s *corev1.Service) bool { return s.UID == uid }) {
			b.Delete()
			delete(c.balancers, uid)
		}
	}

	nodes = eligible(nodes)
	ids := providerIDs(nodes)
	for _, service := range services {
		b := c.balancers[service.UID]
		next, failing := c.retries[service.UID]
		serviceSync := c.due[service.UID] || failing && !now.Before(next.at)
		if !serviceSync && (b == nil || !c.nodesDue || maps.Equal(b.lastNodes, ids)) {
			continue
		}
		delete(c.due, service.UID)
		// A node sync that succeeds leaves a pending retry in place.
		if err := c.ensure(ctx, service, nodes, serviceSync); err != nil {
			wait := min(max(2*next.wait, firstRetry), longestRetry)
			c.retries[service.UID] = retry{at: now.Add(wait), wait: wait}
			c.config.Log.Warn("A sync failed, and will be tried again", "service", service.Name, "in", wait, "error", err)
		} else if serviceSync {
			delete(c.retries, service.UID)
		}
	}
	c.nodesDue = false
}
