package cloud

import (
	"errors"
	"os"
	"testing"
	"time"
)

// failedOfFour is the share of connections that fail, to the nearest half.
func (w *world) failedOfFour(b *Balancer) int {
	failed := w.spread(b, tries)[""]
	if failed == 0 {
		return 0
	}
	return max(1, (2*failed+tries/2)/tries*2)
}

func TestForwarderPassesOnHowAConnectionEnds(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.classicWeb(true)
	w.fill(b, 1)
	equal(t, "FIN", w.connect(b).say("close"))
	equal(t, "RST", w.connect(b).say("reset"))

	halfClosed := w.connect(b)
	ok(t, halfClosed.CloseWrite())
	equal(t, "goodbye", halfClosed.next())
	equal(t, "FIN", halfClosed.next())
}

func TestForwarderNeverTriesASecondTarget(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.classicWeb(true)
	w.fill(b, 2)[0].refuses.Store(true)
	equal(t, 2, w.failedOfFour(b))
}

func TestTCPCheckUsesTheTrafficPort(t *testing.T) {
	w := newWorld(t, Options{})
	b := must(w.CreateNetwork(NetworkSpec{Name: "web", Listeners: web}))
	s := w.fill(b, 1)[0]
	equal(t, Healthy, b.Members()[0].State)
	s.refuses.Store(true)
	w.pass(10 * time.Second)
	equal(t, Unhealthy, b.Members()[0].State)
}

func TestBlackHoleAnswersNothing(t *testing.T) {
	w := newWorld(t, Options{BlackHole: true})
	b := w.classicWeb(true)
	ok(t, w.Terminate(w.fill(b, 1)[0].id))
	conn := must(dial(t.Context(), b.Addr(80)))
	defer func() { _ = conn.Close() }()
	ok(t, conn.SetDeadline(time.Now().Add(100*time.Millisecond)))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the read ended with %v, want a timeout", err)
	}
}

func TestCloseResetsConnectionsAndDeliversTheLastEvents(t *testing.T) {
	var events []string
	w := newWorld(t, Options{OnEvent: func(sentence string) { events = append(events, sentence) }})
	b := w.classicWeb(true)
	s := w.fill(b, 1)[0]
	c := w.connect(b)
	b.Deregister(s.id)
	w.Close()
	equal(t, "RST", c.next())
	equal(t, []string{s.id + " registered with web", s.id + " deregistered from web"}, events)
}
