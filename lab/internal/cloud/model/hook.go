package model

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"time"
)

// Result is how a lifecycle action ends. On termination, both let the instance go.
type Result string

// Abandon also skips the group's other hooks, and terminates an instance that is being launched.
const (
	Continue Result = "CONTINUE"
	Abandon  Result = "ABANDON"
)

// The transitions.
const (
	TerminatingTransition = "autoscaling:EC2_INSTANCE_TERMINATING"
	LaunchingTransition   = "autoscaling:EC2_INSTANCE_LAUNCHING"
)

// Hook is a lifecycle hook.
type Hook struct {
	Name string
	// Launch is set for one on launch. The others are on termination.
	Launch bool
	// HeartbeatTimeout is from 30 s to 7200 s, default 3600 s. However many
	// heartbeats arrive, the hook ends after 100 times this, or 48 hours.
	HeartbeatTimeout time.Duration
	// DefaultResult applies at a timeout. Default Abandon.
	DefaultResult Result
	Metadata      string
}

// GlobalTimeout ends the hook whatever its heartbeats.
func (h Hook) GlobalTimeout() time.Duration { return min(48*time.Hour, 100*h.HeartbeatTimeout) }

// Transition is AWS's word for when the hook runs.
func (h Hook) Transition() string {
	if h.Launch {
		return LaunchingTransition
	}
	return TerminatingTransition
}

type lifecycleAction struct {
	hook      Hook
	token     string
	heartbeat time.Time
}

var hookName = regexp.MustCompile(`^[A-Za-z0-9_/-]{1,255}$`)

// PutHook adds or replaces a hook. Instances that already wait are not affected.
func (g *Group) PutHook(hook Hook) error {
	defer g.cloud.lock()()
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
	g.hooks[hook.Name] = hook
	return nil
}

// DeleteHook ends the hook's waits: a termination goes on, and a launch is abandoned. It reports whether there was one.
func (g *Group) DeleteHook(name string) bool {
	defer g.cloud.lock()()
	hook, exists := g.hooks[name]
	if !exists {
		return false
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
	return true
}

// Heartbeat restarts the timeout of a hook's wait, if there is one.
func (g *Group) Heartbeat(hook, id string) {
	defer g.cloud.lock()()
	if m := g.members[id]; m != nil && m.actions[hook] != nil {
		m.actions[hook].heartbeat = g.cloud.now
	}
}

// CompleteByCall is Complete by a caller of the API, which the event tells apart.
func (g *Group) CompleteByCall(hook, id string, result Result) {
	defer g.cloud.lock()()
	if m := g.members[id]; m != nil && m.actions[hook] != nil {
		g.cloud.announce(fmt.Sprintf("hook %s completed for %s", hook, id))
		g.finish(m, hook, result)
	}
}

// Hooks returns the group's hooks, by name.
func (g *Group) Hooks() []Hook {
	defer g.cloud.lock()()
	return sortedByKey(g.hooks)
}

// Holds reports whether a hook holds an instance.
func (g *Group) Holds(hook, id string) bool {
	defer g.cloud.lock()()
	return g.members[id] != nil && g.members[id].actions[hook] != nil
}

// Complete ends a hook's wait, if there is one, as that hook's owner would.
func (g *Group) Complete(hook, id string) {
	defer g.cloud.lock()()
	if m := g.members[id]; m != nil && m.actions[hook] != nil {
		g.cloud.announce(fmt.Sprintf("the owner of hook %s lets %s go", hook, id))
		g.finish(m, hook, Continue)
	}
}

// runHooks has the member wait in a state, and then go on to what follows that state.
func (g *Group) runHooks(m *groupMember, state string, launch bool) {
	c := g.cloud
	m.state, m.since, m.actions = state, c.now, map[string]*lifecycleAction{}
	for _, hook := range sortedByKey(g.hooks) {
		if hook.Launch == launch {
			m.actions[hook.Name] = &lifecycleAction{hook: hook, token: UUID(), heartbeat: c.now}
			g.sendLifecycleAction(m, m.actions[hook.Name])
		}
	}
	if len(m.actions) == 0 {
		g.goOn(m)
	} else {
		c.announce(m.instance.id + " is in " + state)
	}
}

func (g *Group) timeOutHooks(m *groupMember) {
	now := g.cloud.now
	for _, a := range m.actions {
		if now.Sub(a.heartbeat) >= a.hook.HeartbeatTimeout || now.Sub(m.since) >= a.hook.GlobalTimeout() {
			g.cloud.announce(fmt.Sprintf("hook %s timed out for %s", a.hook.Name, m.instance.id))
			g.finish(m, a.hook.Name, a.hook.DefaultResult)
		}
	}
}

func (g *Group) finish(m *groupMember, hook string, result Result) {
	delete(m.actions, hook)
	switch {
	case result == Abandon && m.state == ReplacingRootVolumeWait:
		clear(m.actions)
		g.goOn(m)
	case result == Abandon:
		clear(m.actions)
		g.proceed(m)
	case len(m.actions) == 0:
		g.goOn(m)
	}
}

func (g *Group) goOn(m *groupMember) {
	switch m.state {
	case PendingWait:
		g.enterService(m)
	case ReplacingRootVolumeWait:
		m.state = ReplacingRootVolumeProceed
	case WarmedPendingWait:
		m.state = WarmedRunning
	default:
		g.proceed(m)
	}
}
