package stage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

const handMadeBinding = `---
apiVersion: elbv2.k8s.aws/v1beta1
kind: TargetGroupBinding
metadata: {name: %[1]s, namespace: ingress}
spec: {targetGroupARN: %[2]q, targetType: ip, serviceRef: {name: %[1]s, port: http}}
`

// Routes has every listener of the cluster's balancers, whoever owns them.
func (st *Stage) Routes() []traffic.Route {
	st.mu.Lock()
	routes := slices.Clone(st.ownRoutes)
	st.mu.Unlock()
	for _, b := range st.CloudController.Balancers() {
		for _, entrance := range b.Entrances() {
			routes = append(routes, traffic.Route{Entrance: entrance, Service: b.Service})
		}
	}
	for _, controller := range st.balancerControllers {
		for _, bound := range controller.Bound() {
			if route := traffic.Route(bound); !slices.Contains(routes, route) {
				routes = append(routes, route)
			}
		}
	}
	return routes
}

// passesOn reports whether a Service, as NAMESPACE/NAME, has the policy Cluster.
func (st *Stage) passesOn(service string) bool {
	namespace, name, _ := strings.Cut(service, "/")
	s, err := st.services.Services(namespace).Get(name)
	return err == nil && s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyCluster
}

func (i ingress) targetType() cloud.TargetType {
	return map[scenario.Targets]cloud.TargetType{scenario.IPv4: cloud.IPv4Targets, scenario.IPv6: cloud.IPv6Targets}[i.Targets]
}

// createOwnBalancers does what an operator would have done outside the cluster. It returns the bindings that go with that.
func (st *Stage) createOwnBalancers() (bindings string, err error) {
	for _, i := range st.ingresses() {
		if i.HasService() && i.Owner != scenario.ByBinding {
			continue
		}
		b, err := st.createBalancer(i)
		if err != nil {
			return "", err
		}
		b.SetCrossZone(i.CrossZone)
		switch i.Owner {
		case scenario.ByBinding:
			bindings += fmt.Sprintf(handMadeBinding, i.Name, b.TargetGroupARNs()[0])
		case scenario.ByGroup:
			err = st.Group.Attach(b)
		default:
			for number := range st.Scenario.Nodes {
				err = errors.Join(err, b.Register(st.InstanceID(scenario.NodeName(number+1))))
			}
		}
		if err != nil {
			return "", err
		}
		st.mu.Lock()
		st.ownRoutes = append(st.ownRoutes, traffic.Route{Entrance: b.Entrances()[0], Service: IngressNamespace + "/" + i.Name})
		st.mu.Unlock()
	}
	return bindings, nil
}

func (st *Stage) createBalancer(i ingress) (*cloud.Balancer, error) {
	name, tags := ClusterName+"-"+i.Name, clusterTags()
	if i.Owner == scenario.ByNobody {
		tags = nil
	}
	check := cloud.HealthCheck{
		Interval: i.HealthCheck.Interval, Timeout: checkTimeout * time.Second,
		HealthyThreshold: i.HealthCheck.Healthy, UnhealthyThreshold: i.HealthCheck.Unhealthy,
	}
	if i.Balancer == scenario.CLB {
		return st.Cloud.CreateClassic(cloud.ClassicSpec{
			Name: name, Tags: tags, Listeners: []cloud.Listener{{Port: httpPort, InstancePort: httpPort}}, HealthCheck: check,
			Draining: i.DrainingTimeout() > 0, DrainingTimeout: i.DrainingTimeout(),
		})
	}
	application := i.Balancer == scenario.ALB
	b, balancerErr := st.Cloud.CreateBalancer(cloud.BalancerSpec{Name: name, Tags: tags, Application: application})
	group, groupErr := st.Cloud.CreateTargetGroup(cloud.GroupSpec{
		Name: name, Tags: tags, Port: httpPort, HTTP: application, TargetType: i.targetType(), HealthCheck: check,
	})
	if err := cmp.Or(balancerErr, groupErr); err != nil {
		return nil, err
	}
	return b, b.Forward(httpPort, group)
}

func clusterTags() cloud.Tags { return cloud.Tags{"kubernetes.io/cluster/" + ClusterName: "owned"} }
