package cloud

import (
	"fmt"
	"slices"
	"strings"
)

func (c *Cloud) describeHooks(q query) (result, *apiError) {
	g, err := c.namedGroup(q)
	if err != nil {
		return nil, err
	}
	hooks := sortedByKey(g.hooks)
	if names := q.list("LifecycleHookNames", ""); len(names) > 0 {
		hooks = slices.DeleteFunc(hooks, func(h Hook) bool { return !slices.Contains(names, h.Name) })
	}
	return result{listOf("LifecycleHooks", hooks, func(h Hook) element {
		return member(
			text("AutoScalingGroupName", g.name), text("LifecycleHookName", h.Name),
			text("LifecycleTransition", h.transition()), text("DefaultResult", h.DefaultResult), text("NotificationMetadata", h.Metadata),
			text("HeartbeatTimeout", seconds(h.HeartbeatTimeout)), text("GlobalTimeout", seconds(h.globalTimeout())),
		)
	})}, nil
}

func (c *Cloud) putLifecycleHook(q query) (result, *apiError) {
	g, refusal := c.namedGroup(q)
	if refusal != nil {
		return nil, refusal
	}
	transition := q.Get("LifecycleTransition")
	if transition != terminatingTransition && transition != launchingTransition {
		return nil, invalid("LifecycleTransition must be %s or %s", launchingTransition, terminatingTransition)
	}
	if err := g.putHook(Hook{
		Name: q.Get("LifecycleHookName"), Launch: transition == launchingTransition, Metadata: q.Get("NotificationMetadata"),
		HeartbeatTimeout: q.duration("HeartbeatTimeout", 0), DefaultResult: Result(q.Get("DefaultResult")),
	}); err != nil {
		return nil, invalid("%v", err)
	}
	return nil, nil
}

// deleteLifecycleHook ends the hook's waits: a termination goes on, and a launch is abandoned.
func (c *Cloud) deleteLifecycleHook(q query) (result, *apiError) {
	g, err := c.namedGroup(q)
	if err != nil {
		return nil, err
	}
	name := q.Get("LifecycleHookName")
	hook, exists := g.hooks[name]
	if !exists {
		return nil, invalid("No Lifecycle Hook found with name '%s' for group '%s'", name, g.name)
	}
	delete(g.hooks, name)
	for _, m := range g.members {
		switch {
		case m.actions[name] == nil:
		case hook.Launch:
			g.finish(m, name, Abandon)
		default:
			g.finish(m, name, Continue)
		}
	}
	return nil, nil
}

// waitingMember finds the instance that a call names, if the hook it names holds it.
func (c *Cloud) waitingMember(q query) (*Group, *groupMember, *apiError) {
	const prefix = "No active Lifecycle Action found with "
	id, hook := q.Get("InstanceId"), q.Get("LifecycleHookName")
	if token := q.Get("LifecycleActionToken"); token != "" {
		if g := c.groups[q.Get("AutoScalingGroupName")]; g != nil {
			for _, m := range g.members {
				if a := m.actions[hook]; a != nil && a.token == token {
					return g, m, nil
				}
			}
		}
		return nil, nil, invalid(prefix+"token %s", token)
	}
	g, m := c.groupOf(id)
	waiting := g != nil && g.name == q.Get("AutoScalingGroupName") && strings.HasSuffix(m.state, ":Wait")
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
