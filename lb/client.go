// Package lb finds, watches and changes AWS load balancers, in offramp's own
// words and within one call budget. It knows nothing of Kubernetes.
package lb

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Client talks to both load balancer APIs.
type Client struct {
	classic     classic
	groups      targetGroups
	callLimiter *callLimiter
	region      string
}

// driver is what a watcher needs of one kind of balancer.
type driver interface {
	health(ctx context.Context, id string) (map[v1alpha1.Target]v1alpha1.Health, error)
	register(ctx context.Context, id string, targets []v1alpha1.Target) error
	deregister(ctx context.Context, id string, targets []v1alpha1.Target) error
}

// New returns a Client whose calls all draw on the budget.
func New(config aws.Config, budget Budget) *Client {
	p := newCallLimiter(budget)
	limit, inTurn := p.addTo, make(decoding, 1).addTo
	return &Client{
		callLimiter: p, region: config.Region,
		classic: classic{elb.NewFromConfig(config, elb.WithAPIOptions(limit, inTurn))},
		groups:  targetGroups{elbv2.NewFromConfig(config, elbv2.WithAPIOptions(limit, inTurn)), &details{}},
	}
}

// Check makes one small call, to learn whether AWS accepts the credentials.
func (c *Client) Check(ctx context.Context) error {
	_, err := c.classic.api.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{PageSize: aws.Int32(1)})
	return classify(err)
}

func (c *Client) driver(kind v1alpha1.BalancerKind) driver {
	if kind == v1alpha1.KindCLB {
		return c.classic
	}
	return c.groups
}
