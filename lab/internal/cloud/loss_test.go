package cloud

import (
	"testing"
	"time"
)

func TestAConnectionOutlastsDrainingOnlyIfThatRanItsFullTime(t *testing.T) {
	network := func(w *world) *Balancer { return w.networkWeb(NetworkSpec{}) }
	for name, test := range map[string]struct {
		balancer  func(*world) *Balancer
		drains    time.Duration
		returns   bool
		outlasted bool
	}{
		"a Classic balancer cuts it at the timeout": {func(w *world) *Balancer { return w.classicWeb(true) }, 30 * time.Second, false, true},
		"a Classic balancer does not drain":         {func(w *world) *Balancer { return w.classicWeb(false) }, 30 * time.Second, false, false},
		"the instance ends after the delay":         {network, 20 * time.Second, false, true},
		"the instance ends before":                  {network, 19 * time.Second, false, false},
		"the instance is a member again":            {network, 20 * time.Second, true, false},
		"the delay is 0": {func(w *world) *Balancer {
			b := network(w)
			equal(w.t, "", w.modify(b, delayAttribute, "0"))
			return b
		}, 20 * time.Second, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{})
			b := test.balancer(w)
			s := w.fill(b, 1)[0]
			c := w.connect(b)
			b.Deregister(s.id)
			w.pass(test.drains)
			if test.returns {
				ok(t, b.Register(s.id))
			}
			ok(t, w.Terminate(s.id))
			equal(t, "RST", c.next())
			equal(t, Loss{OutlastedDraining: test.outlasted}, b.Entrances()[0].LossOf(c.LocalAddr().String()))
		})
	}
}
