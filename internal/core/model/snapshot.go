// Package model is what every decision reads: a snapshot of the cluster and of AWS, and a departure's causes.
package model

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/words"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Snapshot is the cluster and AWS as last seen. Any part of it may be stale. One that is made for some nodes and pods
// leaves out the target groups with ip targets that lead to none of them, and those groups' pods and departures.
type Snapshot struct {
	Now      time.Time
	Settings *settings.Settings
	// PausedUntil is zero, or past, unless an operator has paused offramp.
	PausedUntil time.Time
	// Outage is the latest outage of the API server that this replica has seen, or zero.
	Outage Outage

	Nodes map[string]Node
	// Pods has those that are protected or have our labels, and have not stopped.
	Pods map[types.UID]Pod
	// Departures has the unfinished ones, but not those that are only observed.
	Departures []v1alpha1.Departure
	Budgets    map[types.UID]Budget

	// Balancers has those with instance or ip targets.
	Balancers []Balancer
	// Unfound has a stand-in for each Service whose AWS load balancer is provisioned but not known.
	Unfound []Balancer
	// Readings is filled on the leader only.
	Readings       map[v1alpha1.BalancerRef]Reading
	SecurityGroups SecurityGroups
	// Witnessed is the agent's latest word on the departure that takes a step.
	Witnessed v1alpha1.WitnessStatus
}

// Budget is a PodDisruptionBudget.
type Budget struct {
	// Name is NAMESPACE/NAME.
	Name string
	// Allowed is the budget's own count, which takes every pod that we hold for healthy.
	Allowed int
}

// Read fills Readings, for the known balancers and for those that a departure still names.
func (s *Snapshot) Read(reading func(v1alpha1.BalancerRef) Reading) {
	s.Readings = map[v1alpha1.BalancerRef]Reading{}
	read := func(ref v1alpha1.BalancerRef) {
		if _, done := s.Readings[ref]; !done {
			s.Readings[ref] = reading(ref)
		}
	}
	for _, b := range s.Balancers {
		read(b.BalancerRef)
	}
	for i := range s.Departures {
		for _, t := range s.Departures[i].Status.Targets {
			read(t.Balancer)
		}
	}
}

// Reached reports whether a time has come. The zero time never does.
func (s *Snapshot) Reached(at time.Time) bool { return Reached(at, s.Now) }

// Paused reports whether an operator has told offramp to stand aside.
func (s *Snapshot) Paused() bool { return s.Now.Before(s.PausedUntil) }

// NodeReleasedByHand reports whether an operator has ended the hold of a node, and so those of its pods.
func (s *Snapshot) NodeReleasedByHand(name string) bool {
	return slices.ContainsFunc(s.Departures, func(d v1alpha1.Departure) bool {
		return IsNode(&d) && d.Spec.Subject.Name == name && Wanted(&d) && ReleasedByHand(&d)
	})
}

// OnlyObserved reports whether a departure is merely recorded. One that has a claim from before observe mode is
// finished as usual. A pod's departure that began in observe mode stays in it.
func (s *Snapshot) OnlyObserved(d *v1alpha1.Departure) bool {
	subject := d.Spec.Subject
	switch {
	case d.Status.Claim != nil:
		return false
	case !IsNode(d):
		return d.Status.Exposure != nil || s.Pods[subject.UID].Observed || s.Settings.ReadOnly()
	}
	return !s.Settings.EnforcesNodes() || d.Status.Exposure != nil && s.Nodes[subject.Name].UID != subject.UID
}

// Warm reports whether a pod has been Ready for long enough. A proxy passes its probe before it serves at full speed.
func (s *Snapshot) Warm(pod *Pod) bool {
	return pod.Ready && !s.Now.Before(s.WarmAt(pod))
}

// WarmAt is when a Ready pod becomes warm.
func (s *Snapshot) WarmAt(pod *Pod) time.Time {
	return pod.ReadySince.Add(s.Settings.WarmUp - pod.GatedFor)
}

// TerminationKnown reports whether kube-proxy, and any cache, has had time to hear of a pod's termination.
func (s *Snapshot) TerminationKnown(pod *Pod) bool {
	// The API server rounds the time down.
	return pod.Terminating && !s.Now.Before(pod.TerminatingSince.Add(s.Settings.StopHook.KubeProxyLag+time.Second))
}

// Moment records something that happens now.
func (s *Snapshot) Moment(reason v1alpha1.Reason, format string, args ...any) *v1alpha1.Moment {
	return &v1alpha1.Moment{At: *Stamp(s.Now), Reason: reason, Message: words.Clip(fmt.Sprintf(format, args...))}
}

// Condition returns one as of now.
func (s *Snapshot) Condition(kind string, holds bool, reason v1alpha1.Reason, message string) *metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	return &metav1.Condition{
		Type: kind, Status: status, Reason: string(reason), Message: words.Clip(message),
		LastTransitionTime: *Seconds(s.Now),
	}
}

// Poll is when to look again at something that no watch tells of.
func (s *Snapshot) Poll() time.Time { return s.Now.Add(s.Settings.AWS.PollInterval) }
