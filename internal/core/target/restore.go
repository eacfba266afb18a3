package target

import (
	"errors"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// restoreAll registers the targets that offramp removed, unless they are already back or no longer wanted.
func restoreAll(v *model.View, p model.Progress) (result Result) {
	all := targetsOf(v, p)
	for i, t := range all {
		if p.Revoked() || p.Confirmed() && (t.Undoing() || t.canGoBack()) {
			var step Result
			all[i], step = t.restore(p.Revoked() && v.Labelled())
			result.Register, result.Recall = append(result.Register, step.Register...), append(result.Recall, step.Recall...)
			result.News, result.Checks = append(result.News, step.News...), append(result.Checks, step.Checks...)
		}
	}
	result.Progress = all.under(p)
	return result
}

// canGoBack reports whether a target under a standing claim need not be out any more. A stopped pod's node waits
// until it has drained: registering a draining target could send it traffic that nothing there serves. So could a
// kube-proxy that is behind, and still passes the health check.
func (t target) canGoBack() bool {
	switch v := t.view; {
	case v.Node.Name == "":
		return true
	// Another pod may get the address of one that has gone.
	case t.IsAddress():
		return v.PodAt(t.ID) == nil
	case !v.IsPod:
		return false
	case v.Present:
		return t.route.SiblingServes()
	}
	return t.DeregisteredAt == nil || t.State == v1alpha1.TargetDrained && t.view.CaughtUp() ||
		t.view.Holders(t.TargetRef).RestoredByOther || t.route.Deserted() || t.route.SiblingServes()
}

// restore takes one target's undo a step further. labelled is set until our label is off the node.
func (t target) restore(labelled bool) (target, Result) {
	v, own := t.view, []v1alpha1.TargetRef{t.TargetRef}
	switch holders := v.Holders(t.TargetRef); {
	case !t.Owed, !t.oursToRestore(), t.reading.Missing:
		return t.restored(), Result{}
	// This is stored before anything follows from it: see plan.NeedsCurrent.
	case t.State != v1alpha1.TargetRestoring || t.RestoringAt == nil:
		t.TargetStatus = v1alpha1.TargetStatus{
			TargetRef: t.TargetRef, State: v1alpha1.TargetRestoring,
			Counted: t.Counted, Owed: true, Returns: t.Returns, RestoringAt: model.Stamp(v.Now), Receipt: t.Receipt,
		}
		return t, Result{}
	case holders.RestoredByOther:
		return t.restored(), Result{}
	// The holder takes the undo over, or lets go, in its own next step.
	case holders.Held:
		return t, Result{}
	case t.reading.Pending[t.Target]:
		return t, Result{Recall: own}
	// The cloud controller can still act on our label, so only a read after the step that takes it off will do.
	case labelled && t.member().Health.Registered():
		if t.reading.At.After(t.RestoringAt.Time) {
			t.RestoringAt = model.Stamp(v.Now)
		}
		return t, Result{}
	}
	return t.register()
}

// register calls AWS until a read that began after the undo shows the target back.
func (t target) register() (target, Result) {
	v, began := t.view, t.RestoringAt.Time
	registered, failure := t.member().Health.Registered(), t.reading.Failures[t.Target]
	switch readSince := t.reading.At.After(began); {
	// Nothing reads a balancer that is no longer known, and it has probably been deleted.
	case !readSince && (registered || t.reading.At.IsZero() || t.route.TargetType == ""):
		return t, Result{Checks: model.Checks{model.ReadAt(t.Balancer, model.Latest(v.Now, began.Add(1)))}}
	case !readSince:
	case registered:
		return t.restored(), Result{}
	case failure.At.After(began) && errors.Is(failure.Err, model.ErrInvalidTarget):
		return t.restored(), Result{News: []v1alpha1.Moment{*v.Moment(v1alpha1.ReasonRestoreRejected,
			"%s was not put back in %s: %v.", t.ID, t.route.Name(), failure.Err)}}
	}
	return t, Result{Register: []v1alpha1.TargetRef{t.TargetRef}}
}

func (t target) restored() target {
	t.State, t.Owed = v1alpha1.TargetRestored, false
	return t
}

// oursToRestore leaves out the address of a pod that goes or is switched off, a node that has gone, and one that
// someone else has excluded, unless no controller would ever bring it back.
func (t target) oursToRestore() bool {
	if t.IsAddress() {
		pod := t.view.PodAt(t.ID)
		return pod != nil && !pod.Terminating && !pod.IsSwitchedOff(t.route.Balancer)
	}
	return t.view.Node.Name != "" && (t.view.Node.Exclusion != model.Theirs || !t.route.Owned())
}
