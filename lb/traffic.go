package lb

import (
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// This file reads how a balancer's requests and health checks look to a target.

func classicTraffic(b elbtypes.LoadBalancerDescription) v1alpha1.Traffic {
	traffic := v1alpha1.Traffic{LoadBalancer: aws.ToString(b.LoadBalancerName), CheckSendsData: true}
	for _, description := range b.ListenerDescriptions {
		if l := description.Listener; l != nil {
			traffic.Ports = append(traffic.Ports, aws.ToInt32(l.InstancePort))
			traffic.Pooled = traffic.Pooled || strings.HasPrefix(strings.ToUpper(aws.ToString(l.Protocol)), "HTTP")
		}
	}
	slices.Sort(traffic.Ports)
	if check := b.HealthCheck; check != nil {
		// As in TCP:30080, or HTTP:10256/healthz.
		protocol, rest, _ := strings.Cut(aws.ToString(check.Target), ":")
		port, _, _ := strings.Cut(rest, "/")
		traffic.CheckPort, traffic.CheckSeconds = portNumber(port), aws.ToInt32(check.Interval)
		traffic.CheckSendsData = !strings.EqualFold(protocol, "TCP")
	}
	return traffic
}

// groupTraffic is nil for a group that no balancer uses, or that gets anything but TCP.
func groupTraffic(group types.TargetGroup, set attributes) *v1alpha1.Traffic {
	pooled := group.Protocol == types.ProtocolEnumHttp || group.Protocol == types.ProtocolEnumHttps
	flows := group.Protocol == types.ProtocolEnumTcp || group.Protocol == types.ProtocolEnumTls
	if len(group.LoadBalancerArns) == 0 || !pooled && !flows {
		return nil
	}
	_, name, _ := strings.Cut(group.LoadBalancerArns[0], ":loadbalancer/")
	keeps, stated := set["preserve_client_ip.enabled"]
	return &v1alpha1.Traffic{
		LoadBalancer: name, Pooled: pooled,
		KeepsClientAddress: flows && (keeps == "true" || !stated && group.TargetType == types.TargetTypeEnumInstance),
		CheckPort:          portNumber(aws.ToString(group.HealthCheckPort)),
		CheckSeconds:       aws.ToInt32(group.HealthCheckIntervalSeconds),
		// The proxy protocol's header is sent on a check's connection too.
		CheckSendsData: group.HealthCheckProtocol != types.ProtocolEnumTcp || set["proxy_protocol_v2.enabled"] == "true",
	}
}

// portNumber is 0 for "traffic-port".
func portNumber(text string) int32 {
	n, _ := strconv.ParseUint(text, 10, 16)
	return int32(n)
}
