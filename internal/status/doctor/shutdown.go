package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// This file has the checks of whether a pod goes on serving for as long as its balancer sends to it.

const (
	// sleepMargin and exitTime are what a suggested wait adds for the balancer's lag, and for the exit.
	sleepMargin = 15 * time.Second
	exitTime    = 30 * time.Second
)

// readyFor is how long a container is sure to stay Ready once its probe fails.
func readyFor(c *corev1.Container) time.Duration {
	if c.ReadinessProbe == nil {
		return time.Hour
	}
	return time.Duration(
		(cmp.Or(c.ReadinessProbe.FailureThreshold, 3)-1)*cmp.Or(c.ReadinessProbe.PeriodSeconds, 10)) * time.Second
}

// ownWait is how long a container is known to serve after its pod has begun to terminate.
func ownWait(c *corev1.Container) time.Duration {
	sleep, _ := stophook.Sleep(c)
	return sleep + stophook.ShutdownGrace(c)
}

// readyWait is the part of that in which kube-proxy still forwards to it.
func readyWait(c *corev1.Container) time.Duration {
	sleep, _ := stophook.Sleep(c)
	return sleep + min(stophook.ShutdownGrace(c), readyFor(c))
}

// tooSoon has the containers that wait for less than is needed, and the shortest wait.
func tooSoon(serving []*corev1.Container, wait func(*corev1.Container) time.Duration, needed time.Duration) (
	short []*corev1.Container, least time.Duration,
) {
	least = needed
	for _, c := range serving {
		if wait(c) < needed {
			short, least = append(short, c), min(least, wait(c))
		}
	}
	return short, least
}

func (e *exam) localUnprotected(f front, w *backend) {
	needed := f.check.timeToFail()
	short, least := tooSoon(w.serving(f), readyWait, needed)
	if !f.local() || len(short) == 0 {
		return
	}
	e.reportUnless(e.protects(f, w), w.howHeld(f), "local-unprotected", view.Error, w.ref().String(),
		fmt.Sprintf("Under the policy Local, requests fail for up to %d s in each rollout, for each pod: "+
			"the %s takes %d s to notice that the container %s has stopped.%s",
			seconds(needed-least), f.name(), seconds(needed), short[0].Name, e.coverage(f, w)),
		e.waitFix(f, w, short, needed+sleepMargin))
}

func (e *exam) targetUnprotected(f front, w *backend) {
	needed := e.settle(f)
	short, least := tooSoon(w.serving(f), ownWait, needed)
	if !f.byAddress || len(short) == 0 {
		return
	}
	object, fix := w.ref().String(), e.waitFix(f, w, short, needed)
	sends := fmt.Sprintf("the %s may go on sending to it for %d s", f.name(), seconds(needed))
	if least > 0 {
		// Behind an ALB, the wait might do.
		if !f.kindGuessed {
			e.reportUnless(e.protects(f, w), w.howHeld(f), "target-wait-too-short", view.Warning, object,
				fmt.Sprintf("The pod stops after %d s, and %s.%s", seconds(least), sends, e.coverage(f, w)), fix)
		}
		return
	}
	severity, message := view.Warning, fmt.Sprintf(
		"The preStop of the container %s has no sleep, and %s. Requests fail unless it waits in another way.",
		short[0].Name, sends)
	if i := slices.IndexFunc(short, stopsAtOnce); i >= 0 {
		severity, message = view.Error, fmt.Sprintf(
			"The container %s stops with no wait, while %s. Requests fail in each rollout and drain.", short[i].Name, sends)
	}
	e.reportUnless(e.protects(f, w), w.howHeld(f), "target-unprotected", severity, object, message+e.coverage(f, w), fix)
}

func stopsAtOnce(c *corev1.Container) bool {
	_, known := stophook.Sleep(c)
	return known && ownWait(c) == 0
}

func (e *exam) shutdownGrace(f front, w *backend) {
	c := w.nginx()
	if c == nil || !f.local() || stophook.ShutdownGrace(c) <= readyFor(c) {
		return
	}
	if gap := f.check.timeToFail() - readyWait(c); gap > 0 {
		e.reportUnless(e.protects(f, w), "its own wait comes first.", "shutdown-grace-fails-readiness",
			view.Error, w.ref().String(),
			fmt.Sprintf("--shutdown-grace-period is %d s, but it fails the readiness probe, "+
				"so kube-proxy drops the node's traffic from %d s on. Requests fail for up to %d s. Wait in a preStop, "+
				"which keeps the probe passing.",
				seconds(stophook.ShutdownGrace(c)), seconds(readyFor(c)), seconds(gap)),
			w.helm(w.setFlag(c, "--shutdown-grace-period", "0"), "controller.extraArgs.shutdown-grace-period=0"))
	}
}

func (e *exam) gracePeriod(f front, w *backend) {
	var waits time.Duration
	for _, c := range w.serving(f) {
		waits = max(waits, ownWait(c))
	}
	// It must outlast the waits, and under Local the balancer's notice too.
	needed, why := waits, "its own waits take"
	if f.local() && f.check.timeToFail() > needed {
		needed, why = f.check.timeToFail(), "the balancer goes on sending for"
	}
	if w.grace() > needed {
		return
	}
	raised := e.protects(f, w) && w.hookFits(f) && e.settings.StopHook.ExitAllowance > waits
	e.reportUnless(raised, "it raises the grace period of new pods.", "grace-period-too-short",
		view.Error, w.ref().String(),
		fmt.Sprintf("The pod is killed after %d s, and %s %d s, so open requests are cut.",
			seconds(w.grace()), why, seconds(needed)),
		w.helm(w.patchPods(fmt.Sprintf(`"spec":{"terminationGracePeriodSeconds":%d}`, seconds(needed+exitTime))),
			fmt.Sprint("controller.terminationGracePeriodSeconds=", seconds(needed+exitTime))))
}
