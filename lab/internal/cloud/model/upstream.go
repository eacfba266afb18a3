package model

import (
	"bufio"
	"cmp"
	"context"
	"net"
	"net/http"
	"slices"
	"time"
)

const (
	defaultIdleTimeout = time.Minute
	// openedAhead is how many connections a Classic HTTP listener keeps ready to each healthy instance.
	openedAhead = 2
)

// upstream is a connection from an HTTP listener to a target. It carries the requests of any client.
type upstream struct {
	conn   net.Conn
	reader *bufio.Reader
	port   int32
	// last is the header of its latest request, and nil before the first.
	last http.Header
	// heard gets the outcome of the wait for the next response's first byte.
	heard chan error
}

func (u *upstream) close() { _ = u.conn.Close() }

// listen begins that wait at once, so that the balancer notices when the target closes an idle connection.
func (u *upstream) listen() {
	heard := make(chan error, 1)
	u.heard = heard
	go func() {
		_, err := u.reader.Peek(1)
		if heard <- err; err != nil {
			u.close()
		}
	}()
}

// send returns once the response has begun.
func (u *upstream) send(request *http.Request) error {
	if err := request.Write(u.conn); err != nil {
		return err
	}
	return <-u.heard
}

func (b *Balancer) connect(ctx context.Context, t *target, port int32) (*upstream, error) {
	conn, err := b.dial(ctx, t, port)
	if err != nil {
		return nil, err
	}
	return &upstream{conn: conn, reader: bufio.NewReader(conn), port: port}, nil
}

// upstreamFor takes a spare connection, or else opens one.
func (b *Balancer) upstreamFor(ctx context.Context, f *flow) (*upstream, error) {
	unlock := b.cloud.lock()
	u := f.target.takeSpare(f.port)
	unlock()
	if u != nil {
		return u, nil
	}
	u, err := b.connect(ctx, f.target, f.port)
	if err == nil {
		u.listen()
	}
	return u, err
}

// keep needs the lock.
func (b *Balancer) keep(t *target, u *upstream) {
	if b.life.Err() != nil || t.phase == drained {
		u.close()
		return
	}
	_ = u.conn.SetReadDeadline(time.Now().Add(cmp.Or(b.idleTimeout, defaultIdleTimeout)))
	u.listen()
	t.spare = append(t.spare, u)
}

// openAhead tops a healthy instance's spare connections up. The caller must not hold the lock.
func (b *Balancer) openAhead(t *target) {
	var ports []int32
	unlock := b.cloud.lock()
	t.forgetClosed()
	for _, l := range b.listeners {
		if l.HTTP && t.state() == Healthy {
			ports = append(ports, slices.Repeat([]int32{l.InstancePort}, max(0, openedAhead-len(t.spare)))...)
		}
	}
	unlock()
	for _, port := range ports {
		if u, err := b.connect(b.life, t, port); err == nil {
			unlock := b.cloud.lock()
			b.keep(t, u)
			unlock()
		}
	}
}

func (t *target) takeSpare(port int32) *upstream {
	t.forgetClosed()
	n := slices.IndexFunc(t.spare, func(u *upstream) bool { return u.port == port })
	if n < 0 {
		return nil
	}
	u := t.spare[n]
	t.spare = slices.Delete(t.spare, n, n+1)
	_ = u.conn.SetReadDeadline(time.Time{})
	return u
}

func (t *target) forgetClosed() {
	t.spare = slices.DeleteFunc(t.spare, func(u *upstream) bool {
		closed := len(u.heard) > 0
		if closed {
			u.close()
		}
		return closed
	})
}

func (t *target) closeSpares() {
	for _, u := range t.spare {
		u.close()
	}
	t.spare = nil
}
