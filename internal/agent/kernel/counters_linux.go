package kernel

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/nftables"

	"github.com/offramp-dev/offramp/internal/agent/witness"
)

const (
	tablePrefix = "offramp-witness-"
	// beforeNAT is ahead of kube-proxy's rules, which change a packet's destination.
	beforeNAT = -150
	// openingLasts outlasts the pauses between a connection's first few SYNs, so that it counts once.
	openingLasts = 10 * time.Second
	// setSize bounds the kernel's memory. With a full set, more counts as traffic, or new connections are missed.
	setSize = 1 << 16
)

// The names of a table's counters.
const opened, used, reused = "opened", "used", "reused"

// Sweep removes the tables of an agent that was killed.
func (*Tables) Sweep() error {
	conn := &nftables.Conn{}
	tables, err := conn.ListTablesOfFamily(nftables.TableFamilyINet)
	for _, table := range tables {
		if strings.HasPrefix(table.Name, tablePrefix) {
			conn.DelTable(table)
		}
	}
	if err = errors.Join(err, conn.Flush()); err != nil {
		return fmt.Errorf("remove old nftables counters: %w", err)
	}
	return nil
}

// counter is one table.
type counter struct{ table *nftables.Table }

// Count is part of witness.Source.
func (t *Tables) Count(flow witness.Flow) (witness.Counter, error) {
	t.made++
	conn := &nftables.Conn{}
	table := conn.CreateTable(&nftables.Table{Family: nftables.TableFamilyINet, Name: fmt.Sprint(tablePrefix, t.made)})
	chain := conn.AddChain(&nftables.Chain{
		Table: table, Name: "count", Type: nftables.ChainTypeFilter, Policy: new(nftables.ChainPolicyAccept),
		Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityRef(beforeNAT),
	})
	for _, name := range []string{opened, used, reused} {
		conn.AddObj(&nftables.CounterObj{Table: table, Name: name})
	}
	ip := headerOf(flow.Address)
	sources := func(name string, lasts time.Duration) *nftables.Set {
		return &nftables.Set{
			Table: table, Name: name, KeyType: nftables.MustConcatSetType(ip.addressType, nftables.TypeInetService),
			Dynamic: true, HasTimeout: true, Timeout: lasts, Size: setSize,
		}
	}
	opening, young := sources("opening", openingLasts), sources("young", witness.Young)
	err := errors.Join(conn.AddSet(opening, nil), conn.AddSet(young, nil))
	for _, rule := range append(ip.selecting(flow), ip.counting(opening, young)...) {
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
	}
	if err = errors.Join(err, conn.Flush()); err != nil {
		return nil, fmt.Errorf("add nftables counters, which needs NET_ADMIN and Linux 5.4: %w", err)
	}
	return counter{table}, nil
}

func (c counter) Read() (witness.Counts, error) {
	objects, err := new(nftables.Conn).GetObjects(c.table)
	packets := map[string]int64{}
	for _, object := range objects {
		if one, ok := object.(*nftables.CounterObj); ok {
			packets[one.Name] = int64(one.Packets) //nolint:gosec // no node sees so many
		}
	}
	if err == nil && len(packets) == 0 {
		err = errors.New("someone has removed them")
	}
	if err != nil {
		return witness.Counts{}, fmt.Errorf("read the counters of nftables table %s: %w", c.table.Name, err)
	}
	return witness.Counts{Opened: packets[opened], Used: packets[used], Reused: packets[reused]}, nil
}

func (c counter) Close() error {
	conn := &nftables.Conn{}
	conn.DelTable(c.table)
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("remove nftables table %s: %w", c.table.Name, err)
	}
	return nil
}
