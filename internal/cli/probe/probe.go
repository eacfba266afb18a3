// Package probe sends HTTP requests at a steady rate and counts those that are
// dropped. It never retries, so it sees every failure that a client could.
package probe

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// ConnectionHeader carries an id that is the same for every request on one connection.
const ConnectionHeader = "X-Probe-Connection"

const (
	defaultRate    = 60
	defaultTimeout = 5 * time.Second

	// Of every mixLength requests one is slow, and half reuse a connection.
	mixLength      = 12
	keepAliveSlots = 8
)

// Config says where and how to send.
type Config struct {
	// Address is the server's HOST:PORT. TLS is nil for plain HTTP.
	Address string
	TLS     *tls.Config
	// Path defaults to "/". Header is sent with every request, and may have a Host.
	Path   string
	Header http.Header
	// BackendHeader, if set, is the response header that names who answered.
	BackendHeader string
	// SlowPath, if set, is a path whose response takes a while.
	SlowPath string
	// NoKeepAlive gives every request a connection of its own.
	NoKeepAlive bool
	// Rate is in requests a second. The default is 60.
	Rate int
	// Timeout bounds one whole request. The default is 5 s.
	Timeout time.Duration
	// ClosedByProxy, if set, says whether the proxy itself closed the connection
	// with this id. Without it, an orderly close is put down to the proxy and a
	// reset to the balancer, which is all that a client can tell.
	ClosedByProxy func(connection string) bool
	// OnResult, if set, is told of each request that has ended. Calls may overlap.
	OnResult func(Result)
}

// Result is how one request ended. With no Failure, it was not dropped.
type Result struct {
	Began   time.Time
	Took    time.Duration
	Failure Failure
	Err     error
	Backend string
	// From is the address of this end of the connection, if there was one.
	From string
	// Reused is set for a request on an earlier one's connection, and Slow for one to the slow path.
	Reused, Slow bool

	reuseClosed, reusable bool
}

// Failure is the way in which a request was dropped.
type Failure string

// The failures.
const (
	NoConnection Failure = "noConnection"
	NoResponse   Failure = "noResponse"
	TimedOut     Failure = "timedOut"
	ServerError  Failure = "serverError"
	CutResponse  Failure = "cutResponse"
	CutIdle      Failure = "cutIdleConnection"
)

// Counts covers the requests that have ended.
type Counts struct {
	Sent    int `json:"sent"`
	Dropped int `json:"dropped"`
	// ReuseClosed counts requests that met a kept-alive connection which the
	// proxy had closed. HTTP allows that at any time, so they are not dropped.
	ReuseClosed int `json:"reuseClosed"`
	// DroppedBy breaks Dropped down.
	DroppedBy map[Failure]int `json:"droppedBy,omitempty"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Sent += other.Sent
	c.Dropped += other.Dropped
	c.ReuseClosed += other.ReuseClosed
	for failure, n := range other.DroppedBy {
		if c.DroppedBy == nil {
			c.DroppedBy = map[Failure]int{}
		}
		c.DroppedBy[failure] += n
	}
}

// Probe is one stream of requests to one address.
type Probe struct {
	config Config
	id     string
	idle   [keepAliveSlots]chan *connection

	mu     sync.Mutex
	counts Counts
}

// New returns a probe that has sent nothing yet.
func New(config Config) *Probe {
	config.Rate = cmp.Or(config.Rate, defaultRate)
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	config.Path = cmp.Or(config.Path, "/")
	p := &Probe{config: config, id: rand.Text()[:8]}
	for i := range p.idle {
		p.idle[i] = make(chan *connection, 1)
	}
	return p
}

// Counts returns the counts so far.
func (p *Probe) Counts() Counts {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := p.counts
	counts.DroppedBy = maps.Clone(counts.DroppedBy)
	return counts
}

// Run sends until ctx ends, then waits for the requests under way.
//
// Requests start by the clock, whatever became of earlier ones. A sender that
// waited for answers would fall silent just when the target does.
func (p *Probe) Run(ctx context.Context) {
	var requests sync.WaitGroup
	start, interval := time.Now(), time.Second/time.Duration(p.config.Rate)
	for n := 0; ctx.Err() == nil; n++ {
		// Stopping must not turn the last requests into drops.
		requests.Go(func() { p.send(context.WithoutCancel(ctx), n) })
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(start.Add(time.Duration(n+1) * interval))):
		}
	}
	requests.Wait()
	for _, slot := range p.idle {
		if conn := take(slot); conn != nil {
			conn.close()
		}
	}
}

// Try sends one request, which is not counted.
func (p *Probe) Try(ctx context.Context) error { return p.request(ctx, p.id, p.config.Path, nil).Err }

func (p *Probe) send(ctx context.Context, n int) {
	path, slow := p.config.Path, n%mixLength == 0 && p.config.SlowPath != ""
	if slow {
		path = p.config.SlowPath
	}
	// A nil slot neither gives nor keeps a connection.
	var slot chan *connection
	if n%2 == 1 && !p.config.NoKeepAlive {
		slot = p.idle[n/2%keepAliveSlots]
	}
	began := time.Now()
	result := p.request(ctx, p.id+"-"+strconv.Itoa(n), path, slot)
	result.Began, result.Took, result.Slow = began, time.Since(began), slow
	p.record(result)
}

func (p *Probe) request(ctx context.Context, id, path string, slot chan *connection) Result {
	deadline := time.Now().Add(p.config.Timeout)
	conn := take(slot)
	reused := conn != nil
	if !reused {
		var err error
		if conn, err = dial(ctx, &p.config, id, deadline); err != nil {
			return failed(NoConnection, err)
		}
	}
	result := conn.get(path, slot != nil, deadline)
	if result.Failure == CutIdle && p.closedByProxy(conn, result.Err) {
		result = Result{reuseClosed: true}
	}
	if !result.reusable || !keep(slot, conn) {
		conn.close()
	}
	result.Reused, result.From = reused, conn.socket.LocalAddr().String()
	return result
}

func (p *Probe) closedByProxy(conn *connection, err error) bool {
	if p.config.ClosedByProxy != nil {
		return p.config.ClosedByProxy(conn.id)
	}
	return orderlyClose(err)
}

// Counts has the one request.
func (r Result) Counts() Counts {
	one := Counts{Sent: 1}
	if r.reuseClosed {
		one.ReuseClosed = 1
	}
	if r.Failure != "" {
		one.Dropped, one.DroppedBy = 1, map[Failure]int{r.Failure: 1}
	}
	return one
}

func (p *Probe) record(result Result) {
	if p.config.OnResult != nil {
		p.config.OnResult(result)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts.Add(result.Counts())
}

func take(slot chan *connection) *connection {
	select {
	case conn := <-slot:
		return conn
	default:
		return nil
	}
}

func keep(slot chan *connection, conn *connection) bool {
	select {
	case slot <- conn:
		return true
	default:
		return false
	}
}
