package frozen

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// everyZone counts a whole balancer.
const everyZone = ""

// longestRecovery covers a target group's default: five checks, 30 s apart.
const longestRecovery = 3 * time.Minute

// tally counts one balancer's targets for the floor.
type tally struct {
	// capacity is healthy, can serve and is not spoken for.
	capacity int
	// coming will be capacity if all goes well.
	coming int
	// total has our own removals in it, or "half" would ratchet down to one.
	total int
	// standby fails its check, but has what it needs to serve: when the balancer fails open, or once the check passes.
	standby int
	// lingering could serve too, on a node that is let go while it is still registered.
	lingering int
	// lasting is the part of capacity whose node is not about to be terminated. mayLast is that of capacity, coming and lingering.
	lasting, mayLast int
	// uncordoned is the part of capacity and coming that nobody means to take away.
	uncordoned int
	removing   int
	willEnd    int
}

func (t tally) keeps(b Balancer, left int) bool { return left >= b.Floor.Of(t.total) }

// counter counts the targets of one balancer, but not those of one subject, and perhaps only in one zone.
type counter struct {
	ledger
	tally
	balancer Balancer
	except   []string
	zone     string
	// These save working the same out for each of a thousand members.
	own                           map[v1alpha1.Target]entry
	pending                       map[v1alpha1.Target]bool
	spread, byAddress, obeysLabel bool
	// readySince is since when some pod behind the balancer has been Ready, at the least.
	readySince time.Time
}

func (l ledger) counter(b Balancer, except subject, zone string) *counter {
	var readySince time.Time
	for _, pod := range l.podsBehind[b.Key()] {
		if pod.Ready {
			readySince = earliest(readySince, pod.ReadySince)
		}
	}
	return &counter{
		readySince: readySince, ledger: l, balancer: b, except: except.ids(b), zone: zone, own: l.entries()[b.BalancerRef], pending: l.Readings[b.BalancerRef].Pending,
		spread: b.spread(), byAddress: b.byAddress(), obeysLabel: b.obeysLabel(),
	}
}

func (l ledger) tally(b Balancer, except subject, zone string) tally {
	c := l.counter(b, except, zone)
	for target, e := range c.own {
		if node := l.nodeOfTarget(b, target.ID); e.counted && c.counts(target.ID, node) {
			c.total++
			c.removing += count(e.removing)
			c.willEnd += count(e.willEnd || e.cordoned && l.backed(b, node, target.ID))
			c.coming += count(!e.held)
			c.mayLast += count(!e.held && !l.ending[node.UID])
		}
	}
	seats := l.allSeatsOf(b)
	for i := range seats {
		c.add(&seats[i])
	}
	return c.tally
}

// hasCapacity stops at the first that it finds.
func (l ledger) hasCapacity(b Balancer, except subject, zone string) bool {
	c := l.counter(b, except, zone)
	for s := range l.seatsOf(b) {
		if c.add(&s); c.capacity > 0 {
			return true
		}
	}
	return false
}

func (c *counter) counts(id string, node *Node) bool {
	return (c.zone == everyZone || node.Zone == c.zone) && !slices.Contains(c.except, id)
}

func (c *counter) add(s *seat) {
	e, node := c.own[s.target], s.node
	if e.held || e.counted || !c.counts(s.target.ID, node) || node.Exclusion == Theirs && c.obeysLabel {
		return
	}
	var pods []Pod
	backed := true
	if !c.spread {
		pods, backed = c.backends(c.balancer, *node, s.target.ID)
	}
	if !backed || !s.member.Health.Registered() {
		return
	}
	c.lingering += count(node.NotReadySince.IsZero() && c.leaving[node.UID])
	if !live(s.member.Health) && !c.recovering(s.member, pods) {
		c.standby += count(node.NotReadySince.IsZero() && !c.leaving[node.UID])
		return
	}
	leaving, warm := c.leaving[node.UID], len(pods) == 0 || slices.ContainsFunc(pods, c.warm)
	c.total++
	c.mayLast += count(!c.ending[node.UID] && (!leaving || node.NotReadySince.IsZero()))
	c.uncordoned += count(!node.Cordoned && !leaving)
	switch {
	case leaving && (!c.byAddress || pods[0].DaemonSet != ""):
	case s.member.Health == v1alpha1.HealthHealthy && warm && !e.returning && !c.pending[s.target]:
		c.capacity++
		c.lasting += count(!c.ending[node.UID])
	default:
		c.coming++
	}
}

// backends returns the pods on which a target depends, and whether it has what it needs. It
// knows sooner than a health check when a target has lost its pod. Behind a balancer that is
// not an ingress's we see no pods, and trust the check.
func (l ledger) backends(b Balancer, node Node, id string) (pods []Pod, backed bool) {
	if b.spread() || b.local() && len(l.podsBehind[b.Key()]) == 0 {
		return nil, true
	}
	pods = slices.DeleteFunc(l.serving(b, node.Name), func(pod Pod) bool { return b.byAddress() && !slices.Contains(pod.Addresses, id) })
	return pods, len(pods) > 0
}

func (l ledger) backed(b Balancer, node *Node, id string) bool {
	_, backed := l.backends(b, *node, id)
	return backed
}

// warm reports whether a pod has been Ready for long enough. A proxy passes its probe before it serves at full speed.
func (w *World) warm(pod Pod) bool {
	return pod.Ready && !w.Now.Before(pod.ReadySince.Add(w.Settings.WarmUp))
}

// recovering reports whether a failing target has lately got a Ready pod, and is about to pass its checks.
func (c *counter) recovering(member model.Member, pods []Pod) bool {
	var since time.Time
	if c.spread {
		since = c.readySince
	}
	for _, pod := range pods {
		since = latest(since, pod.ReadySince)
	}
	return since.After(member.Since) && c.Now.Before(since.Add(longestRecovery))
}

// live reports whether a target takes traffic, or may at any moment.
func live(health v1alpha1.Health) bool {
	return health.Registered() && health != v1alpha1.HealthUnhealthy
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
