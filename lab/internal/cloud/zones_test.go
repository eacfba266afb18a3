package cloud

import (
	"net/http"
	"testing"
	"time"
)

func (w *world) fillZones(b *Balancer, zones ...int) (servers []*server) {
	for _, zone := range zones {
		s := w.launchIn(ZoneName(zone))
		ok(w.t, b.Register(s.id))
		servers = append(servers, s)
	}
	b.WarmUp(w.t.Context())
	return servers
}

func TestAZoneFailsOpenByItselfUntilClientsForgetIt(t *testing.T) {
	w := newWorld(t, Options{Zones: 2, DNSTTL: 30 * time.Second})
	b := w.networkWeb(NetworkSpec{})
	s := w.fillZones(b, 0, 1)
	w.reaches(b, s...)
	c := w.connectTo(b, s[1])
	s[1].status.Store(http.StatusServiceUnavailable)
	w.pass(29 * time.Second)
	equal(t, Unhealthy, b.Members()[1].State)
	w.reaches(b, s...)
	equal(t, "hello", c.say("hello"))
	w.pass(time.Second)
	w.reaches(b, s[0])
}

func TestAZoneWithNoTargetFailsUnlessTheBalancerCrossesZones(t *testing.T) {
	for name, test := range map[string]struct {
		balancer bool
		group    string
		failed   int
	}{
		"off":                 {false, followsBalancer, 2},
		"on":                  {true, followsBalancer, 0},
		"the group turns on":  {false, "true", 0},
		"the group turns off": {true, "false", 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{Zones: 2})
			b, g := w.groupWeb(GroupSpec{})
			b.SetCrossZone(test.balancer)
			ok(t, g.SetAttributes(map[string]string{crossZoneAttribute: test.group}))
			s := w.fillZones(b, 0, 1)
			w.reaches(b, s...)
			b.Deregister(s[1].id)
			w.pass(20 * time.Second)
			equal(t, test.failed, w.failedOfFour(b))
		})
	}
}

func TestAClassicZoneWithNoHealthyInstanceFails(t *testing.T) {
	for name, test := range map[string]struct {
		leaves bool
		failed int
	}{"for good": {false, 2}, "unless it leaves DNS": {true, 0}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{Zones: 2, Unverified: Unverified{ClassicZoneLeavesDNS: test.leaves}})
			b := w.classicWeb(true)
			w.fillZones(b, 0)
			equal(t, test.failed, w.failedOfFour(b))
		})
	}
}
