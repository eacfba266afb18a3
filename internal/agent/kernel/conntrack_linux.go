package kernel

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/offramp-dev/offramp/internal/agent/witness"
)

// The conntrack libraries return the whole table, decoded, which on a busy node is several times the agent's memory.
// So this file has the kernel filter it, and reads four fields of each entry as it comes.

// The numbers are those of linux/netfilter/nfnetlink_conntrack.h.
const (
	getConnections = unix.NFNL_SUBSYS_CTNETLINK<<8 | 1

	originalTuple, protocolInfo, filter          = 1, 4, 25
	tupleAddresses, tupleProtocol                = 1, 2
	source4, destination4, source6, destination6 = 1, 2, 3, 4
	protocolNumber, destinationPort              = 1, 3
	tcpInfo, tcpState                            = 1, 1
	filterOriginal, filterReply                  = 1, 2
	byDestination                                = 1 << 1

	// A connection that one side has closed can still carry the other's response.
	synReceived, closeWait = 2, 5

	// familyHeader comes ahead of a message's attributes.
	familyHeader = 4
	// dumpBuffer is the most that the kernel puts into one datagram.
	dumpBuffer = 32 << 10
)

// entry is one connection, as its first packet arrived.
type entry struct {
	source, destination netip.Addr
	port                uint16
	protocol, state     uint8
}

// Census is part of witness.Source.
func (*Tables) Census(flows []witness.Flow) ([]witness.Census, error) {
	all := make([]witness.Census, len(flows))
	var done []netip.Addr
	for _, flow := range flows {
		if slices.Contains(done, flow.Address) {
			continue
		}
		done = append(done, flow.Address)
		if err := connectionsTo(flow.Address, func(e entry) { e.addTo(all, flows) }); err != nil {
			return nil, fmt.Errorf("read conntrack, which needs NET_ADMIN: %w", err)
		}
	}
	return all, nil
}

func (e entry) addTo(all []witness.Census, flows []witness.Flow) {
	for i, flow := range flows {
		if e.protocol != unix.IPPROTO_TCP || !flow.Matches(e.source, netip.AddrPortFrom(e.destination, e.port)) {
			continue
		}
		if all[i].Tracked++; e.state >= synReceived && e.state <= closeWait {
			all[i].Open++
		}
	}
}

func connectionsTo(address netip.Addr, take func(entry)) error {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, &netlink.Config{MessageBufferSize: dumpBuffer})
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	request, err := dumpRequest(address)
	if err == nil {
		_, err = conn.Send(request)
	}
	if err != nil {
		return err
	}
	for message, err := range conn.ReceiveIter() {
		if err != nil {
			return err
		}
		// A kernel before 5.8 ignores the filter.
		if e := decode(message.Data[min(familyHeader, len(message.Data)):]); e.destination == address {
			take(e)
		}
	}
	return nil
}

// dumpRequest has no filter for IPv6, where some kernels turn its test around.
func dumpRequest(address netip.Addr) (netlink.Message, error) {
	attributes := netlink.NewAttributeEncoder()
	if address.Is4() {
		attributes.Nested(originalTuple, func(tuple *netlink.AttributeEncoder) error {
			tuple.Nested(tupleAddresses, func(addresses *netlink.AttributeEncoder) error {
				addresses.Bytes(destination4, address.AsSlice())
				return nil
			})
			return nil
		})
		attributes.Nested(filter, func(flags *netlink.AttributeEncoder) error {
			flags.Uint32(filterOriginal, byDestination)
			flags.Uint32(filterReply, 0)
			return nil
		})
	}
	data, err := attributes.Encode()
	return netlink.Message{
		Header: netlink.Header{Type: getConnections, Flags: netlink.Request | netlink.Dump},
		Data:   append([]byte{headerOf(address).family, unix.NFNETLINK_V0, 0, 0}, data...),
	}, err
}

func decode(attributes []byte) (e entry) {
	tuple := find(attributes, originalTuple)
	addresses, protocol := find(tuple, tupleAddresses), find(tuple, tupleProtocol)
	source, destination := find(addresses, source4), find(addresses, destination4)
	if source == nil {
		source, destination = find(addresses, source6), find(addresses, destination6)
	}
	e.source, _ = netip.AddrFromSlice(source)
	e.destination, _ = netip.AddrFromSlice(destination)
	number, port := find(protocol, protocolNumber), find(protocol, destinationPort)
	state := find(find(find(attributes, protocolInfo), tcpInfo), tcpState)
	if len(number) == 1 && len(port) == 2 && len(state) == 1 {
		e.protocol, e.port, e.state = number[0], binary.BigEndian.Uint16(port), state[0]
	}
	return e
}

// find returns one attribute's value, or nil. netlink's own decoder copies every value that it passes.
func find(attributes []byte, kind uint16) []byte {
	const head, flags = unix.NLA_HDRLEN, unix.NLA_F_NESTED | unix.NLA_F_NET_BYTEORDER
	for len(attributes) >= head {
		length := int(binary.NativeEndian.Uint16(attributes))
		if length < head || length > len(attributes) {
			break
		}
		if binary.NativeEndian.Uint16(attributes[2:])&^flags == kind {
			return attributes[head:length]
		}
		attributes = attributes[min(len(attributes), (length+unix.NLA_ALIGNTO-1)&^(unix.NLA_ALIGNTO-1)):]
	}
	return nil
}
