package target

import (
	"cmp"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// observeAll brings the targets of a confirmed claim up to the last read.
func observeAll(v *model.View, p model.Progress) (result Result) {
	all := targetsOf(v, p)
	for i, t := range all {
		if !p.Confirmed() || t.Undoing() {
			continue
		}
		t.Owed = t.Owed || v.Holders(t.TargetRef).Owed
		if t.readIsBehind() {
			all[i], result.Checks = t, append(result.Checks, model.ReadAt(t.Balancer, v.Now))
			continue
		}
		if model.CameBack(t.TargetStatus, t.member()) {
			t = t.startOver()
			result.News = append(result.News, *v.Moment(v1alpha1.ReasonRegisteredAgain,
				"Someone registered %s with %s again, so its wait starts over.", t.ID, t.route.Name()))
		}
		all[i] = t.withTimes().withEvidence().withState()
		result.Checks = append(result.Checks, all[i].reads()...)
	}
	result.Progress = all.under(p)
	return result
}

// readIsBehind reports whether another leader has stored more than this one has read.
func (t target) readIsBehind() bool {
	return t.reading.At.IsZero() ||
		model.CameBack(t.TargetStatus, t.member()) && t.reading.At.Before(cmp.Or(t.DrainedAt, t.DeregisteredAt).Time)
}

func (t target) startOver() target {
	t.TargetStatus = v1alpha1.TargetStatus{
		TargetRef: t.TargetRef, State: v1alpha1.TargetRegistered,
		Counted: t.Counted, LastInZone: t.LastInZone, Owed: t.Owed, Returns: t.Returns + 1,
	}
	return t
}

// withTimes starts settle when the target is seen to have left, or to be idle.
func (t target) withTimes() target {
	member := t.member()
	switch idle, isIdle := t.route.Idle(member, t.needsTermination()); {
	case member.Health.Registered() && !isIdle:
		t.IdleSince, t.QuietAt = nil, nil
	case member.Health.Registered() && t.IdleSince == nil:
		t.IdleSince, t.QuietAt = model.Stamp(idle.Since), model.Stamp(idle.Since.Add(t.route.SettleTime(idle.LastInZone)))
	case !member.Health.Registered() && t.DeregisteredAt == nil:
		// Of a target that left before this leader's first read, another departure may know when.
		left := cmp.Or(member.LeftAt, t.view.Holders(t.TargetRef).DeregisteredAt)
		t.DeregisteredAt = model.Stamp(model.Earliest(model.Earliest(left, member.Since), t.view.Now))
		left = model.Earliest(t.DeregisteredAt.Time, t.leftAtTermination(member))
		t.QuietAt = cmp.Or(t.QuietAt, model.Stamp(left.Add(t.route.SettleTime(t.LastInZone))))
	}
	// A balancer that does not exist sends nothing.
	if t.reading.Missing && t.QuietAt.After(t.reading.At) {
		t.QuietAt = model.Stamp(t.reading.At)
	}
	return t
}

// leftAtTermination is zero but for a pod that sleeps through its settle. Nothing can make that wait longer, so a read
// that comes late for lack of budget would only call it a risk. Where a witness would tell of any late traffic, its
// owner is taken to have been prompt, unless a read has shown otherwise.
func (t target) leftAtTermination(member model.Member) time.Time {
	pod := &t.view.Pod
	sleeps := pod.Terminating && !pod.Hooked && t.route.FollowsEndpoints() && t.route.SleptThrough(t.LastInZone)
	if !sleeps || t.Witness != v1alpha1.WitnessSeeing {
		return time.Time{}
	}
	// The API server rounds the time down.
	return model.Latest(pod.TerminatingSince.Add(time.Second), member.SeenRegisteredAt)
}

// withEvidence puts quiet off for the traffic that a witness has seen. After the stop it is too late for that.
func (t target) withEvidence() target {
	if t.QuietAt == nil || t.reading.Missing || t.view.Departure.Status.StoppedAt != nil {
		return t
	}
	if later := model.Stamp(t.evidence.QuietAt(t.LeftAt(), t.route.SettleTime(t.LastInZone))); t.QuietAt.Before(later) {
		t.QuietAt, t.DecidedBy = later, v1alpha1.DecidedByEvidence
		t.State, t.DrainedAt, t.DrainedEarly = v1alpha1.TargetRegistered, nil, false
	}
	return t
}

// seenQuiet needs a read that began after the time, which alone proves that the target had not come back by then.
func (t target) seenQuiet() bool {
	if t.QuietAt == nil || t.evidence.Awaited(t.QuietAt.Time) {
		return false
	}
	return t.staysOut() && t.view.Reached(t.QuietAt.Time) ||
		!t.reading.At.Before(t.QuietAt.Time) && (t.IdleSince != nil || !t.reading.Pending[t.Target])
}

func (t target) withState() target {
	quiet := t.seenQuiet()
	empty := t.member().Health == v1alpha1.HealthGone || t.IdleSince != nil && !t.route.RunsPod()
	switch {
	case t.QuietAt != nil && t.State == v1alpha1.TargetDrained:
	case quiet && empty:
		t.State, t.DrainedAt = v1alpha1.TargetDrained, model.Stamp(t.view.Now)
	case quiet && t.DeregisteredAt != nil && t.evidence.ShowsDrained(t.QuietAt.Time):
		t.State, t.DrainedAt, t.DrainedEarly = v1alpha1.TargetDrained, model.Stamp(t.view.Now), true
		t.DecidedBy = v1alpha1.DecidedByEvidence
	case quiet && t.DeregisteredAt != nil && t.route.NothingToConnectTo():
		t.State, t.DrainedAt, t.DrainedEarly = v1alpha1.TargetDrained, model.Stamp(t.view.Now), true
	case quiet, t.QuietAt != nil && t.State == v1alpha1.TargetQuiet:
		t.State = v1alpha1.TargetQuiet
	case t.DeregisteredAt != nil:
		t.State = v1alpha1.TargetDraining
	default:
		t.State, t.DrainedAt = v1alpha1.TargetRegistered, nil
	}
	return t
}

// reads asks for one when something is due. During a hold, a target that its owner could register again is watched.
func (t target) reads() (checks model.Checks) {
	v := t.view
	// With many rollouts at once, the call budget is needed for the pods that still wait for their claim.
	if t.staysOut() && !t.Reached(v1alpha1.TargetQuiet) {
		return model.Checks{model.At(t.QuietAt.Time)}
	}
	isolated := t.route.FollowsEndpoints() && !v.Pod.IsolatedAt.IsZero()
	unlabelled := t.route.LabelRemoves() && !t.byLabel && model.IsRemoval(v.Departure)
	mayComeBack := (v.IsPod || t.IsAddress() || unlabelled) && !isolated && v.Departure.Status.Release == nil
	switch {
	case t.DeregisteredAt == nil && t.leftToItsCheck() && v.Departure.Status.Release != nil:
	case t.DeregisteredAt == nil, mayComeBack, t.State == v1alpha1.TargetQuiet && t.route.DrainsEarly():
		checks = append(checks, v.NextRead(t.Balancer))
	case t.State == v1alpha1.TargetQuiet:
		checks = append(checks, v.NextRead(t.Balancer).NotBefore(t.DeregisteredAt.Add(t.route.DrainingTime())))
	}
	if t.QuietAt != nil && !t.Reached(v1alpha1.TargetQuiet) {
		checks = append(checks, model.ReadAt(t.Balancer, t.QuietAt.Time))
	}
	return checks
}
