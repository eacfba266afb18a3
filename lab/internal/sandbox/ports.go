package sandbox

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
)

// The blocks lie below every system's ephemeral range, so that no outgoing
// connection can take a port between its reservation and its use.
const (
	firstPort = 20000
	lastPort  = 29999
	blockSize = 25
)

// portBlock hands out ports for other programs to listen on. A listener on a
// block's first port is the lock that keeps other labs out of the block.
type portBlock struct {
	mu    sync.Mutex
	locks []net.Listener
	next  int
}

// Listen listens on a loopback port of the system's choice.
func Listen(ctx context.Context) (net.Listener, error) { return listen(ctx, 0) }

func listen(ctx context.Context, port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", loopback(port))
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// Addresses reserves n loopback addresses, as HOST:PORT, for as long as the sandbox lasts.
func (s *Sandbox) Addresses(ctx context.Context, n int) ([]string, error) {
	b := &s.ports
	b.mu.Lock()
	defer b.mu.Unlock()
	var addresses []string
	for ; len(addresses) < n; b.next++ {
		if b.next%blockSize == 0 {
			if err := b.lockAnother(ctx); err != nil {
				return nil, err
			}
		}
		if trial, err := listen(ctx, b.next); err == nil {
			_ = trial.Close()
			addresses = append(addresses, loopback(b.next))
		}
	}
	return addresses, nil
}

func (b *portBlock) lockAnother(ctx context.Context) error {
	for port := firstPort; port < lastPort; port += blockSize {
		if lock, err := listen(ctx, port); err == nil {
			b.locks, b.next = append(b.locks, lock), port+1
			return nil
		}
	}
	return errors.New("no loopback port from 20000 to 29999 is free; end some other labs")
}

func (b *portBlock) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, lock := range b.locks {
		_ = lock.Close()
	}
}
