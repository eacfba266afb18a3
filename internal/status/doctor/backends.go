package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	// sleepMargin and exitTime are what a suggested wait adds for the balancer's lag, and for the exit.
	sleepMargin = 15 * time.Second
	exitTime    = 30 * time.Second
	// nlbRegistration is the slow end of what people report.
	nlbRegistration = 180 * time.Second
	nginxKeepAlive  = 75
)

// readyFor is how long a container is sure to stay Ready once its probe fails.
func readyFor(c *corev1.Container) time.Duration {
	if c.ReadinessProbe == nil {
		return time.Hour
	}
	return time.Duration(
		(cmp.Or(c.ReadinessProbe.FailureThreshold, 3)-1)*cmp.Or(c.ReadinessProbe.PeriodSeconds, 10)) * time.Second
}

func (e *exam) localUnprotected(f front, w Workload) {
	c, needed := w.serving(), f.check.timeToFail()
	sleep, _ := stophook.Sleep(c)
	gap := needed - sleep - min(stophook.ShutdownGrace(c), readyFor(c))
	if !f.local() || gap <= 0 {
		return
	}
	wait := seconds(needed + sleepMargin)
	handler := fmt.Sprintf(`{"exec":null,"httpGet":null,"sleep":{"seconds":%d}}`, wait)
	if w.nginx() != nil {
		handler = fmt.Sprintf(`{"sleep":null,"httpGet":null,"exec":{"command":["sh","-c","sleep %d; /wait-shutdown"]}}`, wait)
	}
	fix := w.patchPods(
		fmt.Sprintf(`"spec":{"terminationGracePeriodSeconds":%d,"containers":[{"name":%s,"lifecycle":{"preStop":%s}}]}`,
			max(seconds(w.grace()), wait+seconds(exitTime)), jsonOf(c.Name), handler))
	e.reportUnless(e.protects(f, w), "it deregisters the node before the pod stops.", "local-unprotected",
		view.Error, w.ref().String(),
		fmt.Sprintf("Under the policy Local, requests fail for up to %d s in each rollout, for each pod: "+
			"the %s of %s takes %d s to notice that a pod has stopped. offramp prevents that, and so does a longer preStop.",
			seconds(gap), f.kind, f.service.Name, seconds(needed)),
		w.helm(fix, fmt.Sprintf(`controller.lifecycle.preStop.exec.command={sh,-c,sleep %d; /wait-shutdown}`, wait)))
}

func (e *exam) shutdownGrace(f front, w Workload) {
	c := w.nginx()
	if c == nil || !f.local() || stophook.ShutdownGrace(c) <= readyFor(c) {
		return
	}
	sleep, _ := stophook.Sleep(c)
	if gap := f.check.timeToFail() - sleep - readyFor(c); gap > 0 {
		e.reportUnless(e.protects(f, w), "its own wait comes first.", "shutdown-grace-fails-readiness",
			view.Error, w.ref().String(),
			fmt.Sprintf("--shutdown-grace-period is %d s, but it fails the readiness probe, "+
				"so kube-proxy drops the node's traffic from %d s on. Requests fail for up to %d s. Wait in a preStop, "+
				"which keeps the probe passing.",
				seconds(stophook.ShutdownGrace(c)), seconds(readyFor(c)), seconds(gap)),
			w.helm(w.setFlag(c, "--shutdown-grace-period", "0"), "controller.extraArgs.shutdown-grace-period=0"))
	}
}

func (e *exam) gracePeriod(f front, w Workload) {
	c := w.serving()
	sleep, _ := stophook.Sleep(c)
	waits := sleep + stophook.ShutdownGrace(c)
	// It must outlast the waits, and under Local the balancer's notice too.
	needed, why := waits, "its own waits take"
	if f.local() && f.check.timeToFail() > needed {
		needed, why = f.check.timeToFail(), "the balancer goes on sending for"
	}
	if w.grace() > needed {
		return
	}
	raised := e.protects(f, w) && e.settings.StopHook.ExitAllowance > waits
	e.reportUnless(raised, "it raises the grace period of new pods.", "grace-period-too-short",
		view.Error, w.ref().String(),
		fmt.Sprintf("The pod is killed after %d s, and %s %d s, so open requests are cut.",
			seconds(w.grace()), why, seconds(needed)),
		w.helm(w.patchPods(fmt.Sprintf(`"spec":{"terminationGracePeriodSeconds":%d}`, seconds(needed+exitTime))),
			fmt.Sprint("controller.terminationGracePeriodSeconds=", seconds(needed+exitTime))))
}

func (e *exam) minReady(f front, w Workload) {
	if w.MinReadySeconds > 0 || !f.local() && !f.byAddress || len(w.Template.Spec.ReadinessGates) > 0 || w.Recreates {
		return
	}
	needed := cmp.Or(f.check.interval*time.Duration(f.check.healthy), slowestFailure)
	if f.byAddress && f.kind == v1alpha1.KindNLB {
		needed = max(needed, nlbRegistration)
	}
	wait := seconds(needed + sleepMargin)
	e.reportUnless(e.protects(f, w), "it counts a new pod only once AWS calls it healthy.", "no-min-ready-seconds",
		view.Warning, w.ref().String(),
		fmt.Sprintf("A rollout goes on as soon as a new pod is Ready, but the %s may take %d s more to use it. "+
			"A quick rollout can leave no healthy target.", f.kind, seconds(needed)),
		w.helm(w.ref().patch(fmt.Sprintf(`{"spec":{"minReadySeconds":%d}}`, wait)),
			fmt.Sprint("controller.minReadySeconds=", wait)))
}

func (e *exam) replicas(f front, w Workload) {
	if w.Replicas == nil {
		return
	}
	least, fix := *w.Replicas, w.helm(w.ref().patch(`{"spec":{"replicas":2}}`), "controller.replicaCount=2")
	for _, scaler := range e.Scalers {
		if target := scaler.Spec.ScaleTargetRef; target.Name == w.Name && strings.EqualFold(target.Kind, w.Kind) &&
			sameNamespace(scaler.Namespace, w.Namespace) {
			least = ptr.Deref(scaler.Spec.MinReplicas, 1)
			fix = w.helm(ref{"hpa", scaler.Namespace,
				scaler.Name}.patch(fmt.Sprintf(`{"spec":{"minReplicas":2,"maxReplicas":%d}}`, max(2, scaler.Spec.MaxReplicas))),
				"controller.autoscaling.minReplicas=2")
		}
	}
	switch {
	case least == 1:
		e.reportUnless(e.protects(f, w), "it starts a replacement first. A crash is still an outage.", "single-replica",
			view.Warning, w.ref().String(),
			"With 1 replica, every request fails from its eviction until a new pod serves.", fix)
	case least > 1 && !slices.ContainsFunc(e.Budgets, w.coveredBy):
		create := []string{"kubectl", "create", "poddisruptionbudget",
			w.Name, "--selector=" + labels.Set(f.service.Spec.Selector).String(), "--max-unavailable=1"}
		if w.Namespace != "" {
			create = append(create, "--namespace="+w.Namespace)
		}
		e.reportUnless(e.protects(f, w), "its floor keeps targets in service.", "no-disruption-budget",
			view.Warning, w.ref().String(),
			fmt.Sprintf("Nothing keeps drains from evicting all %d replicas at once.", least), command(create...))
	}
}

func (w Workload) coveredBy(budget policyv1.PodDisruptionBudget) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && sameNamespace(budget.Namespace, w.Namespace) && selector.Matches(labels.Set(w.Template.Labels))
}

func (e *exam) recreate(_ front, w Workload) {
	if w.Recreates {
		e.report("recreate-strategy", view.Error, w.ref().String(),
			fmt.Sprintf("Each rollout stops every pod before it starts one, so all requests fail for their exit, "+
				"of up to %d s, and a new pod's start. offramp cannot help with that.", seconds(w.grace())),
			w.helm(w.ref().patch(`{"spec":{"strategy":{"type":"RollingUpdate"}}}`),
				"controller.updateStrategy.type=RollingUpdate"))
	}
}

func (e *exam) keepAlive(f front, w Workload) {
	options := e.nginxOptions(w)
	if options == nil || f.draining == 0 || f.kind == v1alpha1.KindALB || f.byAddress {
		return
	}
	idle, err := strconv.Atoi(options.Data["keep-alive"])
	if err != nil {
		idle = nginxKeepAlive
	}
	if shorter := strconv.Itoa(seconds(f.draining) * 3 / 4); idle > seconds(f.draining) {
		e.report("keepalive-outlives-drain", view.Warning, w.ref().String(),
			fmt.Sprintf("nginx keeps an idle connection for %d s, and the %s of %s drains for %d s. "+
				"A connection through a node that leaves is then cut, and its next request fails.",
				idle, f.kind, f.service.Name, seconds(f.draining)),
			w.helm(setOption(options, "keep-alive", shorter), "controller.config.keep-alive="+shorter))
	}
}

func (e *exam) proxyProtocol(f front, w Workload) {
	options := e.nginxOptions(w)
	switch {
	case options == nil, isTrue(options.Data["use-proxy-protocol"]) == f.proxyProtocol:
	case f.proxyProtocol:
		e.report("proxy-protocol-mismatch", view.Error, f.ref().String(),
			"The balancer sends the proxy protocol and nginx does not expect it, so every request fails with 400.",
			w.helm(setOption(options, "use-proxy-protocol", "true"), "controller.config.use-proxy-protocol=true"))
	case f.kind == v1alpha1.KindALB:
		e.report("proxy-protocol-mismatch", view.Error, f.ref().String(),
			"nginx expects the proxy protocol, which an ALB cannot send, so every request fails.",
			w.helm(setOption(options, "use-proxy-protocol", "false"), "controller.config.use-proxy-protocol=false"))
	default:
		message := "nginx expects the proxy protocol and the balancer does not send it, so every request fails."
		if f.annotation("proxy-protocol") != "" && f.kind == v1alpha1.KindNLB && f.owner == cloudController {
			message += " The cloud controller ignores the proxy-protocol annotation on an NLB."
		}
		e.report("proxy-protocol-mismatch", view.Error, f.ref().String(), message, f.turnProxyProtocolOn())
	}
}
