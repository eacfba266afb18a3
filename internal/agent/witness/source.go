package witness

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Source is where a node's connections can be seen. It knows nothing of balancers.
type Source interface {
	// Count begins to count a flow's packets, from zero.
	Count(Flow) (Counter, error)
	// Census returns one for each flow.
	Census([]Flow) ([]Census, error)
}

// Counter counts until it is closed.
type Counter interface {
	Read() (Counts, error)
	Close() error
}

// Counts only grow.
type Counts struct {
	// Opened counts the attempts at a connection, answered or not. Used counts those that went on to send data.
	Opened, Used int64
	// Reused counts the times that data came on a connection which was no longer young.
	Reused int64
}

// Census is a flow's connections at one moment.
type Census struct {
	// Tracked includes those that have lately closed.
	Tracked, Open int32
}

// Flow selects TCP connections by their two ends, as they were before any NAT on the node.
type Flow struct {
	Address netip.Addr
	Ports   []uint16
	// From, unless empty, has the only sources that count. Those in Except never do.
	From   []netip.Addr
	Except []netip.Prefix
}

// privateRanges are those from which a VPC gives nodes and pods their addresses.
var privateRanges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("198.19.0.0/16"),
	netip.MustParsePrefix("169.254.0.0/16"),
}

func flowOf(w v1alpha1.Watch) (f Flow, err error) {
	if f.Address, err = netip.ParseAddr(w.Address); err != nil {
		return f, err
	}
	// A node's calls to itself are no balancer's.
	if f.Except = []netip.Prefix{netip.PrefixFrom(f.Address, f.Address.BitLen())}; w.PublicOnly && f.Address.Is4() {
		f.Except = append(f.Except, privateRanges...)
	}
	for _, port := range w.Ports {
		f.Ports = append(f.Ports, uint16(port)) //nolint:gosec // AWS has no other ports
	}
	for _, text := range w.From {
		if source, err := netip.ParseAddr(text); err == nil && source.Is4() == f.Address.Is4() {
			f.From = append(f.From, source)
		}
	}
	if len(w.From) > 0 && len(f.From) == 0 {
		return f, fmt.Errorf("the balancer has no address from which it could reach %s", f.Address)
	}
	return f, nil
}

// Matches reports whether a connection belongs to the flow.
func (f Flow) Matches(source netip.Addr, destination netip.AddrPort) bool {
	return destination.Addr() == f.Address && slices.Contains(f.Ports, destination.Port()) &&
		(len(f.From) == 0 || slices.Contains(f.From, source)) &&
		!slices.ContainsFunc(f.Except, func(p netip.Prefix) bool { return p.Contains(source) })
}

func (f Flow) equal(other Flow) bool {
	return f.Address == other.Address && slices.Equal(f.Ports, other.Ports) && slices.Equal(f.From, other.From) &&
		slices.Equal(f.Except, other.Except)
}
