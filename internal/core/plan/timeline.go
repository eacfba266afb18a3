package plan

import (
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// maxTimeline is as in the CRD.
const maxTimeline = 32

func extend(timeline, news []v1alpha1.Moment) []v1alpha1.Moment {
	timeline = slices.Concat(timeline, news)
	return timeline[max(0, len(timeline)-maxTimeline):]
}

// newsOf returns what has happened between the stored status and the next. Each becomes an Event too.
func newsOf(v *model.View, status *v1alpha1.DepartureStatus, d decision) (news []v1alpha1.Moment) {
	before, release := &v.Departure.Status, status.Release
	if before.Phase == "" {
		news = append(news, *opening(v))
	}
	news = append(news, d.targets.News...)
	// A release is told anyway.
	if risk := status.Risk; risk != nil && before.Risk == nil &&
		(d.hold.release == nil || d.hold.release.Reason != risk.Reason) {
		news = append(news, *risk)
	}
	news = append(news, untold(v, d.targets.Progress)...)
	if release != nil && before.Release == nil && release.Reason != status.Reason {
		news = append(news, *release)
	}
	// A blocked claim is not announced again after every read.
	justTold := len(news) == 0 && len(before.Timeline) > 0 &&
		before.Timeline[len(before.Timeline)-1].Reason == status.Reason
	changed := status.Phase != before.Phase || status.Reason != before.Reason
	if changed && !justTold && status.Reason != v1alpha1.ReasonReadingBalancers {
		news = append(news, v1alpha1.Moment{At: *model.Stamp(v.Now), Reason: status.Reason, Message: status.Message})
	}
	return append(news, outageAhead(v, d.outlook)...)
}

func outageAhead(v *model.View, o outlook) (news []v1alpha1.Moment) {
	if before := v.Departure.Status.Outage; o.outage != nil && (before == nil || !before.At.Equal(&o.outage.At)) {
		news = append(news, *v.Moment(v1alpha1.ReasonOutageAhead, "%s Its replacement %s %s. %s",
			words.Outage(v.Departure, o.outage, "At "+words.Clock(o.outage.At.Time)),
			o.replacement.Name, o.replacement.Problem, o.replacement.Scheduler))
	}
	return news
}

func opening(v *model.View) *v1alpha1.Moment {
	var causes []string
	for _, cause := range v.Departure.Spec.Causes {
		causes = append(causes, string(cause.Type))
	}
	subject := v.Departure.Spec.Subject
	return v.Moment(v1alpha1.ReasonOpened,
		"%s %s is leaving its balancers. Cause: %s.", subject.Kind, subject.Name, words.List(causes))
}

// untold has what other writers have done since the last step: admission revokes claims, and a mark replaces a pod.
func untold(v *model.View, p model.Progress) (news []v1alpha1.Moment) {
	told := func(such func(v1alpha1.Moment) bool) bool {
		return slices.ContainsFunc(v.Departure.Status.Timeline, such)
	}
	revocation := func(m v1alpha1.Moment) bool { return m.Reason == p.Claim.Reason && m.At.Equal(&p.Claim.At) }
	if p.Revoked() && !told(revocation) {
		news = append(news, p.Claim.Moment)
	}
	if v.Pod.Replaced && !told(func(m v1alpha1.Moment) bool { return m.Reason == v1alpha1.ReasonReplacing }) {
		news = append(news, *v.Moment(v1alpha1.ReasonReplacing,
			"The pod was taken from its ReplicaSet, so that a replacement starts before it stops."))
	}
	if !v.Pod.IsolatedAt.IsZero() && !told(func(m v1alpha1.Moment) bool { return m.Reason == v1alpha1.ReasonIsolated }) {
		news = append(news, *v.Moment(v1alpha1.ReasonIsolated,
			"A label was removed from the pod, to take it out of its Services before it stops."))
	}
	return news
}
