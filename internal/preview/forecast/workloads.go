package forecast

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/internal/core/model"
)

// Workload is what replaces pods.
type Workload struct {
	// Name is as in shop/deployment/cart.
	Name string
	// Template is a new pod. It tells a DaemonSet or a StatefulSet from the others.
	Template Pod
	// StartsIn is from a pod's creation until it is Ready, and MinReady from then until it is available.
	StartsIn, MinReady time.Duration

	// The rest is its strategy.
	Recreates                bool
	MaxSurge, MaxUnavailable int
	// Hold is the longest that a rollout's pod is held.
	Hold time.Duration

	// wanted counts the pods of its newest revision, and wantedOld those of the earlier ones.
	wanted, wantedOld int
	// nodes has those that a DaemonSet has a pod on.
	nodes []string
}

func (wl *Workload) shortName() string { return path.Base(wl.Name) }

func (wl *Workload) isDaemonSet() bool { return wl.Template.DaemonSet != "" }

// runControllers creates the pods that are missing.
func (w *world) runControllers() {
	for _, wl := range w.owners {
		pods := w.podsWhere(func(pod *Pod) bool { return pod.Owner == wl })
		if wl.isDaemonSet() {
			w.fillNodes(wl, pods)
			continue
		}
		var have int
		for _, pod := range pods {
			// These wait for the old pod to have gone.
			have += model.OneIf(pod.owned() && !pod.outdated || wl.Template.Stateful || wl.Recreates && pod.outdated)
		}
		for range wl.wanted - have {
			w.create(wl, "")
		}
	}
}

func (w *world) fillNodes(wl *Workload, pods []*Pod) {
	taken := map[string]bool{}
	for _, pod := range pods {
		taken[pod.NodeName] = taken[pod.NodeName] || !pod.Disowned
	}
	for _, node := range wl.nodes {
		if !taken[node] && !w.Nodes[node].Tainted {
			w.create(wl, node)
		}
	}
}

// rollout plays a workload's controller.
type rollout struct {
	*world
	*Workload
	replicas int
	// sample is after how many pods the rest are taken to go alike, which bounds the cost of a large rollout.
	sample int
}

const leastSample = 10

func (w *world) newRollout(wl *Workload) *rollout {
	r := &rollout{world: w, Workload: wl, replicas: wl.wanted, sample: max(leastSample, 3*(wl.MaxSurge+wl.MaxUnavailable))}
	for _, pod := range r.own() {
		if pod.outdated = true; wl.isDaemonSet() && pod.owned() {
			wl.nodes = append(wl.nodes, pod.NodeName)
		}
	}
	if !wl.Template.Stateful && !wl.Recreates {
		wl.wanted, wl.wantedOld = 0, wl.wanted
	}
	w.log.follows = func(pod *Pod) bool { return pod.Owner == wl }
	return r
}

func (r *rollout) own() []*Pod {
	return r.podsWhere(func(pod *Pod) bool { return pod.Owner == r.Workload })
}

// census is a rollout's pods, as its controller sees them.
type census struct {
	// old has those to go first first.
	old                        []*Pod
	oldAvailable, newAvailable int
	// lingering counts the old pods that still run, whether or not their controller counts them.
	lingering int
}

func (r *rollout) available(pod *Pod) bool {
	return pod.Ready && r.reached(pod.ReadySince.Add(r.MinReady))
}

func (r *rollout) census() (c census) {
	for _, pod := range r.own() {
		c.lingering += model.OneIf(pod.outdated)
		switch {
		case !pod.owned():
		case pod.outdated:
			c.old, c.oldAvailable = append(c.old, pod), c.oldAvailable+model.OneIf(r.available(pod))
		default:
			c.newAvailable += model.OneIf(r.available(pod))
		}
	}
	slices.SortStableFunc(c.old, func(a, b *Pod) int {
		return cmp.Or(model.OneIf(a.Ready)-model.OneIf(b.Ready), model.OneIf(b.latched)-model.OneIf(a.latched))
	})
	return c
}

func (r *rollout) step() (over bool) {
	c := r.census()
	if len(c.old) == 0 && c.newAvailable >= r.replicas {
		r.log.ended(1)
		return c.lingering == 0
	}
	if done := min(c.newAvailable, r.replicas-len(c.old)); done >= r.sample && r.replicas > 2*r.sample {
		r.log.ended(float64(r.replicas) / float64(done))
		r.log.note("the time is worked out from the first %d of its %d pods", done, r.replicas)
		return true
	}
	for _, pod := range r.victims(c) {
		if r.Recreates || r.mayDelete(pod) {
			r.terminate(pod)
		}
	}
	return false
}

func (r *rollout) victims(c census) []*Pod {
	unavailable := r.replicas - c.oldAvailable - c.newAvailable
	switch {
	case r.Recreates:
		return c.old
	case r.isDaemonSet() && r.MaxSurge > 0:
		return r.surge(c)
	case r.isDaemonSet(), r.Template.Stateful:
		return c.old[:min(len(c.old), len(c.old)-c.oldAvailable+max(0, r.MaxUnavailable-unavailable))]
	}
	r.scale(c)
	return c.old[:max(0, len(c.old)-r.wantedOld)]
}

// scale sizes a Deployment's ReplicaSets. It counts a held pod as available, as the real one does.
func (r *rollout) scale(c census) {
	before := [2]int{r.wanted, r.wantedOld}
	r.wanted += max(0, min(r.replicas+r.MaxSurge-r.wanted-r.wantedOld, r.replicas-r.wanted))
	least := r.replicas - r.MaxUnavailable
	if spare := r.wantedOld + c.newAvailable - least; spare > 0 {
		r.wantedOld -= min(spare, max(0, r.wantedOld-c.oldAvailable))
		r.wantedOld -= min(r.wantedOld, max(0, c.oldAvailable+c.newAvailable-least))
	}
	r.changed = r.changed || before != [2]int{r.wanted, r.wantedOld}
}

// surge starts a DaemonSet's new pod beside the old one, and returns the old ones that have been relieved.
func (r *rollout) surge(c census) (relieved []*Pod) {
	successors, room := map[string]*Pod{}, r.MaxSurge
	for _, pod := range r.own() {
		if !pod.outdated {
			successors[pod.NodeName], room = pod, room-model.OneIf(!r.available(pod))
		}
	}
	for _, pod := range c.old {
		switch next := successors[pod.NodeName]; {
		case next != nil && r.available(next):
			relieved = append(relieved, pod)
		case next == nil && room > 0:
			room--
			r.create(r.Workload, pod.NodeName)
		}
	}
	return relieved
}
