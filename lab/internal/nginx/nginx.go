// Package nginx imitates how nginx serves requests, and above all how it quits. The other simulated proxies serve with it too.
package nginx

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/offramp-dev/offramp/internal/cli/probe"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// SlowPath is answered in pieces, over so long.
func SlowPath(length time.Duration) string { return "/slow?for=" + length.String() }

const (
	// keepAliveTime is nginx's default keepalive_time, which outlasts any usual draining.
	keepAliveTime = time.Hour
	headerTimeout = 10 * time.Second
	slowPieces    = 3

	// A cold server can take half of the probe's usual 60 requests a second, and not all.
	coldRate, coldBurst = 45, 30
)

// Ledger records the probe's idle connections that a server closed by itself.
// The probe cannot tell those from the ones that a balancer cut.
type Ledger struct{ closed sync.Map }

// ClosedByProxy reports whether a server closed the probe's connection with this id.
func (l *Ledger) ClosedByProxy(id string) bool {
	_, ok := l.closed.Load(id)
	return ok
}

// Server is one nginx.
type Server struct {
	listener net.Listener
	ledger   *Ledger
	exited   chan struct{}

	warmAt   time.Time
	cold     *rate.Limiter
	open     atomic.Int32
	draining atomic.Bool

	mu       sync.Mutex
	quitting bool
	// idle holds the probe's id of each connection that waits for a further request.
	idle map[net.Conn]string
}

// Start starts a server on a loopback port. When ctx ends it dies, as by SIGKILL.
// For the time of slowStart it answers 503 to what is more than it can take.
func Start(ctx context.Context, ledger *Ledger, slowStart time.Duration) (*Server, error) {
	listener, err := sandbox.Listen(ctx)
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, ledger: ledger, exited: make(chan struct{}), idle: map[net.Conn]string{}}
	s.warmAt, s.cold = time.Now().Add(slowStart), rate.NewLimiter(coldRate, coldBurst)
	context.AfterFunc(ctx, s.stopListening)
	go s.accept(ctx)
	return s, nil
}

// Address returns where the server listens, and false once it no longer does.
func (s *Server) Address() (string, bool) {
	return s.listener.Addr().String(), !s.isQuitting()
}

// Quit is "nginx -s quit": the listener and idle connections close, and requests finish.
func (s *Server) Quit() {
	s.stopListening()
	s.mu.Lock()
	defer s.mu.Unlock()
	for conn, id := range s.idle {
		s.ledger.closed.Store(id, struct{}{})
		_ = conn.Close()
	}
}

// Drain ends each connection after its next response. New ones are still accepted.
func (s *Server) Drain() { s.draining.Store(true) }

// Connections counts those that are open.
func (s *Server) Connections() int { return int(s.open.Load()) }

// Exited is closed when the last connection has ended after Quit.
func (s *Server) Exited() <-chan struct{} { return s.exited }

func (s *Server) stopListening() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quitting = true
	_ = s.listener.Close()
}

func (s *Server) isQuitting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.quitting
}

func (s *Server) accept(ctx context.Context) {
	var connections sync.WaitGroup
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			break
		}
		connections.Go(func() { s.serve(ctx, conn) })
	}
	connections.Wait()
	close(s.exited)
}

func (s *Server) serve(ctx context.Context, conn net.Conn) {
	s.open.Add(1)
	defer s.open.Add(-1)
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	opened, reader := time.Now(), bufio.NewReader(conn)
	_ = conn.SetReadDeadline(opened.Add(headerTimeout))
	for {
		request, err := http.ReadRequest(reader)
		s.setBusy(conn)
		if err != nil {
			return
		}
		_ = conn.SetReadDeadline(time.Time{})
		if _, err := io.Copy(io.Discard, request.Body); err != nil {
			return
		}
		if time.Now().Before(s.warmAt) && !s.cold.Allow() {
			_, _ = io.WriteString(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
			return
		}
		last := request.Close || time.Since(opened) > keepAliveTime || s.isQuitting() || s.draining.Load()
		slowFor, _ := time.ParseDuration(request.URL.Query().Get("for"))
		if respond(ctx, conn, slowFor, last) != nil || last || !s.setIdle(conn, request.Header.Get(probe.ConnectionHeader)) {
			return
		}
	}
}

func (s *Server) setBusy(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.idle, conn)
}

// setIdle returns false if the server began to quit during the response, too late to announce the close.
func (s *Server) setIdle(conn net.Conn, id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.quitting {
		s.ledger.closed.Store(id, struct{}{})
		return false
	}
	s.idle[conn] = id
	return true
}

func respond(ctx context.Context, conn net.Conn, slowFor time.Duration, last bool) error {
	const piece = "ok\n"
	persistence, later := "keep-alive", 0
	if last {
		persistence = "close"
	}
	if slowFor > 0 {
		later = slowPieces
	}
	length := len(piece) * (later + 1)
	if _, err := fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: %s\r\nX-Served-By: %s\r\nContent-Length: %d\r\n\r\n%s", persistence, conn.LocalAddr(), length, piece); err != nil {
		return err
	}
	for range later {
		if err := sandbox.Sleep(ctx, slowFor/slowPieces); err != nil {
			return err
		}
		if _, err := io.WriteString(conn, piece); err != nil {
			return err
		}
	}
	return nil
}
