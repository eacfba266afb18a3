package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/claim"
	coredrain "github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

// This file does with the core's decisions what the controllers and the webhooks do.

func nodeSubject(node model.Node) v1alpha1.Subject {
	return v1alpha1.Subject{Kind: v1alpha1.SubjectNode, Name: node.Name, UID: node.UID}
}

func podSubject(pod *model.Pod) v1alpha1.Subject {
	return v1alpha1.Subject{Kind: v1alpha1.SubjectPod, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// adoptDepartures copies those that go on. A risk that is past is no part of a forecast, and no witness reports to one.
func (w *world) adoptDepartures() {
	stored := w.Departures
	w.Departures, w.Settings.Witness = nil, false
	for i := range stored {
		d := &stored[i]
		if !d.Finished() && d.Status.Exposure == nil && (model.IsNode(d) || w.pod(d.Spec.Subject.UID) != nil) {
			d = d.DeepCopy()
			d.Status.Risk, d.Status.Verdict = nil, ""
			w.Departures = append(w.Departures, *d)
		}
	}
}

// addCause returns a departure that is good until the next is added.
func (w *world) addCause(subject v1alpha1.Subject, cause v1alpha1.Cause) *v1alpha1.Departure {
	i := slices.IndexFunc(w.Departures, func(d v1alpha1.Departure) bool {
		return d.Spec.Subject.UID == subject.UID && d.Open()
	})
	if i < 0 {
		w.created++
		i, w.Departures = len(w.Departures), append(w.Departures, v1alpha1.Departure{
			ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprintf("forecast-%06d", w.created), CreationTimestamp: metav1.NewTime(w.Now),
				Finalizers: []string{v1alpha1.Finalizer},
			},
			Spec: v1alpha1.DepartureSpec{Subject: subject},
		})
	}
	d := &w.Departures[i]
	if d.Cause(cause.Type) == nil {
		d.Spec.Causes, w.changed = append(d.Spec.Causes, cause), true
	}
	return d
}

func (w *world) holds(pod *Pod) bool {
	return w.holding && pod.Seen && gate.Holds(&w.Snapshot, pod.Pod)
}

// ask is a request at the gate.
func (w *world) ask(subject v1alpha1.Subject, cause v1alpha1.Cause) (open bool) {
	d := w.addCause(subject, cause)
	if causes, due := gate.Postponed(d, cause, w.Settings, w.Now); due && cause.Controller == "" {
		d.Spec.Causes = causes
	}
	return gate.For(d, *d.Cause(cause.Type), w.Now).Open
}

func (r *rollout) mayDelete(pod *Pod) bool {
	if !r.Settings.Webhooks.HoldDeletes || !r.holds(pod) {
		return true
	}
	cause := request.Removal(v1alpha1.CauseRollout, r.Now, r.Hold)
	cause.Controller, pod.latched = cmp.Or(pod.DaemonSet, "forecast"), true
	return r.ask(podSubject(&pod.Pod), cause)
}

func (w *world) runOfframp() {
	w.observe()
	if !w.holding {
		return
	}
	w.noticeTerminations()
	w.admit()
	for i := range len(w.Departures) {
		if !w.rests(&w.Departures[i]) {
			w.step(i)
		}
	}
	w.Departures = slices.DeleteFunc(w.Departures, func(d v1alpha1.Departure) bool { return d.Finished() })
}

// rests reports whether a departure is that of another node, which has left its balancers and holds nothing.
func (w *world) rests(d *v1alpha1.Departure) bool {
	return model.IsNode(d) && d.Status.Release != nil && d.Spec.Subject.Name != w.log.name
}

func (w *world) noticeTerminations() {
	for _, pod := range w.pods {
		if pod.Seen && gate.NeedsDeparture(&w.Snapshot, pod.Pod) {
			w.addCause(podSubject(&pod.Pod),
				request.Removal(v1alpha1.CauseTermination, pod.TerminatingSince, w.Settings.StopHook.Cap))
		}
	}
}

func (w *world) admit() {
	all := w.View()
	asks := func(d v1alpha1.Departure) bool { return claim.Asks(all.As(&d, v1alpha1.FloorOne)) }
	// Counting thousands of targets is most of a forecast's work.
	if !w.movedAt.Equal(w.Now) && !slices.ContainsFunc(w.Departures, asks) {
		return
	}
	for _, decided := range claim.Admit(w.Snapshot).Changed {
		i := slices.IndexFunc(w.Departures, func(d v1alpha1.Departure) bool { return d.Name == decided.Name })
		claim.Copy(&w.Departures[i].Status, &decided.Status)
		w.changed = true
	}
}

func (w *world) step(i int) {
	d := &w.Departures[i]
	step := plan.Next(w.Snapshot, d, w.instance(d))
	w.changed = w.changed || !equality.Semantic.DeepEqual(d.Status, step.Status)
	d.Status = step.Status
	w.log.saw(d)
	w.reached(step.Wake)
	for _, at := range step.Reads {
		w.reached(at)
	}
	for _, target := range step.Deregister {
		w.aws.ask(target)
	}
	for _, target := range step.Register {
		w.aws.register(target)
	}
	if model.IsNode(d) {
		w.markNode(d.Spec.Subject.Name, step.Marks)
	} else if pod := w.pod(d.Spec.Subject.UID); pod != nil {
		w.actOnPod(d, pod, step)
	}
	for _, eviction := range step.Evict {
		if pod := w.pod(eviction.UID); pod != nil && !pod.Terminating && (eviction.Insist || w.budgetsAllow(pod)) {
			w.terminate(pod)
		}
	}
	for _, pod := range step.Request {
		w.addCause(podSubject(&pod), request.WithNode(w.Now, step.Status.Deadline.Time))
	}
}

// instance has the pods of a node that offramp is draining already.
func (w *world) instance(d *v1alpha1.Departure) (instance coredrain.Instance) {
	for _, pod := range w.pods {
		if model.Evicts(d) && pod.NodeName == d.Spec.Subject.Name && pod.DaemonSet == "" && !pod.Static {
			instance.Pods = append(instance.Pods, coredrain.Pod{
				Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Terminating: pod.Terminating, Backend: len(pod.Behind) > 0,
			})
		}
	}
	return instance
}

func (w *world) markNode(name string, marks plan.Marks) {
	node := w.Nodes[name]
	before := node
	switch {
	case marks.Exclusion == plan.Set && node.Exclusion == model.Nobody:
		node.Exclusion = model.Ours
	case marks.Exclusion == plan.Clear && node.Exclusion == model.Ours:
		node.Exclusion = model.Nobody
	}
	if marks.Taint != plan.Keep {
		node.Tainted = marks.Taint == plan.Set
	}
	if marks.Placeholder != plan.Keep {
		w.placeholders[name] = marks.Placeholder == plan.Set
	}
	if node != before {
		w.Nodes[name], w.changed = node, true
		w.aws.followLabel(node)
	}
}

func (w *world) actOnPod(d *v1alpha1.Departure, pod *Pod, step plan.Step) {
	marks := step.Marks
	if marks.Replace == plan.Set && !pod.Replaced && pod.Owner != nil && !pod.Owner.Recreates {
		w.change(pod, func() { pod.Replaced, pod.Replaceable = true, false })
	}
	switch {
	case marks.Isolate == plan.Set && pod.IsolatedAt.IsZero():
		w.change(pod, func() { pod.IsolatedAt, pod.Disowned = w.Now, true })
	case marks.Isolate == plan.Clear && !pod.IsolatedAt.IsZero() && !pod.Terminating:
		w.change(pod, func() { pod.IsolatedAt, pod.Disowned = time.Time{}, false })
	}
	// Another's removal, which was under way already, goes on too.
	goesOn := !w.log.follows(pod) && model.IsRemoval(d) && d.Status.GateOpenedAt != nil && w.budgetsAllow(pod)
	if !pod.Terminating && (step.Delete || goesOn) {
		w.terminate(pod)
	}
}
