package cloud

import (
	"maps"
	"slices"
	"strings"
)

var (
	groupPaging    = paging{token: "NextToken", size: "MaxRecords", next: "NextToken", usual: 50, largest: 100}
	instancePaging = paging{token: "NextToken", size: "MaxRecords", next: "NextToken", usual: 50, largest: 50}
	activityPaging = paging{token: "NextToken", size: "MaxRecords", next: "NextToken", usual: 100, largest: 100}
)

func (c *Cloud) describeGroups(q query) (result, *apiError) {
	// Filtering after paging gives the short and empty pages that AWS may send.
	groups, next, err := page(c, q, groupPaging, sortedByKey(c.groups))
	if err != nil {
		return nil, err
	}
	if names := q.list("AutoScalingGroupNames", ""); len(names) > 0 {
		groups = slices.DeleteFunc(groups, func(g *Group) bool { return !slices.Contains(names, g.name) })
	}
	for n, filter := range q.list("Filters", ".Name") {
		if filter != "tag-key" && filter != "tag-value" && !strings.HasPrefix(filter, "tag:") {
			return nil, invalid("The filter %s is not valid", filter)
		}
		values := q.list(memberKey("Filters", n+1)+".Values", "")
		groups = slices.DeleteFunc(groups, func(g *Group) bool { return !g.tags.match(filter, values) })
	}
	return append(next, listOf("AutoScalingGroups", groups, (*Group).description)), nil
}

func (t Tags) match(filter string, values []string) bool {
	for key, value := range t {
		if filter == "tag-key" && slices.Contains(values, key) ||
			(filter == "tag-value" || filter == "tag:"+key) && slices.Contains(values, value) {
			return true
		}
	}
	return false
}

func (g *Group) description() element {
	desired, checkType := 0, "EC2"
	if g.followsBalancers {
		checkType = "ELB"
	}
	for _, m := range g.members {
		if m.state == InService || m.replacing {
			desired++
		}
	}
	return member(append(g.warmPoolConfiguration(),
		text("AutoScalingGroupName", g.name), text("AutoScalingGroupARN", g.arn),
		text("MinSize", 0), text("MaxSize", len(g.members)), text("DesiredCapacity", desired),
		text("HealthCheckType", checkType), textList("AvailabilityZones", g.cloud.zones()),
		g.attachedList("LoadBalancerNames", true), g.attachedList("TargetGroupARNs", false), g.tags.element(),
		instanceList(slices.DeleteFunc(sortedByKey(g.members), (*groupMember).warm)),
	)...)
}

func (g *Group) warmPoolConfiguration() result {
	if !g.hasWarmPool {
		return nil
	}
	return result{node("WarmPoolConfiguration", text("PoolState", "Running"), node("InstanceReusePolicy", text("ReuseOnScaleIn", true)))}
}

func instanceList(members []*groupMember) element {
	return listOf("Instances", members, func(m *groupMember) element { return member(append(m.fields(), text("HealthStatus", "Healthy"))...) })
}

func (m *groupMember) fields() []element {
	return []element{
		text("InstanceId", m.instance.id), text("LifecycleState", m.state),
		text("AvailabilityZone", m.instance.zone), text("ProtectedFromScaleIn", m.protected),
	}
}

func (c *Cloud) describeGroupInstances(q query) (result, *apiError) {
	ids := q.list("InstanceIds", "")
	if len(ids) > 50 {
		return nil, invalid("The number of instance ids that may be passed in is limited to 50")
	}
	var found []element
	for _, id := range slices.Sorted(maps.Keys(c.instances)) {
		if g, m := c.groupOf(id); g != nil && (len(ids) == 0 || slices.Contains(ids, id)) {
			found = append(found, member(append(m.fields(), text("HealthStatus", "HEALTHY"), text("AutoScalingGroupName", g.name))...))
		}
	}
	found, next, err := page(c, q, instancePaging, found)
	return append(next, node("AutoScalingInstances", found...)), err
}

func (c *Cloud) namedGroup(q query) (*Group, *apiError) {
	if g := c.groups[q.Get("AutoScalingGroupName")]; g != nil {
		return g, nil
	}
	return nil, invalid("Group %s not found", q.Get("AutoScalingGroupName"))
}

func (c *Cloud) describeWarmPool(q query) (result, *apiError) {
	g, err := c.namedGroup(q)
	if err != nil {
		return nil, err
	}
	members, next, err := page(c, q, instancePaging, slices.DeleteFunc(sortedByKey(g.members), func(m *groupMember) bool { return !m.warm() }))
	return slices.Concat(next, g.warmPoolConfiguration(), result{instanceList(members)}), err
}

func (c *Cloud) describeActivities(q query) (result, *apiError) {
	g, err := c.namedGroup(q)
	if err != nil {
		return nil, err
	}
	activities, next, err := page(c, q, activityPaging, g.activities)
	return append(next, listOf("Activities", activities, func(a activity) element {
		return member(
			text("ActivityId", a.id), text("AutoScalingGroupName", g.name), text("Description", a.description), text("Cause", a.cause),
			text("StartTime", a.start.UTC().Format(millisecondTime)), text("StatusCode", "InProgress"),
		)
	})), err
}

func (c *Cloud) setInstanceProtection(q query) (result, *apiError) {
	g, err := c.namedGroup(q)
	if err != nil {
		return nil, err
	}
	members, err := lookUp(q.list("InstanceIds", ""), func(id string) (*groupMember, *apiError) {
		switch m := g.members[id]; {
		case m == nil:
			return nil, invalid("The instance %s is not part of Auto Scaling group %s.", id, g.name)
		case m.state != InService:
			return nil, invalid("The instance %s is not in InService or EnteringStandby or Standby.", id)
		default:
			return m, nil
		}
	})
	for _, m := range members {
		m.protected = q.Get("ProtectedFromScaleIn") == "true"
	}
	return nil, err
}
