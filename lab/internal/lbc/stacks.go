package lbc

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

// stack is what has been made for one Service or Ingress.
type stack struct {
	namespace string
	balancer  *cloud.Balancer
	// groups are by name, which is their binding's too.
	groups map[string]cloud.TargetGroup
	// deployed is the last model that was carried out in full, without its owner.
	deployed model
}

func (c *Controller) syncStacks(ctx context.Context) {
	models := c.models()
	for uid, s := range c.stacks {
		if !slices.ContainsFunc(models, func(m model) bool { return m.owner.UID == uid }) && c.prune(ctx, s, nil) == nil {
			s.balancer.Delete()
			delete(c.stacks, uid)
		}
	}
	for _, m := range models {
		c.complain(m.owner.UID, m.owner.Name, c.deploy(ctx, m))
	}
}

func (c *Controller) deploy(ctx context.Context, m model) error {
	owner := m.owner
	m.owner = nil
	s := c.stacks[owner.UID]
	if s == nil {
		if err := c.Install(ctx); err != nil {
			return err
		}
		b, err := c.config.Cloud.CreateBalancer(m.balancer)
		if err != nil {
			return err
		}
		s = &stack{namespace: owner.Namespace, balancer: b, groups: map[string]cloud.TargetGroup{}}
		c.stacks[owner.UID] = s
	}
	if reflect.DeepEqual(s.deployed, m) {
		return nil
	}
	s.balancer.SetCrossZone(m.crossZone)
	err := c.prune(ctx, s, m.listeners)
	for _, l := range m.listeners {
		err = errors.Join(err, c.deployListener(ctx, s, l))
	}
	if err == nil && !m.gateway {
		err = c.publish(ctx, owner, m.balancer.Application, s.balancer.DNSName())
	}
	if err == nil {
		s.deployed = m
	}
	return err
}

func (c *Controller) deployListener(ctx context.Context, s *stack, l listener) (err error) {
	group, exists := s.groups[l.group.Name]
	if !exists {
		if group, err = c.config.Cloud.CreateTargetGroup(l.group); err != nil {
			return err
		}
		s.groups[l.group.Name] = group
	}
	if err := errors.Join(group.SetHealthCheck(l.group.HealthCheck), group.SetAttributes(l.attributes)); err != nil {
		return err
	}
	if _, used := group.Entrance(); !used {
		if err := s.balancer.Forward(l.port, group); err != nil {
			return err
		}
	}
	family := "ipv4"
	if l.group.TargetType == cloud.IPv6Targets {
		family = "ipv6"
	}
	return c.apply(ctx, binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: l.group.Name, Labels: l.labels},
		Spec:       bindingSpec{TargetGroupARN: group.ARN(), TargetType: l.group.TargetType.String(), IPAddressType: family, ServiceRef: l.service},
	})
}

// prune deletes the groups and bindings that no listener asks for.
func (c *Controller) prune(ctx context.Context, s *stack, kept []listener) error {
	for name, group := range s.groups {
		entrance, used := group.Entrance()
		if slices.ContainsFunc(kept, func(l listener) bool { return l.group.Name == name && (!used || l.port == entrance.Port) }) {
			continue
		}
		err := c.config.Dynamic.Resource(c.config.Flavour.Bindings).Namespace(s.namespace).Delete(ctx, name, metav1.DeleteOptions{})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		group.Delete()
		delete(s.groups, name)
	}
	return nil
}

func (c *Controller) publish(ctx context.Context, owner *metav1.ObjectMeta, isIngress bool, dnsName string) (err error) {
	status := fmt.Appendf(nil, `{"status": {"loadBalancer": {"ingress": [{"hostname": %q}]}}}`, dnsName)
	if isIngress {
		_, err = c.config.Kube.NetworkingV1().Ingresses(owner.Namespace).Patch(ctx, owner.Name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	} else {
		_, err = c.config.Kube.CoreV1().Services(owner.Namespace).Patch(ctx, owner.Name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	}
	return err
}
