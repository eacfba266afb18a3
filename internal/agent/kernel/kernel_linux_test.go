package kernel_test

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"github.com/offramp-dev/offramp/internal/agent/kernel"
	"github.com/offramp-dev/offramp/internal/agent/witness"
)

const inside = "OFFRAMP_TEST_OWN_NETWORK"

// isolated runs the test again in a network namespace of its own, and reports whether this is that run.
func isolated(t *testing.T) bool {
	t.Helper()
	if os.Getenv(inside) != "" {
		must(t, exec.CommandContext(t.Context(), "ip", "link", "set", "lo", "up").Run())
		return true
	}
	if _, err := exec.LookPath("ip"); err != nil || os.Geteuid() != 0 {
		t.Skip("it needs root, and iproute2")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$") //nolint:gosec // the test itself
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), inside+"=1"), &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if output, err := cmd.CombinedOutput(); errors.Is(err, syscall.EPERM) {
		t.Skip("it may not make a network namespace")
	} else if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// track turns conntrack on, as kube-proxy's rules do.
func track(t *testing.T) {
	conn := &nftables.Conn{}
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyINet, Name: "other"})
	chain := conn.AddChain(&nftables.Chain{Table: table, Name: "track", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookInput, Priority: nftables.ChainPriorityFilter})
	conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{&expr.Ct{Key: expr.CtKeySTATE, Register: 1}}})
	must(t, conn.Flush())
}

func echo(t *testing.T, address string) netip.AddrPort {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(address, "0"))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			}()
		}
	}()
	return netip.MustParseAddrPort(listener.Addr().String())
}

func dial(t *testing.T, from string, to netip.AddrPort) *net.TCPConn {
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}, Timeout: 5 * time.Second}).DialContext(t.Context(), "tcp", to.String())
	must(t, err)
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn.(*net.TCPConn)
}

func ask(t *testing.T, conn *net.TCPConn) *net.TCPConn {
	_, err := conn.Write([]byte{0})
	must(t, err)
	_, err = conn.Read(make([]byte, 1))
	must(t, err)
	return conn
}

// hangUp returns once both sides have closed.
func hangUp(t *testing.T, conn *net.TCPConn) {
	must(t, conn.CloseWrite())
	_, err := io.ReadAll(conn)
	must(t, errors.Join(err, conn.Close()))
}

func TestTheKernelCountsABalancersTrafficAndNoOther(t *testing.T) {
	if !isolated(t) {
		return
	}
	track(t)
	for _, addresses := range [][3]string{{"127.0.0.2", "127.0.1.1", "127.0.2.2"}, {"fd00::2", "fd00::11", "fd00::22"}} {
		own, balancer, caller := addresses[0], addresses[1], addresses[2]
		for _, address := range addresses {
			must(t, exec.CommandContext(t.Context(), "ip", "address", "add", address, "dev", "lo", "nodad").Run()) //nolint:gosec // a fixed list
		}
		target, otherPort := echo(t, own), echo(t, own)
		pooled := dial(t, balancer, target)
		flows := []witness.Flow{
			{Address: target.Addr(), Ports: []uint16{1, target.Port()}, From: []netip.Addr{netip.MustParseAddr(balancer)}},
			{Address: target.Addr(), Ports: []uint16{target.Port()}, Except: []netip.Prefix{netip.PrefixFrom(netip.MustParseAddr(caller), target.Addr().BitLen())}},
		}
		tables := &kernel.Tables{}
		var counters []witness.Counter
		for _, flow := range flows {
			counter, err := tables.Count(flow)
			must(t, err)
			counters = append(counters, counter)
		}

		for range 3 {
			hangUp(t, dial(t, balancer, target))
		}
		for range 5 {
			hangUp(t, ask(t, dial(t, balancer, target)))
		}
		ask(t, ask(t, pooled))
		ask(t, dial(t, caller, target))
		ask(t, dial(t, balancer, otherPort))

		census, err := tables.Census(flows)
		must(t, err)
		for i, counter := range counters {
			counts, err := counter.Read()
			must(t, errors.Join(err, counter.Close()))
			if counts != (witness.Counts{Opened: 8, Used: 5, Reused: 2}) || census[i] != (witness.Census{Tracked: 9, Open: 1}) {
				t.Errorf("flow %d to %s has %+v and %+v, for 3 checks, 5 new connections and 2 requests on an old one", i, own, counts, census[i])
			}
			if _, err := counter.Read(); err == nil {
				t.Error("a counter that is gone reads as silence")
			}
		}
	}
}

func TestASweepRemovesOnlyOurTables(t *testing.T) {
	if !isolated(t) {
		return
	}
	track(t)
	_, err := new(kernel.Tables).Count(witness.Flow{Address: netip.MustParseAddr("127.0.0.2"), Ports: []uint16{80}})
	must(t, errors.Join(err, new(kernel.Tables).Sweep()))
	if left, err := new(nftables.Conn).ListTables(); err != nil || len(left) != 1 || left[0].Name != "other" {
		t.Errorf("these are left: %v (%v)", left, err)
	}
}
