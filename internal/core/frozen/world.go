// Package frozen makes every decision. Its functions are pure: they take what was
// observed and the time, and say what is to be stored and done.
package frozen

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

// World is the cluster and AWS as last seen. Any part of it may be stale.
type World struct {
	Now      time.Time
	Settings *settings.Settings
	// PausedUntil is zero, or past, unless an operator has paused offramp.
	PausedUntil time.Time
	// Outage is the latest that this replica has lived through, or zero.
	Outage Outage

	Nodes map[string]Node
	// Pods has the ingress pods that have not stopped.
	Pods map[types.UID]Pod
	// Departures has the unfinished ones, but not those that are only observed.
	Departures []v1alpha1.Departure

	Budgets map[types.UID]Budget

	// Balancers has those with instance or ip targets.
	Balancers []Balancer
	// Unfound has the Services whose AWS load balancer is provisioned but not known.
	Unfound []v1alpha1.ServiceRef
	// Readings is filled on the leader only.
	Readings map[v1alpha1.BalancerRef]model.Reading

	// index is made on first use, on the copy that Admit and Next take.
	*index
}

// Owner says who set a mark that others use too.
type Owner = model.Owner

// The owners.
const (
	Nobody Owner = iota
	Ours
	Theirs
)

// Node is what the decisions need of a Node.
type Node struct {
	Name string
	UID  types.UID
	// InstanceID is empty for a node that cannot be an instance target.
	InstanceID string
	Zone       string
	Cordoned   bool
	CordonMode settings.CordonMode
	// Exclusion is who keeps the node out of every balancer, by label or by deleting it.
	Exclusion Owner
	// Tainted is set if it has our taint.
	Tainted bool
	// ScalingDown is set if it has cluster-autoscaler's taint.
	ScalingDown bool
	// Candidate is set if cluster-autoscaler finds it unneeded, and may remove it some minutes from now.
	Candidate bool
	// Chosen is set if a remover that does not cordon is about to drain it, and Deleting if the Node is being deleted.
	Chosen, Deleting bool
	// HardDeadline, unless zero, is when AWS takes the instance.
	HardDeadline time.Time
	// NotReadySince is zero for a node that is Ready.
	NotReadySince time.Time
	// SkipsTerminating is set if its data plane may not forward to a terminating pod.
	SkipsTerminating bool
}

// closed reports whether the node takes no new pods.
func (n Node) closed() bool { return n.drainable() || n.Tainted || n.ScalingDown }

// Picked reports whether a remover has picked the node whose taint makes the balancers' owners deregister it, before any eviction.
func (n Node) Picked() bool { return n.Candidate || n.ScalingDown || n.Chosen }

// drainable reports whether someone else may be listing its pods, to evict them.
func (n Node) drainable() bool { return n.Cordoned || n.Chosen }

// Pod is what the decisions need of an ingress pod.
type Pod struct {
	UID             types.UID
	Namespace, Name string
	NodeName        string
	// Addresses are in their canonical form.
	Addresses []string
	// Behind has the Key of each balancer, found or not, that leads to it.
	Behind  []types.UID
	Budgets []types.UID
	// OptedOut is set for a pod that serves beside the others, but is never held.
	OptedOut bool
	// Observed is set too, where that is only because of observe mode. StopsAt, unless zero, is when such a pod stops listening.
	Observed bool
	StopsAt  time.Time

	Ready      bool
	ReadySince time.Time
	// FailedAt is when it stopped being Ready. It is zero for one that is Ready, or never was.
	FailedAt time.Time
	// Trouble says why it does not become Ready, if that is known, as in "is unschedulable".
	Trouble string
	// LacksRoom is set if it is unschedulable because of other pods: their resources, their host ports or anti-affinity.
	LacksRoom        bool
	Terminating      bool
	TerminatingSince time.Time
	// Hooked is set if its stop hook asks us when to go on.
	Hooked bool

	// DaemonSet is the UID of its controller, if that is one.
	DaemonSet types.UID
	// Tolerant is set if our taint does not keep it off a node.
	Tolerant bool
	// Stateful is set for a StatefulSet's.
	Stateful bool
	// Replaceable is set if it may be possible to take it from its ReplicaSet, and Replaced once that is done.
	Replaceable, Replaced bool
	// Surplus is set on a replaced pod that a rollout or a scale-down would have removed by now.
	Surplus bool
}

// replacedInPlace reports whether the pod's successor is created only once it has gone.
func (p Pod) replacedInPlace() bool { return p.DaemonSet != "" || p.Stateful }

func (p Pod) behind(b Balancer) bool { return slices.Contains(p.Behind, b.Key()) }

// Read fills Readings, for the known balancers and for those that a departure still names.
func (w *World) Read(reading func(v1alpha1.BalancerRef) model.Reading) {
	w.Readings = map[v1alpha1.BalancerRef]model.Reading{}
	read := func(ref v1alpha1.BalancerRef) {
		if _, done := w.Readings[ref]; !done {
			w.Readings[ref] = reading(ref)
		}
	}
	for _, b := range w.Balancers {
		read(b.BalancerRef)
	}
	for i := range w.Departures {
		for _, t := range w.Departures[i].Status.Targets {
			read(t.Balancer)
		}
	}
}

// fresh reports whether a balancer was read lately, and not before the given time.
func (w *World) fresh(ref v1alpha1.BalancerRef, notBefore time.Time) bool {
	at := w.Readings[ref].At
	return !at.Before(notBefore) && w.Now.Sub(at) <= w.Settings.AWS.MaxReadAge
}

// freshFrom is the time to ask a read for, when a reading is not fresh. It lies in the past, so that a read under way answers it.
func (w *World) freshFrom(notBefore time.Time) time.Time {
	return latest(notBefore, w.Now.Add(-w.Settings.AWS.MaxReadAge/2))
}

// subject is a departure's node or pod, as it is now.
type subject struct {
	present bool
	isPod   bool
	pod     Pod
	// node is the one that leaves, or runs the pod. It is zero if that is gone.
	node Node
	// daemons has a leaving node's DaemonSet pods. No drain evicts them, so their addresses leave with the node.
	daemons []Pod
}

func (w *World) nodeSubject(node Node) subject {
	s := subject{present: true, node: node}
	for _, pod := range w.Pods {
		if pod.NodeName == node.Name && pod.DaemonSet != "" && !pod.OptedOut {
			s.daemons = append(s.daemons, pod)
		}
	}
	return s
}

func (w *World) subject(d *v1alpha1.Departure) subject {
	ref := d.Spec.Subject
	if ref.Kind == v1alpha1.SubjectNode {
		if node := w.Nodes[ref.Name]; node.UID == ref.UID {
			return w.nodeSubject(node)
		}
		return subject{}
	}
	if pod, ok := w.Pods[ref.UID]; ok {
		return subject{present: true, isPod: true, pod: pod, node: w.Nodes[pod.NodeName]}
	}
	if node := w.Nodes[d.Status.NodeName]; node.InstanceID == d.Status.InstanceID {
		return subject{isPod: true, node: node}
	}
	return subject{isPod: true}
}

// affects reports whether the subject's leaving takes anything from a balancer.
func (s subject) affects(b Balancer) bool {
	if b.byAddress() {
		return s.pod.behind(b) || slices.ContainsFunc(s.daemons, func(pod Pod) bool { return pod.behind(b) })
	}
	return s.node.InstanceID != "" && (!s.isPod || s.pod.behind(b))
}

// is reports whether a balancer's target with that id stands for the subject.
func (s subject) is(b Balancer, id string) bool { return slices.Contains(s.ids(b), id) }

// ids has those of the targets that would.
func (s subject) ids(b Balancer) []string {
	if !b.byAddress() {
		return []string{s.node.InstanceID}
	}
	addresses := slices.Clone(s.pod.Addresses)
	for _, pod := range s.daemons {
		addresses = append(addresses, pod.Addresses...)
	}
	return addresses
}

// podAt returns the subject's pod that has an address.
func (s subject) podAt(address string) (Pod, bool) {
	for _, pod := range append([]Pod{s.pod}, s.daemons...) {
		if slices.Contains(pod.Addresses, address) {
			return pod, true
		}
	}
	return Pod{}, false
}

// Reads says when each balancer should next be read.
type Reads map[v1alpha1.BalancerRef]time.Time

func (r Reads) ask(ref v1alpha1.BalancerRef, at time.Time) { r[ref] = earliest(r[ref], at) }

// nextPoll is a time that stays the same until the balancer has been read again.
func (w *World) nextPoll(ref v1alpha1.BalancerRef) time.Time {
	return w.Readings[ref].At.Add(w.Settings.AWS.PollInterval)
}

// earliest takes the zero time to mean never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
