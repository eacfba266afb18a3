package frozen

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Admission is what Admit decided.
type Admission struct {
	// Changed has the departures whose status is to be stored, in this order.
	// Each decision rests on those before it, so stop at the first that fails.
	Changed []v1alpha1.Departure
	Reads   Reads
	// Wake is when to look again if nothing else happens. Zero is never.
	Wake time.Time
}

// Admit grants, blocks, refuses and takes back claims, and grants turns. A claim takes two calls:
// one proposes it, and a later one, which sees it stored beside every
// concurrent claim, confirms it. So w.Departures must not come from a cache.
func Admit(w World) Admission {
	w.Departures = slices.Clone(w.Departures)
	slices.SortFunc(w.Departures, byUrgency)
	result := Admission{Reads: Reads{}}
	if w.Paused() {
		result.Wake = w.PausedUntil
	}
	for i := range w.Departures {
		d := &w.Departures[i]
		if !w.applies(d) {
			continue
		}
		a := w.applicant(d)
		if a.class == v1alpha1.FloorOne {
			result.Wake = w.Now.Add(w.Settings.AWS.PollInterval)
		}
		claim, targets := a.decide(result.Reads)
		if !worthStoring(d.Status, claim, targets) {
			continue
		}
		d.Status.Claim, d.Status.Targets = &claim, targets
		result.Changed = append(result.Changed, *d)
	}
	// One at a time, and only when the claims above are stored.
	if len(result.Changed) == 0 {
		result.Changed = w.putBack(result.Reads)
	}
	if len(result.Changed) == 0 {
		if d := w.nextTurn(); d != nil {
			result.Changed = append(result.Changed, *d)
		}
	}
	return result
}

func worthStoring(stored v1alpha1.DepartureStatus, claim v1alpha1.Claim, targets []v1alpha1.TargetStatus) bool {
	old, reading := stored.Claim, claim.Reason == v1alpha1.ReasonReadingBalancers
	switch {
	// Having no claim says the same. But a doomed node needs one to get a turn.
	case old == nil:
		return !reading || stored.HardDeadline != nil
	// A proposal outlasts a read, or a crowd that is slow to confirm would start over for good.
	case old.State == v1alpha1.ClaimProposed && reading:
		return false
	}
	return old.State != claim.State || old.Reason != claim.Reason || old.Message != claim.Message || !sameTargets(stored.Targets, targets)
}

func byUrgency(a, b v1alpha1.Departure) int {
	first, second := Deadline(&a), Deadline(&b)
	return cmp.Or(
		cmp.Compare(count(first.IsZero()), count(second.IsZero())),
		first.Compare(second),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Name, b.Name),
	)
}

// applies reports whether a departure asks for a claim. A node that was let go
// without one still does: it may stay cordoned for a long time.
func (w *World) applies(d *v1alpha1.Departure) bool {
	s := w.subject(d)
	over := s.isPod && (d.Status.Release != nil || claimIs(d.Status.Claim, v1alpha1.ClaimRefused))
	return s.present && !over && !w.Paused() && wanted(d) && slices.Contains(d.Finalizers, v1alpha1.Finalizer) &&
		!claimIs(d.Status.Claim, v1alpha1.ClaimConfirmed, v1alpha1.ClaimRevoked)
}

func (a applicant) decide(reads Reads) (v1alpha1.Claim, []v1alpha1.TargetStatus) {
	if o := a.beforeReading(); o != nil {
		return a.block(*o), nil
	}
	// Nothing else could be decided for a removal, and counting is dear.
	if a.class == v1alpha1.FloorOne {
		if unread := a.unread(reads); unread != nil {
			return a.block(*unread), nil
		}
	}
	targets := a.targets(a.subject)
	o := a.floor(targets)
	overruled := o != nil && a.doomOverrules(targets)
	if o != nil && !o.hopeless && !overruled {
		// A blocked cordon has time for the idle reads.
		for _, ref := range a.needed() {
			if a.class == v1alpha1.FloorOne {
				reads.ask(ref, a.nextPoll(ref))
			}
		}
		return a.block(*o), nil
	}
	if unread := a.unread(reads); unread != nil {
		return a.block(*unread), nil
	}
	switch {
	case overruled:
		return a.grant(targets, v1alpha1.ReasonHardDeadline, "The floor gives way, because the instance is about to go."), targets
	case o != nil:
		return a.claim(v1alpha1.ClaimRefused, o.reason, o.message), nil
	}
	return a.grant(targets, v1alpha1.ReasonClaimed, fmt.Sprintf("The floor allows removing %s.", plural(len(targets), "target"))), targets
}

// needed lists the balancers whose targets the subject may be among.
func (a applicant) needed() []v1alpha1.BalancerRef {
	var refs []v1alpha1.BalancerRef
	for _, b := range a.Balancers {
		if a.leaves(a.subject, b) {
			refs = append(refs, b.BalancerRef)
		}
	}
	return refs
}

// unread objects unless every needed balancer was read lately, and since the departure began.
func (a applicant) unread(reads Reads) *objection {
	var o *objection
	for _, ref := range a.needed() {
		if a.fresh(ref, a.departure.CreationTimestamp.Time) {
			continue
		}
		reads.ask(ref, a.freshFrom(a.departure.CreationTimestamp.Time))
		if err := a.Readings[ref].Err; err != nil {
			o = &objection{reason: v1alpha1.ReasonBalancerUnreadable, message: fmt.Sprintf("Cannot read %s: %v.", balancerName(a.balancer(ref)), err)}
		}
		o = cmp.Or(o, &objection{reason: v1alpha1.ReasonReadingBalancers, message: readingMessage})
	}
	return o
}

const readingMessage = "Reading the balancers."

func (a applicant) grant(targets []v1alpha1.TargetStatus, reason v1alpha1.Reason, message string) v1alpha1.Claim {
	status := a.departure.Status
	if claimIs(status.Claim, v1alpha1.ClaimProposed) && sameTargets(status.Targets, targets) {
		return a.claim(v1alpha1.ClaimConfirmed, reason, message)
	}
	return a.claim(v1alpha1.ClaimProposed, reason, message)
}

// block leaves a refusal standing, since pods may already be moving because of it.
func (a applicant) block(o objection) v1alpha1.Claim {
	if old := a.departure.Status.Claim; claimIs(old, v1alpha1.ClaimRefused) {
		return *old
	}
	return a.claim(v1alpha1.ClaimBlocked, o.reason, o.message)
}

func (w *World) claim(state v1alpha1.ClaimState, reason v1alpha1.Reason, message string) v1alpha1.Claim {
	return v1alpha1.Claim{State: state, Moment: w.moment(reason, message)}
}

func sameTargets(a, b []v1alpha1.TargetStatus) bool {
	return slices.EqualFunc(a, b, func(x, y v1alpha1.TargetStatus) bool { return x.TargetRef == y.TargetRef })
}
