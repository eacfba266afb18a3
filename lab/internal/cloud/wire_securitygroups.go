package cloud

import (
	"slices"
)

func (c *Cloud) securityGroupWithID(id string) (*securityGroup, *apiError) {
	if g := c.securityGroups[id]; g != nil {
		return g, nil
	}
	return nil, refuse("InvalidGroup.NotFound", "The security group '%s' does not exist", id)
}

// sources lists the security groups that its rules let in.
func (g *securityGroup) sources() []string {
	var ids []string
	for _, r := range g.rules {
		if r.group != "" {
			ids = append(ids, r.group)
		}
	}
	return ids
}

func (g *securityGroup) indexOf(p permission) int {
	return slices.IndexFunc(g.rules, func(r rule) bool { return r.permission == p })
}

func (c *Cloud) describeSecurityGroups(q query) (result, *apiError) {
	var all []resource
	for _, g := range sortedByKey(c.securityGroups) {
		all = append(all, resource{
			id: g.id, tags: g.tags, filters: map[string][]string{"group-id": {g.id}, "group-name": {g.name}, "vpc-id": {VPC}, "ip-permission.group-id": g.sources()},
			element: item(text("groupId", g.id), text("groupName", g.name), text("vpcId", VPC), g.tags.tagSet(), listOf("ipPermissions", g.rules, rule.element)),
		})
	}
	return c.list(q, listing{"GroupId", "securityGroupInfo", "InvalidGroup.NotFound"}, all...)
}

func (r rule) element() element {
	fields := []element{text("ipProtocol", r.protocol)}
	if r.fromPort != "" {
		fields = append(fields, text("fromPort", r.fromPort), text("toPort", r.toPort))
	}
	list, source := "ipRanges", []element{text("cidrIp", r.cidr)}
	if r.group != "" {
		list, source = "groups", []element{text("groupId", r.group), text("userId", accountID)}
	}
	if r.description != "" {
		source = append(source, text("description", r.description))
	}
	return item(append(fields, node(list, item(source...)))...)
}

func (c *Cloud) createSecurityGroup(q query) (result, *apiError) {
	name, tags := q.Get("GroupName"), Tags{}
	if slices.ContainsFunc(sortedByKey(c.securityGroups), func(g *securityGroup) bool { return g.name == name }) {
		return nil, refuse("InvalidGroup.Duplicate", "The security group '%s' already exists for VPC '%s'", name, VPC)
	}
	for _, tag := range q.entries("TagSpecification.1.Tag", ".Key") {
		tags[q.Get(tag+".Key")] = q.Get(tag + ".Value")
	}
	return result{text("groupId", c.addSecurityGroup(name, tags).id)}, nil
}

func (c *Cloud) deleteSecurityGroup(q query) (result, *apiError) {
	g, err := c.securityGroupWithID(q.Get("GroupId"))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(c.balancers(), func(b *Balancer) bool { return slices.Contains(b.securityGroups, g.id) }) ||
		slices.ContainsFunc(sortedByKey(c.instances), func(i *instance) bool { return i.securityGroup == g && !i.terminated }) ||
		slices.ContainsFunc(sortedByKey(c.groups), func(scaling *Group) bool { return scaling.securityGroup == g }) ||
		slices.ContainsFunc(sortedByKey(c.securityGroups), func(other *securityGroup) bool { return other != g && slices.Contains(other.sources(), g.id) }) {
		return nil, refuse("DependencyViolation", "resource %s has a dependent object", g.id)
	}
	delete(c.securityGroups, g.id)
	return result{text("return", true)}, nil
}

func (q query) rules() []rule {
	var rules []rule
	for _, key := range q.entries("IpPermissions", ".IpProtocol") {
		for _, source := range append(q.entries(key+".IpRanges", ".CidrIp"), q.entries(key+".Groups", ".GroupId")...) {
			rules = append(rules, rule{description: q.Get(source + ".Description"), permission: permission{
				protocol: q.Get(key + ".IpProtocol"), fromPort: q.Get(key + ".FromPort"), toPort: q.Get(key + ".ToPort"),
				cidr: q.Get(source + ".CidrIp"), group: q.Get(source + ".GroupId"),
			}})
		}
	}
	return rules
}

func (c *Cloud) authorizeIngress(q query) (result, *apiError) {
	g, err := c.securityGroupWithID(q.Get("GroupId"))
	if err != nil {
		return nil, err
	}
	rules := q.rules()
	if slices.ContainsFunc(rules, func(r rule) bool { return g.indexOf(r.permission) >= 0 }) {
		return nil, refuse("InvalidPermission.Duplicate", "The specified rule already exists")
	}
	g.rules = append(g.rules, rules...)
	return result{text("return", true)}, nil
}

func (c *Cloud) revokeIngress(q query) (result, *apiError) {
	g, err := c.securityGroupWithID(q.Get("GroupId"))
	if err != nil {
		return nil, err
	}
	rules := q.rules()
	if slices.ContainsFunc(rules, func(r rule) bool { return g.indexOf(r.permission) < 0 }) {
		return nil, refuse("InvalidPermission.NotFound", "The specified rule does not exist in this security group.")
	}
	g.revoke(func(held rule) bool {
		return slices.ContainsFunc(rules, func(r rule) bool { return r.permission == held.permission })
	})
	return result{text("return", true)}, nil
}
