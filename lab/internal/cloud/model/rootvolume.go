package model

import "fmt"

// ReplaceRootVolume begins what an instance refresh with that strategy does to a member. It is drained from the attached
// balancers and held by the termination hooks, and then stays in ReplacingRootVolumeProceed for the caller to reboot it.
func (g *Group) ReplaceRootVolume(id string) error {
	defer g.cloud.lock()()
	m := g.members[id]
	if m == nil || m.state != InService {
		return fmt.Errorf("replace the root volume of %s: it is not in service in group %s", id, g.name)
	}
	m.state, m.replacing = ReplacingRootVolume, true
	g.targetsOf(m, (*pool).deregister)
	return nil
}

// Rebooted takes that member on, through the launch hooks, into service.
func (g *Group) Rebooted(id string) {
	defer g.cloud.lock()()
	if m := g.members[id]; m != nil && m.state == ReplacingRootVolumeProceed {
		m.state, m.since = RootVolumeReplaced, g.cloud.now
	}
}
