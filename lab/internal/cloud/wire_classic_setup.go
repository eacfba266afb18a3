package cloud

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	newClassicCheck = HealthCheck{Interval: 30 * time.Second, Timeout: 5 * time.Second, HealthyThreshold: 10, UnhealthyThreshold: 2}
	checkTarget     = regexp.MustCompile(`^(?i:TCP:(\d+)|HTTP:(\d+)(/\S*))$`)

	errClassicProtocol = invalid("The stand-in forwards only TCP and HTTP")
)

func classicListeners(q query) ([]Listener, *apiError) {
	var listeners []Listener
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
		listeners = append(listeners, Listener{Port: ports[0], InstancePort: ports[1], HTTP: http})
	}
	return listeners, nil
}

func (c *Cloud) checkSubnets(ids []string) *apiError {
	if !slices.Equal(slices.Sorted(slices.Values(ids)), c.subnets()) {
		return refuse("SubnetNotFound", "One or more subnets were not found, or the stand-in was not given every zone's")
	}
	return nil
}

func (c *Cloud) createClassicBalancer(q query) (result, *apiError) {
	name, securityGroups := q.Get("LoadBalancerName"), q.list("SecurityGroups", "")
	listeners, refusal := classicListeners(q)
	if refusal != nil {
		return nil, refusal
	}
	if refusal := c.checkSubnets(q.list("Subnets", "")); refusal != nil {
		return nil, refusal
	}
	if _, refusal := lookUp(securityGroups, c.securityGroupWithID); refusal != nil {
		return nil, refuse("InvalidSecurityGroup", "%s", refusal.Message)
	}
	if c.classic[name] != nil {
		return nil, refuse("DuplicateLoadBalancerName", "Load Balancer named %s already exists", name)
	}
	b, err := c.createClassic(ClassicSpec{Name: name, Tags: q.tags("Tags"), Listeners: listeners, HealthCheck: newClassicCheck})
	if err != nil {
		return nil, invalid("%v", err)
	}
	b.securityGroups = securityGroups
	return result{text("DNSName", b.dnsName)}, nil
}

// deleteClassicBalancer succeeds for a balancer that is not there.
func (c *Cloud) deleteClassicBalancer(q query) (result, *apiError) {
	if b := c.classic[q.Get("LoadBalancerName")]; b != nil {
		b.remove()
	}
	return nil, nil
}

func (c *Cloud) modifyClassicAttributes(q query) (result, *apiError) {
	const (
		draining  = "LoadBalancerAttributes.ConnectionDraining."
		crossZone = "LoadBalancerAttributes.CrossZoneLoadBalancing.Enabled"
	)
	b, refusal := c.classicNamed(q.Get("LoadBalancerName"))
	if refusal != nil {
		return nil, refusal
	}
	p := b.pools[0]
	timeout := q.duration(draining+"Timeout", p.drainingTime)
	if err := checkSeconds("draining timeout", timeout, 1, 3600); err != nil {
		return nil, invalid("%v", err)
	}
	if q.Has(draining + "Enabled") {
		p.setDraining(q.Get(draining+"Enabled") == "true", timeout)
	}
	if q.Has(crossZone) {
		b.crossZone = q.Get(crossZone) == "true"
	}
	b.idleTimeout = q.duration("LoadBalancerAttributes.ConnectionSettings.IdleTimeout", b.idleTimeout)
	return c.describeClassicAttributes(q)
}

func (c *Cloud) configureHealthCheck(q query) (result, *apiError) {
	b, refusal := c.classicNamed(q.Get("LoadBalancerName"))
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
	check := HealthCheck{
		Port: port, Path: target[3], Interval: q.duration("HealthCheck.Interval", 0), Timeout: q.duration("HealthCheck.Timeout", 0),
		HealthyThreshold: q.number("HealthCheck.HealthyThreshold", 0), UnhealthyThreshold: q.number("HealthCheck.UnhealthyThreshold", 0),
	}
	if err := b.pools[0].validate(check); err != nil {
		return nil, invalid("%v", err)
	}
	b.pools[0].check = check
	return nil, nil
}

func (c *Cloud) createClassicListeners(q query) (result, *apiError) {
	b, refusal := c.classicNamed(q.Get("LoadBalancerName"))
	if refusal != nil {
		return nil, refusal
	}
	listeners, refusal := classicListeners(q)
	for _, l := range listeners {
		if slices.Contains(b.listeners, l) {
			continue
		}
		if b.listenerOn(l.Port) >= 0 {
			return nil, errDuplicateListener
		}
		if err := b.listen(l.Port); err != nil {
			return nil, refuse("InternalFailure", "%v", err)
		}
		b.listeners = append(b.listeners, l)
	}
	return nil, refusal
}

func (c *Cloud) deleteClassicListeners(q query) (result, *apiError) {
	b, refusal := c.classicNamed(q.Get("LoadBalancerName"))
	if refusal != nil {
		return nil, refusal
	}
	ports, refusal := lookUp(q.list("LoadBalancerPorts", ""), parsePort)
	b.listeners = slices.DeleteFunc(b.listeners, func(l Listener) bool { return slices.Contains(ports, l.Port) })
	return nil, refusal
}
