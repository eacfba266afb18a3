package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

var errDuplicateListener = refuse("DuplicateListener", "A listener already exists on this port for this load balancer")

func listenerARN(b model.BalancerInfo, port int32) string {
	return fmt.Sprintf("%s/%016x", strings.Replace(b.ARN, ":loadbalancer/", ":listener/", 1), port)
}

// listenerOn returns an index of Listeners, or -1.
func listenerOn(b model.BalancerInfo, port int32) int {
	return slices.IndexFunc(b.Listeners, func(l model.Listener) bool { return l.Port == port })
}

func (s *Server) listenerWithARN(arn string) (model.BalancerInfo, int32, *apiError) {
	for _, b := range s.cloud.DescribeNetwork() {
		for _, l := range b.Listeners {
			if listenerARN(b, l.Port) == arn {
				return b, l.Port, nil
			}
		}
	}
	return model.BalancerInfo{}, 0, refuse("ListenerNotFound", "One or more listeners not found")
}

func listenerDescription(b model.BalancerInfo, l model.Listener) element {
	return member(
		text("ListenerArn", listenerARN(b, l.Port)), text("LoadBalancerArn", b.ARN), text("Port", l.Port), text("Protocol", protocolName(b.Application)),
		node("DefaultActions", forwardAction(b, l.Port)),
	)
}

func forwardAction(b model.BalancerInfo, port int32) element {
	group := text("TargetGroupArn", b.Pools[listenerOn(b, port)].ARN())
	return member(text("Type", "forward"), group, node("ForwardConfig", node("TargetGroups", member(group))))
}

// describeRules has the default rule, which is the only one here.
func (s *Server) describeRules(q query) (result, *apiError) {
	b, port, err := s.listenerWithARN(q.Get("ListenerArn"))
	if err != nil {
		return nil, err
	}
	arn := strings.Replace(listenerARN(b, port), ":listener/", ":listener-rule/", 1) + "/0000000000000000"
	return result{node("Rules", member(
		text("RuleArn", arn), text("Priority", "default"), text("IsDefault", true), node("Conditions"), node("Actions", forwardAction(b, port)),
	))}, nil
}

func (s *Server) describeListeners(q query) (result, *apiError) {
	b, err := s.networkWithARN(q.Get("LoadBalancerArn"))
	if err != nil {
		return nil, err
	}
	listeners, next, err := page(s, q, v2Paging, b.Listeners)
	return append(next, listOf("Listeners", listeners, func(l model.Listener) element { return listenerDescription(b, l) })), err
}

func (s *Server) describeListenerAttributes(q query) (result, *apiError) {
	b, _, err := s.listenerWithARN(q.Get("ListenerArn"))
	if err != nil || b.Application {
		return result{node("Attributes")}, err
	}
	return result{node("Attributes", attribute("tcp.idle_timeout.seconds", "350"))}, nil
}

func (s *Server) createListener(q query) (result, *apiError) {
	b, err := s.networkWithARN(q.Get("LoadBalancerArn"))
	if err != nil {
		return nil, err
	}
	port, err := parsePort(q.Get("Port"))
	if err != nil {
		return nil, err
	}
	if listenerOn(b, port) >= 0 {
		return nil, errDuplicateListener
	}
	b.TagListener(port, q.tags("Tags"))
	return s.forwardTo(q, b, port)
}

func (s *Server) modifyListener(q query) (result, *apiError) {
	b, port, err := s.listenerWithARN(q.Get("ListenerArn"))
	if err != nil {
		return nil, err
	}
	if q.number("Port", int(port)) != int(port) {
		return nil, invalid("The stand-in cannot move a listener to another port")
	}
	return s.forwardTo(q, b, port)
}

// forwardTo points a port at the target group in the call's default action.
func (s *Server) forwardTo(q query, b model.BalancerInfo, port int32) (result, *apiError) {
	if q.Has("Protocol") && q.Get("Protocol") != protocolName(b.Application) {
		return nil, errProtocol
	}
	action := memberKey("DefaultActions", 1)
	weighted := q.list(action+".ForwardConfig.TargetGroups", ".TargetGroupArn")
	if len(weighted) > 1 {
		return nil, invalid("The stand-in forwards a listener to one target group only")
	}
	g, refusal := s.targetGroupWithARN(cmp.Or(append(weighted, q.Get(action+".TargetGroupArn"))...))
	if refusal != nil {
		return nil, refusal
	}
	if g.HTTP != b.Application {
		return nil, refuse("IncompatibleProtocols", "The listener and the target group have incompatible protocols")
	}
	if n := listenerOn(b, port); n < 0 || b.Pools[n].TargetGroup != g.TargetGroup {
		if g.BalancerARN != "" {
			return nil, refuse("TargetGroupAssociationLimit", "The stand-in gives a target group to one listener only")
		}
		if err := b.Forward(port, g.TargetGroup); err != nil {
			return nil, refuse("InternalFailure", "%v", err)
		}
	}
	return result{node("Listeners", listenerDescription(b.Describe(), model.Listener{Port: port}))}, nil
}

func (s *Server) deleteListener(q query) (result, *apiError) {
	b, port, err := s.listenerWithARN(q.Get("ListenerArn"))
	if err == nil {
		b.Detach(port)
	}
	return nil, err
}
