package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/controlplane"
	"github.com/offramp-dev/offramp/lab/internal/lbc"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

const startLimit = controlplane.StartLimit

const gateway = `---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: %[1]s-alb}
spec: {controllerName: %[2]s}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: %[1]s, namespace: ingress}
spec: {gatewayClassName: %[1]s-alb, listeners: [{name: http, protocol: HTTP, port: 80}]}
---
apiVersion: gateway.k8s.aws/v1beta1
kind: TargetGroupConfiguration
metadata: {name: %[1]s, namespace: ingress}
spec:
  targetReference: {name: %[1]s}
  defaultConfiguration:
    targetType: ip
    healthCheckConfig: {healthCheckInterval: %[3]v, healthCheckTimeout: %[4]d, healthyThresholdCount: %[5]d, unhealthyThresholdCount: %[6]d}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: %[1]s, namespace: ingress}
spec: {parentRefs: [{name: %[1]s}], rules: [{backendRefs: [{name: %[1]s, port: 80}]}]}
`

// Serves reports whether a pod is Ready and is not on its way out.
func Serves(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (st *Stage) labelNamespace(ctx context.Context) error {
	if st.Scenario.Ingress == nil || len(st.Scenario.Ingress.NamespaceLabels) == 0 {
		return nil
	}
	args := []string{"label", "namespace", IngressNamespace}
	for key, value := range st.Scenario.Ingress.NamespaceLabels {
		args = append(args, key+"="+value)
	}
	_, err := st.Kubectl(ctx, args...)
	return err
}

// startPods returns once every workload has rolled out.
func (st *Stage) startPods(ctx context.Context) error {
	all := st.ingresses()
	if len(all) == 0 {
		return nil
	}
	st.Tell("Starting the ingress.")
	var manifests []string
	for _, i := range all {
		manifest, err := i.workload()
		if err != nil {
			return err
		}
		manifests = append(manifests, manifest)
	}
	if err := st.Apply(ctx, strings.Join(manifests, "\n---\n")); err != nil {
		return err
	}
	// A StatefulSet waits out minReadySeconds for each pod in turn.
	limit := startLimit + st.Sleep*time.Duration(all[0].Replicas)
	_, err := st.Kubectl(ctx, "--namespace", IngressNamespace, "rollout", "status", string(all[0].Workload), "--timeout", limit.String())
	return err
}

func (st *Stage) expose(ctx context.Context, bindings string) error {
	for _, i := range st.ingresses() {
		for _, object := range i.exposure() {
			if err := st.Kube.Create(ctx, object); err != nil {
				return err
			}
		}
		if i.Gateway {
			check := i.HealthCheck
			bindings += fmt.Sprintf(gateway, i.Name, lbc.GatewayController, check.Interval.Seconds(), checkTimeout, check.Healthy, check.Unhealthy)
		}
	}
	if bindings == "" {
		return nil
	}
	return st.Apply(ctx, bindings)
}

// warmUp spares every scenario the first health checks, and returns nil once the scene is set.
func (st *Stage) warmUp(ctx context.Context) error {
	ingress := st.Scenario.Ingress
	if ingress == nil {
		return nil
	}
	routes, wanted := st.Routes(), len(ingress.Names())
	if ingress.Internal != "" {
		wanted *= 2
	}
	if len(routes) != wanted {
		return fmt.Errorf("%d of %d balancers have been made", len(routes), wanted)
	}
	var warming errgroup.Group
	for _, route := range routes {
		warming.Go(func() error { return st.warmRoute(ctx, route) })
	}
	if err := warming.Wait(); err != nil || st.Offramp == nil {
		return err
	}
	var found v1alpha1.BalancerList
	if err := st.Kube.List(ctx, &found); err != nil {
		return err
	}
	for _, route := range routes {
		if !slices.ContainsFunc(found.Items, func(b v1alpha1.Balancer) bool {
			observed := meta.IsStatusConditionTrue(b.Status.Conditions, v1alpha1.ConditionObserved)
			// offramp does not read a group of pods that it does not protect.
			return b.Spec.ID == route.ID() && (observed && int(b.Status.Healthy) == len(route.Healthy()) || route.ByAddress() && !st.protectsIngress())
		}) {
			return fmt.Errorf("offramp has not seen the healthy targets of %s", route.ID())
		}
	}
	return nil
}

func (st *Stage) protectsIngress() bool {
	i := st.Scenario.Ingress
	var settings struct{ Protect string }
	_ = st.Scenario.Offramp.Settings.Decode(&settings)
	return i.Proxy != scenario.Plain || settings.Protect == "all" || i.PodLabels[v1alpha1.ProtectLabel]+i.NamespaceLabels[v1alpha1.ProtectLabel] != ""
}

func (st *Stage) warmRoute(ctx context.Context, route traffic.Route) error {
	ingress := st.Scenario.Ingress
	registered, healthy := st.Scenario.Nodes, st.Scenario.Nodes
	if route.ByAddress() {
		registered, healthy = ingress.Replicas, ingress.Replicas
	} else if ingress.Policy == scenario.Local || !ingress.HasService() {
		healthy = ingress.Hosts()
	}
	if len(route.Registered()) < registered {
		return errors.New("not every target is registered with the balancer of " + route.Service)
	}
	route.Balancer.WarmUp(ctx)
	if n := len(route.Healthy()); n != healthy {
		return fmt.Errorf("%d targets of %s are healthy, not %d", n, route.Service, healthy)
	}
	return nil
}
