package play

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// blockedSlack covers deadlines that are stored in whole seconds, and the time that a change takes to reach the lab.
const blockedSlack = 2 * time.Second

// deadlines follows those of one departure. None may move, except that its holds
// end later by as long as a PodDisruptionBudget has blocked it, and settle ends later if a witness sees traffic.
type deadlines struct {
	// blockedSince is zero unless a budget blocks it now. blockedBefore has the earlier spells.
	blockedSince  time.Time
	blockedBefore time.Duration
	unblockedAt   time.Time
	// postponed is how far each has moved in all.
	postponed map[string]time.Duration
	// deleted may be nil. Nothing is waited for of a balancer that AWS no longer has.
	deleted func(v1alpha1.BalancerRef) bool
}

// blocked returns the time for which a budget has blocked the departure, given its version of now.
func (l *deadlines) blocked(d *v1alpha1.Departure, now time.Time) time.Duration {
	claim := cmp.Or(d.Status.Claim, &v1alpha1.Claim{})
	byClaim := claim.State == v1alpha1.ClaimBlocked && claim.Reason == v1alpha1.ReasonDisruptionBudget
	blocks := byClaim || d.Status.Reason == v1alpha1.ReasonDisruptionBudget
	if blocks && l.blockedSince.IsZero() {
		// A slow API server shows the spell well after it began.
		if l.blockedSince = now; byClaim && claim.At.After(l.unblockedAt) && claim.At.Time.Before(now) {
			l.blockedSince = claim.At.Time
		}
	}
	if l.blockedSince.IsZero() {
		return l.blockedBefore
	}
	total := l.blockedBefore + now.Sub(l.blockedSince)
	if !blocks {
		l.blockedSince, l.blockedBefore, l.unblockedAt = time.Time{}, total, now
	}
	return total
}

// check takes each version in turn, and names the first deadline that moved.
func (l *deadlines) check(before, after *v1alpha1.Departure, now time.Time) (err error) {
	fixed := func(what string, was, is time.Time) {
		if err == nil && !was.Equal(is) {
			err = fmt.Errorf("%s of %s moved from %s to %s", what, after.Name, was.Format(time.StampMilli), is.Format(time.StampMilli))
		}
	}
	blocked := l.blocked(after, now)
	hold := func(what string, was, is time.Time) {
		if blocked == 0 || !is.After(was) {
			fixed(what, was, is)
			return
		}
		if l.postponed == nil {
			l.postponed = map[string]time.Duration{}
		}
		if l.postponed[what] += is.Sub(was); err == nil && l.postponed[what] > blocked+blockedSlack {
			err = fmt.Errorf("%s of %s moved by %s, and a budget blocked it for only %s", what, after.Name, l.postponed[what], blocked.Round(time.Second))
		}
	}
	for _, cause := range before.Spec.Causes {
		if kept := after.Cause(cause.Type); kept != nil && cause.Ceiling != nil {
			hold("the ceiling for "+string(cause.Type), cause.Ceiling.Time, cmp.Or(kept.Ceiling, &metav1.Time{}).Time)
		}
	}
	was, is := before.Status, after.Status
	// A change of the causes may change the deadline that they add up to.
	if was.Deadline != nil && is.Deadline != nil && was.ObservedGeneration == is.ObservedGeneration {
		hold("the deadline", was.Deadline.Time, is.Deadline.Time)
	}
	if was.Hook != nil && is.Hook != nil {
		fixed("the hard deadline", was.Hook.HardDeadline.Time, is.Hook.HardDeadline.Time)
	}
	for _, old := range was.Targets {
		for _, t := range is.Targets {
			// A target that someone registered again starts over.
			if t.TargetRef != old.TargetRef || t.Returns != old.Returns || old.DeregisteredAt == nil || old.QuietAt == nil || t.QuietAt == nil {
				continue
			}
			mayMove := t.DecidedBy == v1alpha1.DecidedByEvidence && t.LastTrafficAt != nil
			if t.QuietAt.Before(old.QuietAt) {
				mayMove = l.deleted != nil && l.deleted(t.Balancer)
			}
			if !mayMove {
				fixed("the end of settle", old.QuietAt.Time, t.QuietAt.Time)
			}
		}
	}
	return err
}
