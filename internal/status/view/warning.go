package view

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/words"
)

func (s Snapshot) warning() string { return cmp.Or(s.StandsAside(), s.awsFault()) }

// StandsAside says why nothing is held, if that is so.
func (s Snapshot) StandsAside() string {
	switch {
	case s.Leaderless:
		return "offramp has no leader, so nothing is held, and what follows may be out of date."
	case s.Paused():
		return s.Pause.String()
	case s.Report.Settings != nil && s.Report.Settings.ReadOnly():
		return "offramp only observes, so nothing is held."
	case len(s.Report.Removers) == 0:
		return "offramp has stored no report in the namespace " + s.Namespace + ". It may not be running."
	case s.Report.WebhooksUnreachable:
		return "The API server does not call offramp's webhooks, so nothing is held."
	}
	return ""
}

func (p Pause) String() string {
	text := "offramp is paused until " + words.Date(p.Until) + ", so nothing is held, and requests can be dropped."
	if p.By != "" {
		text += fmt.Sprintf(" Paused by %.100s.", p.By)
	}
	if p.Reason != "" {
		text += fmt.Sprintf(" Reason: %.200s", p.Reason)
	}
	return text
}

// awsFault says why no hold can end in good order, if that is so. A single balancer's fault shows on that balancer.
func (s Snapshot) awsFault() string {
	var fault string
	var readable bool
	for i := range s.Balancers {
		b := &s.Balancers[i]
		fault = cmp.Or(fault, Unreadable(b))
		// An idle target group with ip targets may not have been read for minutes.
		readable = readable || b.Spec.TargetType == v1alpha1.TargetTypeInstance &&
			meta.IsStatusConditionTrue(b.Status.Conditions, v1alpha1.ConditionObserved)
	}
	switch {
	case fault != "" && !readable:
		return fmt.Sprintf("AWS cannot be read, so holds cannot work: each lasts until its deadline, "+
			"and requests can then be dropped. The error: %.200s", fault)
	case s.Report.DeregistrationDenied:
		return "IAM denied offramp's last deregistration, so holds cannot work in full. " +
			"Compare its role with offramp iam-policy."
	}
	return ""
}

// Unreadable is the error of a balancer's last read, if that failed.
func Unreadable(b *v1alpha1.Balancer) string {
	observed := meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionObserved)
	if observed == nil || observed.Reason != string(v1alpha1.ReasonBalancerUnreadable) {
		return ""
	}
	return observed.Message
}
