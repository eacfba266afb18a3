package probe

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const okResponse = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// handler answers a connection's nth request, and says whether to keep the connection.
type handler func(conn *net.TCPConn, nth int, request *http.Request) bool

func serve(t *testing.T, handle handler) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				reader := bufio.NewReader(conn)
				for nth := 0; ; nth++ {
					request, err := http.ReadRequest(reader)
					if err != nil || !handle(conn.(*net.TCPConn), nth, request) {
						return
					}
				}
			}()
		}
	}()
	return listener
}

func reply(text string, keep bool) handler {
	return func(conn *net.TCPConn, _ int, _ *http.Request) bool {
		_, _ = io.WriteString(conn, text)
		return keep
	}
}

func onReuse(second handler) handler {
	return func(conn *net.TCPConn, nth int, request *http.Request) bool {
		if nth == 0 {
			return reply(okResponse, true)(conn, nth, request)
		}
		return second(conn, nth, request)
	}
}

func reset(conn *net.TCPConn, _ int, _ *http.Request) bool {
	_ = conn.SetLinger(0)
	return false
}

func dropped(failure Failure, n int) Counts {
	return Counts{Sent: 2, Dropped: n, DroppedBy: map[Failure]int{failure: n}}
}

func TestTwoRequestsOnOneConnection(t *testing.T) {
	tests := map[string]struct {
		handle handler
		config Config
		want   Counts
	}{
		"answers are not dropped": {handle: reply(okResponse, true), want: Counts{Sent: 2}},
		"a 404 is an answer":      {handle: reply("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", true), want: Counts{Sent: 2}},
		"a connection announced as closing is not reused": {
			handle: reply("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", false), want: Counts{Sent: 2},
		},
		"a 5xx is dropped":                       {handle: reply("HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n", true), want: dropped(ServerError, 2)},
		"a cut response is dropped":              {handle: reply(okResponse[:len(okResponse)-1], false), want: dropped(CutResponse, 2)},
		"a new connection closed is dropped":     {handle: reply("", false), want: dropped(NoResponse, 2)},
		"silence is dropped":                     {handle: reply("", true), config: Config{Timeout: 50 * time.Millisecond}, want: dropped(TimedOut, 2)},
		"a reused connection closed is apart":    {handle: onReuse(reply("", false)), want: Counts{Sent: 2, ReuseClosed: 1}},
		"a reused connection reset is dropped":   {handle: onReuse(reset), want: dropped(CutIdle, 1)},
		"a close after a first byte is dropped":  {handle: onReuse(reply("H", false)), want: dropped(CutResponse, 1)},
		"a close known not to be the proxy's":    {handle: onReuse(reply("", false)), config: Config{ClosedByProxy: func(string) bool { return false }}, want: dropped(CutIdle, 1)},
		"a reset known to be the proxy's is not": {handle: onReuse(reset), config: Config{ClosedByProxy: func(string) bool { return true }}, want: Counts{Sent: 2, ReuseClosed: 1}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			test.config.Address = serve(t, test.handle).Addr().String()
			p := New(test.config)
			p.send(t.Context(), 1)
			p.send(t.Context(), 1+2*keepAliveSlots)
			if diff := cmp.Diff(test.want, p.Counts()); diff != "" {
				t.Errorf("counts (-want +got):\n%s", diff)
			}
		})
	}
}

func TestARefusedConnectionIsDropped(t *testing.T) {
	// The local end of a connection holds a port on which nobody can be listening.
	holder, err := new(net.Dialer).DialContext(t.Context(), "tcp", serve(t, reset).Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = holder.Close() }()

	p := New(Config{Address: holder.LocalAddr().String()})
	p.send(t.Context(), 0)
	p.send(t.Context(), 1)
	if diff := cmp.Diff(dropped(NoConnection, 2), p.Counts()); diff != "" {
		t.Errorf("counts (-want +got):\n%s", diff)
	}
}

func TestRunKeepsSendingWithoutAnswersAndWaitsForThemAtTheEnd(t *testing.T) {
	const unanswered = 3 * mixLength
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var arrived, slow atomic.Int64
	listener := serve(t, func(conn *net.TCPConn, nth int, request *http.Request) bool {
		if request.URL.Path == "/slow" {
			slow.Add(1)
		}
		if arrived.Add(1) == unanswered {
			stop()
		}
		<-ctx.Done()
		return reply(okResponse, true)(conn, nth, request)
	})

	p := New(Config{Address: listener.Addr().String(), SlowPath: "/slow", Rate: 200, Timeout: time.Minute})
	p.Run(ctx)
	if got := p.Counts(); got.Sent < unanswered || got.Sent != int(arrived.Load()) || got.Dropped != 0 || slow.Load() < 3 {
		t.Errorf("got %+v, with %d arrived and %d slow; want every one of at least %d answered, and 3 slow", got, arrived.Load(), slow.Load(), unanswered)
	}
}
