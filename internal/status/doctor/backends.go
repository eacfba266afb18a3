package doctor

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	// nlbRegistration is the slow end of what people report.
	nlbRegistration = 180 * time.Second
	nginxKeepAlive  = 75
)

func (e *exam) minReady(f front, w *backend) {
	gated := len(w.Template.Spec.ReadinessGates) > 0 || w.gated && f.byAddress
	if w.MinReadySeconds > 0 || !f.local() && !f.byAddress || gated || w.Recreates {
		return
	}
	needed := cmp.Or(f.check.interval*time.Duration(f.check.healthy), slowestFailure)
	if f.byAddress && f.kind == v1alpha1.KindNLB {
		needed = max(needed, nlbRegistration)
	}
	wait := seconds(needed + sleepMargin)
	e.reportUnless(e.protects(f, w) && e.settings.Webhooks.HoldDeletes,
		"it counts a new pod only once AWS calls it healthy.", "no-min-ready-seconds", view.Warning, w.ref().String(),
		fmt.Sprintf("A rollout goes on as soon as a new pod is Ready, but the %s may take %d s more to use it. "+
			"A quick rollout can leave no healthy target.", f.name(), seconds(needed)),
		w.helm(w.ref().patch(fmt.Sprintf(`{"spec":{"minReadySeconds":%d}}`, wait)),
			fmt.Sprint("controller.minReadySeconds=", wait)))
}

func (e *exam) replicas(f front, w *backend) {
	if w.Replicas == nil {
		return
	}
	least, fix := *w.Replicas, w.helm(w.ref().patch(`{"spec":{"replicas":2}}`), "controller.replicaCount=2")
	if scaler := w.scaler; scaler != nil {
		least = ptr.Deref(scaler.Spec.MinReplicas, 1)
		patch := fmt.Sprintf(`{"spec":{"minReplicas":2,"maxReplicas":%d}}`, max(2, scaler.Spec.MaxReplicas))
		fix = w.helm(ref{"hpa", scaler.Namespace, scaler.Name}.patch(patch), "controller.autoscaling.minReplicas=2")
	}
	switch {
	case least == 1:
		// A StatefulSet's pod has its replacement's name.
		e.reportUnless(e.protects(f, w) && w.Kind == "deployment",
			"it starts a replacement first. A crash is still an outage.", "single-replica", view.Warning, w.ref().String(),
			"With 1 replica, every request fails from its eviction until a new pod serves.", fix)
	case least > 1 && !w.budgeted:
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

func (e *exam) recreate(_ front, w *backend) {
	if w.Recreates {
		e.report("recreate-strategy", view.Error, w.ref().String(),
			fmt.Sprintf("Each rollout stops every pod before it starts one, so all requests fail for their exit, "+
				"of up to %d s, and a new pod's start. offramp cannot help with that.", seconds(w.grace())),
			w.helm(w.ref().patch(`{"spec":{"strategy":{"type":"RollingUpdate"}}}`),
				"controller.updateStrategy.type=RollingUpdate"))
	}
}

func (e *exam) keepAlive(f front, w *backend) {
	options := w.options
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

func (e *exam) proxyProtocol(f front, w *backend) {
	options := w.options
	switch {
	case options == nil, f.boundOnly && f.kind != v1alpha1.KindALB:
	case isTrue(options.Data["use-proxy-protocol"]) == f.proxyProtocol:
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
