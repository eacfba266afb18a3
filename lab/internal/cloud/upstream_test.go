package cloud

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
)

// site counts the connections of its traffic port, and closes the one that asks for /close without an answer.
type site struct {
	id           string
	opened, open atomic.Int32
}

func (w *world) launchCounting() *site {
	s := &site{}
	traffic := httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/close" {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(rw, "site")
	}))
	traffic.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.opened.Add(1)
			s.open.Add(1)
		case http.StateClosed:
			s.open.Add(-1)
		default:
		}
	}
	traffic.Start()
	health := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	w.t.Cleanup(traffic.Close)
	w.t.Cleanup(health.Close)
	s.id = w.Launch(func(ctx context.Context, port int32) (net.Conn, error) {
		if port == healthPort {
			return dial(ctx, health.Listener.Addr().String())
		}
		return dial(ctx, traffic.Listener.Addr().String())
	}, nil)
	return s
}

// served asks on a new connection, and waits until the balancer is done with the request.
func (w *world) served(b *Balancer) {
	equal(w.t, "200 site", w.browse(b).ask("/").answer())
	w.await("the end of the request", func() bool { return b.Members()[0].Connections == 0 })
}

func TestAnALBKeepsItsConnectionsUntilDrainingEnds(t *testing.T) {
	w := newWorld(t, Options{})
	b, g := w.groupWeb(GroupSpec{HTTP: true})
	ok(t, g.SetHealthCheck(httpCheck))
	s := w.launchCounting()
	ok(t, b.Register(s.id))
	b.WarmUp(t.Context())
	for range 5 {
		w.served(b)
	}
	equal(t, 1, s.opened.Load())

	// A target that closes one as it is used costs the request.
	c := w.browse(b).ask("/close")
	equal(t, "502 ", c.answer())
	equal(t, true, b.Entrances()[0].LossOf(c.LocalAddr().String()).ClosedAfter != nil)
	equal(t, "502 ", c.ask("/close").answer())
	equal(t, Loss{}, b.Entrances()[0].LossOf(c.LocalAddr().String()))

	w.served(b)
	b.Deregister(s.id)
	w.pass(19 * time.Second)
	w.await("one idle connection", func() bool { return s.open.Load() == 1 })
	w.pass(time.Second)
	w.await("its end", func() bool { return s.open.Load() == 0 })
}

func TestAClassicHTTPListenerOpensConnectionsAhead(t *testing.T) {
	w := newWorld(t, Options{})
	b := must(w.CreateClassic(ClassicSpec{Name: "web", Listeners: []Listener{{Port: 80, InstancePort: nodePort, HTTP: true}}, HealthCheck: httpCheck}))
	equal(t, "HTTP", *must(w.elb.DescribeLoadBalancers(t.Context(), &elb.DescribeLoadBalancersInput{})).LoadBalancerDescriptions[0].ListenerDescriptions[0].Listener.Protocol)
	equal(t, "503 ", w.browse(b).ask("/").answer())
	s := w.launchCounting()
	ok(t, b.Register(s.id))
	w.pass(6 * time.Second)
	w.await("the connections", func() bool { return s.opened.Load() == openedAhead })
	for range 5 {
		w.served(b)
	}
	equal(t, openedAhead, s.opened.Load())
}
