// Package model is what the AWS stand-in has and does: balancers that carry real TCP, instances, Auto Scaling groups
// and a queue. It knows nothing of AWS's protocols. Its exported methods are safe for concurrent use.
package model

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

// The one account that the stand-in knows. Zone and Subnet are the first of each.
const (
	Region    = "us-east-1"
	Zone      = Region + "a"
	VPC       = "vpc-0a1b2c3d4e5f60718"
	Subnet    = "subnet-0a1b2c3d4e5f60718"
	AccountID = "123456789012"

	// BalancingARN begins those of balancers and target groups.
	BalancingARN = "arn:aws:elasticloadbalancing:" + Region + ":" + AccountID + ":"
)

const tick = 20 * time.Millisecond

// Tags are the tags of a resource.
type Tags map[string]string

// Cloud is one account in one Region.
type Cloud struct {
	options Options
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	// mu guards everything below, and everything reachable from it.
	mu        sync.Mutex
	now       time.Time // read once per lock, so that one step sees one time
	instances map[string]*instance
	classic   map[string]*Balancer
	network   map[string]*Balancer // NLBs and ALBs
	groups    map[string]*Group
	// queue is nil until it is created.
	queue *queue
	// unattached are the target groups that no listener forwards to.
	unattached     []*pool
	securityGroups map[string]*securityGroup
	// newGroupDelay is the deregistration delay of a target group that is created on its own.
	newGroupDelay time.Duration
	// shifted is the zone that traffic has been shifted away from, since shiftedAt.
	shifted   string
	shiftedAt time.Time

	writes map[string]int // by Classic name or target group ARN
	events []string
	// checking counts the rounds of health checks that are under way.
	checking int
}

// Start keeps time until Close.
func Start(options Options) (*Cloud, error) {
	if options.Zones < 0 || options.Zones > MaxZones {
		return nil, fmt.Errorf("start the AWS stand-in: it has at most %d zones", MaxZones)
	}
	if err := (&pool{settings: usualSettings}).setAttributes(options.GroupAttributes); err != nil {
		return nil, fmt.Errorf("start the AWS stand-in: the attributes of its target groups: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := &Cloud{
		options:   options.withDefaults(),
		ctx:       ctx,
		cancel:    cancel,
		instances: map[string]*instance{},
		classic:   map[string]*Balancer{},
		network:   map[string]*Balancer{},
		groups:    map[string]*Group{},
		writes:    map[string]int{},

		securityGroups: map[string]*securityGroup{},
		newGroupDelay:  defaultDrainingTime,
	}
	c.workers.Go(c.keepTime)
	return c, nil
}

// Close ends every listener, connection and health check, and waits for them.
func (c *Cloud) Close() {
	c.mu.Lock()
	c.cancel()
	for _, b := range c.balancers() {
		b.shutDown()
	}
	c.mu.Unlock()
	c.workers.Wait()
}

// Options returns those that it was started with, and their defaults.
func (c *Cloud) Options() Options { return c.options }

// Announce adds a sentence to the events.
func (c *Cloud) Announce(sentence string) {
	defer c.lock()()
	c.announce(sentence)
}

// CountWrite adds to the Writes of a Classic balancer, by its name, or of a target group, by its ARN.
func (c *Cloud) CountWrite(id string) {
	defer c.lock()()
	c.writes[id]++
}

// lock takes the lock and applies whatever has fallen due.
func (c *Cloud) lock() (unlock func()) {
	c.mu.Lock()
	c.now = c.options.Clock()
	if c.ctx.Err() == nil {
		c.reclaimDue()
		for _, g := range c.groups {
			g.advance()
		}
		for _, b := range c.balancers() {
			for _, p := range b.pools {
				p.advance()
			}
		}
		for _, p := range c.unattached {
			p.advance()
		}
	}
	return c.mu.Unlock
}

// keepTime moves the cloud on while nobody is asking, and delivers events.
func (c *Cloud) keepTime() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for open := true; open; {
		select {
		case <-ticker.C:
		case <-c.ctx.Done():
			open = false
		}
		unlock := c.lock()
		events := c.events
		c.events = nil
		unlock()
		for _, sentence := range events {
			c.options.OnEvent(sentence)
		}
	}
}

func (c *Cloud) announce(sentence string) { c.events = append(c.events, sentence) }

func (c *Cloud) balancers() []*Balancer {
	return slices.AppendSeq(slices.Collect(maps.Values(c.classic)), maps.Values(c.network))
}

// ListenOnLoopback takes any free port.
func ListenOnLoopback(ctx context.Context) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
}

func randomHex(digits int) string {
	raw := make([]byte, digits/2)
	_, _ = rand.Read(raw) // never fails
	return hex.EncodeToString(raw)
}

// firstOf returns the zero value if nothing matches.
func firstOf[T any](items []T, match func(T) bool) (found T) {
	if n := slices.IndexFunc(items, match); n >= 0 {
		found = items[n]
	}
	return found
}

func sortedByKey[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
