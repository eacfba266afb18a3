package wire

import (
	"slices"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

func (s *Server) securityGroupWithID(id string) (model.SecurityGroupInfo, *apiError) {
	missing := refuse("InvalidGroup.NotFound", "The security group '%s' does not exist", id)
	return first(s.cloud.DescribeSecurityGroups(), missing, func(g model.SecurityGroupInfo) bool { return g.ID == id })
}

// sources lists the security groups that the rules let in.
func sources(rules []model.Rule) (ids []string) {
	for _, r := range rules {
		if r.Group != "" {
			ids = append(ids, r.Group)
		}
	}
	return ids
}

func (s *Server) describeSecurityGroups(q query) (result, *apiError) {
	var all []resource
	for _, g := range s.cloud.DescribeSecurityGroups() {
		all = append(all, resource{
			id: g.ID, tags: g.Tags, filters: map[string][]string{"group-id": {g.ID}, "group-name": {g.Name}, "vpc-id": {model.VPC}, "ip-permission.group-id": sources(g.Rules)},
			element: item(text("groupId", g.ID), text("groupName", g.Name), text("vpcId", model.VPC), tagSet(g.Tags), listOf("ipPermissions", g.Rules, ruleElement)),
		})
	}
	return s.list(q, listing{"GroupId", "securityGroupInfo", "InvalidGroup.NotFound"}, all...)
}

func ruleElement(r model.Rule) element {
	fields := []element{text("ipProtocol", r.Protocol)}
	if r.FromPort != "" {
		fields = append(fields, text("fromPort", r.FromPort), text("toPort", r.ToPort))
	}
	list, source := "ipRanges", []element{text("cidrIp", r.CIDR)}
	if r.Group != "" {
		list, source = "groups", []element{text("groupId", r.Group), text("userId", model.AccountID)}
	}
	if r.Description != "" {
		source = append(source, text("description", r.Description))
	}
	return item(append(fields, node(list, item(source...)))...)
}

func (s *Server) createSecurityGroup(q query) (result, *apiError) {
	name, tags := q.Get("GroupName"), model.Tags{}
	if slices.ContainsFunc(s.cloud.DescribeSecurityGroups(), func(g model.SecurityGroupInfo) bool { return g.Name == name }) {
		return nil, refuse("InvalidGroup.Duplicate", "The security group '%s' already exists for VPC '%s'", name, model.VPC)
	}
	for _, tag := range q.entries("TagSpecification.1.Tag", ".Key") {
		tags[q.Get(tag+".Key")] = q.Get(tag + ".Value")
	}
	return result{text("groupId", s.cloud.CreateSecurityGroup(name, tags))}, nil
}

func (s *Server) deleteSecurityGroup(q query) (result, *apiError) {
	g, err := s.securityGroupWithID(q.Get("GroupId"))
	if err != nil {
		return nil, err
	}
	if !s.cloud.DeleteSecurityGroup(g.ID) {
		return nil, refuse("DependencyViolation", "resource %s has a dependent object", g.ID)
	}
	return result{text("return", true)}, nil
}

func (q query) rules() []model.Rule {
	var rules []model.Rule
	for _, key := range q.entries("IpPermissions", ".IpProtocol") {
		for _, source := range append(q.entries(key+".IpRanges", ".CidrIp"), q.entries(key+".Groups", ".GroupId")...) {
			rules = append(rules, model.Rule{Description: q.Get(source + ".Description"), Permission: model.Permission{
				Protocol: q.Get(key + ".IpProtocol"), FromPort: q.Get(key + ".FromPort"), ToPort: q.Get(key + ".ToPort"),
				CIDR: q.Get(source + ".CidrIp"), Group: q.Get(source + ".GroupId"),
			}})
		}
	}
	return rules
}

func (s *Server) authorizeIngress(q query) (result, *apiError) {
	g, err := s.securityGroupWithID(q.Get("GroupId"))
	if err != nil {
		return nil, err
	}
	rules := q.rules()
	if slices.ContainsFunc(rules, func(r model.Rule) bool { return r.Among(g.Rules) }) {
		return nil, refuse("InvalidPermission.Duplicate", "The specified rule already exists")
	}
	s.cloud.Authorize(g.ID, rules)
	return result{text("return", true)}, nil
}

func (s *Server) revokeIngress(q query) (result, *apiError) {
	g, err := s.securityGroupWithID(q.Get("GroupId"))
	if err != nil {
		return nil, err
	}
	rules := q.rules()
	if slices.ContainsFunc(rules, func(r model.Rule) bool { return !r.Among(g.Rules) }) {
		return nil, refuse("InvalidPermission.NotFound", "The specified rule does not exist in this security group.")
	}
	s.cloud.Revoke(g.ID, rules)
	return result{text("return", true)}, nil
}
