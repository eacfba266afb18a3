package model

import (
	"net/netip"
	"slices"
	"time"
)

// InstanceInfo is an instance as it was at one moment.
type InstanceInfo struct {
	ID, Zone   string
	Terminated bool
	Ranges     []netip.Prefix
	// These are empty until it joins an Auto Scaling group.
	Tags                               Tags
	SecurityGroupID, SecurityGroupName string
	// These are zero without such a notice.
	ReclaimAt, RebalancedAt, MaintenanceAt, MaintenanceEnds time.Time
}

// GroupInfo is an Auto Scaling group as it was at one moment, and a handle on it.
type GroupInfo struct {
	*Group
	Name, ARN                     string
	Tags                          Tags
	HasWarmPool, FollowsBalancers bool
	// ClassicNames and TargetGroupARNs are those that it is attached to.
	ClassicNames, TargetGroupARNs []string
	// Members is sorted by id, and Activities has the newest first.
	Members    []MemberInfo
	Activities []Activity
}

// MemberInfo is one instance of a group.
type MemberInfo struct {
	ID, Zone, State string
	// Desired is set if the group's desired size counts it.
	Protected, Warm, Desired bool
	// Tokens has that of each hook that holds it, by the hook's name.
	Tokens map[string]string
}

// DescribeInstances lists them by id, the terminated ones too.
func (c *Cloud) DescribeInstances() []InstanceInfo {
	defer c.lock()()
	return describe(sortedByKey(c.instances), (*instance).info)
}

// DescribeInstance finds one that runs, or once did.
func (c *Cloud) DescribeInstance(id string) (info InstanceInfo, found bool) {
	defer c.lock()()
	if i := c.instances[id]; i != nil {
		return i.info(), true
	}
	return info, false
}

func (i *instance) info() InstanceInfo {
	info := InstanceInfo{ID: i.id, Zone: i.zone, Terminated: i.terminated, Ranges: i.ranges, ReclaimAt: i.reclaimAt, RebalancedAt: i.rebalancedAt}
	if !i.maintenanceAt.IsZero() {
		info.MaintenanceAt, info.MaintenanceEnds = i.maintenanceAt, i.maintenanceAt.Add(maintenanceWindow)
	}
	if i.group != nil {
		info.Tags, info.SecurityGroupID, info.SecurityGroupName = i.group.tags, i.securityGroup.id, i.securityGroup.name
	}
	return info
}

// DescribeGroups lists the Auto Scaling groups by name.
func (c *Cloud) DescribeGroups() []GroupInfo {
	defer c.lock()()
	return describe(sortedByKey(c.groups), (*Group).info)
}

func (g *Group) info() GroupInfo {
	info := GroupInfo{
		Group: g, Name: g.name, ARN: g.arn, Tags: g.tags, HasWarmPool: g.hasWarmPool, FollowsBalancers: g.followsBalancers,
		Members: describe(sortedByKey(g.members), (*groupMember).info), Activities: slices.Clone(g.activities),
	}
	for _, p := range g.attached {
		if p.classic {
			info.ClassicNames = append(info.ClassicNames, p.name)
		} else {
			info.TargetGroupARNs = append(info.TargetGroupARNs, p.arn)
		}
	}
	return info
}

func (m *groupMember) info() MemberInfo {
	tokens := map[string]string{}
	for hook, a := range m.actions {
		tokens[hook] = a.token
	}
	return MemberInfo{
		ID: m.instance.id, Zone: m.instance.zone, State: m.state, Tokens: tokens,
		Protected: m.protected, Warm: m.warm(), Desired: m.state == InService || m.replacing,
	}
}
