package cloud

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// DialFunc reaches an instance on a traffic or health-check port. It must
// return when ctx ends; the connection it returns must outlive ctx.
type DialFunc func(ctx context.Context, port int32) (net.Conn, error)

type instance struct {
	id          string
	zone        string
	dial        DialFunc
	onTerminate func()
	terminated  bool
	notices
	// group gives the instance its tags and its security group, and is nil until it joins one.
	group *Group

	ranges      []netip.Prefix
	dialAddress DialAddressFunc
	// owner is set where this stands for one address of another instance.
	owner *instance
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
	c.instances[id] = &instance{id: id, zone: zone, dial: dial, onTerminate: onTerminate}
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
	for _, b := range c.balancers() {
		for _, p := range b.pools {
			for _, t := range p.targets {
				if t.instance == i || t.instance.owner == i {
					t.cutFlows()
				}
			}
		}
	}
	if i.onTerminate != nil && c.ctx.Err() == nil {
		c.workers.Go(i.onTerminate)
	}
}

func (c *Cloud) running(id string) bool {
	i, found := c.instances[id]
	return found && !i.terminated
}

// reach dials an instance. The caller must not hold the lock.
func (c *Cloud) reach(ctx context.Context, i *instance, port int32) (net.Conn, error) {
	if !c.Terminated(i.id) {
		return i.dial(ctx, port)
	}
	if c.options.BlackHole {
		<-ctx.Done()
	}
	return nil, errTerminated
}
