// Package kernel is a witness's source on a real node. It needs the node's network namespace, and NET_ADMIN.
//
// Open connections are read from conntrack. That cannot tell a request from a health check on the same port, so
// while a target is watched, an nftables table of our own counts its packets. No rule in it drops or changes any.
package kernel

// Tables is the source. The zero value is ready to use, by one goroutine.
type Tables struct {
	// made counts the tables so far, and so names the next.
	made int
}
