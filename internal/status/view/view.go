// Package view turns objects into what people and programs are shown. It fetches nothing.
package view

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/history"
)

// Departure is one node or pod on its way out.
type Departure struct {
	Name            string       `json:"name"`
	Subject         Subject      `json:"subject"`
	NodeName        string       `json:"nodeName,omitempty"`
	InstanceID      string       `json:"instanceID,omitempty"`
	Workload        string       `json:"workload,omitempty" doc:"That of a pod, as in deployment/cart."`
	Held            bool         `json:"held" doc:"It keeps a drain, a rollout or a scale-in waiting. A bare cordon does not, nor does observe mode."`
	SafeToTerminate bool         `json:"safeToTerminate,omitempty" doc:"As for its node. Only /v1/status has it."`
	Replacement     *Replacement `json:"replacement,omitempty" doc:"A pod that would take over, but cannot start."`
	Outage          *Outage      `json:"outage,omitempty" doc:"Set while the hold is heading for one."`
	Advice          []Advice     `json:"advice,omitempty" doc:"What to do about the hold, the best first."`
	Cause           string       `json:"cause,omitempty" doc:"The one that says most. It outlasts the causes' withdrawal."`
	ScalingCause    string       `json:"scalingCause,omitempty" doc:"Why Auto Scaling terminates the instance, in its own words."`
	Causes          []Cause      `json:"causes"`
	Phase           string       `json:"phase"`
	Reason          string       `json:"reason,omitempty" doc:"What it waits for, or how it ended."`
	Message         string       `json:"message,omitempty"`
	Quiet           bool         `json:"quiet" doc:"No balancer sends new connections."`
	Drained         bool         `json:"drained" doc:"Quiet, and connection draining has ended."`
	StartedAt       time.Time    `json:"startedAt"`
	Deadline        time.Time    `json:"deadline,omitzero" doc:"When it is released at the latest."`
	HardDeadline    time.Time    `json:"hardDeadline,omitzero" doc:"When AWS takes the instance."`
	ExpectedRelease time.Time    `json:"expectedRelease,omitzero" doc:"Left out while it is not known."`
	Outcome         string       `json:"outcome,omitempty" doc:"The reason of the release, or Cancelled or Observed."`
	Verdict         string       `json:"verdict,omitempty" doc:"Clean, AtRisk if requests may have been lost, or Cancelled. Every finished departure has one."`
	Risk            *Moment      `json:"risk,omitempty" doc:"When and why the verdict became AtRisk."`
	Forced          bool         `json:"forced,omitempty" doc:"It was released without waiting for everything."`
	Early           bool         `json:"early,omitempty" doc:"It was released before quiet, so requests may have been dropped."`
	Release         *Moment      `json:"release,omitempty"`
	Waited          string       `json:"waited,omitempty" doc:"From the start to the release, such as 2m5s."`
	Exposure        string       `json:"exposure,omitempty" doc:"In observe mode, for how long a balancer still sent to it once it had stopped. Left out where that is not known."`
	ExposureBy      string       `json:"exposureBy,omitempty" doc:"Evidence if a witness measured that, Timer if it allows for settle, or Unknown."`
	FinishedAt      time.Time    `json:"finishedAt,omitzero"`
	Targets         []Target     `json:"targets"`
	StaysIn         []StaysIn    `json:"staysIn,omitempty" doc:"The balancers that it has not left with the others."`
	Pods            []Pod        `json:"pods,omitempty" doc:"Those of a node that offramp drained itself."`
	Timeline        []Moment     `json:"timeline"`
}

// Subject is what leaves.
type Subject struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

// Cause is one reason to leave.
type Cause struct {
	Type    string    `json:"type"`
	Since   time.Time `json:"since"`
	Ceiling time.Time `json:"ceiling,omitzero"`
}

// Target is the subject's place in one balancer.
type Target struct {
	Balancer       string    `json:"balancer" doc:"Its name in messages."`
	BalancerKind   string    `json:"balancerKind"`
	BalancerID     string    `json:"balancerID"`
	ID             string    `json:"id"`
	Port           int32     `json:"port,omitempty"`
	State          string    `json:"state"`
	DeregisteredAt time.Time `json:"deregisteredAt,omitzero"`
	QuietAt        time.Time `json:"quietAt,omitzero"`
	DrainedAt      time.Time `json:"drainedAt,omitzero"`
	DueAt          time.Time `json:"dueAt,omitzero" doc:"When it is expected to give no more reason to wait."`
	Receipt
}

// StaysIn is a balancer that keeps the node or pod, while the others let it go.
type StaysIn struct {
	Balancer string `json:"balancer" doc:"Its name in messages."`
	Reason   string `json:"reason"`
	Message  string `json:"message"`
}

// Replacement is a pod in the namespace of the one that leaves.
type Replacement struct {
	Name      string `json:"name"`
	Problem   string `json:"problem" doc:"It follows the name, as in: is unschedulable."`
	Scheduler string `json:"scheduler,omitempty" doc:"The scheduler's own words."`
}

// Outage is what comes of a hold, unless a replacement starts.
type Outage struct {
	At      time.Time `json:"at"`
	Of      string    `json:"of" doc:"The workload that goes down, as in shop/cart."`
	Message string    `json:"message"`
}

// Pod is what became of one.
type Pod struct {
	Namespace    string    `json:"namespace"`
	Name         string    `json:"name"`
	LongJob      bool      `json:"longJob,omitempty"`
	ToldToStopAt time.Time `json:"toldToStopAt,omitzero"`
	Grace        string    `json:"grace,omitempty" doc:"How long it then had."`
	EndedAt      time.Time `json:"endedAt,omitzero"`
	Outcome      string    `json:"outcome,omitempty"`
}

// Moment is something that happened.
type Moment struct {
	At      time.Time `json:"at"`
	Reason  string    `json:"reason"`
	Message string    `json:"message,omitempty"`
}

// SubjectOf returns what leaves.
func SubjectOf(d *v1alpha1.Departure) Subject {
	subject := d.Spec.Subject
	return Subject{Kind: string(subject.Kind), Namespace: subject.Namespace, Name: subject.Name, UID: string(subject.UID)}
}

// OfDeparture returns the view of a Departure.
func (s Snapshot) OfDeparture(d *v1alpha1.Departure) Departure {
	status := &d.Status
	v := Departure{
		Name:    d.Name,
		Subject: SubjectOf(d), Cause: string(status.Cause), Outcome: Outcome(d), Forced: Forced(d), Early: Early(d),
		HardDeadline: utc(status.HardDeadline), ExpectedRelease: status.ExpectedRelease().UTC(),
		NodeName: status.NodeName, InstanceID: status.InstanceID, Workload: status.Workload,
		Phase: string(cmp.Or(status.Phase, v1alpha1.PhaseWaiting)), Reason: string(status.Reason), Message: status.Message,
		Quiet:     meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionQuiet),
		Drained:   meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDrained),
		StartedAt: d.CreationTimestamp.UTC(), Deadline: utc(status.Deadline), FinishedAt: microUTC(status.FinishedAt),
		Causes: []Cause{}, Targets: []Target{}, Timeline: []Moment{},
	}
	verdict, risk := history.Verdict(d)
	if v.Verdict = string(verdict); risk != nil {
		v.Risk = new(ofMoment(*risk))
	}
	if status.Release != nil {
		v.Release = new(ofMoment(*status.Release))
		v.Waited = max(v.Release.At.Sub(v.StartedAt), 0).Round(time.Second).String()
	}
	for _, c := range d.Spec.Causes {
		v.Causes = append(v.Causes, Cause{Type: string(c.Type), Since: c.Since.UTC(), Ceiling: utc(c.Ceiling)})
	}
	for _, t := range status.Targets {
		v.Targets = append(v.Targets, Target{
			Balancer: s.balancerName(t.Balancer), DueAt: microUTC(t.DueAt),
			BalancerKind: string(t.Balancer.Kind), BalancerID: t.Balancer.ID, ID: t.ID, Port: t.Port, State: string(t.State),
			DeregisteredAt: microUTC(t.DeregisteredAt), QuietAt: microUTC(t.QuietAt), DrainedAt: microUTC(t.DrainedAt),
			Receipt: ofReceipt(t.Receipt),
		})
	}
	for _, c := range status.Balancers {
		name := "Service " + c.Service
		if c.Service == "" {
			name = s.balancerName(c.Balancer)
		}
		v.StaysIn = append(v.StaysIn, StaysIn{Balancer: name, Reason: string(c.Reason), Message: c.Message})
	}
	if status.Exposure != nil {
		s.addExposure(&v, status)
	}
	if status.Hook != nil {
		v.ScalingCause = status.Hook.Cause
	}
	s.addHold(&v, d)
	for _, p := range status.Pods {
		pod := Pod{Namespace: p.Namespace, Name: p.Name, LongJob: p.LongJob, ToldToStopAt: utc(p.ToldToStopAt),
			EndedAt: utc(p.EndedAt), Outcome: string(p.Outcome)}
		if p.ToldToStopAt != nil {
			pod.Grace = (time.Duration(p.GraceSeconds) * time.Second).String()
		}
		v.Pods = append(v.Pods, pod)
	}
	for _, m := range status.Timeline {
		v.Timeline = append(v.Timeline, ofMoment(m))
	}
	return v
}

func ofMoment(m v1alpha1.Moment) Moment {
	return Moment{At: m.At.UTC(), Reason: string(m.Reason), Message: m.Message}
}

func utc(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.UTC()
}

func microUTC(t *metav1.MicroTime) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.UTC()
}
