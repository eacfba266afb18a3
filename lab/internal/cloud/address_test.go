package cloud

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// groupWeb is a balancer whose port 80 forwards to one group.
func (w *world) groupWeb(spec GroupSpec) (*Balancer, TargetGroup) {
	spec.Name, spec.Port, spec.HealthCheck = "web", nodePort, httpCheck
	w.SetDeregistrationDelay(20 * time.Second)
	b, g := must(w.CreateBalancer(BalancerSpec{Name: "web", Application: spec.HTTP})), must(w.CreateTargetGroup(spec))
	ok(w.t, b.Forward(80, g))
	return b, g
}

func TestAnIPTargetIsReachedThroughTheInstanceThatHasItsAddress(t *testing.T) {
	for ip, targetType := range map[string]TargetType{"10.244.1.5": IPv4Targets, "2001:db8:0:1::5": IPv6Targets} {
		t.Run(ip, func(t *testing.T) {
			w := newWorld(t, Options{Zones: 2})
			b, g := w.groupWeb(GroupSpec{TargetType: targetType})
			s, address := w.launchIn(ZoneName(1)), netip.MustParseAddr(ip)
			ok(t, w.Assign(s.id, []netip.Prefix{netip.PrefixFrom(address, address.BitLen())}, func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
				return s.dial(ctx, int32(to.Port()))
			}))
			equal(t, "ValidationError", w.addTargets(b, targets(s.id)))
			equal(t, "ValidationError", w.addTargets(b, targets("192.0.2.1")))
			equal(t, targetGone, w.targetHealth(b, targets(ip)))
			equal(t, "", w.addTargets(b, targets(ip)))
			w.pass(time.Second)
			c := w.connectTo(b, s)

			listed := must(w.v2.DescribeTargetHealth(t.Context(), &elbv2.DescribeTargetHealthInput{TargetGroupArn: new(g.ARN())})).TargetHealthDescriptions[0].Target
			equal(t, ZoneName(1), *listed.AvailabilityZone)
			equal(t, "", w.removeTargets(b, []types.TargetDescription{*listed}))
			equal(t, targetDraining, w.targetHealth(b, targets(ip)))
			equal(t, 4, b.Entrances()[0].Writes())

			ok(t, w.Terminate(s.id))
			equal(t, "RST", c.next())
		})
	}
}

func TestATargetGetsNoFailOpenTrafficWhileItIsBeingRegistered(t *testing.T) {
	for name, uses := range map[string]bool{"by default": false, "unless switched": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{Unverified: Unverified{FailOpenUsesRegistering: uses}})
			b, s := w.networkWeb(NetworkSpec{}), w.launch()
			ok(t, b.Register(s.id))
			equal(t, uses, w.connect(b).server != "")
		})
	}
}

func TestAttributesChangeAllOrNothing(t *testing.T) {
	w := newWorld(t, Options{})
	_, g := w.groupWeb(GroupSpec{})
	modify := func(pairs ...string) string {
		input := &elbv2.ModifyTargetGroupAttributesInput{TargetGroupArn: new(g.ARN())}
		for n := 0; n < len(pairs); n += 2 {
			input.Attributes = append(input.Attributes, types.TargetGroupAttribute{Key: &pairs[n], Value: &pairs[n+1]})
		}
		return code(w.v2.ModifyTargetGroupAttributes(t.Context(), input))
	}
	delay := func() string { return g.Attributes()[delayAttribute] }
	equal(t, "ValidationError", modify(delayAttribute, "7", "proxy_protocol_v2.enabled", "true"))
	equal(t, "20", delay())
	equal(t, "", modify(delayAttribute, "7"))
	equal(t, "7", delay())
}

func TestSwitchesAreSetByName(t *testing.T) {
	var u Unverified
	ok(t, u.Set("PartialBatches,ClassicZoneLeavesDNS"))
	equal(t, Unverified{PartialBatches: true, ClassicZoneLeavesDNS: true}, u)
	if u.Set("ClassicMemory") == nil {
		t.Error("a duration was taken for a switch")
	}
}
