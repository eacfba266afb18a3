package cloud

import (
	"errors"
	"os"
	"testing"
	"time"
)

func TestARevokedRuleStopsNewConnectionsOnly(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.networkWeb(NetworkSpec{})
	s := w.fill(b, 1)[0]
	sibling, stranger := w.launch(), w.launch()
	w.SetSecurityGroup(s.id, "ingress", nil)
	w.SetSecurityGroup(sibling.id, "ingress", nil)
	w.SetSecurityGroup(stranger.id, "workers", nil)
	b.AdmitOnlyTo(s.id, sibling.id, stranger.id)
	b.AdmitOnlyTo(sibling.id)
	open := w.connectTo(b, s)

	b.AdmitOnlyTo(stranger.id)
	equal(t, "hello", open.say("hello"))
	late := w.browse(b)
	ok(t, late.SetDeadline(time.Now().Add(100*time.Millisecond)))
	if _, err := late.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the read ended with %v, want a timeout", err)
	}

	b.AdmitOnlyTo(s.id)
	w.reaches(b, s)
}
