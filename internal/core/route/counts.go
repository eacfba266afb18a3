package route

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// EveryZone counts a whole balancer.
const EveryZone = ""

// longestRecovery covers a target group's default: five checks, 30 s apart.
const longestRecovery = 3 * time.Minute

// Counts has the numbers of a balancer's targets that the floor needs. The subject's own are in none of them.
type Counts struct {
	// Capacity is healthy, can serve, and is under no claim.
	Capacity int
	// Coming will be capacity if all goes well.
	Coming int
	// Total includes those that we have taken out, or "half" would shrink with each removal.
	Total int
	// Standby fails its check but has a pod: it serves when the balancer fails open, or once the check passes.
	Standby int
	// Lingering could serve too, on a node that has been released while it is still registered.
	Lingering int
	// CapacityNotEnding is the part of Capacity whose node is not about to be terminated.
	CapacityNotEnding int
	// AnyNotEnding is the part of Capacity, Coming and Lingering whose node is not about to be terminated.
	AnyNotEnding int
	// Uncordoned is the part of Capacity and Coming that nobody means to take away.
	Uncordoned int
	// Removing is out for a removal that has not been released.
	Removing int
	// Recoverable is out, but can be put back or is about to make room for a replacement.
	Recoverable int
}

// KeepsFloor reports whether so many targets are enough.
func (r Route) KeepsFloor(c Counts, left int) bool { return left >= r.FloorOf(c.Total) }

// FloorOf is the targets that the balancer must keep, of so many. That is never so few that it fails open.
func (r Route) FloorOf(total int) int { return max(r.Floor.Of(total), r.keptClosedBy()) }

// Count counts the other targets in a zone.
func (r Route) Count(zone string) Counts {
	c := r.counter(zone)
	for target, holders := range c.holders {
		if node := r.nodeOf(target.ID); holders.Counted && c.counts(target.ID, node) {
			c.addHeld(target.ID, node, holders)
		}
	}
	if r.path == byAddress {
		for member := range r.view.MembersOn(r.BalancerRef, r.nodeOf) {
			c.add(&member)
		}
		return c.Counts
	}
	members := r.view.Instances(r.BalancerRef)
	for i := range members {
		c.add(&members[i])
	}
	return c.Counts
}

// HasCapacity reports whether another target serves the balancer.
func (r Route) HasCapacity() bool { return r.hasCapacityIn(EveryZone) }

// hasCapacityIn stops at the first that it finds.
func (r Route) hasCapacityIn(zone string) bool {
	c := r.counter(zone)
	for member := range r.view.MembersOn(r.BalancerRef, r.nodeOf) {
		if c.add(&member); c.Capacity > 0 {
			return true
		}
	}
	return false
}

// LastInZone reports whether the subject's leaving takes its zone out of a balancer that others still serve.
func (r Route) LastInZone() bool {
	zone := r.subject.Node.Zone
	return r.CrossZoneOff && zone != EveryZone && !r.hasCapacityIn(zone) && r.HasCapacity()
}

// counter has what would otherwise be worked out again for each of a thousand members.
type counter struct {
	Route
	Counts
	zone    string
	except  []string
	holders map[v1alpha1.Target]model.Holders
	pending map[v1alpha1.Target]bool
	// readySince is since when some pod behind the balancer has been Ready, at the least.
	readySince time.Time
}

func (r Route) counter(zone string) *counter {
	c := &counter{
		Route: r, zone: zone, except: r.IDs(), holders: r.view.HoldersIn(r.BalancerRef), pending: r.Reading().Pending,
	}
	for _, pod := range r.Pods() {
		if pod.Ready && r.ForwardsClusterWide() {
			c.readySince = model.Earliest(c.readySince, pod.ReadySince)
		}
	}
	return c
}

func (c *counter) counts(id string, node *model.Node) bool {
	return (c.zone == EveryZone || node.Zone == c.zone) && !slices.Contains(c.except, id)
}

// addHeld counts a target that another departure has taken out, or is putting back.
func (c *counter) addHeld(id string, node *model.Node, holders model.Holders) {
	_, backed := c.backends(node, id)
	c.Total++
	c.Removing += model.OneIf(holders.Removing)
	c.Recoverable += model.OneIf(holders.WillEnd || holders.Returnable && backed)
	c.Coming += model.OneIf(!holders.Held)
	c.AnyNotEnding += model.OneIf(!holders.Held && !c.view.Ending(node.UID))
}

func (c *counter) add(m *model.MemberWithNode) {
	holders, node := c.holders[m.Target], m.Node
	excluded := node.Exclusion == model.Theirs && c.ObeysLabel()
	unused := excluded || m.Shifted || !m.Health.Registered()
	if holders.Held || holders.Counted || unused || !c.counts(m.Target.ID, node) {
		return
	}
	pods, backed := c.backends(node, m.Target.ID)
	if !backed {
		return
	}
	leaving := c.view.Leaving(node.UID)
	c.Lingering += model.OneIf(node.Ready() && leaving)
	if !model.Live(m.Health) && !c.recovering(m.Member, pods) {
		c.Standby += model.OneIf(node.Ready() && !leaving)
		return
	}
	c.addLive(m, pods, leaving, holders.Returning || c.pending[m.Target])
}

// addLive counts a target that serves, or is about to. changing is set while a write for it is under way.
func (c *counter) addLive(m *model.MemberWithNode, pods []*model.Pod, leaving, changing bool) {
	lasts := !c.view.Ending(m.Node.UID)
	c.Total++
	c.AnyNotEnding += model.OneIf(lasts && (!leaving || m.Node.Ready()))
	c.Uncordoned += model.OneIf(!m.Node.Cordoned && !leaving)
	switch warm := len(pods) == 0 || slices.ContainsFunc(pods, c.view.Warm); {
	case leaving && (c.path != byAddress || pods[0].DaemonSet != ""):
	case m.Health == v1alpha1.HealthHealthy && warm && !changing:
		c.Capacity++
		c.CapacityNotEnding += model.OneIf(lasts)
	default:
		c.Coming++
	}
}

// backends returns the pods on which a target depends, and whether it has what it needs. It knows sooner than a
// health check when a target has lost its pod. Behind a balancer that is no ingress's we see no pods, and trust AWS.
func (r Route) backends(node *model.Node, id string) (pods []*model.Pod, backed bool) {
	if r.ForwardsClusterWide() || r.needsLocalPod() && len(r.Pods()) == 0 {
		return nil, true
	}
	pods = slices.DeleteFunc(r.serving(node.Name), func(pod *model.Pod) bool {
		return r.path == byAddress && !slices.Contains(pod.Addresses, id)
	})
	return pods, len(pods) > 0
}

// recovering reports whether a failing target has lately got a Ready pod, and is about to pass its checks.
func (c *counter) recovering(member model.Member, pods []*model.Pod) bool {
	since := c.readySince
	for _, pod := range pods {
		since = model.Latest(since, pod.ReadySince)
	}
	return since.After(member.Since) && c.view.Now.Before(since.Add(longestRecovery))
}

// HeldByOthers reports whether such a departure of another node or pod has taken capacity from the balancer.
func (r Route) HeldByOthers(such func(model.Holders) bool) bool {
	own := r.IDs()
	for target, holders := range r.view.HoldersIn(r.BalancerRef) {
		if holders.Held && holders.Counted && such(holders) && !slices.Contains(own, target.ID) {
			return true
		}
	}
	return false
}
