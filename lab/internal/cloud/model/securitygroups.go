package model

import (
	"maps"
	"slices"
)

// securityGroup filters only in one way: it shuts a balancer out once the last rule for it has been revoked.
// AWS tracks the connections that are open, and so lets them go on.
type securityGroup struct {
	id, name string
	tags     Tags
	rules    []Rule
	revoked  []Rule
}

// Rule is one that lets traffic in.
type Rule struct {
	Permission
	Description string
}

// Permission lets in one range of addresses, or one security group.
type Permission struct {
	Protocol, FromPort, ToPort string
	CIDR, Group                string
}

func (c *Cloud) addSecurityGroup(name string, tags Tags) *securityGroup {
	g := &securityGroup{id: "sg-0" + randomHex(16), name: name, tags: maps.Clone(tags)}
	c.securityGroups[g.id] = g
	return g
}

func (g *securityGroup) revoke(matches func(Rule) bool) {
	for _, r := range g.rules {
		if matches(r) && !slices.Contains(g.revoked, r) {
			g.revoked = append(g.revoked, r)
		}
	}
	g.rules = slices.DeleteFunc(g.rules, matches)
}

// clientRule is how the cloud controller describes the rule for an NLB, which has no security group to name.
func (b *Balancer) clientRule() string { return "kubernetes.io/rule/nlb/client=" + b.name }

func (b *Balancer) admittedBy(r Rule) bool {
	return r.Description == b.clientRule() || slices.Contains(b.securityGroups, r.Group)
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
			g.rules = append(g.rules, Rule{Permission{Protocol: "-1", CIDR: "0.0.0.0/0"}, b.clientRule()})
		case has && !wanted:
			g.revoke(b.admittedBy)
		}
	}
}

// SetSecurityGroup puts an instance in the security group of that name, which gets the tags if it is new.
func (c *Cloud) SetSecurityGroup(id, name string, tags Tags) {
	defer c.lock()()
	g := firstOf(sortedByKey(c.securityGroups), func(g *securityGroup) bool { return g.name == name })
	if g == nil {
		g = c.addSecurityGroup(name, tags)
	}
	c.instances[id].securityGroup = g
}

// SecurityGroupInfo is a security group as it was at one moment.
type SecurityGroupInfo struct {
	ID, Name string
	Tags     Tags
	Rules    []Rule
}

// DescribeSecurityGroups lists them by id.
func (c *Cloud) DescribeSecurityGroups() []SecurityGroupInfo {
	defer c.lock()()
	return describe(sortedByKey(c.securityGroups), func(g *securityGroup) SecurityGroupInfo {
		return SecurityGroupInfo{ID: g.id, Name: g.name, Tags: g.tags, Rules: slices.Clone(g.rules)}
	})
}

// CreateSecurityGroup returns the id.
func (c *Cloud) CreateSecurityGroup(name string, tags Tags) string {
	defer c.lock()()
	return c.addSecurityGroup(name, tags).id
}

// DeleteSecurityGroup reports false for one that something still names. It must exist, as for the next two.
func (c *Cloud) DeleteSecurityGroup(id string) bool {
	defer c.lock()()
	g := c.securityGroups[id]
	names := func(other *securityGroup) bool {
		return other != g && slices.ContainsFunc(other.rules, func(r Rule) bool { return r.Group == id })
	}
	if slices.ContainsFunc(c.balancers(), func(b *Balancer) bool { return slices.Contains(b.securityGroups, id) }) ||
		slices.ContainsFunc(sortedByKey(c.instances), func(i *instance) bool { return i.securityGroup == g && !i.terminated }) ||
		slices.ContainsFunc(sortedByKey(c.groups), func(scaling *Group) bool { return scaling.securityGroup == g }) ||
		slices.ContainsFunc(sortedByKey(c.securityGroups), names) {
		return false
	}
	delete(c.securityGroups, id)
	return true
}

// Authorize adds rules to a security group.
func (c *Cloud) Authorize(id string, rules []Rule) {
	defer c.lock()()
	c.securityGroups[id].rules = append(c.securityGroups[id].rules, rules...)
}

// Revoke removes the rules with the same permissions, whatever their descriptions.
func (c *Cloud) Revoke(id string, rules []Rule) {
	defer c.lock()()
	c.securityGroups[id].revoke(func(held Rule) bool { return held.Among(rules) })
}

// Among reports whether any of the rules has the same permission.
func (r Rule) Among(rules []Rule) bool {
	return slices.ContainsFunc(rules, func(other Rule) bool { return other.Permission == r.Permission })
}
