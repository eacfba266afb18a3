package model

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Pod is what the decisions need of a pod.
type Pod struct {
	UID             types.UID
	Namespace, Name string
	NodeName        string
	// Workload is KIND/NAME, as kubectl takes it.
	Workload string
	// Addresses are in their canonical form.
	Addresses []string
	// Behind has the Key of each balancer, found or not, that leads to it.
	Behind []types.UID
	// SwitchedOff has that of each whose Service selects another revision of its Rollout instead. The pod serves none
	// of them, but its address may still be a target from before a blue-green switch.
	SwitchedOff []types.UID
	Budgets     []types.UID
	// OptedOut is set for a pod that serves beside the others, but is never held.
	OptedOut bool
	// Observed is set too, where that is only because of observe mode.
	Observed bool
	// Released is set if its owner has told offramp not to hold it.
	Released bool
	// StopsAt, unless zero, is when an observed pod stops listening.
	StopsAt time.Time

	Ready      bool
	ReadySince time.Time
	// GatedFor is how long it waited for readiness gates, after its probes had passed.
	GatedFor time.Duration
	// FailedAt is when it stopped being Ready. It is zero for one that is Ready, or never was.
	FailedAt time.Time
	// Trouble says why it does not become Ready, if that is known, as in "is unschedulable".
	Trouble string
	// Scheduler has the scheduler's own words, if it is unschedulable.
	Scheduler string
	// LacksRoom is set if it is unschedulable because of other pods: their resources, host ports or anti-affinity.
	LacksRoom        bool
	Terminating      bool
	TerminatingSince time.Time
	// Hooked is set if its stop hook asks us when to go on.
	Hooked bool
	// Sleeps is how long it surely goes on serving once it terminates, by the fixed waits of its containers.
	Sleeps time.Duration
	// StopsAtOnce is set if nothing makes it wait when it terminates, so that it may stop before kube-proxy knows.
	StopsAtOnce bool
	// IsolatedAt, unless zero, is when we took it out of its Services. Behind goes by the labels that it had.
	IsolatedAt time.Time
	// Disowned is set if that has taken it from its controller too.
	Disowned bool
	// Isolable is set if it can serve outside its Services, since no NetworkPolicy or anti-affinity goes by a label
	// that it would lose. It is known only of the pod whose departure takes a step.
	Isolable bool
	// HasSidecar is set if another container may exit first, which makes the pod unready.
	HasSidecar bool

	// DaemonSet is the UID of its controller, if that is one.
	DaemonSet types.UID
	// Tolerant is set if our taint does not keep it off a node.
	Tolerant bool
	// Stateful is set for a StatefulSet's pod.
	Stateful bool
	// Replaceable is set if it may be possible to take it from its ReplicaSet, and Replaced once that is done.
	Replaceable, Replaced bool
	// Surplus is set on a replaced pod that a rollout or a scale-down would have removed by now.
	Surplus bool
}

// Serves reports whether the pod is Ready, and not terminating.
func (p Pod) Serves() bool { return p.Ready && !p.Terminating }

// ReplacedInPlace reports whether the pod's successor is created only once it has gone.
func (p Pod) ReplacedInPlace() bool { return p.DaemonSet != "" || p.Stateful }

// WorkloadName is as in shop/cart.
func (p Pod) WorkloadName() string {
	_, name, _ := strings.Cut(p.Workload, "/")
	return p.Namespace + "/" + cmp.Or(name, p.Name)
}

// IsBehind reports whether a balancer leads to the pod.
func (p Pod) IsBehind(b *Balancer) bool { return slices.Contains(p.Behind, b.Key()) }

// IsSwitchedOff reports whether a balancer's Service selects another revision instead.
func (p Pod) IsSwitchedOff(b *Balancer) bool { return slices.Contains(p.SwitchedOff, b.Key()) }

// BalancerKeys has those of Behind and of SwitchedOff.
func (p Pod) BalancerKeys() []types.UID { return append(slices.Clip(p.Behind), p.SwitchedOff...) }
