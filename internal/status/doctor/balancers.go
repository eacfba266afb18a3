package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/correct"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	spotNotice = 120 * time.Second
	// goodDraining outlasts nginx's keep-alive, and fits into a spot notice.
	goodDraining   = 90 * time.Second
	slowestFailure = 30 * time.Second
	longUpgrade    = 30 * time.Minute
)

func (e *exam) drainingOff(f front) {
	if f.kind == v1alpha1.KindCLB && f.draining == 0 {
		e.reportUnless(e.willCorrect(f), "it turns draining on.",
			"clb-draining-off", view.Error, f.ref().String(),
			"Connection draining is off, so the Classic balancer gives open requests 0 s when a node leaves it or fails its "+
				"check."+f.correction.Excuse(), f.setDraining(goodDraining))
	}
}

// willCorrect is for a Classic balancer that is yet to be made. Of any other, AWS's word shows what offramp has done.
func (e *exam) willCorrect(f front) bool {
	_, declared := f.service.Annotations[v1alpha1.DrainingAnnotation]
	return e.Offramp != nil && e.Offramp.Mode != settings.ModeOff && !f.actual && !declared &&
		correct.Wanted(e.Offramp, v1alpha1.BalancerSpec{
			BalancerRef: v1alpha1.BalancerRef{Kind: f.kind}, TargetType: v1alpha1.TargetTypeInstance,
			Service: v1alpha1.ServiceRef{Namespace: f.service.Namespace, Name: f.service.Name},
		})
}

func (e *exam) crossZoneOff(f front) {
	if f.crossZone || e.Nodes.Zones == 1 {
		return
	}
	fix := f.annotate("cross-zone-load-balancing-enabled=true")
	switch {
	case f.owner == someoneElse, f.owner == balancerController && f.attribute(groupAttributes, crossZoneKey) == "false":
		fix = f.setGroupAttributes(attribute{crossZoneKey, "true"})
	case f.owner == balancerController && f.annotation("cross-zone-load-balancing-enabled") == "":
		fix = f.withAttributes("attributes", attribute{crossZoneKey, "true"})
	}
	e.reportUnless(e.protectsAll(f) && e.protectsNodes(),
		"it keeps a target in each zone where it can, and otherwise waits for DNS.", "cross-zone-off",
		view.Warning, f.ref().String(),
		"Cross-zone balancing is off. When a zone loses its last target, clients that have its address fail for up to 60 s.",
		fix)
}

func (e *exam) resetsUnhealthy(f front) {
	if f.kind == v1alpha1.KindNLB && f.local() && f.resetsUnhealthy {
		// A pod's deletion cannot be held, and only the correction covers that.
		e.reportUnless(e.protectsAll(f) && !f.correction.Thwarted(),
			"it holds a rollout or an eviction until the NLB is quiet.",
			"nlb-resets-unhealthy", view.Warning, f.ref().String(),
			fmt.Sprintf("Within %d s of a node's last pod terminating, "+
				"its check fails and the NLB resets every connection to it, whatever the preStop does.%s",
				seconds(f.check.timeToFail()), f.correction.Excuse()),
			f.setGroupAttributes(attribute{v1alpha1.TerminationAttribute, "false"},
				attribute{v1alpha1.IntervalAttribute, strconv.Itoa(correct.IntervalSeconds)}))
	}
}

func (e *exam) slowHealthCheck(f front) {
	c := f.check
	if c.timeToFail() <= slowestFailure || f.replacesGroups() && c.unhealthy <= 2 {
		return
	}
	fix := f.annotate("healthcheck-interval=10", "healthcheck-unhealthy-threshold=2", "healthcheck-healthy-threshold=2")
	if f.replacesGroups() {
		// It writes the thresholds only when the healthy one has changed.
		healthy := 2
		if c.healthy == healthy {
			healthy++
		}
		fix = remark(f.annotate("healthcheck-unhealthy-threshold=2", fmt.Sprint("healthcheck-healthy-threshold=", healthy)),
			"leave the interval: for another, the cloud controller replaces the target groups, which is an outage")
	}
	e.reportUnless(e.protectsAll(f) && e.protectsNodes(),
		"a planned removal does not wait for the check. A crash still does.", "slow-health-check",
		view.Warning, f.ref().String(),
		fmt.Sprintf("A target that has stopped gets requests for up to %d s: %d checks, %d s apart.",
			seconds(c.timeToFail()), c.unhealthy, seconds(c.interval)), fix)
}

// checkOnTLSPort leaves an NLB's TCP checks alone: each of its ports must be checked somehow.
func (e *exam) checkOnTLSPort(f front) {
	if f.owner == someoneElse || !slices.ContainsFunc(f.checkedPorts(), speaksTLS) {
		return
	}
	protocol, good := "TCP", "TCP"
	if f.local() {
		protocol = "HTTP"
	} else if backend := strings.ToLower(f.annotation("backend-protocol")); f.kind == v1alpha1.KindCLB &&
		(backend == "https" || backend == "ssl") {
		protocol = "SSL"
	}
	if protocol = strings.ToUpper(cmp.Or(f.annotation("healthcheck-protocol"), protocol)); f.kind == v1alpha1.KindCLB {
		good = "SSL"
	}
	switch fix := f.mendCheck(good); {
	case protocol == "HTTP":
		e.report("health-check-on-tls-port", view.Error, f.ref().String(),
			fmt.Sprintf("The check speaks plain HTTP to a TLS port, so every target is unhealthy within %d s, "+
				"and a stopping one cannot be told from the rest.", seconds(f.check.timeToFail())), fix)
	case protocol == "TCP" && f.kind == v1alpha1.KindCLB:
		e.report("health-check-on-tls-port", view.Warning, f.ref().String(),
			fmt.Sprintf("The check opens a TLS port and closes it unspoken, every %d s on each node. "+
				"The proxy sees failed handshakes, and a broken certificate passes.", seconds(f.check.interval)), fix)
	}
}

// mendCheck has kube-proxy answer the check, where another protocol would cost the target groups.
func (f front) mendCheck(protocol string) string {
	switch {
	case !f.replacesGroups():
		return f.annotate("healthcheck-protocol=" + protocol)
	case f.local():
		return f.annotate("healthcheck-port-", "healthcheck-path-")
	}
	return f.annotate("healthcheck-port=10256", "healthcheck-path=/healthz")
}

// checkedPorts is empty where kube-proxy answers the check.
func (f front) checkedPorts() []corev1.ServicePort {
	ports := f.service.Spec.Ports
	switch chosen := f.annotation("healthcheck-port"); {
	case chosen != "" && chosen != "traffic-port":
		return slices.DeleteFunc(slices.Clone(ports), func(p corev1.ServicePort) bool {
			return !slices.Contains([]string{p.Name, strconv.Itoa(int(p.NodePort)), p.TargetPort.String()}, chosen) &&
				(!f.byAddress || strconv.Itoa(int(p.Port)) != chosen)
		})
	case chosen == "" && f.local():
		return nil
	case f.kind == v1alpha1.KindCLB:
		return ports[:min(1, len(ports))]
	}
	return ports
}

// speaksTLS goes by the pods' side, since a balancer may end TLS itself.
func speaksTLS(p corev1.ServicePort) bool {
	target := p.TargetPort.String()
	if target == "0" {
		target = strconv.Itoa(int(p.Port))
	}
	return slices.Contains([]string{"https", "websecure", "443", "8443"}, target)
}

func (e *exam) slowDrains(f front) {
	if f.byAddress || f.kind == v1alpha1.KindCLB || f.draining <= max(spotNotice, e.settle(f)) {
		return
	}
	nodes, severity := e.Nodes.All, view.Info
	if f.local() && len(f.backends) == 1 && f.backends[0].Replicas != nil {
		nodes = min(nodes, int(*f.backends[0].Replicas))
	}
	upgrade := fmt.Sprintf("That adds %s to a serial upgrade for every 10 such nodes.", 10*f.draining)
	if total := time.Duration(nodes) * f.draining; nodes > 0 {
		if upgrade = fmt.Sprintf("With %d such nodes, that adds %s to a serial upgrade of this cluster.",
			nodes, total); total >= longUpgrade {
			severity = view.Warning
		}
	}
	e.report("slow-drains", severity, f.ref().String(),
		fmt.Sprintf("A node that serves takes %d s to drain, even with no connection open. %s", seconds(f.draining), upgrade),
		f.setDraining(goodDraining))
}

func (e *exam) spotNotice(f front) {
	if f.draining <= spotNotice || e.Nodes.All > 0 && e.Nodes.Spot == 0 {
		return
	}
	severity, where := view.Warning, fmt.Sprintf("On each of the %d spot nodes", e.Nodes.Spot)
	if e.Nodes.All == 0 {
		severity, where = view.Info, "On a spot node"
	}
	e.report("draining-exceeds-spot-notice", severity, f.ref().String(), fmt.Sprintf(
		"%s, a notice gives 120 s and draining takes up to %d s, so connections that are still open are cut. "+
			"No setting saves them all: have the client or the mesh retry what is left.",
		where, seconds(f.draining)), f.setDraining(goodDraining))
}

func (e *exam) clientIP(f front) {
	// A balancer that speaks HTTP passes the address on in a header.
	if f.byAddress || f.local() || f.proxyProtocol || f.speaksHTTP() {
		return
	}
	fix := remark(f.ref().patch(`{"spec":{"externalTrafficPolicy":"Local"}}`), "with offramp, or a long enough preStop")
	if f.kind == v1alpha1.KindCLB || f.replacesGroups() {
		fix = remark(f.turnProxyProtocolOn(), "the pods must expect it from the same moment")
		for _, w := range f.backends {
			if options := w.options; options != nil {
				fix = remark(f.turnProxyProtocolOn()+" && "+setOption(options, "use-proxy-protocol", "true"),
					"requests fail until both apply")
			}
		}
	}
	e.report("client-ip-lost", view.Warning, f.ref().String(),
		"With the policy Cluster and no proxy protocol, the pods see a node's address on every request. Logs, "+
			"allow lists and rate limits go by that.", fix)
}
