package lbc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

// GatewayController is that of a GatewayClass whose Gateways get an ALB.
const GatewayController = "gateway.k8s.aws/alb"

const gatewayTags = "gateway.k8s.aws.alb/"

const looseDefinition = `{
  "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
  "metadata": {"name": "%[3]s.%[1]s", "annotations": {"api-approved.kubernetes.io": "unapproved, an imitation"}},
  "spec": {
    "group": %[1]q, "scope": %[5]q, "names": {"plural": %[3]q, "kind": %[4]q},
    "versions": [{"name": %[2]q, "served": true, "storage": true,
      "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]
  }
}`

type gatewayAPI struct{ classes, gateways, routes, groups cache.Store }

type named struct {
	Name string `json:"name"`
}

// gatewayObject has what the imitation reads of all four kinds.
type gatewayObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ControllerName   string  `json:"controllerName"`
		GatewayClassName string  `json:"gatewayClassName"`
		ParentRefs       []named `json:"parentRefs"`
		Rules            []struct {
			BackendRefs []serviceRef `json:"backendRefs"`
		} `json:"rules"`
		TargetReference      named              `json:"targetReference"`
		DefaultConfiguration groupConfiguration `json:"defaultConfiguration"`
	} `json:"spec"`
}

type groupConfiguration struct {
	TargetType string `json:"targetType"`
	Check      struct {
		Interval  time.Duration `json:"healthCheckInterval"`
		Timeout   time.Duration `json:"healthCheckTimeout"`
		Healthy   int           `json:"healthyThresholdCount"`
		Unhealthy int           `json:"unhealthyThresholdCount"`
	} `json:"healthCheckConfig"`
}

func (c *Controller) watchGateways(ctx context.Context) (err error) {
	api, standard := &gatewayAPI{}, schema.GroupVersion{Group: "gateway.networking.k8s.io", Version: "v1"}
	for _, kind := range []struct {
		name, scope string
		resource    schema.GroupVersionResource
		store       *cache.Store
	}{
		{"GatewayClass", "Cluster", standard.WithResource("gatewayclasses"), &api.classes},
		{"Gateway", "Namespaced", standard.WithResource("gateways"), &api.gateways},
		{"HTTPRoute", "Namespaced", standard.WithResource("httproutes"), &api.routes},
		{"TargetGroupConfiguration", "Namespaced", schema.GroupVersionResource{Group: "gateway.k8s.aws", Version: "v1beta1", Resource: "targetgroupconfigurations"}, &api.groups},
	} {
		r := kind.resource
		if err := c.applyDefinition(ctx, fmt.Appendf(nil, looseDefinition, r.Group, r.Version, r.Resource, kind.name, kind.scope)); err != nil {
			return err
		}
		if *kind.store, err = c.storeOf(ctx, r); err != nil {
			return err
		}
	}
	c.gateways.Store(api)
	return nil
}

func (c *Controller) gatewayModels() (all []model) {
	api := c.gateways.Load()
	if api == nil {
		return nil
	}
	classes, routes, groups := decodeAll[gatewayObject](api.classes), decodeAll[gatewayObject](api.routes), decodeAll[gatewayObject](api.groups)
	slices.SortFunc(routes, func(a, b gatewayObject) int { return cmp.Compare(a.Name, b.Name) })
	for _, gateway := range decodeAll[gatewayObject](api.gateways) {
		if !slices.ContainsFunc(classes, func(class gatewayObject) bool {
			return class.Name == gateway.Spec.GatewayClassName && class.Spec.ControllerName == GatewayController
		}) {
			continue
		}
		m := c.newModel(&gateway.ObjectMeta, gatewayTags)
		m.balancer.Application, m.gateway = true, true
		for _, route := range routes {
			if route.Namespace != gateway.Namespace || !slices.Contains(route.Spec.ParentRefs, named{gateway.Name}) {
				continue
			}
			for _, rule := range route.Spec.Rules {
				for _, backend := range rule.BackendRefs {
					c.addBackend(&m, backend, groups)
				}
			}
		}
		all = append(all, m)
	}
	return all
}

// addBackend gives it a listener of its own, as for an Ingress.
func (c *Controller) addBackend(m *model, backend serviceRef, groups []gatewayObject) {
	service, _ := c.services.Services(m.owner.Namespace).Get(backend.Name)
	port, found := portOf(service, backend.Port)
	if !found {
		return
	}
	var wanted groupConfiguration
	for _, group := range groups {
		if group.Namespace == service.Namespace && group.Spec.TargetReference.Name == service.Name {
			wanted = group.Spec.DefaultConfiguration
		}
	}
	l := c.newListener(m, gatewayTags, fmt.Sprintf("%s/%s:%s", service.Namespace, backend.Name, &backend.Port), service, port, wanted.TargetType)
	l.port, l.group.HTTP, l.group.HealthCheck = 80+int32(len(m.listeners)), true, cloud.HealthCheck{ //nolint:gosec // a few backends
		Path: "/", Interval: cmp.Or(wanted.Check.Interval, 15) * time.Second, Timeout: cmp.Or(wanted.Check.Timeout, 5) * time.Second,
		HealthyThreshold: cmp.Or(wanted.Check.Healthy, 3), UnhealthyThreshold: cmp.Or(wanted.Check.Unhealthy, 3),
	}
	m.listeners = append(m.listeners, l)
}
