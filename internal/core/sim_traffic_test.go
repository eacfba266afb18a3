package core_test

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// This file says where requests go. It takes a balancer to act on a change at once, which is the worst case for an
// outage. The rules add settle where the worst case is that it acts late.

// choosesUnhealthy reports whether a balancer fails open. A Classic one does not.
func (b *balancer) choosesUnhealthy() bool { return b.Kind != v1alpha1.KindCLB && !b.hasHealthy() }

func (b *balancer) hasHealthy() bool {
	for _, t := range b.targets {
		if t.health == v1alpha1.HealthHealthy {
			return true
		}
	}
	return false
}

func (t *target) chosen(failsOpen bool) bool {
	return t.health == v1alpha1.HealthHealthy || failsOpen && t.health == v1alpha1.HealthUnhealthy
}

// reaches reports whether a request that is sent to a target is meant for a pod.
func (s *simulation) reaches(b *balancer, id string, l *life) bool {
	subject, node := subjectOf(id), l.pod.NodeName
	switch {
	case !l.pod.Ready:
		return false
	case b.byAddress():
		return l.pod.UID == types.UID(subject)
	case b.local() && node != subject, s.nodes[subject].Name == "":
		return false
	}
	// kube-proxy uses a terminating pod only for want of another.
	return !l.pod.Terminating || !slices.ContainsFunc(s.lives, func(other *life) bool {
		return other.pod.Ready && !other.pod.Terminating && (b.spread() || other.pod.NodeName == l.pod.NodeName)
	})
}

// settleOf is the longest that a balancer goes on using a target that it has ceased to choose.
func (s *simulation) settleOf(b *balancer) time.Duration {
	settle := s.settings.Settle.For(b.Kind)
	if b.CrossZoneOff {
		settle += s.settings.Settle.DNSTTL
	}
	return settle
}
