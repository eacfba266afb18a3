package model

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// VPCRanges hold the subnets, the nodes' addresses and the pods'.
var VPCRanges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/16"), netip.MustParsePrefix("10.50.0.0/16"),
	netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("2001:db8::/56"),
}

// The addresses from which every balancer connects. On real nodes, the lab has the first.
var (
	SourceAddress     = netip.MustParseAddr("10.50.0.1")
	SourceAddressIPv6 = netip.MustParseAddr("2001:db8::1")
)

// DialAddressFunc is DialFunc for one of an instance's addresses.
type DialAddressFunc func(ctx context.Context, address netip.AddrPort) (net.Conn, error)

// Assign gives an instance ranges of addresses, which ip targets can then name.
func (c *Cloud) Assign(id string, ranges []netip.Prefix, dial DialAddressFunc) error {
	defer c.lock()()
	if !c.running(id) {
		return fmt.Errorf("assign addresses to %s: the instance is not running", id)
	}
	c.instances[id].ranges, c.instances[id].dialAddress = slices.Clone(ranges), dial
	return nil
}

func covers(ranges []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(ip) })
}

// checkAddress refuses what cannot be an ip target of the group. Nothing need be listening there.
func (p *pool) checkAddress(id string) error {
	ip, err := netip.ParseAddr(id)
	switch {
	case err != nil || ip.Is6() != (p.targetType == IPv6Targets):
		return fmt.Errorf("the IP address '%s' is not a valid %s address", id, p.targetType.Family())
	case !covers(VPCRanges, ip):
		return fmt.Errorf("the stand-in takes only addresses inside its VPC, and '%s' is not", id)
	}
	return nil
}

// CheckAddress says why an id cannot be an ip target of the group, if it cannot.
func (g TargetGroup) CheckAddress(id string) error { return g.pool.checkAddress(id) }

// ZoneOf returns the zone of a valid ip target, whether or not it is a member.
func (g TargetGroup) ZoneOf(id string) string {
	defer g.pool.cloud.lock()()
	return g.pool.host(id).zone
}

// host returns what a valid target's id leads to. An address gets a stand-in instance, which never terminates.
func (p *pool) host(id string) *instance {
	c := p.cloud
	if p.targetType == InstanceTargets {
		return c.instances[id]
	}
	ip := netip.MustParseAddr(id)
	owner := firstOf(sortedByKey(c.instances), func(i *instance) bool { return covers(i.ranges, ip) })
	h := &instance{id: id, zone: Zone, owner: owner}
	if owner != nil {
		h.zone = owner.zone
	}
	h.dial = func(ctx context.Context, port int32) (net.Conn, error) {
		if owner == nil || c.Terminated(owner.id) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return owner.dialAddress(ctx, netip.AddrPortFrom(ip, uint16(port))) //nolint:gosec // ports are checked on the way in
	}
	return h
}
