package cloud

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

var (
	groupPaging    = paging{token: "NextToken", size: "MaxRecords", next: "NextToken", usual: 50, largest: 100}
	instancePaging = paging{token: "NextToken", size: "MaxRecords", next: "NextToken", usual: 50, largest: 50}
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
		if m.state == InService {
			desired++
		}
	}
	return member(
		text("AutoScalingGroupName", g.name), text("AutoScalingGroupARN", g.arn),
		text("MinSize", 0), text("MaxSize", len(g.members)), text("DesiredCapacity", desired),
		text("HealthCheckType", checkType), textList("AvailabilityZones", g.cloud.zones()),
		g.attachedList("LoadBalancerNames", true), g.attachedList("TargetGroupARNs", false), g.tags.element(),
		listOf("Instances", sortedByKey(g.members), func(m *groupMember) element {
			return member(append(m.fields(), text("HealthStatus", "Healthy"))...)
		}),
	)
}

func (m *groupMember) fields() []element {
	return []element{
		text("InstanceId", m.instance.id), text("LifecycleState", m.state),
		text("AvailabilityZone", m.instance.zone), text("ProtectedFromScaleIn", false),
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

func (c *Cloud) describeHooks(q query) (result, *apiError) {
	g := c.groups[q.Get("AutoScalingGroupName")]
	if g == nil {
		return nil, invalid("Group %s not found", q.Get("AutoScalingGroupName"))
	}
	hooks := sortedByKey(g.hooks)
	if names := q.list("LifecycleHookNames", ""); len(names) > 0 {
		hooks = slices.DeleteFunc(hooks, func(h Hook) bool { return !slices.Contains(names, h.Name) })
	}
	return result{listOf("LifecycleHooks", hooks, func(h Hook) element {
		return member(
			text("AutoScalingGroupName", g.name), text("LifecycleHookName", h.Name),
			text("LifecycleTransition", "autoscaling:EC2_INSTANCE_TERMINATING"), text("DefaultResult", h.DefaultResult),
			text("HeartbeatTimeout", seconds(h.HeartbeatTimeout)), text("GlobalTimeout", seconds(h.globalTimeout())),
		)
	})}, nil
}

// waitingMember finds the instance that a call names, if the hook it names holds it.
func (c *Cloud) waitingMember(q query) (*Group, *groupMember, *apiError) {
	const prefix = "No active Lifecycle Action found with "
	// Tokens come only in notifications, and none are sent.
	if q.Has("LifecycleActionToken") {
		return nil, nil, invalid(prefix+"token %s", q.Get("LifecycleActionToken"))
	}
	id, hook := q.Get("InstanceId"), q.Get("LifecycleHookName")
	g, m := c.groupOf(id)
	waiting := g != nil && g.name == q.Get("AutoScalingGroupName") && m.state == TerminatingWait
	switch {
	case waiting && m.actions[hook] != nil:
		return g, m, nil
	case waiting && !c.options.Unverified.PlainHookErrors:
		return nil, nil, invalid(prefix+"instance ID %s and HookName %s", id, hook)
	default:
		return nil, nil, invalid(prefix+"instance ID %s", id)
	}
}

func (c *Cloud) recordHeartbeat(q query) (result, *apiError) {
	_, m, err := c.waitingMember(q)
	if err == nil {
		m.actions[q.Get("LifecycleHookName")].heartbeat = c.now
	}
	return nil, err
}

func (c *Cloud) completeLifecycleAction(q query) (result, *apiError) {
	hook, outcome := q.Get("LifecycleHookName"), Result(q.Get("LifecycleActionResult"))
	if outcome != Continue && outcome != Abandon {
		return nil, invalid("LifecycleActionResult must be CONTINUE or ABANDON")
	}
	g, m, err := c.waitingMember(q)
	if err == nil {
		c.announce(fmt.Sprintf("hook %s completed for %s", hook, m.instance.id))
		g.finish(m, hook, outcome)
	}
	return nil, err
}
