package cloud

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

const (
	targetDraining = "draining Target.DeregistrationInProgress"
	targetGone     = "unused Target.NotRegistered"
	targetInitial  = "initial Elb.RegistrationInProgress"
)

func (w *world) networkWeb(spec NetworkSpec) *Balancer {
	spec.Name, spec.Listeners, spec.HealthCheck, spec.DeregistrationDelay = "web", web, httpCheck, 20*time.Second
	return must(w.CreateNetwork(spec))
}

func targets(ids ...string) []types.TargetDescription {
	var list []types.TargetDescription
	for _, id := range ids {
		list = append(list, types.TargetDescription{Id: &id})
	}
	return list
}

func (w *world) targetHealth(b *Balancer, target []types.TargetDescription) string {
	reply, err := w.v2.DescribeTargetHealth(w.t.Context(), &elbv2.DescribeTargetHealthInput{TargetGroupArn: &b.TargetGroupARNs()[0], Targets: target})
	if err != nil {
		return code(reply, err)
	}
	health := reply.TargetHealthDescriptions[0].TargetHealth
	return strings.TrimSpace(string(health.State) + " " + string(health.Reason))
}

func (w *world) addTargets(b *Balancer, batch []types.TargetDescription) string {
	return code(w.v2.RegisterTargets(w.t.Context(), &elbv2.RegisterTargetsInput{TargetGroupArn: &b.TargetGroupARNs()[0], Targets: batch}))
}

func (w *world) removeTargets(b *Balancer, batch []types.TargetDescription) string {
	return code(w.v2.DeregisterTargets(w.t.Context(), &elbv2.DeregisterTargetsInput{TargetGroupArn: &b.TargetGroupARNs()[0], Targets: batch}))
}

func TestNetworkDrainingIsATimer(t *testing.T) {
	for name, terminates := range map[string]bool{"then flows are cut": true, "then flows go on": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{})
			b := w.networkWeb(NetworkSpec{ConnectionTermination: terminates})
			s := w.fill(b, 3)
			c := w.connectTo(b, s[0])
			equal(t, "", w.removeTargets(b, targets(s[0].id, s[1].id)))
			w.pass(time.Second)
			w.reaches(b, s...)
			w.pass(time.Second)
			w.reaches(b, s[2])
			w.pass(17 * time.Second)
			equal(t, targetDraining, w.targetHealth(b, targets(s[1].id)))
			equal(t, "hello", c.say("hello"))
			w.pass(time.Second)
			equal(t, targetGone, w.targetHealth(b, targets(s[0].id)))
			if terminates {
				equal(t, "RST", c.next())
			} else {
				equal(t, "hello", c.say("hello"))
			}
		})
	}
}

func TestNetworkLagCanOutlastDraining(t *testing.T) {
	w := newWorld(t, Options{NetworkLag: time.Minute})
	b := w.networkWeb(NetworkSpec{})
	s := w.fill(b, 2)
	b.Deregister(s[0].id)
	w.pass(59 * time.Second)
	equal(t, targetGone, w.targetHealth(b, targets(s[0].id)))
	w.reaches(b, s...)
	w.pass(time.Second)
	w.reaches(b, s[1])
}

func TestNetworkFlowsToAFailingTarget(t *testing.T) {
	for name, test := range map[string]struct {
		servers                 int
		spec                    NetworkSpec
		unverified              Unverified
		deregistered, wantReset bool
	}{
		"are reset":                  {servers: 2, wantReset: true},
		"end with an interval of 0":  {servers: 2, spec: NetworkSpec{KeepUnhealthyConnections: true}, wantReset: true},
		"are kept on failing open":   {servers: 1},
		"are reset while it drains":  {servers: 2, deregistered: true, wantReset: true},
		"are spared while it drains": {servers: 2, deregistered: true, unverified: Unverified{FailedChecksSpareDraining: true}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{Unverified: test.unverified})
			b := w.networkWeb(test.spec)
			s := w.fill(b, test.servers)
			c, health := w.connectTo(b, s[0]), "unhealthy Target.FailedHealthChecks"
			if test.deregistered {
				b.Deregister(s[0].id)
				health = targetDraining
			}
			s[0].status.Store(http.StatusServiceUnavailable)
			w.pass(10 * time.Second)
			equal(t, health, w.targetHealth(b, targets(s[0].id)))
			if test.wantReset {
				equal(t, "RST", c.next())
			} else {
				equal(t, "hello", c.say("hello"))
			}
		})
	}
}

func TestNetworkFailsOpenOnlyWithNoHealthyTarget(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.networkWeb(NetworkSpec{})
	s := w.fill(b, 2)
	s[0].status.Store(http.StatusServiceUnavailable)
	w.pass(10 * time.Second)
	w.reaches(b, s...) // the lag
	w.pass(2 * time.Second)
	w.reaches(b, s[1])
	s[1].status.Store(http.StatusServiceUnavailable)
	w.pass(12 * time.Second)
	w.reaches(b, s...)
	b.Deregister(s[0].id)
	w.pass(2 * time.Second)
	w.reaches(b, s...)
	w.pass(18 * time.Second)
	w.reaches(b, s[1])
}

func TestNetworkRepeatedWritesUnderEachReading(t *testing.T) {
	kind := Unverified{RepeatedRegistrationIsIgnored: true, RepeatedDeregistrationIsIgnored: true, ReregistrationSkipsInitial: true}
	for name, test := range map[string]struct {
		unverified               Unverified
		registered, deregistered string
	}{
		"harsh": {Unverified{}, targetInitial, targetDraining},
		"kind":  {kind, "healthy", targetGone},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{Unverified: test.unverified})
			b := w.networkWeb(NetworkSpec{})
			s := w.fill(b, 3)
			present, back, twice := targets(s[0].id), targets(s[1].id), targets(s[2].id)
			b.Deregister(s[1].id, s[2].id)
			equal(t, "", w.addTargets(b, targets(s[0].id, s[1].id)))
			equal(t, test.registered, w.targetHealth(b, present))
			equal(t, test.registered, w.targetHealth(b, back))
			w.pass(time.Second)
			equal(t, "healthy", w.targetHealth(b, back))
			equal(t, "", w.removeTargets(b, twice))
			w.pass(19 * time.Second)
			equal(t, test.deregistered, w.targetHealth(b, twice))
		})
	}
}

func TestNetworkWrongPortChangesNothingAndLooksDrained(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.networkWeb(NetworkSpec{})
	s := w.fill(b, 1)[0]
	wrong := []types.TargetDescription{{Id: &s.id, Port: aws.Int32(81)}}
	equal(t, "", w.removeTargets(b, wrong))
	equal(t, targetGone, w.targetHealth(b, wrong))
	equal(t, "healthy", w.targetHealth(b, targets(s.id)))
}

func TestNetworkBatchWithAVanishedInstance(t *testing.T) {
	for name, test := range map[string]struct {
		unverified   Unverified
		code, health string
	}{
		"fails as a whole": {Unverified{}, "InvalidTarget", "healthy"},
		"fails in part":    {Unverified{PartialBatches: true}, "InvalidTarget", targetDraining},
		"succeeds":         {Unverified{VanishedTargetsAreValid: true}, "", targetDraining},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{Unverified: test.unverified})
			b := w.networkWeb(NetworkSpec{})
			s := w.fill(b, 1)[0]
			equal(t, test.code, w.removeTargets(b, targets(s.id, vanished)))
			equal(t, test.health, w.targetHealth(b, targets(s.id)))
		})
	}
}

func TestNetworkKeepsATerminatedTargetAndItsTraffic(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.networkWeb(NetworkSpec{})
	s := w.fill(b, 2)
	c := w.connectTo(b, s[0])
	ok(t, w.Terminate(s[0].id))
	equal(t, "RST", c.next())
	equal(t, "unused Target.InvalidState", w.targetHealth(b, targets(s[0].id)))
	equal(t, "InvalidTarget", w.addTargets(b, targets(s[0].id)))
	equal(t, 2, w.failedOfFour(b))
	w.pass(12 * time.Second)
	equal(t, 0, w.failedOfFour(b))
}
