package cloud

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

const (
	nodePort   = 30080
	healthPort = 10256
	vanished   = "i-00000000000000000"
	patience   = 30 * time.Second
	// tries miss a target that gets a ninth of the connections once in 10^10 times.
	tries = 200
)

// What the stand-in is held to.
const (
	crossZoneAttribute     = "load_balancing.cross_zone.enabled"
	followsBalancer        = "use_load_balancer_configuration"
	delayAttribute         = "deregistration_delay.timeout_seconds"
	cutsUnhealthyAttribute = "target_health_state.unhealthy.connection_termination.enabled"
	intervalAttribute      = "target_health_state.unhealthy.draining_interval_seconds"
	stickyAttribute        = "stickiness.enabled"
	dnsThreshold           = "target_group_health.dns_failover.minimum_healthy_targets."
	routingThreshold       = "target_group_health.unhealthy_state_routing.minimum_healthy_targets."

	proceedTime     = 2 * time.Second
	networkCheckers = 3
	openedAhead     = 2
)

var (
	web       = []Listener{{Port: 80, InstancePort: nodePort}}
	httpCheck = HealthCheck{Port: healthPort, Path: "/healthz"}
)

// Parallel tests cannot use t.Setenv.
func init() { _ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true") }

// world is a Cloud whose clock moves only when the test says so.
type world struct {
	*Cloud
	t       *testing.T
	elapsed atomic.Int64
	config  aws.Config
	elb     *elb.Client
	v2      *elbv2.Client
	scaling *autoscaling.Client
}

func newWorld(t *testing.T, options Options) *world {
	t.Helper()
	t.Parallel()
	w, start := &world{t: t}, time.Now()
	options.Clock = func() time.Time { return start.Add(time.Duration(w.elapsed.Load())) }
	w.Cloud = must(Start(options))
	t.Cleanup(w.Close)
	// A Config built here reads no environment, file or instance metadata.
	w.config = aws.Config{
		Region: Region, BaseEndpoint: aws.String(w.Endpoint()), RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(AccessKeyID, SecretAccessKey, ""),
	}
	w.elb, w.v2, w.scaling = elb.NewFromConfig(w.config), elbv2.NewFromConfig(w.config), autoscaling.NewFromConfig(w.config)
	return w
}

// pass moves the clock a second at a time, letting each health check finish.
func (w *world) pass(d time.Duration) {
	for ; d > 0; d -= time.Second {
		w.elapsed.Add(int64(min(d, time.Second)))
		w.await("the health checks", func() bool { return !w.Checking() })
	}
}

func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// server is an instance that greets each connection with its id, then echoes lines.
type server struct {
	id      string
	dial    DialFunc
	status  atomic.Int32 // of its health check
	refuses atomic.Bool  // traffic, but not checks
	// failsOfThree fails so many of every three checks.
	checks, failsOfThree atomic.Int32
}

func (w *world) launch() *server { return w.launchIn(Zone) }

func (w *world) launchIn(zone string) *server {
	s := &server{}
	s.status.Store(http.StatusOK)
	health := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path != httpCheck.Path || s.checks.Add(1)%3 < s.failsOfThree.Load() {
			http.NotFound(rw, r)
			return
		}
		rw.WriteHeader(int(s.status.Load()))
	}))
	w.t.Cleanup(health.Close)
	traffic := must(model.ListenOnLoopback(w.t.Context()))
	w.t.Cleanup(func() { _ = traffic.Close() })
	s.dial = func(ctx context.Context, port int32) (net.Conn, error) {
		switch {
		case port == healthPort:
			return dial(ctx, health.Listener.Addr().String())
		case port == nodePort && !s.refuses.Load():
			return dial(ctx, traffic.Addr().String())
		}
		return nil, syscall.ECONNREFUSED
	}
	s.id = w.LaunchIn(zone, s.dial, nil)
	go func() {
		for {
			conn, err := traffic.Accept()
			if err != nil {
				return
			}
			go s.serve(conn)
		}
	}()
	return s
}

func (s *server) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	_, _ = fmt.Fprintln(conn, s.id)
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		switch lines.Text() {
		case "close":
			return
		case "reset":
			reset(conn)
			return
		}
		_, _ = fmt.Fprintln(conn, lines.Text())
	}
	_, _ = fmt.Fprintln(conn, "goodbye")
}

// fill registers n healthy servers.
func (w *world) fill(b *Balancer, n int) []*server {
	servers := make([]*server, n)
	for i := range servers {
		servers[i] = w.launch()
		ok(w.t, b.Register(servers[i].id))
	}
	b.WarmUp(w.t.Context())
	return servers
}

// client is a connection through a balancer. server is empty if it failed.
type client struct {
	*net.TCPConn
	lines  *bufio.Reader
	server string
}

func (w *world) connect(b *Balancer) *client {
	conn, err := dial(w.t.Context(), b.Addr(80))
	if err != nil {
		return &client{}
	}
	w.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	c := &client{TCPConn: conn.(*net.TCPConn), lines: bufio.NewReader(conn)}
	if greeting, err := c.lines.ReadString('\n'); err == nil {
		c.server = strings.TrimSpace(greeting)
	}
	return c
}

func (w *world) connectTo(b *Balancer, s *server) *client {
	w.t.Helper()
	for range tries {
		c := w.connect(b)
		if c.server == s.id {
			return c
		}
		c.hangUp()
	}
	w.t.Fatalf("no connection reached %s", s.id)
	return nil
}

// reaches fails unless new connections arrive at exactly these servers.
func (w *world) reaches(b *Balancer, servers ...*server) {
	w.t.Helper()
	want, got := map[string]bool{}, map[string]bool{}
	for _, s := range servers {
		want[s.id] = true
	}
	for id := range w.spread(b, tries) {
		if id != "" {
			got[id] = true
		}
	}
	equal(w.t, want, got)
}

// spread counts new connections by the server that they reach, and those that fail under "".
func (w *world) spread(b *Balancer, connections int) map[string]int {
	counts := map[string]int{}
	for range connections {
		c := w.connect(b)
		counts[c.server]++
		c.hangUp()
	}
	return counts
}

func (c *client) hangUp() {
	if c.TCPConn != nil {
		reset(c.TCPConn)
	}
}

// next is what the client reads: a line, "FIN" or "RST".
func (c *client) next() string {
	line, err := c.lines.ReadString('\n')
	switch {
	case errors.Is(err, io.EOF):
		return "FIN"
	case errors.Is(err, syscall.ECONNRESET):
		return "RST"
	case err != nil:
		return err.Error()
	}
	return strings.TrimSpace(line)
}

func (c *client) say(line string) string {
	_, _ = fmt.Fprintln(c, line)
	return c.next()
}

func reset(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0)
	_ = conn.Close()
}

func dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// code is the error code of a call, or "" if it succeeded.
func code[T any](_ T, err error) string {
	if apiErr, found := errors.AsType[smithy.APIError](err); found {
		return apiErr.ErrorCode()
	}
	if err != nil {
		return err.Error()
	}
	return ""
}
