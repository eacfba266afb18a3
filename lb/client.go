// Package lb finds, watches and changes AWS load balancers, in offramp's own
// words and within one call budget. It knows nothing of Kubernetes.
package lb

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Budget limits the calls of one Client, retries included.
type Budget struct {
	CallsPerSecond float64
	Burst          int
	// CallTimeout bounds each attempt. Waiting for the budget is not part of it.
	CallTimeout time.Duration
}

// Client talks to both load balancer APIs.
type Client struct {
	classic classic
	groups  targetGroups
}

// driver is what a watcher needs of one kind of balancer.
type driver interface {
	health(ctx context.Context, id string) (map[v1alpha1.Target]v1alpha1.Health, error)
	register(ctx context.Context, id string, targets []v1alpha1.Target) error
	deregister(ctx context.Context, id string, targets []v1alpha1.Target) error
}

// New returns a Client whose calls all draw on the budget.
func New(config aws.Config, budget Budget) *Client {
	limit := budget.middleware()
	return &Client{
		classic: classic{elb.NewFromConfig(config, elb.WithAPIOptions(limit))},
		groups:  targetGroups{elbv2.NewFromConfig(config, elbv2.WithAPIOptions(limit)), &details{}},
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

// middleware sits inside the SDK's retry loop, so that every attempt is paid for.
func (b Budget) middleware() func(*middleware.Stack) error {
	limiter := rate.NewLimiter(rate.Limit(b.CallsPerSecond), b.Burst)
	// Only one read at a time has a place in the queue, so that no write waits behind twenty polls.
	reading := semaphore.NewWeighted(1)
	wait := func(ctx context.Context) error {
		if strings.HasPrefix(awsmiddleware.GetOperationName(ctx), "Describe") {
			if err := reading.Acquire(ctx, 1); err != nil {
				return err
			}
			defer reading.Release(1)
		}
		return limiter.Wait(ctx)
	}
	attempt := middleware.FinalizeMiddlewareFunc("Budget", func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		if err := wait(ctx); err != nil {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, fmt.Errorf("wait for the call budget: %w", err)
		}
		ctx, cancel := context.WithTimeout(ctx, b.CallTimeout)
		defer cancel()
		return next.HandleFinalize(ctx, in)
	})
	return func(stack *middleware.Stack) error {
		return stack.Finalize.Insert(attempt, "Retry", middleware.After)
	}
}
