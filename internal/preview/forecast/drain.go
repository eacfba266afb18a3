package forecast

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

const (
	// retryDelay is how long kubectl drain takes, on average, to ask again. It does so every 5 s.
	retryDelay = 2500 * time.Millisecond
	// noticing is the same for its look at whether a pod has gone.
	noticing = 500 * time.Millisecond
)

func (w *world) cordon(name string) {
	node := w.Nodes[name]
	node.Cordoned = true
	if w.Nodes[name] = node; w.holdsNode(node) {
		w.addCause(nodeSubject(node), request.Cordon(w.Now))
		released := slices.ContainsFunc(w.View().DeparturesOf(node.UID), func(d *v1alpha1.Departure) bool {
			return d.Status.Release != nil
		})
		w.placeholders[name] = !released && gate.NeedsPlaceholder(w.View(), node)
	}
}

func (w *world) holdsNode(node model.Node) bool {
	return w.holding && node.InstanceID != "" && w.Settings.EnforcesNodes()
}

// drain plays kubectl.
type drain struct {
	*world
	Drain
	evicting []*Pod
	// placeholder stands for the node's, as kubectl sees it.
	placeholder *Pod
	endsAt      time.Time
}

func (w *world) newDrain(d Drain) *drain {
	kubectl := &drain{world: w, Drain: d}
	kubectl.evicting = w.podsWhere(func(pod *Pod) bool {
		return pod.NodeName == d.Node && pod.DaemonSet == "" && !pod.Static
	})
	if w.placeholders[d.Node] {
		kubectl.placeholder = &Pod{}
	}
	w.log.follows = func(pod *Pod) bool { return pod.NodeName == d.Node }
	return kubectl
}

func (d *drain) step() (over bool) {
	if unmanaged := slices.IndexFunc(d.evicting, func(pod *Pod) bool { return pod.Unmanaged }); unmanaged >= 0 {
		pod := d.evicting[unmanaged]
		d.log.block("pod %s/%s has no controller, so kubectl drain evicts nothing without --force", pod.Namespace, pod.Name)
		d.log.stuck(d.Now)
		return true
	}
	d.evicting = slices.DeleteFunc(d.evicting, func(pod *Pod) bool { return d.reached(pod.exitAt) })
	for _, pod := range d.evicting {
		if !pod.Terminating && d.asks(pod, d.mayEvict(pod) && d.budgetsAllow(pod)) {
			d.terminate(pod)
		}
	}
	if d.placeholder != nil && d.asks(d.placeholder, !d.placeholders[d.Node] || d.nodeMayGo()) {
		d.placeholder = nil
	}
	if d.endsAt.IsZero() && len(d.evicting) == 0 && d.placeholder == nil {
		d.endsAt = d.Now.Add(noticing)
	}
	if over = d.reached(d.endsAt); over {
		d.log.ended(1)
	}
	return over
}

// asks reports whether kubectl has now been told yes.
func (d *drain) asks(pod *Pod, allowed bool) bool {
	switch {
	case !allowed:
		pod.refused, pod.evictAt = true, time.Time{}
	case pod.refused && pod.evictAt.IsZero():
		pod.evictAt = d.Now.Add(retryDelay)
	}
	return allowed && (!pod.refused || d.reached(pod.evictAt))
}

// cause is that of a request at this moment.
func (d *drain) cause() v1alpha1.Cause {
	cause := *d.Eviction.DeepCopy()
	cause.Since.Time, cause.Ceiling.Time = d.Now, d.Now.Add(cause.Ceiling.Sub(cause.Since.Time))
	return cause
}

func (d *drain) nodeMayGo() bool {
	node := d.Nodes[d.Node]
	return !d.holdsNode(node) || d.ask(nodeSubject(node), d.cause())
}

func (d *drain) mayEvict(pod *Pod) bool {
	if !d.holds(pod) || d.NodeReleasedByHand(d.Node) {
		return true
	}
	d.nodeMayGo()
	return d.ask(podSubject(&pod.Pod), d.cause()) || gate.AwaitsEviction(&d.Snapshot, pod.Pod)
}

func (w *world) budgetsAllow(pod *Pod) bool {
	return !pod.counts() || !slices.ContainsFunc(pod.Budgets, func(uid types.UID) bool {
		return w.budgets[uid].Spare <= 0
	})
}

// conclude looks at what would be lost if the node were terminated now.
func (d *drain) conclude() {
	node, v := d.Nodes[d.Node], d.View()
	if d.log.blocked {
		return
	}
	for _, r := range route.For(v, v.NodeSubject(node)) {
		if !d.holdsNode(node) && (!r.Found() || !r.LongIdle()) {
			d.log.risk("nothing takes the node out of %s", r.Name())
		}
	}
	for _, pod := range d.podsWhere(func(pod *Pod) bool {
		return pod.NodeName == d.Node && pod.Serves() && pod.OptedOut
	}) {
		for _, r := range route.ToPod(v, &pod.Pod).Where(route.Route.FollowsEndpoints) {
			d.log.risk("%s is an unprotected target of %s, and stays on the node", pod.WorkloadName(), r.Name())
		}
	}
}
