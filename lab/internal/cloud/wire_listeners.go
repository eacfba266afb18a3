package cloud

import (
	"cmp"
	"fmt"
	"strings"
)

var errDuplicateListener = refuse("DuplicateListener", "A listener already exists on this port for this load balancer")

func (b *Balancer) listenerARN(port int32) string {
	return fmt.Sprintf("%s/%016x", strings.Replace(b.arn, ":loadbalancer/", ":listener/", 1), port)
}

func (c *Cloud) listenerWithARN(arn string) (*Balancer, int32, *apiError) {
	for _, b := range c.network {
		for _, l := range b.listeners {
			if b.listenerARN(l.Port) == arn {
				return b, l.Port, nil
			}
		}
	}
	return nil, 0, refuse("ListenerNotFound", "One or more listeners not found")
}

func (b *Balancer) listenerDescription(l Listener) element {
	return member(
		text("ListenerArn", b.listenerARN(l.Port)), text("LoadBalancerArn", b.arn), text("Port", l.Port), text("Protocol", protocolName(b.application)),
		node("DefaultActions", b.forwardAction(l.Port)),
	)
}

func (b *Balancer) forwardAction(port int32) element {
	group := text("TargetGroupArn", b.poolOn(port).arn)
	return member(text("Type", "forward"), group, node("ForwardConfig", node("TargetGroups", member(group))))
}

// describeRules has the default rule, which is the only one here.
func (c *Cloud) describeRules(q query) (result, *apiError) {
	b, port, err := c.listenerWithARN(q.Get("ListenerArn"))
	if err != nil {
		return nil, err
	}
	arn := strings.Replace(b.listenerARN(port), ":listener/", ":listener-rule/", 1) + "/0000000000000000"
	return result{node("Rules", member(
		text("RuleArn", arn), text("Priority", "default"), text("IsDefault", true), node("Conditions"), node("Actions", b.forwardAction(port)),
	))}, nil
}

func (c *Cloud) describeListeners(q query) (result, *apiError) {
	b, err := c.networkWithARN(q.Get("LoadBalancerArn"))
	if err != nil {
		return nil, err
	}
	listeners, next, err := page(c, q, v2Paging, b.listeners)
	return append(next, listOf("Listeners", listeners, b.listenerDescription)), err
}

func (c *Cloud) describeListenerAttributes(q query) (result, *apiError) {
	b, _, err := c.listenerWithARN(q.Get("ListenerArn"))
	if err != nil || b.application {
		return result{node("Attributes")}, err
	}
	return result{node("Attributes", attribute("tcp.idle_timeout.seconds", "350"))}, nil
}

func (c *Cloud) createListener(q query) (result, *apiError) {
	b, err := c.networkWithARN(q.Get("LoadBalancerArn"))
	if err != nil {
		return nil, err
	}
	port, err := parsePort(q.Get("Port"))
	if err != nil {
		return nil, err
	}
	if b.listenerOn(port) >= 0 {
		return nil, errDuplicateListener
	}
	b.listenerTags[port] = q.tags("Tags")
	return c.forwardTo(q, b, port)
}

func (c *Cloud) modifyListener(q query) (result, *apiError) {
	b, port, err := c.listenerWithARN(q.Get("ListenerArn"))
	if err != nil {
		return nil, err
	}
	if q.number("Port", int(port)) != int(port) {
		return nil, invalid("The stand-in cannot move a listener to another port")
	}
	return c.forwardTo(q, b, port)
}

// forwardTo points a port at the target group in the call's default action.
func (c *Cloud) forwardTo(q query, b *Balancer, port int32) (result, *apiError) {
	if q.Has("Protocol") && q.Get("Protocol") != protocolName(b.application) {
		return nil, errProtocol
	}
	action := memberKey("DefaultActions", 1)
	weighted := q.list(action+".ForwardConfig.TargetGroups", ".TargetGroupArn")
	if len(weighted) > 1 {
		return nil, invalid("The stand-in forwards a listener to one target group only")
	}
	g, refusal := c.targetGroupWithARN(cmp.Or(append(weighted, q.Get(action+".TargetGroupArn"))...))
	if refusal != nil {
		return nil, refusal
	}
	if g.http != b.application {
		return nil, refuse("IncompatibleProtocols", "The listener and the target group have incompatible protocols")
	}
	if n := b.listenerOn(port); n < 0 || b.pools[n] != g.pool {
		if g.balancer != nil {
			return nil, refuse("TargetGroupAssociationLimit", "The stand-in gives a target group to one listener only")
		}
		if err := b.attach(port, g.pool); err != nil {
			return nil, refuse("InternalFailure", "%v", err)
		}
	}
	return result{node("Listeners", b.listenerDescription(Listener{Port: port}))}, nil
}

func (c *Cloud) deleteListener(q query) (result, *apiError) {
	b, port, err := c.listenerWithARN(q.Get("ListenerArn"))
	if err == nil {
		b.detach(port)
	}
	return nil, err
}
