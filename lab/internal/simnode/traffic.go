package simnode

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/offramp-dev/offramp/internal/agent/witness"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

// closedLasts is how long conntrack keeps a connection that has closed.
const closedLasts = 10 * time.Second

// Forwarder is a witness's source on a simulated node. Like the kernel, it sees connections and their data, and does
// not know which are health checks.
type Forwarder struct {
	// bypassed is set for a data plane whose packets never pass netfilter.
	bypassed bool

	mu          sync.Mutex
	connections []*connection
	counters    []*counter
}

type connection struct {
	from           netip.Addr
	to             netip.AddrPort
	opened, closed time.Time
	answered       bool
	// unused has the counters that saw it open, until its first data.
	unused []*counter
}

type counter struct {
	forwarder *Forwarder
	flow      witness.Flow
	counts    witness.Counts
}

// Forwarder returns the node's.
func (n *Node) Forwarder() *Forwarder { return &n.forwarder }

// track records a balancer's attempt at a connection, and all that follows on it.
func (f *Forwarder) track(to netip.AddrPort, dial func() (net.Conn, error)) (net.Conn, error) {
	if f.bypassed {
		return dial()
	}
	c := &connection{from: cloud.SourceAddress, to: to, opened: time.Now()}
	if to.Addr().Is6() {
		c.from = cloud.SourceAddressIPv6
	}
	f.mu.Lock()
	f.connections = append(slices.DeleteFunc(f.connections, (*connection).forgotten), c)
	for _, one := range f.counters {
		if one.flow.Matches(c.from, c.to) {
			one.counts.Opened, c.unused = one.counts.Opened+1, append(c.unused, one)
		}
	}
	f.mu.Unlock()
	conn, err := dial()
	if err != nil {
		f.close(c)
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	c.answered = true
	return tracked{conn.(forwarded), f, c}, nil
}

func (c *connection) forgotten() bool {
	return !c.closed.IsZero() && time.Since(c.closed) > closedLasts
}

func (f *Forwarder) close(c *connection) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c.closed.IsZero() {
		c.closed = time.Now()
	}
}

// tracked is the balancer's end of a connection.
type tracked struct {
	forwarded
	forwarder  *Forwarder
	connection *connection
}

func (t tracked) Write(data []byte) (int, error) {
	f, c := t.forwarder, t.connection
	f.mu.Lock()
	for _, one := range c.unused {
		one.counts.Used++
	}
	c.unused = nil
	for _, one := range f.counters {
		if time.Since(c.opened) > witness.Young && one.flow.Matches(c.from, c.to) {
			one.counts.Reused++
		}
	}
	f.mu.Unlock()
	return t.forwarded.Write(data)
}

func (t tracked) Close() error {
	t.forwarder.close(t.connection)
	return t.forwarded.Close()
}

// Count is part of witness.Source.
func (f *Forwarder) Count(flow witness.Flow) (witness.Counter, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	one := &counter{forwarder: f, flow: flow}
	f.counters = append(f.counters, one)
	return one, nil
}

func (c *counter) Read() (witness.Counts, error) {
	c.forwarder.mu.Lock()
	defer c.forwarder.mu.Unlock()
	return c.counts, nil
}

func (c *counter) Close() error {
	f := c.forwarder
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counters = slices.DeleteFunc(f.counters, func(other *counter) bool { return other == c })
	return nil
}

// Census is part of witness.Source.
func (f *Forwarder) Census(flows []witness.Flow) ([]witness.Census, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := make([]witness.Census, len(flows))
	for i, flow := range flows {
		for _, c := range f.connections {
			if c.forgotten() || !flow.Matches(c.from, c.to) {
				continue
			}
			if all[i].Tracked++; c.answered && c.closed.IsZero() {
				all[i].Open++
			}
		}
	}
	return all, nil
}
