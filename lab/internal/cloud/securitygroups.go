package cloud

import (
	"maps"
	"slices"
)

// securityGroup filters only in one way: it shuts a balancer out once the last rule for it has been revoked.
// AWS tracks the connections that are open, and so lets them go on.
type securityGroup struct {
	id, name string
	tags     Tags
	rules    []rule
	revoked  []rule
}

type rule struct {
	permission
	description string
}

// permission lets in one range of addresses, or one security group.
type permission struct {
	protocol, fromPort, toPort string
	cidr, group                string
}

func (c *Cloud) addSecurityGroup(name string, tags Tags) *securityGroup {
	g := &securityGroup{id: "sg-0" + randomHex(16), name: name, tags: maps.Clone(tags)}
	c.securityGroups[g.id] = g
	return g
}

func (g *securityGroup) revoke(matches func(rule) bool) {
	for _, r := range g.rules {
		if matches(r) && !slices.Contains(g.revoked, r) {
			g.revoked = append(g.revoked, r)
		}
	}
	g.rules = slices.DeleteFunc(g.rules, matches)
}

// clientRule is how the cloud controller describes the rule for an NLB, which has no security group to name.
func (b *Balancer) clientRule() string { return "kubernetes.io/rule/nlb/client=" + b.name }

func (b *Balancer) admittedBy(r rule) bool {
	return r.description == b.clientRule() || slices.Contains(b.securityGroups, r.group)
}

func (b *Balancer) shutOutOf(g *securityGroup) bool {
	return g != nil && slices.ContainsFunc(g.revoked, b.admittedBy) && !slices.ContainsFunc(g.rules, b.admittedBy)
}

// AdmitOnlyTo gives the balancer a rule in the security groups of these instances, and revokes its rule in any other.
func (b *Balancer) AdmitOnlyTo(ids ...string) {
	c := b.cloud
	defer c.lock()()
	for _, g := range sortedByKey(c.securityGroups) {
		wanted := slices.ContainsFunc(ids, func(id string) bool { return c.running(id) && c.instances[id].securityGroup == g })
		switch has := slices.ContainsFunc(g.rules, b.admittedBy); {
		case wanted && !has:
			g.rules = append(g.rules, rule{permission{protocol: "-1", cidr: "0.0.0.0/0"}, b.clientRule()})
		case has && !wanted:
			g.revoke(b.admittedBy)
		}
	}
}

// SetSecurityGroup puts an instance in the security group of that name, which gets the tags if it is new.
func (c *Cloud) SetSecurityGroup(id, name string, tags Tags) {
	defer c.lock()()
	g, _ := first(sortedByKey(c.securityGroups), nil, func(g *securityGroup) bool { return g.name == name })
	if g == nil {
		g = c.addSecurityGroup(name, tags)
	}
	c.instances[id].securityGroup = g
}
