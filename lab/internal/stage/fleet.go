package stage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/machine"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/simnode"
)

// The lifecycle hooks beside HookName.
const (
	LaunchHookName = "offramp-launch"
	// EKSHook is on a managed node group. DrainerHook is that of a handler which takes offramp's place.
	EKSHook     = "Terminate-LC-Hook"
	DrainerHook = "drainer"
)

// shortestHeartbeat is the least that AWS allows, so that a long scenario depends on heartbeats.
const shortestHeartbeat = 30 * time.Second

func (st *Stage) putHooks() (err error) {
	put := func(wanted bool, hook cloud.Hook) {
		if hook.DefaultResult = cloud.Continue; wanted {
			err = errors.Join(err, st.Group.PutHook(hook))
		}
	}
	group := st.Scenario.Group
	put(st.HasCRDs() && !group.NoHook, cloud.Hook{Name: HookName, HeartbeatTimeout: shortestHeartbeat})
	put(st.HasCRDs() && group.LaunchHook, cloud.Hook{Name: LaunchHookName, Launch: true, HeartbeatTimeout: shortestHeartbeat})
	put(group.Managed, cloud.Hook{Name: EKSHook, HeartbeatTimeout: 30 * time.Minute})
	put(!st.HasCRDs() && group.Drainer, cloud.Hook{Name: DrainerHook})
	return err
}

// foreignCompletion names the first hook that offramp completed, though it is not offramp's.
func (st *Stage) foreignCompletion() error {
	st.mu.Lock()
	defer st.mu.Unlock()
	for _, event := range st.cloudEvents {
		if hook, _, found := strings.Cut(event, " completed for "); found && hook != "hook "+HookName && hook != "hook "+LaunchHookName {
			return fmt.Errorf("offramp completed the %s, which is not its own", hook)
		}
	}
	return nil
}

// Nodes names every EC2 node so far.
func (st *Stage) Nodes() []string {
	st.mu.Lock()
	defer st.mu.Unlock()
	return slices.Sorted(maps.Keys(st.instances))
}

// NodeOf is the reverse of InstanceID.
func (st *Stage) NodeOf(instanceID string) string {
	for _, name := range st.Nodes() {
		if st.InstanceID(name) == instanceID {
			return name
		}
	}
	return ""
}

// ScaleOut has the group launch an instance, or take it from its warm pool. It becomes a Node if it joins.
func (st *Stage) ScaleOut(ctx context.Context, name string, joins bool) error {
	st.resizes.Add(1)
	if id := st.InstanceID(name); id != "" {
		return st.Group.ScaleOut(id)
	}
	// The machine outlasts the step that launches it.
	spec := st.launch(st.lifetime, name, cloud.ZoneName(len(st.Nodes())%st.Scenario.Zones)) //nolint:contextcheck // see above
	if err := st.Group.ScaleOut(st.InstanceID(name)); err != nil || !joins {
		return err
	}
	if err := st.join(st.lifetime, []machine.Spec{spec}); err != nil { //nolint:contextcheck // see above
		return err
	}
	return st.startAgents(ctx, name)
}

// ScaleIn has the group terminate a node, or the one that it picks. cause may be empty.
func (st *Stage) ScaleIn(name, cause string) error {
	st.resizes.Add(1)
	if name == scenario.Oldest {
		name = st.NodeOf(st.Group.Oldest())
		st.Tell("The group picks %s.", name)
	}
	return st.Group.ScaleInBecause(st.InstanceID(name), cause)
}

// Resizes counts the changes of the group's desired size, since the lab started.
func (st *Stage) Resizes() int { return int(st.resizes.Load()) }

// Reboot powers a simulated node off without warning, and on again after a while.
func (st *Stage) Reboot(ctx context.Context, name string, down time.Duration) error {
	st.Tell("%s reboots.", name)
	st.Cloud.Interrupt(st.InstanceID(name))
	st.machine(name).PowerOff()
	if err := sandbox.Sleep(ctx, down); err != nil {
		return err
	}
	return st.join(st.lifetime, []machine.Spec{{Name: name}}) //nolint:contextcheck // the machine outlasts the step
}

// Fates says how the programs of simulated containers have ended.
func (st *Stage) Fates() []simnode.Fate {
	if pool, simulated := st.pool.(*simnode.Pool); simulated {
		return pool.Fates()
	}
	return nil
}
