package forecast

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// Pod is one that runs, or waits to.
type Pod struct {
	model.Pod
	// Seen is set if offramp watches it.
	Seen bool
	// Owner is nil for a pod that nothing would replace, and for one that is not to move.
	Owner *Workload
	// Static is set for a pod that no drain evicts, and Unmanaged for one that kubectl drain refuses to.
	Static, Unmanaged bool
	// StopsIn is how long it takes to exit once offramp's stop hook, if any, has let it.
	StopsIn time.Duration

	outdated, latched bool
	// unplaced is set until some room has been freed, and why then says what keeps it off the nodes.
	unplaced bool
	why      string
	// evictAt is when its evictor next asks, once the answer would be yes. refused is set after a refusal.
	refused                  bool
	readyAt, evictAt, exitAt time.Time
}

// counts reports whether its Services, and its budgets, count on it.
func (p *Pod) counts() bool { return p.Serves() && p.IsolatedAt.IsZero() }

// owned reports whether its controller counts it.
func (p *Pod) owned() bool { return !p.Terminating && !p.Replaced && !p.Disowned }

// adopt lets a pod go on with what it has begun.
func (w *world) adopt(pod *Pod) {
	if pod.Owner == nil {
		return
	}
	if !slices.Contains(w.owners, pod.Owner) {
		w.owners = append(w.owners, pod.Owner)
	}
	pod.Owner.wanted += model.OneIf(pod.owned())
	if pod.NodeName != "" && !pod.Ready && pod.Trouble == "" && pod.FailedAt.IsZero() {
		pod.readyAt = w.Now.Add(pod.Owner.StartsIn)
	}
}

// change tells the budgets and the balancers' owners of a change to a pod.
func (w *world) change(pod *Pod, change func()) {
	before := pod.counts()
	change()
	for _, uid := range pod.Budgets {
		budget := w.budgets[uid]
		budget.Spare += model.OneIf(pod.counts()) - model.OneIf(before)
		w.budgets[uid] = budget
	}
	if pod.Seen {
		w.Pods[pod.UID] = pod.Pod
	}
	w.aws.follow(pod, before != pod.counts())
	w.moved()
}

// create takes a node only for a DaemonSet's pod.
func (w *world) create(owner *Workload, node string) {
	w.created++
	pod := owner.Template
	pod.Owner, pod.UID = owner, types.UID(fmt.Sprint("forecast-", w.created))
	pod.Name, pod.NodeName = fmt.Sprintf("%s-new-%d", owner.shortName(), w.created), node
	if node != "" {
		w.bind(&pod, node)
	}
	w.pods = append(w.pods, &pod)
	w.moved()
}

func (w *world) bind(pod *Pod, node string) {
	// No real pod has an address of the range for documentation.
	w.created++
	address := netip.MustParseAddr(fmt.Sprintf("2001:db8::%x:%x", w.created>>16, w.created&0xffff))
	pod.NodeName, pod.Addresses, pod.readyAt = node, []string{address.String()}, w.Now.Add(pod.Owner.StartsIn)
	pod.Trouble, pod.Scheduler, pod.LacksRoom = "", "", false
}

func (w *world) schedule() {
	open := func(name string) bool { return !w.Nodes[name].TakesNoPods() && w.Nodes[name].Ready() }
	for _, pod := range w.pods {
		if pod.NodeName != "" || pod.Owner == nil || pod.unplaced || pod.Terminating {
			continue
		}
		node, why := w.scheduler.Place(pod, open)
		if pod.unplaced, pod.why = node == "", why; pod.unplaced {
			pod.Trouble, pod.LacksRoom, w.changed = "is unschedulable", why == NoRoom, true
			continue
		}
		w.bind(pod, node)
		w.moved()
	}
}

// NoRoom is the Scheduler's reason where other pods are in the way.
const NoRoom = "no other node has room for it"

func (w *world) terminate(pod *Pod) {
	w.log.stops(pod)
	w.change(pod, func() { pod.Terminating, pod.TerminatingSince = true, w.Now })
}

func (w *world) runKubelets() {
	for _, pod := range slices.Clone(w.pods) {
		if !pod.Terminating && w.reached(pod.readyAt) {
			w.change(pod, func() { pod.Ready, pod.ReadySince, pod.readyAt = true, w.Now, time.Time{} })
		}
		if pod.Ready {
			w.reached(w.WarmAt(&pod.Pod))
		}
		if pod.Terminating && pod.exitAt.IsZero() && !w.inStopHook(pod) {
			pod.exitAt = w.Now.Add(pod.StopsIn * time.Duration(model.OneIf(pod.NodeName != "")))
		}
		if w.reached(pod.exitAt) {
			w.remove(pod)
		}
	}
}

func (w *world) inStopHook(pod *Pod) bool {
	hook := w.Settings.StopHook
	switch {
	case !pod.Hooked || !pod.Seen || pod.NodeName == "" || w.reached(pod.TerminatingSince.Add(hook.Cap)):
		return false
	case !w.reached(pod.TerminatingSince.Add(hook.KubeProxyLag)):
		return !gate.MayStopAtOnce(&w.Snapshot, pod.UID)
	}
	return w.holding && !gate.MayStop(&w.Snapshot, pod.UID)
}

func (w *world) remove(pod *Pod) {
	served := pod.Ready
	w.pods = slices.DeleteFunc(w.pods, func(other *Pod) bool { return other == pod })
	w.change(pod, func() { pod.Ready = false })
	delete(w.Pods, pod.UID)
	if served {
		w.log.stopped(pod)
	}
	w.scheduler.Free(pod)
	for _, other := range w.pods {
		other.unplaced = false
	}
}

func (w *world) podsWhere(such func(*Pod) bool) (pods []*Pod) {
	for _, pod := range w.pods {
		if such(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (w *world) pod(uid types.UID) *Pod {
	if i := slices.IndexFunc(w.pods, func(pod *Pod) bool { return pod.UID == uid }); i >= 0 {
		return w.pods[i]
	}
	return nil
}
