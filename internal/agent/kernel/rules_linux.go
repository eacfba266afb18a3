package kernel

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/offramp-dev/offramp/internal/agent/witness"
)

// rule matches, and then acts, from left to right.
type rule = []expr.Any

const (
	// register is the first 16 bytes of the rules' scratch space. A set's key begins there too.
	register = unix.NFT_REG_1

	sourcePortAt, destinationPortAt, flagsAt = 0, 2, 13
	fin, syn, rst, push, ack                 = 0x01, 0x02, 0x04, 0x08, 0x10

	deleteFromSet = 2
	counterObject = 1
)

// header is where one version of IP keeps its addresses.
type header struct {
	family                      byte
	source, destination, length uint32
	addressType                 nftables.SetDatatype
}

func headerOf(address netip.Addr) header {
	if address.Is4() {
		return header{unix.NFPROTO_IPV4, 12, 16, net.IPv4len, nftables.TypeIPAddr}
	}
	return header{unix.NFPROTO_IPV6, 8, 24, net.IPv6len, nftables.TypeIP6Addr}
}

func (h header) address(offset uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: h.length}
}

func tcp(into, offset, length uint32) expr.Any {
	return &expr.Payload{DestRegister: into, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: length}
}

func compare(op expr.CmpOp, value ...byte) expr.Any {
	return &expr.Cmp{Op: op, Register: register, Data: value}
}

func masked(mask ...byte) expr.Any {
	return &expr.Bitwise{
		SourceRegister: register, DestRegister: register, Mask: mask, Xor: make([]byte, len(mask)),
		Len: uint32(len(mask)), //nolint:gosec // it is an address's
	}
}

// selecting has the rules by which any packet that is not the flow's leaves the chain.
func (h header) selecting(flow witness.Flow) []rule {
	ports := rule{tcp(register, destinationPortAt, 2)}
	for _, port := range flow.Ports {
		ports = append(ports, compare(expr.CmpOpNeq, binary.BigEndian.AppendUint16(nil, port)...))
	}
	rules := []rule{
		{&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: register}, compare(expr.CmpOpNeq, h.family)},
		{h.address(h.destination), compare(expr.CmpOpNeq, flow.Address.AsSlice()...)},
		{&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: register}, compare(expr.CmpOpNeq, unix.IPPROTO_TCP)},
		ports,
	}
	if len(flow.From) > 0 {
		others := rule{h.address(h.source)}
		for _, source := range flow.From {
			others = append(others, compare(expr.CmpOpNeq, source.AsSlice()...))
		}
		rules = append(rules, others)
	}
	for _, prefix := range flow.Except {
		rules = append(rules, rule{
			h.address(h.source), masked(net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())...),
			compare(expr.CmpOpEq, prefix.Addr().AsSlice()...),
		})
	}
	for i := range rules {
		rules[i] = append(rules[i], &expr.Verdict{Kind: expr.VerdictReturn})
	}
	return rules
}

// counting keeps a connection in opening from its SYN to its first data, and in young for a moment after its SYN.
// The last segment of whatever a sender writes has the flag PSH.
func (h header) counting(opening, young *nftables.Set) []rule {
	when := func(mask byte, op expr.CmpOp, flags byte, then ...expr.Any) rule {
		key := rule{h.address(h.source), tcp(unix.NFT_REG32_00+h.length/4, sourcePortAt, 2)}
		return slices.Concat(rule{tcp(register, flagsAt, 1), masked(mask), compare(op, flags)}, key, then)
	}
	in := func(set *nftables.Set, member bool) expr.Any {
		return &expr.Lookup{SourceRegister: register, SetName: set.Name, SetID: set.ID, Invert: !member}
	}
	change := func(set *nftables.Set, operation uint32) expr.Any {
		return &expr.Dynset{SrcRegKey: register, SetName: set.Name, SetID: set.ID, Operation: operation}
	}
	count := func(name string) expr.Any { return &expr.Objref{Type: counterObject, Name: name} }
	return []rule{
		when(syn|ack, expr.CmpOpEq, syn, in(opening, false), count(opened)),
		when(syn|ack, expr.CmpOpEq, syn, change(opening, unix.NFT_DYNSET_OP_UPDATE)),
		when(syn|ack, expr.CmpOpEq, syn, change(young, unix.NFT_DYNSET_OP_UPDATE)),
		when(push, expr.CmpOpEq, push, in(opening, true), count(used), change(opening, deleteFromSet)),
		when(push, expr.CmpOpEq, push, in(young, false), count(reused)),
		when(fin|rst, expr.CmpOpNeq, 0, change(opening, deleteFromSet)),
	}
}
