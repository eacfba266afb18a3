package cloud

import (
	"net/http"
	"testing"
	"time"
)

// launchEmpty is a node with no pod, under the policy Local.
func (w *world) launchEmpty() *server {
	s := w.launch()
	s.status.Store(http.StatusServiceUnavailable)
	s.refuses.Store(true)
	return s
}

// lost counts the connections that fail, by whether they went to a new target.
func (w *world) lost(b *Balancer) (toNew, others int) {
	for range tries {
		c := w.connect(b)
		// Without a socket, the reset came before the dial had returned.
		switch {
		case c.server != "" || c.TCPConn == nil:
		case b.Entrances()[0].LossOf(c.LocalAddr().String()).NewTarget:
			toNew++
		default:
			others++
		}
		c.hangUp()
	}
	return toNew, others
}

func TestAnNLBSendsToAnInstanceUntilItsFirstChecksFail(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.networkWeb(NetworkSpec{})
	serving, empty := w.fill(b, 1)[0], w.launch()
	empty.status.Store(http.StatusServiceUnavailable)
	ok(t, b.Register(empty.id))
	w.reaches(b, serving)
	w.pass(time.Second)
	equal(t, Initial, b.Members()[1].State)
	w.reaches(b, serving, empty)
	w.pass(6 * time.Second)
	equal(t, Unhealthy, b.Members()[1].State)
	w.reaches(b, serving, empty)
	w.pass(time.Second)
	w.reaches(b, serving)
}

func TestOnlyANewNodeOrBalancerHasANewTarget(t *testing.T) {
	for name, test := range map[string]struct{ launchedLater, inUse, wasMember, isNew bool }{
		"a node that joins":               {launchedLater: true, inUse: true, isNew: true},
		"a balancer that is created":      {isNew: true},
		"a node that has been a member":   {launchedLater: true, inUse: true, wasMember: true},
		"an older node that was kept out": {inUse: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{})
			empty := w.launchEmpty()
			b := w.networkWeb(NetworkSpec{})
			serving := w.fill(b, 1)[0]
			w.pass(time.Second)
			if test.launchedLater {
				empty = w.launchEmpty()
			}
			if test.inUse {
				w.reaches(b, serving)
			}
			if test.wasMember {
				ok(t, b.Register(empty.id))
				b.Deregister(empty.id)
				w.pass(20 * time.Second)
			}
			ok(t, b.Register(empty.id))
			w.pass(time.Second)
			toNew, others := w.lost(b)
			equal(t, test.isNew, toNew > 0)
			equal(t, test.isNew, others == 0)
		})
	}
}
