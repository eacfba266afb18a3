package ccm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

func (c *Controller) ensure(ctx context.Context, service *corev1.Service, nodes []*corev1.Node, serviceSync bool) (err error) {
	b := c.balancers[service.UID]
	if b == nil {
		if b, err = c.create(service); err != nil {
			return err
		}
		c.balancers[service.UID] = b
	}
	b.lastNodes = providerIDs(nodes)
	// A node sync of a Classic balancer changes only its members, and their security groups.
	if serviceSync || isNetwork(service) {
		if err := c.configure(b, service); err != nil {
			return err
		}
	}
	wanted := members(service, nodes)
	if err := b.setMembers(wanted, isNetwork(service)); err != nil {
		return err
	}
	// It does not wait for draining.
	b.AdmitOnlyTo(wanted...)
	if len(service.Status.LoadBalancer.Ingress) > 0 {
		return nil
	}
	status := fmt.Appendf(nil, `{"status": {"loadBalancer": {"ingress": [{"hostname": %q}]}}}`, b.DNSName())
	_, err = c.config.Kube.CoreV1().Services(service.Namespace).Patch(ctx, service.Name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	return err
}

// setMembers is a plain set difference. A draining target counts as absent, so its drain is cancelled.
// One terminated instance fails all the registrations. A Classic balancer has those first, and then removes nothing.
func (b *Balancer) setMembers(wanted []string, network bool) error {
	registered := b.Registered()
	missing := slices.DeleteFunc(slices.Clone(wanted), func(id string) bool { return slices.Contains(registered, id) })
	err := b.Register(missing...)
	if err != nil && !network {
		return err
	}
	for _, member := range b.Members() {
		if !slices.Contains(wanted, member.ID) {
			b.Deregister(member.ID)
		}
	}
	return err
}

func (c *Controller) create(service *corev1.Service) (b *Balancer, err error) {
	b = &Balancer{Service: service.Namespace + "/" + service.Name, check: healthCheck(service)}
	name := ("a" + strings.ReplaceAll(string(service.UID), "-", ""))[:32]
	if isNetwork(service) {
		spec := c.targetGroups(b, b.check)
		spec.Name, spec.Listeners = name, listeners(service)
		b.Balancer, err = c.config.Cloud.CreateNetwork(spec)
		return b, err
	}
	b.Balancer, err = c.config.Cloud.CreateClassic(cloud.ClassicSpec{Name: name, Tags: c.tags(b), Listeners: listeners(service), HealthCheck: b.check})
	return b, err
}

// configure writes the Service's settings over the balancer's.
func (c *Controller) configure(b *Balancer, service *corev1.Service) (err error) {
	check := healthCheck(service)
	if err := b.SetListeners(listeners(service), c.targetGroups(b, check)); err != nil {
		return err
	}
	b.SetCrossZone(enabled(service, "cross-zone-load-balancing-enabled"))
	switch {
	case !isNetwork(service):
		b.SetIdleTimeout(duration(service, "connection-idle-timeout", 60))
		err = errors.Join(b.SetDraining(draining(service)), b.SetHealthCheck(check))
	// The real controller takes a target group's check protocol and interval to be fixed.
	case (check.Path == "") != (b.check.Path == "") || check.Interval != b.check.Interval:
		err = b.ReplaceTargetGroups(c.targetGroups(b, check))
	default:
		// It compares only one of the thresholds.
		if check.HealthyThreshold == b.check.HealthyThreshold {
			check.UnhealthyThreshold = b.check.UnhealthyThreshold
		}
		err = b.SetHealthCheck(check)
	}
	if err == nil {
		b.check = check
	}
	return err
}

func listeners(service *corev1.Service) (all []cloud.Listener) {
	http := !isNetwork(service) && annotation(service, "backend-protocol") == "http"
	for _, port := range service.Spec.Ports {
		all = append(all, cloud.Listener{Port: port.Port, InstancePort: port.NodePort, HTTP: http})
	}
	return all
}

func (c *Controller) targetGroups(b *Balancer, check cloud.HealthCheck) cloud.NetworkSpec {
	return cloud.NetworkSpec{Tags: c.tags(b), HealthCheck: check, DeregistrationDelay: cmp.Or(c.config.DeregistrationDelay, cloud.None)}
}

func (c *Controller) tags(b *Balancer) cloud.Tags {
	return cloud.Tags{"kubernetes.io/cluster/" + c.config.ClusterName: "owned", "kubernetes.io/service-name": b.Service}
}
