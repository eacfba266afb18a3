package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"
)

// DialFunc reaches an instance on a traffic or health-check port. It must
// return when ctx ends; the connection it returns must outlive ctx.
type DialFunc func(ctx context.Context, port int32) (net.Conn, error)

type instance struct {
	id          string
	zone        string
	launched    time.Time
	dial        DialFunc
	onTerminate func()
	terminated  bool
	notices
	// group gives the instance its tags, and is nil until it joins one.
	group *Group
	// securityGroup is that group's, unless it has been given another.
	securityGroup *securityGroup

	ranges      []netip.Prefix
	dialAddress DialAddressFunc
	// owner is set where this stands for one address of another instance.
	owner *instance

	// flowEndedAt is when the last flow ended, of those that began before releasedAt.
	flowEndedAt, releasedAt time.Time
}

var errTerminated = errors.New("the instance is terminated")

// Launch starts an instance and returns its id. onTerminate may be nil; it runs
// once, in a goroutine of its own, after the instance has stopped serving.
func (c *Cloud) Launch(dial DialFunc, onTerminate func()) string {
	return c.LaunchIn(Zone, dial, onTerminate)
}

// LaunchIn is Launch in any zone that is in use.
func (c *Cloud) LaunchIn(zone string, dial DialFunc, onTerminate func()) string {
	defer c.lock()()
	id := "i-0" + randomHex(16)
	c.instances[id] = &instance{id: id, zone: zone, launched: c.now, dial: dial, onTerminate: onTerminate}
	c.sendStateChange(id, "running")
	return id
}

// Terminate takes an instance away at once, past any lifecycle hook. Its
// connections are reset, and balancers send it more until its checks fail.
func (c *Cloud) Terminate(id string) error {
	defer c.lock()()
	i, found := c.instances[id]
	if !found {
		return fmt.Errorf("terminate %s: no such instance", id)
	}
	c.terminate(i)
	return nil
}

// Terminated reports whether the instance once ran and no longer does.
func (c *Cloud) Terminated(id string) bool {
	defer c.lock()()
	i, found := c.instances[id]
	return found && i.terminated
}

func (c *Cloud) terminate(i *instance) {
	if i.terminated {
		return
	}
	i.terminated = true
	c.announce(i.id + " terminated")
	c.sendStateChange(i.id, "shutting-down")
	c.sendStateChange(i.id, "terminated")
	c.cutFlowsTo(i)
	if i.onTerminate != nil && c.ctx.Err() == nil {
		c.workers.Go(i.onTerminate)
	}
}

// MarkReleased keeps the flows that begin from now on out of LastFlowEnded.
func (c *Cloud) MarkReleased(id string) {
	defer c.lock()()
	if i := c.instances[id]; i != nil {
		i.releasedAt = c.now
	}
}

// LastFlowEnded is when the last connection to an instance or its addresses did, or request of an HTTP listener.
func (c *Cloud) LastFlowEnded(id string) time.Time {
	defer c.lock()()
	return cmp.Or(c.instances[id], &instance{}).flowEndedAt
}

func (i *instance) endFlow(f *flow, now time.Time) {
	if host := cmp.Or(i.owner, i); host.releasedAt.IsZero() || f.began.Before(host.releasedAt) {
		host.flowEndedAt = now
	}
}

// Interrupt resets an instance's connections, as its reboot does.
func (c *Cloud) Interrupt(id string) {
	defer c.lock()()
	if i := c.instances[id]; i != nil {
		c.cutFlowsTo(i)
	}
}

func (c *Cloud) cutFlowsTo(i *instance) {
	for _, b := range c.balancers() {
		for _, p := range b.pools {
			for _, t := range p.targets {
				if t.instance == i || t.instance.owner == i {
					t.cutFlows()
				}
			}
		}
	}
}

func (c *Cloud) running(id string) bool {
	i, found := c.instances[id]
	return found && !i.terminated
}

// reach dials an instance. The caller must not hold the lock.
func (b *Balancer) reach(ctx context.Context, i *instance, port int32) (net.Conn, error) {
	unlock := b.cloud.lock()
	terminated, shutOut := i.terminated, b.shutOutOf(i.securityGroup)
	unlock()
	switch {
	case shutOut && !terminated:
		<-ctx.Done()
		return nil, ctx.Err()
	case !terminated:
		return i.dial(ctx, port)
	case b.cloud.options.BlackHole:
		<-ctx.Done()
	}
	return nil, errTerminated
}
