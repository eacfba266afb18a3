package doctor_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/doctor"
	"github.com/offramp-dev/offramp/internal/status/manifest"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	shopService = "{apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop}, spec: {selector: {app: cart}, " +
		"ports: [{name: web, port: 80, targetPort: 8000}, {name: metrics, port: 9000}]}}"
	shopPods = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: cart, namespace: shop}, spec: {replicas: 2, template: {metadata: {labels: {app: cart}}, " +
		"spec: {containers: [{name: exporter, image: a, ports: [{containerPort: 9000}]}, {name: app, image: b, ports: [{containerPort: 8000}]}]}}}}"
	toCart    = "rules: [{http: {paths: [{backend: {service: {name: cart, port: {number: 80}}}}]}}]"
	cartRoute = "{apiVersion: gateway.networking.k8s.io/v1, kind: %s, metadata: {name: cart, namespace: shop}, " +
		"spec: {parentRefs: [{name: public, namespace: edge}], rules: [{backendRefs: [{name: cart, port: 80}]}]}}"
	publicGateway = "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: public, namespace: edge}, spec: {gatewayClassName: outer}}"
	outerClass    = "{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: outer}, spec: {controllerName: %s}}"
)

func ingress(annotations, spec string) string {
	return fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: cart, namespace: shop, annotations: {%s}}, spec: {%s}}", annotations, spec)
}

func binding(fields string) string {
	return "{apiVersion: elbv2.k8s.aws/v1beta1, kind: TargetGroupBinding, metadata: {name: cart, namespace: shop}, " +
		"spec: {targetGroupARN: arn, serviceRef: {name: cart, port: web}, " + fields + "}}"
}

func shop(t *testing.T, documents ...string) *world {
	w := newWorld(t)
	for _, document := range append([]string{shopService, shopPods}, documents...) {
		w.add(document)
	}
	return w
}

func TestEveryWayToAnIPTargetIsFollowed(t *testing.T) {
	const alb, nlb = "the ALB of cart may go on sending to it for 30 s", "the NLB of cart may go on sending to it for 120 s"
	nodePorts := strings.Replace(shopService, "spec: {", "spec: {type: NodePort, ", 1)
	class := func(controller, more string) string {
		return "{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: outer, annotations: {ingressclass.kubernetes.io/is-default-class: 'true'}}, " +
			"spec: {controller: " + controller + more + "}}"
	}
	for name, c := range map[string]struct {
		says      string
		documents []string
	}{
		"an annotation":           {alb, []string{nodePorts, ingress("alb.ingress.kubernetes.io/target-type: ip", toCart)}},
		"no node ports":           {alb, []string{ingress("", "ingressClassName: alb, "+toCart)}},
		"a default backend":       {alb, []string{ingress("kubernetes.io/ingress.class: alb", "defaultBackend: {service: {name: cart, port: {name: web}}}")}},
		"Auto Mode's default":     {alb, []string{nodePorts, class("eks.amazonaws.com/alb", ""), ingress("", toCart)}},
		"instance targets":        {"", []string{nodePorts, ingress("", "ingressClassName: alb, "+toCart)}},
		"a proxy's Ingress":       {"", []string{ingress("", "ingressClassName: nginx, "+toCart)}},
		"a class that is no ALB":  {"", []string{class("k8s.io/ingress-nginx", ""), ingress("alb.ingress.kubernetes.io/target-type: ip", toCart)}},
		"a binding":               {"the target group of cart", []string{binding("targetType: ip")}},
		"a binding with protocol": {alb, []string{binding("targetGroupProtocol: HTTPS")}},
		"an ALB's Gateway":        {alb, []string{fmt.Sprintf(outerClass, "gateway.k8s.aws/alb"), publicGateway, fmt.Sprintf(cartRoute, "HTTPRoute")}},
		"an NLB's Gateway":        {nlb, []string{fmt.Sprintf(outerClass, "gateway.k8s.aws/nlb"), publicGateway, fmt.Sprintf(cartRoute, "TCPRoute")}},
		"a proxy's Gateway":       {"", []string{fmt.Sprintf(outerClass, "gateway.envoyproxy.io/gatewayclass-controller"), publicGateway, fmt.Sprintf(cartRoute, "HTTPRoute")}},
		"the class's parameters": {alb, []string{
			nodePorts, class("ingress.k8s.aws/alb", ", parameters: {name: outer}"), ingress("alb.ingress.kubernetes.io/target-type: instance", toCart),
			"{apiVersion: elbv2.k8s.aws/v1beta1, kind: IngressClassParams, metadata: {name: outer}, spec: {targetType: ip}}",
		}},
		"an action": {alb, []string{ingress(
			`alb.ingress.kubernetes.io/actions.split: '{"forwardConfig": {"targetGroups": [{"serviceName": "cart", "servicePort": "80"}]}}'`,
			"defaultBackend: {service: {name: split, port: {name: use-annotation}}}")}},
		"a route with no Gateway": {alb, []string{
			nodePorts, fmt.Sprintf(cartRoute, "GRPCRoute"),
			"{apiVersion: gateway.k8s.aws/v1, kind: TargetGroupConfiguration, metadata: {name: cart, namespace: shop}, " +
				"spec: {targetReference: {name: cart}, defaultConfiguration: {targetType: ip}}}",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := shop(t, c.documents...)
			f, found := w.find("target-unprotected")
			if found != (c.says != "") || !strings.Contains(f.Message, c.says) {
				t.Fatalf("the findings are\n%s", view.Findings{Findings: w.findings()})
			}
			if !found {
				return
			}
			if f.Severity != view.Error || !strings.Contains(f.Fix, `"name":"app"`) || strings.Contains(f.Fix, "exporter") {
				t.Errorf("the finding is %+v", f)
			}
			w.run(f.Fix)
			if i := slices.IndexFunc(w.findings(), func(f view.Finding) bool { return f.Severity == view.Error || strings.HasPrefix(f.ID, "target-") }); i >= 0 {
				t.Errorf("after the fix: %+v", w.findings()[i])
			}
		})
	}
}

func TestANamespacesReadinessGatesCount(t *testing.T) {
	w := shop(t, binding("targetType: ip"))
	_, before := w.find("no-min-ready-seconds")
	w.add("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}")
	if _, after := w.find("no-min-ready-seconds"); !before || after {
		t.Errorf("it is found before the label: %t, and after it: %t", before, after)
	}
}

func TestAFixKeepsThePodsOwnShutdown(t *testing.T) {
	const httpGet = "lifecycle: {preStop: {httpGet: {path: /drained, port: 1}}}"
	exec := func(command string) string { return "lifecycle: {preStop: {exec: {command: " + command + "}}}" }
	for name, c := range map[string]struct{ app, exporter, has string }{
		"a script":              {exec("[/bin/sh, -c, drain]"), "", `["/bin/sh","-c","sleep 30; drain"]`},
		"a program":             {exec("[/drain]"), "", v1alpha1.ProtectLabel},
		"an httpGet":            {httpGet, "", v1alpha1.ProtectLabel},
		"a helper that drains":  {"", exec("[/begin-drain]"), v1alpha1.ProtectLabel},
		"another's sleep":       {"", "lifecycle: {preStop: {sleep: {seconds: 9}}}", `"sleep":{"seconds":30}`},
		"its own shorter sleep": {exec("[sleep, '5']"), "", `"sleep":{"seconds":30}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := shop(t, binding("targetGroupProtocol: HTTP"))
			w.patch("deployment/cart", fmt.Sprintf("spec: {template: {spec: {containers: [{name: exporter, %s}, {name: app, %s}]}}}", c.exporter, c.app))
			before := string(w.objects["deployment/cart"])
			f, found := w.find("target-unprotected")
			if !found {
				f, _ = w.find("target-wait-too-short")
			}
			w.run(f.Fix)
			after := string(w.objects["deployment/cart"])
			if !strings.Contains(after, c.has) || strings.Count(after, "drain") != strings.Count(before, "drain") {
				t.Errorf("%s\nleaves\n%s", f.Fix, after)
			}
		})
	}
}

func TestItKnowsThatANamespaceProtectsItsTargets(t *testing.T) {
	for name, protect := range map[string]func(*world){
		"its label": func(w *world) {
			w.rest.Namespaces = []metav1.ObjectMeta{{Name: "shop", Labels: map[string]string{v1alpha1.ProtectLabel: "true"}}}
		},
		"the setting": func(w *world) { w.rest.Offramp.Protect = settings.ProtectAll },
	} {
		f, _ := shop(t, binding("targetType: ip")).change(changes{running, protect}).find("target-unprotected")
		if f.Severity != view.Info || !strings.Contains(f.Message, "offramp covers this") {
			t.Errorf("with %s the finding is %+v", name, f)
		}
	}
}

func TestItClaimsOnlyWhatOfframpCovers(t *testing.T) {
	label := func(value string) func(*world) {
		return patched("deployment/cart", "spec: {template: {metadata: {labels: {offramp.dev/protect: '"+value+"'}}}}")
	}
	for says, all := range map[string]changes{
		"have the label offramp.dev/protect=true": nil,
		"offramp.dev/protect=false":               {label("false")},
		"ingressNamespaces":                       {label("true"), func(w *world) { w.rest.Offramp.IngressNamespaces = []string{"web"} }},
		"Recreate":                                {label("true"), patched("deployment/cart", "spec: {strategy: {type: Recreate}}")},
		"are not called":                          {label("true"), func(w *world) { w.rest.Faults.WebhooksNotCalled = true }},
	} {
		f, _ := shop(t, binding("targetType: ip")).change(append(changes{running}, all...)).find("target-unprotected")
		if f.Severity != view.Error || !strings.Contains(f.Message, "offramp does not cover") || !strings.Contains(f.Message, says) {
			t.Errorf("for %q the finding is %+v", says, f)
		}
	}
	w := shop(t, binding("targetType: ip")).change(changes{running})
	f, _ := w.find("target-unprotected")
	w.run(f.Fix)
	if f, _ = w.find("target-unprotected"); f.Severity != view.Info || !strings.Contains(string(w.objects["deployment/cart"]), `default-container":"app"`) {
		t.Errorf("after the label: %+v\n%s", f, w.objects["deployment/cart"])
	}
}

// many has n Services, workloads and budgets. If shared is set, every Service selects every workload.
func many(n int, shared bool) doctor.Inventory {
	var text strings.Builder
	for i := range n {
		selector := fmt.Sprint("app: a", i)
		if shared {
			selector = "tier: web"
		}
		fmt.Fprintf(&text, `---
{apiVersion: v1, kind: Service, metadata: {name: a%[1]d}, spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {%[2]s}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a%[1]d}, spec: {template: {metadata: {labels: {app: a%[1]d, tier: web}}, spec: {containers: [{name: a}]}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a%[1]d}, spec: {selector: {matchLabels: {app: a%[1]d}}}}
`, i, selector)
	}
	return must(doctor.FromManifests(must(manifest.Read([]string{"-"}, strings.NewReader(text.String())))))
}

func TestMemoryGrowsWithTheInput(t *testing.T) {
	allocated := func(n int) float64 {
		inventory := many(n, false)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		examined := doctor.Examine(inventory).Examined
		if runtime.ReadMemStats(&after); examined != (view.Examined{Services: n, Workloads: n}) {
			t.Errorf("of %d it examined %+v", n, examined)
		}
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	if growth := allocated(400) / allocated(40); growth > 13 {
		t.Errorf("ten times the input takes %.0f times the memory", growth)
	}
}

func BenchmarkExamine(b *testing.B) {
	for _, shared := range []bool{false, true} {
		inventory := many(2000, shared)
		b.Run(fmt.Sprint("shared=", shared), func(b *testing.B) {
			for b.Loop() {
				doctor.Examine(inventory)
			}
		})
	}
}
