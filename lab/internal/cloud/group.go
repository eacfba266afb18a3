package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"time"
)

// Result is how a lifecycle action ends. Both let the instance terminate.
type Result string

// Abandon also skips the group's other hooks.
const (
	Continue Result = "CONTINUE"
	Abandon  Result = "ABANDON"
)

// Hook is a lifecycle hook on termination.
type Hook struct {
	Name string
	// HeartbeatTimeout is from 30 s to 7200 s, default 3600 s. However many
	// heartbeats arrive, the hook ends after 100 times this, or 48 hours.
	HeartbeatTimeout time.Duration
	// DefaultResult applies at a timeout. Default Abandon.
	DefaultResult Result
}

func (h Hook) globalTimeout() time.Duration { return min(48*time.Hour, 100*h.HeartbeatTimeout) }

var hookName = regexp.MustCompile(`^[A-Za-z0-9_/-]{1,255}$`)

// The lifecycle states of a group's member.
const (
	InService          = "InService"
	Terminating        = "Terminating"
	TerminatingWait    = "Terminating:Wait"
	TerminatingProceed = "Terminating:Proceed"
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

	attached         []*pool
	followsBalancers bool
}

type groupMember struct {
	instance *instance
	state    string
	since    time.Time
	actions  map[string]*lifecycleAction // pending, by hook name
}

type lifecycleAction struct {
	hook      Hook
	heartbeat time.Time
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
		arn: groupARN(uuid(), name), securityGroup: c.addSecurityGroup(name, tags),
	}
}

func groupARN(id, name string) string {
	return fmt.Sprintf("arn:aws:autoscaling:%s:%s:autoScalingGroup:%s:autoScalingGroupName/%s", Region, accountID, id, name)
}

// Add puts running instances in service in the group.
func (g *Group) Add(ids ...string) error {
	c := g.cloud
	defer c.lock()()
	for _, id := range ids {
		if owner, _ := c.groupOf(id); owner != nil || !c.running(id) {
			return fmt.Errorf("add %s to group %s: it is not running, or already in a group", id, g.name)
		}
		g.members[id] = &groupMember{instance: c.instances[id], state: InService}
		c.instances[id].group = g
		for _, p := range g.attached {
			p.register(c.instances[id], p.port)
		}
	}
	return nil
}

// PutHook adds or replaces a hook. Instances that already wait are not affected.
func (g *Group) PutHook(hook Hook) error {
	hook.HeartbeatTimeout = cmp.Or(hook.HeartbeatTimeout, time.Hour)
	hook.DefaultResult = cmp.Or(hook.DefaultResult, Abandon)
	err := checkSeconds("heartbeat timeout", hook.HeartbeatTimeout, 30, 7200)
	if !hookName.MatchString(hook.Name) {
		err = errors.New("the name must be 1 to 255 letters, digits, hyphens, underscores and slashes")
	}
	if hook.DefaultResult != Continue && hook.DefaultResult != Abandon {
		err = errors.New("the default result must be CONTINUE or ABANDON")
	}
	if err != nil {
		return fmt.Errorf("put hook %q on group %s: %w", hook.Name, g.name, err)
	}
	defer g.cloud.lock()()
	g.hooks[hook.Name] = hook
	return nil
}

// ScaleIn drains a member from the attached balancers, then runs the hooks, and terminates it once all have ended.
func (g *Group) ScaleIn(id string) error {
	c := g.cloud
	defer c.lock()()
	m := g.members[id]
	if m == nil || m.state != InService {
		return fmt.Errorf("scale in %s: it is not in service in group %s", id, g.name)
	}
	g.beginTermination(m)
	return nil
}

func (g *Group) beginTermination(m *groupMember) {
	m.state = Terminating
	g.targetsOf(m, (*pool).deregister)
	if !g.stillDrains(m) {
		g.runHooks(m)
	}
}

func (g *Group) runHooks(m *groupMember) {
	c := g.cloud
	m.state, m.since, m.actions = TerminatingWait, c.now, map[string]*lifecycleAction{}
	for name, hook := range g.hooks {
		m.actions[name] = &lifecycleAction{hook: hook, heartbeat: c.now}
	}
	if len(m.actions) == 0 {
		g.proceed(m)
	} else {
		c.announce(m.instance.id + " is in " + TerminatingWait)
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
	now := g.cloud.now
	for id, m := range g.members {
		for _, a := range m.actions {
			if now.Sub(a.heartbeat) >= a.hook.HeartbeatTimeout || now.Sub(m.since) >= a.hook.globalTimeout() {
				g.cloud.announce(fmt.Sprintf("hook %s timed out for %s", a.hook.Name, id))
				g.finish(m, a.hook.Name, a.hook.DefaultResult)
			}
		}
		switch {
		case m.state == InService && m.instance.terminated:
			g.targetsOf(m, (*pool).deregister)
			g.proceed(m)
		case m.state == InService && g.followsBalancers && g.failsInBalancer(m):
			g.cloud.announce(id + " fails its group's ELB health check")
			g.beginTermination(m)
		case m.state == Terminating && !g.stillDrains(m):
			g.runHooks(m)
		case m.state == TerminatingProceed && now.Sub(m.since) >= proceedTime:
			delete(g.members, id)
		}
	}
}

func (g *Group) finish(m *groupMember, hook string, result Result) {
	delete(m.actions, hook)
	if result == Abandon {
		clear(m.actions)
	}
	if len(m.actions) == 0 {
		g.proceed(m)
	}
}

func (g *Group) proceed(m *groupMember) {
	m.state, m.since = TerminatingProceed, g.cloud.now
	g.cloud.terminate(m.instance)
}

func uuid() string {
	return fmt.Sprintf("%s-%s-%s-%s-%s", randomHex(8), randomHex(4), randomHex(4), randomHex(4), randomHex(12))
}
