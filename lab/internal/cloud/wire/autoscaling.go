package wire

import (
	"maps"
	"slices"
	"strings"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

var (
	groupPaging    = paging{token: "NextToken", size: "MaxRecords", next: "NextToken", usual: 50, largest: 100}
	instancePaging = paging{token: "NextToken", size: "MaxRecords", next: "NextToken", usual: 50, largest: 50}
	activityPaging = paging{token: "NextToken", size: "MaxRecords", next: "NextToken", usual: 100, largest: 100}
)

func (s *Server) describeGroups(q query) (result, *apiError) {
	// Filtering after paging gives the short and empty pages that AWS may send.
	groups, next, err := page(s, q, groupPaging, s.cloud.DescribeGroups())
	if err != nil {
		return nil, err
	}
	if names := q.list("AutoScalingGroupNames", ""); len(names) > 0 {
		groups = slices.DeleteFunc(groups, func(g model.GroupInfo) bool { return !slices.Contains(names, g.Name) })
	}
	for n, filter := range q.list("Filters", ".Name") {
		if filter != "tag-key" && filter != "tag-value" && !strings.HasPrefix(filter, "tag:") {
			return nil, invalid("The filter %s is not valid", filter)
		}
		values := q.list(memberKey("Filters", n+1)+".Values", "")
		groups = slices.DeleteFunc(groups, func(g model.GroupInfo) bool { return !match(g.Tags, filter, values) })
	}
	return append(next, listOf("AutoScalingGroups", groups, s.scalingGroupDescription)), nil
}

func match(t model.Tags, filter string, values []string) bool {
	for key, value := range t {
		if filter == "tag-key" && slices.Contains(values, key) ||
			(filter == "tag-value" || filter == "tag:"+key) && slices.Contains(values, value) {
			return true
		}
	}
	return false
}

func (s *Server) scalingGroupDescription(g model.GroupInfo) element {
	desired, checkType := 0, "EC2"
	if g.FollowsBalancers {
		checkType = "ELB"
	}
	for _, m := range g.Members {
		if m.Desired {
			desired++
		}
	}
	return member(append(warmPoolConfiguration(g),
		text("AutoScalingGroupName", g.Name), text("AutoScalingGroupARN", g.ARN),
		text("MinSize", 0), text("MaxSize", len(g.Members)), text("DesiredCapacity", desired),
		text("HealthCheckType", checkType), textList("AvailabilityZones", s.cloud.Zones()),
		textList("LoadBalancerNames", g.ClassicNames), textList("TargetGroupARNs", g.TargetGroupARNs), tagList(g.Tags),
		instanceList(slices.DeleteFunc(slices.Clone(g.Members), func(m model.MemberInfo) bool { return m.Warm })),
	)...)
}

func warmPoolConfiguration(g model.GroupInfo) result {
	if !g.HasWarmPool {
		return nil
	}
	return result{node("WarmPoolConfiguration", text("PoolState", "Running"), node("InstanceReusePolicy", text("ReuseOnScaleIn", true)))}
}

func instanceList(members []model.MemberInfo) element {
	return listOf("Instances", members, func(m model.MemberInfo) element {
		return member(append(memberFields(m), text("HealthStatus", "Healthy"))...)
	})
}

func memberFields(m model.MemberInfo) []element {
	return []element{
		text("InstanceId", m.ID), text("LifecycleState", m.State),
		text("AvailabilityZone", m.Zone), text("ProtectedFromScaleIn", m.Protected),
	}
}

func (s *Server) describeGroupInstances(q query) (result, *apiError) {
	ids := q.list("InstanceIds", "")
	if len(ids) > 50 {
		return nil, invalid("The number of instance ids that may be passed in is limited to 50")
	}
	byID := map[string]element{}
	for _, g := range s.cloud.DescribeGroups() {
		for _, m := range g.Members {
			if len(ids) == 0 || slices.Contains(ids, m.ID) {
				byID[m.ID] = member(append(memberFields(m), text("HealthStatus", "HEALTHY"), text("AutoScalingGroupName", g.Name))...)
			}
		}
	}
	var found []element
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		found = append(found, byID[id])
	}
	found, next, err := page(s, q, instancePaging, found)
	return append(next, node("AutoScalingInstances", found...)), err
}

func (s *Server) namedGroup(q query) (model.GroupInfo, *apiError) {
	name := q.Get("AutoScalingGroupName")
	return first(s.cloud.DescribeGroups(), invalid("Group %s not found", name), func(g model.GroupInfo) bool { return g.Name == name })
}

func memberWithID(g model.GroupInfo, id string) (model.MemberInfo, *apiError) {
	missing := invalid("The instance %s is not part of Auto Scaling group %s.", id, g.Name)
	return first(g.Members, missing, func(m model.MemberInfo) bool { return m.ID == id })
}

func (s *Server) describeWarmPool(q query) (result, *apiError) {
	g, err := s.namedGroup(q)
	if err != nil {
		return nil, err
	}
	members, next, err := page(s, q, instancePaging, slices.DeleteFunc(slices.Clone(g.Members), func(m model.MemberInfo) bool { return !m.Warm }))
	return slices.Concat(next, warmPoolConfiguration(g), result{instanceList(members)}), err
}

func (s *Server) describeActivities(q query) (result, *apiError) {
	g, err := s.namedGroup(q)
	if err != nil {
		return nil, err
	}
	activities, next, err := page(s, q, activityPaging, g.Activities)
	return append(next, listOf("Activities", activities, func(a model.Activity) element {
		return member(
			text("ActivityId", a.ID), text("AutoScalingGroupName", g.Name), text("Description", a.Description), text("Cause", a.Cause),
			text("StartTime", a.Start.UTC().Format("2006-01-02T15:04:05.000Z")), text("StatusCode", "InProgress"),
		)
	})), err
}

func (s *Server) setInstanceProtection(q query) (result, *apiError) {
	g, err := s.namedGroup(q)
	if err != nil {
		return nil, err
	}
	ids, err := lookUp(q.list("InstanceIds", ""), func(id string) (string, *apiError) {
		m, err := memberWithID(g, id)
		if err == nil && m.State != model.InService {
			err = invalid("The instance %s is not in InService or EnteringStandby or Standby.", id)
		}
		return id, err
	})
	g.Protect(q.Get("ProtectedFromScaleIn") == "true", ids...)
	return nil, err
}
