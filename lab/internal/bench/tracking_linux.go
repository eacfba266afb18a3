package bench

import (
	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

// trackConnections adds a rule that needs conntrack, as kube-proxy's do. A namespace with none tracks nothing.
func trackConnections() error {
	conn := &nftables.Conn{}
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyINet, Name: "lab"})
	chain := conn.AddChain(&nftables.Chain{Table: table, Name: "track", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookInput, Priority: nftables.ChainPriorityFilter})
	conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{&expr.Ct{Key: expr.CtKeySTATE, Register: 1}}})
	return conn.Flush()
}
