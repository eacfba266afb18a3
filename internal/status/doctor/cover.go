package doctor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// gap is why offramp does not protect a workload, as the end of a sentence.
type gap string

const (
	noGap        gap = ""
	notInstalled gap = "it is not installed"
	noWebhooks   gap = "its webhooks are off, or are not called"
	onlyObserves gap = "it only observes this Service"
	elsewhere    gap = "the namespace is not among its ingressNamespaces"
	optedOut     gap = "the pods have the label " + v1alpha1.ProtectLabel + "=false"
	recreates    gap = "the strategy Recreate stops every pod at once"
	neverHeld    gap = "webhooks.holdDeletes is off, and no stop hook fits the pods"
	// unlabelled is reported only if there is no other, so that the label is then a fix.
	unlabelled gap = "the pods match no preset, and neither they nor their namespace have the label " +
		v1alpha1.ProtectLabel + "=true"
)

func (e *exam) gap(f front, w *backend) gap {
	switch s := e.Offramp; {
	case s == nil:
		return notInstalled
	case !s.EnforcesService(f.service.Namespace, f.service.Name):
		return onlyObserves
	case !s.Webhooks.Enabled || e.Faults.WebhooksNotCalled:
		return noWebhooks
	case !s.Covers(w.Namespace):
		return elsewhere
	case w.Template.Labels[v1alpha1.ProtectLabel] == "false":
		return optedOut
	case w.Recreates:
		return recreates
	case !s.Webhooks.HoldDeletes && !w.hookFits(f):
		return neverHeld
	case !w.proxy.Protected:
		return unlabelled
	}
	return noGap
}

// hookFits reports whether the container that takes a front's traffic would get a stop hook.
func (w *backend) hookFits(f front) bool {
	pod := w.pod()
	return slices.ContainsFunc(w.serving(f), func(c *corev1.Container) bool { return stophook.FitsIn(pod, w.proxy, c) })
}

func (e *exam) protects(f front, w *backend) bool { return e.gap(f, w) == noGap }

func (e *exam) protectsAll(f front) bool {
	return len(f.backends) > 0 && !slices.ContainsFunc(f.backends, func(w *backend) bool { return !e.protects(f, w) })
}

func (e *exam) protectsNodes() bool { return e.Offramp != nil && e.Offramp.EnforcesNodes() }

// reportUnless lowers a finding that offramp covers, and says how it does.
func (e *exam) reportUnless(covered bool, how, id string, severity view.Severity, object, message, fix string) {
	if covered {
		severity, message = view.Info, message+" offramp covers this: "+how
	}
	e.report(id, severity, object, message, fix)
}

// coverage ends a message about a pod that stops too soon, if offramp does not cover it.
func (e *exam) coverage(f front, w *backend) string {
	switch why := e.gap(f, w); {
	case why == noGap:
		return ""
	case why != notInstalled:
		return " offramp does not cover this workload: " + string(why) + "."
	case w.proxy.Protected:
		return " Installing offramp would hold the pods."
	}
	return " offramp would hold the pods if it were installed, and they had the label " + v1alpha1.ProtectLabel + "=true."
}

// howHeld also says what is left uncovered.
func (w *backend) howHeld(f front) string {
	how := "it holds a rollout or an eviction until the balancer has stopped sending."
	switch {
	case w.hookFits(f):
	case f.local() && f.kind == v1alpha1.KindNLB && w.Kind != "daemonset":
		how += " No stop hook fits these pods, so a plain delete is not held, and after a rollout the NLB sends to " +
			"each emptied node until its check fails."
	default:
		how += " No stop hook fits these pods, so a plain delete is not held."
	}
	return how
}
