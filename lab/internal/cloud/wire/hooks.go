package wire

import (
	"slices"
	"strings"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

func (s *Server) describeHooks(q query) (result, *apiError) {
	g, err := s.namedGroup(q)
	if err != nil {
		return nil, err
	}
	hooks := g.Hooks()
	if names := q.list("LifecycleHookNames", ""); len(names) > 0 {
		hooks = slices.DeleteFunc(hooks, func(h model.Hook) bool { return !slices.Contains(names, h.Name) })
	}
	return result{listOf("LifecycleHooks", hooks, func(h model.Hook) element {
		return member(
			text("AutoScalingGroupName", g.Name), text("LifecycleHookName", h.Name),
			text("LifecycleTransition", h.Transition()), text("DefaultResult", h.DefaultResult), text("NotificationMetadata", h.Metadata),
			text("HeartbeatTimeout", seconds(h.HeartbeatTimeout)), text("GlobalTimeout", seconds(h.GlobalTimeout())),
		)
	})}, nil
}

func (s *Server) putLifecycleHook(q query) (result, *apiError) {
	g, refusal := s.namedGroup(q)
	if refusal != nil {
		return nil, refusal
	}
	transition := q.Get("LifecycleTransition")
	if transition != model.TerminatingTransition && transition != model.LaunchingTransition {
		return nil, invalid("LifecycleTransition must be %s or %s", model.LaunchingTransition, model.TerminatingTransition)
	}
	if err := g.PutHook(model.Hook{
		Name: q.Get("LifecycleHookName"), Launch: transition == model.LaunchingTransition, Metadata: q.Get("NotificationMetadata"),
		HeartbeatTimeout: q.duration("HeartbeatTimeout", 0), DefaultResult: model.Result(q.Get("DefaultResult")),
	}); err != nil {
		return nil, invalid("%v", err)
	}
	return nil, nil
}

func (s *Server) deleteLifecycleHook(q query) (result, *apiError) {
	g, err := s.namedGroup(q)
	if name := q.Get("LifecycleHookName"); err == nil && !g.DeleteHook(name) {
		err = invalid("No Lifecycle Hook found with name '%s' for group '%s'", name, g.Name)
	}
	return nil, err
}

// waitingMember finds the instance that a call names, if the hook it names holds it.
func (s *Server) waitingMember(q query) (model.GroupInfo, model.MemberInfo, *apiError) {
	const prefix = "No active Lifecycle Action found with "
	id, hook := q.Get("InstanceId"), q.Get("LifecycleHookName")
	// A group that does not exist has no members, and gets the same answers.
	g, _ := s.namedGroup(q)
	if token := q.Get("LifecycleActionToken"); token != "" {
		m, err := first(g.Members, invalid(prefix+"token %s", token), func(m model.MemberInfo) bool { return m.Tokens[hook] == token })
		return g, m, err
	}
	m, _ := memberWithID(g, id)
	switch waiting := strings.HasSuffix(m.State, ":Wait"); {
	case waiting && m.Tokens[hook] != "":
		return g, m, nil
	case waiting && !s.options.Unverified.PlainHookErrors:
		return g, m, invalid(prefix+"instance ID %s and HookName %s", id, hook)
	default:
		return g, m, invalid(prefix+"instance ID %s", id)
	}
}

func (s *Server) recordHeartbeat(q query) (result, *apiError) {
	g, m, err := s.waitingMember(q)
	if err == nil {
		g.Heartbeat(q.Get("LifecycleHookName"), m.ID)
	}
	return nil, err
}

func (s *Server) completeLifecycleAction(q query) (result, *apiError) {
	outcome := model.Result(q.Get("LifecycleActionResult"))
	if outcome != model.Continue && outcome != model.Abandon {
		return nil, invalid("LifecycleActionResult must be CONTINUE or ABANDON")
	}
	g, m, err := s.waitingMember(q)
	if err == nil {
		g.CompleteByCall(q.Get("LifecycleHookName"), m.ID, outcome)
	}
	return nil, err
}
