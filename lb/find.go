package lb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// Balancer is a Classic Load Balancer or one target group, and how it is set up.
type Balancer struct {
	Ref             v1alpha1.BalancerRef
	TargetType      string
	DrainingSeconds int32
	// UnhealthyAfterSeconds is the health check's interval times its unhealthy threshold.
	UnhealthyAfterSeconds int32
	CheckSeconds          int32
	HealthyChecks         int32
	ResetsUnhealthy       bool
	CrossZoneOff          bool
	// ProxyProtocol is read only of a target group.
	ProxyProtocol bool
	// Ports are the targets' ports that get the traffic.
	Ports         []int32
	FailOpenBelow v1alpha1.Threshold
	Attributes    model.Attributes
	Traffic       *v1alpha1.Traffic
}

// Spec has what AWS says of the balancer, but for its ports.
func (b Balancer) Spec() v1alpha1.BalancerSpec {
	return v1alpha1.BalancerSpec{
		BalancerRef: b.Ref, TargetType: b.TargetType, DrainingSeconds: b.DrainingSeconds,
		UnhealthyAfterSeconds: b.UnhealthyAfterSeconds, FailOpenBelow: b.FailOpenBelow, Traffic: b.Traffic,
		CheckSeconds: b.CheckSeconds, HealthyChecks: b.HealthyChecks,
		UnhealthyDrainingSeconds: b.Attributes.Group.Unhealthy.IntervalSeconds,
		ResetsUnhealthy:          b.ResetsUnhealthy, CrossZoneOff: b.CrossZoneOff, ProxyProtocol: b.ProxyProtocol,
	}
}

// ErrNoSuchHostname is AWS's word that a balancer has been deleted.
var ErrNoSuchHostname = errors.New("no load balancer in this account and region has that host name")

// Finding is what stands behind one host name: its balancers, or the reason for none.
type Finding struct {
	Balancers []Balancer
	Err       error
}

// frontEnd is what AWS itself calls a load balancer: the thing with a host name.
type frontEnd struct {
	id, hostname string
	// The rest is a Classic balancer's.
	traffic                                      v1alpha1.Traffic
	checkSeconds, healthyChecks, unhealthyChecks int32
}

// answersTo allows for Gateway Load Balancers, which have no host name.
func (f frontEnd) answersTo(hostname string) bool {
	return hostname != "" && strings.EqualFold(f.hostname, hostname)
}

type tag struct{ key, value string }

type finder interface {
	list(ctx context.Context) ([]frontEnd, error)
	tags(ctx context.Context, id string) ([]tag, error)
	balancers(ctx context.Context, front frontEnd) ([]Balancer, error)
}

// Find returns a Finding for every host name. It lists the account's load
// balancers once, and asks further only about those that match.
func (c *Client) Find(ctx context.Context, cluster string, hostnames []string) map[string]Finding {
	findings := make(map[string]Finding, len(hostnames))
	wanted := slices.Clone(hostnames)
	notFound := ErrNoSuchHostname
	for _, api := range []finder{c.classic, c.groups} {
		if len(wanted) == 0 {
			break
		}
		fronts, err := api.list(ctx)
		if err != nil {
			notFound = fmt.Errorf("list load balancers: %w", err)
			continue
		}
		wanted = slices.DeleteFunc(wanted, func(hostname string) bool {
			i := slices.IndexFunc(fronts, func(f frontEnd) bool { return f.answersTo(hostname) })
			if i >= 0 {
				balancers, err := inspect(ctx, api, cluster, fronts[i])
				findings[hostname] = Finding{balancers, err}
			}
			return i >= 0
		})
	}
	for _, hostname := range wanted {
		findings[hostname] = Finding{Err: notFound}
		if v1alpha1.IsAWSHostname(hostname) && !strings.Contains(strings.ToLower(hostname), "."+c.region+".") {
			findings[hostname] = Finding{Err: fmt.Errorf("that host name is not in the region %s: correct --region", c.region)}
		}
	}
	return findings
}

// Describe returns the Classic balancer with that name, or the target group with that ARN.
// Whoever names a balancer vouches for it, so its tags are not looked at.
func (c *Client) Describe(ctx context.Context, id string) Finding {
	named := c.classic.named
	if strings.HasPrefix(id, "arn:") {
		named = c.groups.named
	}
	balancers, err := named(ctx, id)
	if err != nil {
		return Finding{Err: fmt.Errorf("describe %s: %w", id, err)}
	}
	return Finding{Balancers: balancers}
}

// inspect reads tags one balancer at a time: in a batch, one that was just deleted fails them all.
func inspect(ctx context.Context, api finder, cluster string, front frontEnd) ([]Balancer, error) {
	tags, err := api.tags(ctx, front.id)
	if err != nil {
		return nil, fmt.Errorf("read the tags of %s: %w", front.id, err)
	}
	if owners := owningClusters(tags); len(owners) > 0 && !slices.Contains(owners, cluster) {
		return nil, fmt.Errorf("%s is tagged for cluster %q, not %q: correct --cluster-name", front.id, owners[0], cluster)
	}
	balancers, err := api.balancers(ctx, front)
	if err != nil {
		return nil, fmt.Errorf("describe %s: %w", front.id, err)
	}
	if len(balancers) == 0 {
		return nil, fmt.Errorf("%s has no target group", front.id)
	}
	return balancers, nil
}

// owningClusters knows the tags of the cloud controller, the AWS Load Balancer Controller and EKS Auto Mode.
func owningClusters(tags []tag) []string {
	var clusters []string
	for _, t := range tags {
		if name, ok := strings.CutPrefix(t.key, "kubernetes.io/cluster/"); ok {
			clusters = append(clusters, name)
		} else if t.key == "KubernetesCluster" || t.key == "elbv2.k8s.aws/cluster" || t.key == "eks:eks-cluster-name" {
			clusters = append(clusters, t.value)
		}
	}
	return clusters
}
