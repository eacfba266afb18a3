package cloud

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// launchSite starts an instance that answers with its name, and never answers /hang.
func (w *world) launchSite(name string) (id string, site *httptest.Server) {
	site = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
		}
		_, _ = io.WriteString(rw, name)
	}))
	w.t.Cleanup(site.Close)
	return w.Launch(func(ctx context.Context, _ int32) (net.Conn, error) { return dial(ctx, site.Listener.Addr().String()) }, nil), site
}

func (w *world) browse(b *Balancer) *client {
	conn := must(dial(w.t.Context(), b.Addr(80)))
	w.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return &client{TCPConn: conn.(*net.TCPConn), lines: bufio.NewReader(conn)}
}

func (c *client) ask(path string) *client {
	_, _ = fmt.Fprintf(c, "GET %s HTTP/1.1\r\nHost: web\r\n\r\n", path)
	return c
}

func (c *client) answer() string {
	response, err := http.ReadResponse(c.lines, nil)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
}

func TestAnALBRoutesEachRequestOfAConnection(t *testing.T) {
	w := newWorld(t, Options{ApplicationLag: 5 * time.Second})
	b, _ := w.groupWeb(GroupSpec{HTTP: true})
	c := w.browse(b)
	two := func() map[string]bool { return map[string]bool{c.ask("/").answer(): true, c.ask("/").answer(): true} }
	equal(t, map[string]bool{"503 ": true}, two())

	leaving, site := w.launchSite("leaving")
	staying, _ := w.launchSite("staying")
	ok(t, b.Register(leaving, staying))
	b.WarmUp(t.Context())
	equal(t, map[string]bool{"200 leaving": true, "200 staying": true}, two())

	b.Deregister(leaving)
	site.Close()
	w.pass(2 * time.Second)
	equal(t, map[string]bool{"502 ": true, "200 staying": true}, two())
	w.pass(3 * time.Second)
	equal(t, map[string]bool{"200 staying": true}, two())
}

func TestAnALBFailsWhatIsUnfinishedWhenTheDelayEnds(t *testing.T) {
	w := newWorld(t, Options{})
	b, _ := w.groupWeb(GroupSpec{HTTP: true})
	id, _ := w.launchSite("site")
	ok(t, b.Register(id))
	b.WarmUp(t.Context())
	c := w.browse(b).ask("/hang")
	w.await("the request", func() bool { return b.Members()[0].Connections == 1 })
	b.Deregister(id)
	w.pass(19 * time.Second)
	equal(t, 1, b.Members()[0].Connections)
	w.pass(time.Second)
	equal(t, "502 ", c.answer())
}
