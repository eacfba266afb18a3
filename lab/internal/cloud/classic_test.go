package cloud

import (
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
)

const (
	inService       = "InService N/A N/A"
	classicDraining = "InService N/A Instance deregistration currently in progress."
	classicDrained  = "OutOfService Instance Instance is not currently registered with the LoadBalancer."
	classicFailing  = "OutOfService Instance Instance has failed at least the UnhealthyThreshold number of health checks consecutively."
)

func (w *world) classicWeb(draining bool) *Balancer {
	return must(w.CreateClassic(ClassicSpec{Name: "web", Listeners: web, HealthCheck: httpCheck, Draining: draining, DrainingTimeout: 30 * time.Second}))
}

func instances(ids ...string) []types.Instance {
	var list []types.Instance
	for _, id := range ids {
		list = append(list, types.Instance{InstanceId: &id})
	}
	return list
}

func (w *world) instanceHealth(id string) string {
	reply, err := w.elb.DescribeInstanceHealth(w.t.Context(), &elb.DescribeInstanceHealthInput{LoadBalancerName: aws.String("web"), Instances: instances(id)})
	if err != nil {
		return code(reply, err)
	}
	s := reply.InstanceStates[0]
	return *s.State + " " + *s.ReasonCode + " " + *s.Description
}

func (w *world) addInstances(ids ...string) string {
	return code(w.elb.RegisterInstancesWithLoadBalancer(w.t.Context(), &elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: aws.String("web"), Instances: instances(ids...)}))
}

func (w *world) removeInstances(ids ...string) string {
	return code(w.elb.DeregisterInstancesFromLoadBalancer(w.t.Context(), &elb.DeregisterInstancesFromLoadBalancerInput{LoadBalancerName: aws.String("web"), Instances: instances(ids...)}))
}

func TestClassicInstanceServesOnlyAfterItsChecksPass(t *testing.T) {
	w := newWorld(t, Options{})
	b, s := w.classicWeb(true), w.launch()
	equal(t, "InvalidInstance", w.instanceHealth(s.id))
	equal(t, "", w.addInstances(s.id))
	equal(t, "OutOfService ELB Instance registration is still in progress.", w.instanceHealth(s.id))
	w.pass(5 * time.Second)
	w.reaches(b)
	w.pass(time.Second)
	equal(t, inService, w.instanceHealth(s.id))
	w.reaches(b, s)
}

func TestClassicDrainingEndsWithItsLastConnection(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.classicWeb(true)
	s := w.fill(b, 2)
	c := w.connectTo(b, s[0])
	equal(t, "", w.removeInstances(s[0].id))
	w.reaches(b, s...)
	w.pass(time.Second)
	w.reaches(b, s[1])
	equal(t, classicDraining, w.instanceHealth(s[0].id))
	equal(t, "still here", c.say("still here"))

	ok(t, c.Close())
	w.await("the end of draining", func() bool { return len(b.Members()) == 1 })
	equal(t, classicDrained, w.instanceHealth(s[0].id))
	w.pass(2 * time.Second)
	equal(t, "InvalidInstance", w.instanceHealth(s[0].id))
}

func TestClassicDrainingCutsAtItsTimeout(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.classicWeb(true)
	s := w.fill(b, 1)[0]
	c := w.connect(b)
	b.Deregister(s.id)
	w.pass(29 * time.Second)
	equal(t, "hello", c.say("hello"))
	w.pass(time.Second)
	equal(t, "RST", c.next())
	equal(t, classicDrained, w.instanceHealth(s.id))
}

func TestClassicWithoutDrainingCutsAtOnceAndDuringItsLag(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.classicWeb(false)
	s := w.fill(b, 1)[0]
	early := w.connect(b)
	equal(t, "", w.removeInstances(s.id))
	equal(t, "RST", early.next())
	equal(t, classicDrained, w.instanceHealth(s.id))
	// It may be cut even before the greeting.
	if late := w.connect(b); late.server != "" {
		equal(t, "RST", late.next())
	}
}

func TestClassicUnhealthyInstanceGetsNothingNew(t *testing.T) {
	for name, draining := range map[string]bool{"draining keeps its connections": true, "no draining cuts them": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{})
			b := w.classicWeb(draining)
			s := w.fill(b, 1)[0]
			c := w.connect(b)
			s.status.Store(http.StatusNoContent) // only 200 passes
			w.pass(9 * time.Second)
			equal(t, inService, w.instanceHealth(s.id))
			w.pass(time.Second)
			equal(t, classicFailing, w.instanceHealth(s.id))
			w.reaches(b)
			if draining {
				equal(t, "hello", c.say("hello"))
			} else {
				equal(t, "RST", c.next())
			}
		})
	}
}

func TestClassicBatchFailsAsAWhole(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.classicWeb(true)
	member, stranger := w.fill(b, 1)[0], w.launch()
	equal(t, "InvalidInstance", w.removeInstances(member.id, stranger.id))
	equal(t, "InvalidInstance", w.addInstances(stranger.id, vanished))
	equal(t, []string{member.id}, b.Registered())
}

func TestClassicDrainingInstanceUnderEachReading(t *testing.T) {
	for name, test := range map[string]struct {
		unverified Unverified
		listed     int
		state      State
	}{
		"harsh": {Unverified{}, 0, Draining},
		"kind":  {Unverified{ClassicListsDraining: true, ClassicRegistersDraining: true}, 1, Initial},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{Unverified: test.unverified})
			b := w.classicWeb(true)
			s := w.fill(b, 1)[0]
			b.Deregister(s.id)
			equal(t, test.listed, len(must(w.elb.DescribeLoadBalancers(t.Context(), nil)).LoadBalancerDescriptions[0].Instances))
			equal(t, "", w.addInstances(s.id))
			equal(t, []Member{{ID: s.id, State: test.state}}, b.Members())
		})
	}
}

func TestClassicReportsATimeoutWithDrainingOff(t *testing.T) {
	w := newWorld(t, Options{})
	b := must(w.CreateClassic(ClassicSpec{Name: "web", Listeners: web}))
	input := &elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: aws.String("web")}
	draining := must(w.elb.DescribeLoadBalancerAttributes(t.Context(), input)).LoadBalancerAttributes.ConnectionDraining
	equal(t, false, draining.Enabled)
	equal(t, 300, *draining.Timeout)
	b.Delete()
	equal(t, "LoadBalancerNotFound", code(w.elb.DescribeLoadBalancerAttributes(t.Context(), input)))
}
