package cloud

import (
	"net/http"
	"testing"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

func between(t *testing.T, least, most, got int) {
	t.Helper()
	if got < least || got > most {
		t.Fatalf("got %d, want from %d to %d", got, least, most)
	}
}

func TestEachBalancerNodeHasItsOwnLag(t *testing.T) {
	w := newWorld(t, Options{ClassicLag: 10 * time.Second, Tail: Tail{Lag: 20 * time.Second, Share: 0.1}})
	b := w.classicWeb(true)
	s := w.fill(b, 1)[0]
	b.Deregister(s.id)
	// Each range is 6 standard deviations to either side.
	for _, step := range []struct {
		later       time.Duration
		least, most int
	}{{5, 600, 600}, {1, 352, 488}, {2, 168, 312}, {2, 16, 104}, {9, 16, 104}, {1, 0, 0}} {
		w.pass(step.later * time.Second)
		between(t, step.least, step.most, w.spread(b, 600)[s.id])
	}
}

func TestAnNLBHashesEachFlowOrEachClient(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.networkWeb(NetworkSpec{})
	s := w.fill(b, 2)
	between(t, 58, 142, w.spread(b, tries)[s[0].id])

	equal(t, "", w.modify(b, stickyAttribute, "true", "stickiness.type", "source_ip"))
	chosen := w.connect(b).server
	equal(t, map[string]int{chosen: tries}, w.spread(b, tries))
	b.Deregister(chosen)
	w.pass(2 * time.Second)
	equal(t, map[string]int{b.Registered()[0]: tries}, w.spread(b, tries))
}

func TestAnNLBGoesByTheMajorityOfItsCheckers(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.networkWeb(NetworkSpec{})
	s := w.fill(b, 1)[0]
	equal(t, networkCheckers, s.checks.Load())
	s.failsOfThree.Store(1)
	w.pass(20 * time.Second)
	equal(t, Healthy, b.Members()[0].State)
	s.failsOfThree.Store(2)
	w.pass(10 * time.Second)
	equal(t, Unhealthy, b.Members()[0].State)
}

func TestAThresholdFailsOpenWhileSomeTargetsAreHealthy(t *testing.T) {
	for part, value := range map[string]string{"count": "2", "percentage": "50"} {
		t.Run(part, func(t *testing.T) {
			w := newWorld(t, Options{GroupAttributes: map[string]string{routingThreshold + part: value}})
			b := w.networkWeb(NetworkSpec{})
			equal(t, value, w.attribute(b, routingThreshold+part))
			s := w.fill(b, 3)
			s[0].status.Store(http.StatusServiceUnavailable)
			w.pass(12 * time.Second)
			w.reaches(b, s[1], s[2])
			b.Deregister(s[1].id)
			s[2].status.Store(http.StatusServiceUnavailable)
			s = append(s, w.launch())
			ok(t, b.Register(s[3].id))
			w.pass(20 * time.Second)
			w.reaches(b, s[0], s[2], s[3])
		})
	}
}

func TestAThresholdTakesAZoneOutOfDNS(t *testing.T) {
	w := newWorld(t, Options{Zones: 2, DNSTTL: None})
	b := w.networkWeb(NetworkSpec{})
	s := w.fillZones(b, 0, 0, 1)
	w.reaches(b, s...)
	equal(t, "", w.modify(b, dnsThreshold+"count", "2"))
	w.reaches(b, s[0], s[1])
	equal(t, "ValidationError", w.modify(b, routingThreshold+"count", "off"))
}

func TestAZonalShiftLeavesTargetsHealthyAndWithoutNewFlows(t *testing.T) {
	for state, crossZone := range map[string]bool{"zonal_shift_active": true, "zonal_shift_delegated_to_dns": false} {
		t.Run(state, func(t *testing.T) {
			w := newWorld(t, Options{Zones: 2, DNSTTL: 2 * time.Second})
			b := w.networkWeb(NetworkSpec{})
			b.SetCrossZone(crossZone)
			s := w.fillZones(b, 0, 1)
			c := w.connectTo(b, s[1])
			w.ShiftAway(ZoneName(1))
			w.reaches(b, s...)
			w.pass(2 * time.Second)
			w.reaches(b, s[0])
			equal(t, "hello", c.say("hello"))
			var got []string
			for _, d := range must(w.v2.DescribeTargetHealth(t.Context(), &elbv2.DescribeTargetHealthInput{TargetGroupArn: &b.TargetGroupARNs()[0]})).TargetHealthDescriptions {
				got = append(got, string(d.TargetHealth.State), string(d.AdministrativeOverride.State))
			}
			equal(t, []string{"healthy", "no_override", "healthy", state}, got)
			w.ShiftAway("")
			w.reaches(b, s...)
		})
	}
}
