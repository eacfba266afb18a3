package ccm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

// ensure is a plain set difference. A draining target counts as absent, so its drain is cancelled.
func (c *Controller) ensure(ctx context.Context, service *corev1.Service, wanted []string) error {
	b := c.balancers[service.UID]
	if b == nil {
		var err error
		if b, err = c.create(service); err != nil { //nolint:contextcheck // a balancer lasts as long as the stand-in
			c.config.Log.Error("No balancer can be made", "service", service.Name, "error", err)
			return nil
		}
		c.balancers[service.UID] = b
	}
	b.lastMembers = wanted
	// The real controller looks up only the instances that are alive.
	if err := b.Register(slices.DeleteFunc(slices.Clone(wanted), c.config.Cloud.Terminated)...); err != nil {
		return err
	}
	for _, member := range b.Members() {
		if !slices.Contains(wanted, member.Instance) {
			b.Deregister(member.Instance)
		}
	}
	if len(service.Status.LoadBalancer.Ingress) > 0 {
		return nil
	}
	status := fmt.Appendf(nil, `{"status": {"loadBalancer": {"ingress": [{"hostname": %q}]}}}`, b.DNSName())
	_, err := c.config.Kube.CoreV1().Services(service.Namespace).Patch(ctx, service.Name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	return err
}

func (c *Controller) create(service *corev1.Service) (b *Balancer, err error) {
	b = &Balancer{Service: service.Namespace + "/" + service.Name}
	for _, port := range service.Spec.Ports {
		b.Listeners = append(b.Listeners, cloud.Listener{Port: port.Port, InstancePort: port.NodePort})
	}
	name := ("a" + strings.ReplaceAll(string(service.UID), "-", ""))[:32]
	tags := cloud.Tags{"kubernetes.io/cluster/" + c.config.ClusterName: "owned", "kubernetes.io/service-name": b.Service}
	if annotation(service, "type") == "nlb" {
		b.Balancer, err = c.config.Cloud.CreateNetwork(cloud.NetworkSpec{
			Name: name, Tags: tags, Listeners: b.Listeners, HealthCheck: healthCheck(service),
			DeregistrationDelay: cmp.Or(c.config.DeregistrationDelay, cloud.None),
		})
		return b, err
	}
	b.Balancer, err = c.config.Cloud.CreateClassic(cloud.ClassicSpec{
		Name: name, Tags: tags, Listeners: b.Listeners, HealthCheck: healthCheck(service),
		Draining:        annotation(service, "connection-draining-enabled") == "true",
		DrainingTimeout: time.Duration(number(service, "connection-draining-timeout", 300)) * time.Second,
	})
	return b, err
}

// healthCheck has the real controller's defaults, which annotations override.
func healthCheck(service *corev1.Service) cloud.HealthCheck {
	local := service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
	interval, timeout, healthy, unhealthy := 10, 5, 2, 6
	switch nlb := annotation(service, "type") == "nlb"; {
	case nlb && local:
		timeout, unhealthy = 10, 2
	case nlb:
		interval, timeout, healthy, unhealthy = 30, 10, 3, 3
	}
	check := cloud.HealthCheck{
		Interval:           time.Duration(number(service, "healthcheck-interval", interval)) * time.Second,
		Timeout:            time.Duration(number(service, "healthcheck-timeout", timeout)) * time.Second,
		HealthyThreshold:   number(service, "healthcheck-healthy-threshold", healthy),
		UnhealthyThreshold: number(service, "healthcheck-unhealthy-threshold", unhealthy),
	}
	if local {
		check.Port, check.Path = service.Spec.HealthCheckNodePort, "/healthz"
	}
	return check
}

func number(service *corev1.Service, name string, fallback int) int {
	if n, err := strconv.Atoi(annotation(service, name)); err == nil {
		return n
	}
	return fallback
}
