package ccm

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

func annotation(service *corev1.Service, name string) string {
	return service.Annotations["service.beta.kubernetes.io/aws-load-balancer-"+name]
}

func number(service *corev1.Service, name string, fallback int32) int32 {
	if n, err := strconv.ParseInt(annotation(service, name), 10, 32); err == nil {
		return int32(n)
	}
	return fallback
}

func duration(service *corev1.Service, name string, fallbackSeconds int32) time.Duration {
	return time.Duration(number(service, name, fallbackSeconds)) * time.Second
}

func enabled(service *corev1.Service, name string) bool {
	on, _ := strconv.ParseBool(annotation(service, name))
	return on
}

func isNetwork(service *corev1.Service) bool { return annotation(service, "type") == "nlb" }

// draining gives a timeout of 0 where the balancer keeps its own.
func draining(service *corev1.Service) (on bool, timeout time.Duration) {
	return enabled(service, "connection-draining-enabled"), duration(service, "connection-draining-timeout", 0)
}

// healthCheck has the real controller's defaults, which annotations override.
func healthCheck(service *corev1.Service) cloud.HealthCheck {
	local := service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
	var interval, healthy, unhealthy int32 = 10, 2, 6
	switch {
	case isNetwork(service) && local:
		unhealthy = 2
	case isNetwork(service):
		interval, healthy, unhealthy = 30, 3, 3
	}
	check := cloud.HealthCheck{
		Interval:           duration(service, "healthcheck-interval", interval),
		Timeout:            duration(service, "healthcheck-timeout", 5),
		HealthyThreshold:   int(number(service, "healthcheck-healthy-threshold", healthy)),
		UnhealthyThreshold: int(number(service, "healthcheck-unhealthy-threshold", unhealthy)),
	}
	protocol, path := "TCP", "/"
	if local {
		protocol, path = "HTTP", "/healthz"
	}
	if strings.EqualFold(cmp.Or(annotation(service, "healthcheck-protocol"), protocol), "HTTP") {
		check.Path = cmp.Or(annotation(service, "healthcheck-path"), path)
	}
	if annotation(service, "healthcheck-port") != "traffic-port" {
		check.Port = number(service, "healthcheck-port", service.Spec.HealthCheckNodePort)
	}
	// It never sends a target group's timeout, so AWS's default applies.
	if isNetwork(service) {
		check.Timeout = 10 * time.Second
		if check.Path != "" {
			check.Timeout = 6 * time.Second
		}
	}
	return check
}

// chooses applies target-node-labels: KEY=VALUE or KEY, between commas.
func chooses(service *corev1.Service, node *corev1.Node) bool {
	for pair := range strings.SplitSeq(annotation(service, "target-node-labels"), ",") {
		key, wanted, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if value, labelled := node.Labels[key]; key != "" && (!labelled || wanted != "" && value != wanted) {
			return false
		}
	}
	return true
}
