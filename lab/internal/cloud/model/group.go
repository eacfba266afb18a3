package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The lifecycle states of a group's member. Those that begin with Warmed are in its warm pool.
const (
	PendingWait        = "Pending:Wait"
	InService          = "InService"
	Terminating        = "Terminating"
	TerminatingWait    = "Terminating:Wait"
	TerminatingProceed = "Terminating:Proceed"

	WarmedPendingWait     = "Warmed:Pending:Wait"
	WarmedRunning         = "Warmed:Running"
	WarmedTerminatingWait = "Warmed:Terminating:Wait"

	ReplacingRootVolume        = "ReplacingRootVolume"
	ReplacingRootVolumeWait    = "ReplacingRootVolume:Wait"
	ReplacingRootVolumeProceed = "ReplacingRootVolume:Proceed"
	RootVolumeReplaced         = "RootVolumeReplaced"
)

// proceedTime is how long a terminated instance is still listed in its group.
const proceedTime = 2 * time.Second

// Group is an Auto Scaling group. It launches nothing by itself.
type Group struct {
	cloud         *Cloud
	name          string
	arn           string
	tags          Tags
	securityGroup *securityGroup
	hooks         map[string]Hook
	members       map[string]*groupMember
	joined        int
	hasWarmPool   bool
	// activities has the newest first.
	activities []Activity

	attached         []*pool
	followsBalancers bool
}

type groupMember struct {
	instance *instance
	// number is its place in the order of joining.
	number    int
	state     string
	since     time.Time
	protected bool
	// replacing is set from the start of a replacement of its root volume until it is in service again.
	replacing bool
	actions   map[string]*lifecycleAction // pending, by hook name
}

func (m *groupMember) warm() bool { return strings.HasPrefix(m.state, "Warmed:") }

// Activity is one launch or termination.
type Activity struct {
	ID, Description, Cause string
	Start                  time.Time
}

// CreateGroup creates an empty Auto Scaling group, and a security group with the same tags for its instances.
func (c *Cloud) CreateGroup(name string, tags Tags) (*Group, error) {
	defer c.lock()()
	if name == "" || c.groups[name] != nil {
		return nil, fmt.Errorf("create group %q: the name is empty or taken", name)
	}
	c.groups[name] = c.newGroup(name, tags)
	return c.groups[name], nil
}

func (c *Cloud) newGroup(name string, tags Tags) *Group {
	return &Group{
		cloud: c, name: name, tags: maps.Clone(tags), hooks: map[string]Hook{}, members: map[string]*groupMember{},
		arn: GroupARN(UUID(), name), securityGroup: c.addSecurityGroup(name, tags),
	}
}

// GroupARN is that of an Auto Scaling group.
func GroupARN(id, name string) string {
	return fmt.Sprintf("arn:aws:autoscaling:%s:%s:autoScalingGroup:%s:autoScalingGroupName/%s", Region, AccountID, id, name)
}

// Add puts running instances in service in the group, past any launch hook.
func (g *Group) Add(ids ...string) error {
	defer g.cloud.lock()()
	for _, id := range ids {
		m, err := g.admit(id)
		if err != nil {
			return err
		}
		g.enterService(m)
	}
	return nil
}

// ScaleOut takes a running instance, or one of the warm pool, through the launch hooks into service.
func (g *Group) ScaleOut(id string) (err error) {
	defer g.cloud.lock()()
	m := g.members[id]
	if m == nil || m.state != WarmedRunning {
		if m, err = g.admit(id); err != nil {
			return err
		}
	}
	g.record("Launching a new EC2 instance: "+id, "an instance was started in response to a difference between desired and actual capacity")
	g.runHooks(m, PendingWait, true)
	return nil
}

func (g *Group) admit(id string) (*groupMember, error) {
	c := g.cloud
	if owner, _ := c.groupOf(id); owner != nil || !c.running(id) {
		return nil, fmt.Errorf("add %s to group %s: it is not running, or already in a group", id, g.name)
	}
	g.joined++
	g.members[id], c.instances[id].group = &groupMember{instance: c.instances[id], number: g.joined}, g
	c.instances[id].securityGroup = cmp.Or(c.instances[id].securityGroup, g.securityGroup)
	return g.members[id], nil
}

func (g *Group) enterService(m *groupMember) {
	m.state, m.replacing = InService, false
	for _, p := range g.attached {
		p.register(m.instance, p.port)
	}
}

// ScaleIn drains a member from the attached balancers, then runs the hooks, and terminates it once all have ended.
func (g *Group) ScaleIn(id string) error { return g.ScaleInBecause(id, "") }

// ScaleInBecause is ScaleIn with the cause that the group's activity is to state.
func (g *Group) ScaleInBecause(id, cause string) error {
	defer g.cloud.lock()()
	m := g.members[id]
	if m == nil || m.state != InService && m.state != WarmedRunning {
		return fmt.Errorf("scale in %s: it is not in service in group %s", id, g.name)
	}
	g.beginTermination(m, cmp.Or(cause, "an instance was taken out of service in response to a difference between desired and actual capacity"))
	return nil
}

// Oldest returns the instance that a scale-in would pick: the oldest in service that is not protected from it.
func (g *Group) Oldest() (id string) {
	defer g.cloud.lock()()
	members := slices.SortedFunc(maps.Values(g.members), func(a, b *groupMember) int { return a.number - b.number })
	if i := slices.IndexFunc(members, func(m *groupMember) bool { return m.state == InService && !m.protected }); i >= 0 {
		return members[i].instance.id
	}
	return ""
}

// Protect sets whether these members are protected from scale-in.
func (g *Group) Protect(protected bool, ids ...string) {
	defer g.cloud.lock()()
	for _, id := range ids {
		if m := g.members[id]; m != nil {
			m.protected = protected
		}
	}
}

// Protected counts the members that are protected from scale-in.
func (g *Group) Protected() (count int) {
	defer g.cloud.lock()()
	for _, m := range g.members {
		if m.protected {
			count++
		}
	}
	return count
}

// ReturnToPool is a scale-in of a group that reuses its instances. They keep running in its warm pool.
func (g *Group) ReturnToPool(id string) error {
	defer g.cloud.lock()()
	m := g.members[id]
	if m == nil || m.state != InService {
		return fmt.Errorf("return %s to the warm pool: it is not in service in group %s", id, g.name)
	}
	g.hasWarmPool = true
	g.targetsOf(m, (*pool).deregister)
	g.runHooks(m, WarmedPendingWait, false)
	return nil
}

func (g *Group) record(description, cause string) {
	now := g.cloud.now
	g.activities = slices.Insert(g.activities, 0, Activity{UUID(), description, fmt.Sprintf("At %s %s.", now.UTC().Format(time.RFC3339), cause), now})
}

func (g *Group) beginTermination(m *groupMember, cause string) {
	g.record("Terminating EC2 instance: "+m.instance.id, cause)
	if m.warm() {
		g.runHooks(m, WarmedTerminatingWait, false)
		return
	}
	m.state = Terminating
	g.targetsOf(m, (*pool).deregister)
	if !g.stillDrains(m) {
		g.runHooks(m, TerminatingWait, false)
	}
}

// LifecycleState is a member's state, or "" once it has left the group.
func (g *Group) LifecycleState(id string) string {
	defer g.cloud.lock()()
	if m := g.members[id]; m != nil {
		return m.state
	}
	return ""
}

func (c *Cloud) groupOf(id string) (*Group, *groupMember) {
	for _, g := range c.groups {
		if m := g.members[id]; m != nil {
			return g, m
		}
	}
	return nil, nil
}

func (g *Group) advance() {
	for id, m := range g.members {
		g.timeOutHooks(m)
		switch {
		case m.state == InService && m.instance.terminated:
			g.targetsOf(m, (*pool).deregister)
			g.proceed(m)
		case m.state == InService && g.followsBalancers && g.failsInBalancer(m):
			g.cloud.announce(id + " fails its group's ELB health check")
			g.beginTermination(m, "an instance was taken out of service in response to an ELB system health check failure")
		case m.state == Terminating && !g.stillDrains(m):
			g.runHooks(m, TerminatingWait, false)
		case m.state == ReplacingRootVolume && !g.stillDrains(m):
			g.runHooks(m, ReplacingRootVolumeWait, false)
		case m.state == RootVolumeReplaced && g.cloud.now.Sub(m.since) >= proceedTime:
			g.runHooks(m, PendingWait, true)
		case m.state == TerminatingProceed && g.cloud.now.Sub(m.since) >= proceedTime:
			delete(g.members, id)
		}
	}
}

func (g *Group) proceed(m *groupMember) {
	m.state, m.since = TerminatingProceed, g.cloud.now
	g.cloud.terminate(m.instance)
}

// UUID returns a random one.
func UUID() string {
	return fmt.Sprintf("%s-%s-%s-%s-%s", randomHex(8), randomHex(4), randomHex(4), randomHex(4), randomHex(12))
}
