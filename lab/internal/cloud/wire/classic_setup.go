package wire

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

var (
	newClassicCheck = model.HealthCheck{Interval: 30 * time.Second, Timeout: 5 * time.Second, HealthyThreshold: 10, UnhealthyThreshold: 2}
	checkTarget     = regexp.MustCompile(`^(?i:TCP:(\d+)|HTTP:(\d+)(/\S*))$`)

	errClassicProtocol = invalid("The stand-in forwards only TCP and HTTP")
)

func classicListeners(q query) ([]model.Listener, *apiError) {
	var listeners []model.Listener
	for n, protocol := range q.list("Listeners", ".Protocol") {
		http := strings.EqualFold(protocol, "HTTP")
		if !strings.EqualFold(protocol, protocolName(http)) {
			return nil, errClassicProtocol
		}
		key := memberKey("Listeners", n+1)
		ports, err := lookUp([]string{q.Get(key + ".LoadBalancerPort"), q.Get(key + ".InstancePort")}, parsePort)
		if err != nil {
			return nil, err
		}
		listeners = append(listeners, model.Listener{Port: ports[0], InstancePort: ports[1], HTTP: http})
	}
	return listeners, nil
}

func (s *Server) subnets() (ids []string) {
	for _, zone := range s.cloud.Zones() {
		ids = append(ids, model.SubnetOf(zone))
	}
	return ids
}

func (s *Server) checkSubnets(ids []string) *apiError {
	if !slices.Equal(slices.Sorted(slices.Values(ids)), s.subnets()) {
		return refuse("SubnetNotFound", "One or more subnets were not found, or the stand-in was not given every zone's")
	}
	return nil
}

func (s *Server) createClassicBalancer(q query) (result, *apiError) {
	name, securityGroups := q.Get("LoadBalancerName"), q.list("SecurityGroups", "")
	listeners, refusal := classicListeners(q)
	if refusal != nil {
		return nil, refusal
	}
	if refusal := s.checkSubnets(q.list("Subnets", "")); refusal != nil {
		return nil, refusal
	}
	if _, refusal := lookUp(securityGroups, s.securityGroupWithID); refusal != nil {
		return nil, refuse("InvalidSecurityGroup", "%s", refusal.Message)
	}
	if _, missing := s.classicNamed(name); missing == nil {
		return nil, refuse("DuplicateLoadBalancerName", "Load Balancer named %s already exists", name)
	}
	b, err := s.cloud.CreateClassic(model.ClassicSpec{Name: name, Tags: q.tags("Tags"), Listeners: listeners, HealthCheck: newClassicCheck, SecurityGroups: securityGroups})
	if err != nil {
		return nil, invalid("%v", err)
	}
	return result{text("DNSName", b.DNSName())}, nil
}

// deleteClassicBalancer succeeds for a balancer that is not there.
func (s *Server) deleteClassicBalancer(q query) (result, *apiError) {
	if b, missing := s.classicNamed(q.Get("LoadBalancerName")); missing == nil {
		b.Delete()
	}
	return nil, nil
}

func (s *Server) modifyClassicAttributes(q query) (result, *apiError) {
	const (
		draining  = "LoadBalancerAttributes.ConnectionDraining."
		crossZone = "LoadBalancerAttributes.CrossZoneLoadBalancing.Enabled"
	)
	b, refusal := s.classicNamed(q.Get("LoadBalancerName"))
	if refusal != nil {
		return nil, refusal
	}
	p := b.Pools[0]
	timeout := q.duration(draining+"Timeout", p.DrainingTime)
	if timeout < time.Second || timeout > time.Hour {
		return nil, invalid("The draining timeout must be from 1 to 3600")
	}
	if q.Has(draining + "Enabled") {
		if err := b.SetDraining(q.Get(draining+"Enabled") == "true", timeout); err != nil {
			return nil, invalid("%v", err)
		}
	}
	if q.Has(crossZone) {
		b.SetCrossZone(q.Get(crossZone) == "true")
	}
	b.SetIdleTimeout(q.duration("LoadBalancerAttributes.ConnectionSettings.IdleTimeout", b.IdleTimeout))
	return s.describeClassicAttributes(q)
}

func (s *Server) configureHealthCheck(q query) (result, *apiError) {
	b, refusal := s.classicNamed(q.Get("LoadBalancerName"))
	if refusal != nil {
		return nil, refusal
	}
	target := checkTarget.FindStringSubmatch(q.Get("HealthCheck.Target"))
	if target == nil {
		return nil, invalid("The stand-in checks only TCP:PORT and HTTP:PORT/PATH")
	}
	port, refusal := parsePort(target[1] + target[2])
	if refusal != nil {
		return nil, refusal
	}
	check := model.HealthCheck{
		Port: port, Path: target[3], Interval: q.duration("HealthCheck.Interval", 0), Timeout: q.duration("HealthCheck.Timeout", 0),
		HealthyThreshold: q.number("HealthCheck.HealthyThreshold", 0), UnhealthyThreshold: q.number("HealthCheck.UnhealthyThreshold", 0),
	}
	if err := b.Pools[0].SetExactHealthCheck(check); err != nil {
		return nil, invalid("%v", err)
	}
	return nil, nil
}

func (s *Server) createClassicListeners(q query) (result, *apiError) {
	b, refusal := s.classicNamed(q.Get("LoadBalancerName"))
	if refusal != nil {
		return nil, refusal
	}
	listeners, refusal := classicListeners(q)
	for _, l := range listeners {
		if slices.Contains(b.Listeners, l) {
			continue
		}
		if listenerOn(b, l.Port) >= 0 {
			return nil, errDuplicateListener
		}
		b.Listeners = append(b.Listeners, l)
		if failure := storeListeners(b); failure != nil {
			return nil, failure
		}
	}
	return nil, refusal
}

func storeListeners(b model.BalancerInfo) *apiError {
	if err := b.SetListeners(b.Listeners, model.NetworkSpec{}); err != nil {
		return refuse("InternalFailure", "%v", err)
	}
	return nil
}

func (s *Server) deleteClassicListeners(q query) (result, *apiError) {
	b, refusal := s.classicNamed(q.Get("LoadBalancerName"))
	if refusal != nil {
		return nil, refusal
	}
	ports, refusal := lookUp(q.list("LoadBalancerPorts", ""), parsePort)
	b.Listeners = slices.DeleteFunc(b.Listeners, func(l model.Listener) bool { return slices.Contains(ports, l.Port) })
	return nil, cmp.Or(refusal, storeListeners(b))
}
