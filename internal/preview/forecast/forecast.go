// Package forecast runs offramp's core forward on a copy of the present state. The decisions are the real ones. Around
// them it plays the parts of kubectl, the workload controllers, the kubelets and AWS, each in a file of its own.
package forecast

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// Cluster is the present state. A forecast changes its pods and workloads, and nothing else.
type Cluster struct {
	// Snapshot needs no pods, budgets or readings.
	Snapshot model.Snapshot
	// Pods has those that are to move, and those that share a balancer with them or with their nodes.
	Pods    []*Pod
	Budgets map[types.UID]Budget
	// Unreadable has the error of each balancer whose last read failed.
	Unreadable           map[v1alpha1.BalancerRef]error
	DeregistrationDenied bool
	// StandsAside says why offramp holds nothing, if that is so.
	StandsAside string
	Scheduler   Scheduler
}

// Budget is a PodDisruptionBudget.
type Budget struct {
	Name string
	// Spare is how many more of its pods are healthy than must be. It may be negative.
	Spare int
}

// Scheduler keeps track of the room on the nodes.
type Scheduler interface {
	// Place finds one of the open nodes for a pod of a workload. It returns nothing, and why, if there is none.
	Place(pod *Pod, open func(node string) bool) (node, why string)
	// Free gives back the room of a pod that has gone.
	Free(pod *Pod)
}

// Drain is one node's.
type Drain struct {
	Node string
	// Eviction is the cause that an eviction there would have now.
	Eviction v1alpha1.Cause
}

const (
	// reaction is the time from one change to the next that follows from it.
	reaction = 40 * time.Millisecond
	// A world in which nothing happens is looked at less and less often, but always when something is due.
	shortestLook, longestLook = 500 * time.Millisecond, time.Minute
	// patience is how long nothing must have moved, beyond the longest hold, for a step to count as blocked.
	patience = time.Minute
)

// world is the copy.
type world struct {
	model.Snapshot
	pods []*Pod
	// owners outlast their pods.
	owners    []*Workload
	budgets   map[types.UID]Budget
	scheduler Scheduler
	aws       aws
	// holding is false where every request passes the gate.
	holding      bool
	placeholders map[string]bool
	created      int

	// changed is set once anything has happened in this round. movedAt is when a pod or a target last did.
	changed            bool
	changedAt, movedAt time.Time
	due                time.Time
	log                *log
}

func newWorld(c Cluster) *world {
	w := &world{
		Snapshot: c.Snapshot, pods: slices.Clone(c.Pods), budgets: maps.Clone(c.Budgets), scheduler: c.Scheduler,
		holding: c.StandsAside == "" && c.Snapshot.Settings.Webhooks.Enabled, placeholders: map[string]bool{},
	}
	w.Settings, w.Nodes = new(*w.Settings), maps.Clone(w.Nodes)
	w.adoptDepartures()
	w.aws = newAWS(w, c)
	for _, pod := range w.pods {
		w.adopt(pod)
	}
	w.observe()
	return w
}

// Drains cordons the nodes, and then drains one after another, as kubectl does.
func Drains(ctx context.Context, c Cluster, drains []Drain) (forecasts []view.Forecast, err error) {
	w := newWorld(c)
	for _, d := range drains {
		w.cordon(d.Node)
	}
	for _, d := range drains {
		w.log = newLog(w, d.Node, c.StandsAside)
		drain := w.newDrain(d)
		if err := w.run(ctx, drain.step); err != nil {
			return nil, err
		}
		drain.conclude()
		forecasts = append(forecasts, w.log.forecast())
	}
	return forecasts, nil
}

// Rollout replaces every pod of a workload, as kubectl rollout restart does.
func Rollout(ctx context.Context, c Cluster, workload *Workload) (view.Forecast, error) {
	w := newWorld(c)
	w.log = newLog(w, workload.Name, c.StandsAside)
	rollout := w.newRollout(workload)
	err := w.run(ctx, rollout.step)
	return w.log.forecast(), err
}

// run goes on until step says that it is over, or nothing moves any more.
func (w *world) run(ctx context.Context, step func() (over bool)) error {
	w.changedAt, w.movedAt = w.Now, w.Now
	longestHold := max(w.Settings.Holds.Eviction, w.Settings.Holds.Rollout)
	for ctx.Err() == nil {
		look := min(max(w.Now.Sub(w.changedAt)/8, shortestLook), longestLook)
		w.Settings.AWS.PollInterval, w.changed, w.due = look, false, w.Now.Add(look)
		w.runKubelets()
		over := step()
		w.runControllers()
		w.schedule()
		w.aws.advance()
		w.runOfframp()
		if over {
			return nil
		}
		if w.Now.Sub(w.movedAt) > longestHold+patience {
			w.log.stuck(w.movedAt)
			return nil
		}
		if w.changed {
			w.changedAt, w.due = w.Now, w.Now.Add(reaction)
		}
		w.log.pass(w.due.Sub(w.Now))
		w.Now = w.due
	}
	return context.Cause(ctx)
}

// reached reports whether a time has come, and otherwise asks for a look at it. The zero time never comes.
func (w *world) reached(at time.Time) bool {
	if at.After(w.Now) && at.Before(w.due) {
		w.due = at
	}
	return w.Reached(at)
}

func (w *world) moved() { w.changed, w.movedAt = true, w.Now }

// observe brings what the core sees up to date.
func (w *world) observe() {
	w.Pods, w.Budgets = make(map[types.UID]model.Pod, len(w.pods)), make(map[types.UID]model.Budget, len(w.budgets))
	for _, pod := range w.pods {
		if pod.Seen {
			w.Pods[pod.UID] = pod.Pod
		}
	}
	for uid, budget := range w.budgets {
		w.Budgets[uid] = model.Budget{Name: budget.Name, Allowed: max(0, budget.Spare)}
	}
}
