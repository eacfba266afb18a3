package realnode

import (
	"errors"
	"io"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/offramp-dev/offramp/internal/cli/probe"
)

var connectionID = regexp.MustCompile(probe.ConnectionHeader + `: (\S+)`)

// watched is a balancer's connection to a node. It notes when the far end closes it,
// since the probe cannot tell a reset by nginx from one by the balancer.
type watched struct {
	*net.TCPConn
	closed *sync.Map
	id     atomic.Pointer[string]
}

func (w *watched) Write(data []byte) (int, error) {
	if match := connectionID.FindSubmatch(data); match != nil {
		w.id.Store(new(string(match[1])))
	}
	return w.TCPConn.Write(data)
}

func (w *watched) Read(data []byte) (int, error) {
	n, err := w.TCPConn.Read(data)
	if id := w.id.Load(); id != nil && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)) {
		w.closed.Store(*id, struct{}{})
	}
	return n, err
}

// ClosedByProxy is part of machine.Pool.
func (p *Pool) ClosedByProxy(id string) bool {
	_, ok := p.closed.Load(id)
	return ok
}
