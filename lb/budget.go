package lb

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// Budget limits the calls of one Client, retries included.
type Budget struct {
	CallsPerSecond float64
	Burst          int
	// CallTimeout bounds each attempt. Waiting for the budget is not part of it.
	CallTimeout time.Duration
}

// callLimiter holds calls to a Budget.
type callLimiter struct {
	limiter *rate.Limiter
	timeout time.Duration
	// reading lets only one read at a time into the limiter's queue, so that no write waits behind twenty polls.
	reading *semaphore.Weighted
}

func newCallLimiter(b Budget) *callLimiter {
	return &callLimiter{rate.NewLimiter(rate.Limit(b.CallsPerSecond), b.Burst), b.CallTimeout, semaphore.NewWeighted(1)}
}

func (p *callLimiter) pay(ctx context.Context, poll bool) error {
	if poll {
		if err := p.reading.Acquire(ctx, 1); err != nil {
			return err
		}
		defer p.reading.Release(1)
	}
	return p.limiter.Wait(ctx)
}

type prepaidKey struct{}

// prepay waits for the budget now, and returns a context in which the next attempt is free. So a
// watcher fills its batch, and notes the time of its read, after a wait that can take seconds.
func (p *callLimiter) prepay(ctx context.Context, poll bool) context.Context {
	unspent := &atomic.Bool{}
	unspent.Store(p.pay(ctx, poll) == nil)
	return context.WithValue(ctx, prepaidKey{}, unspent)
}

// addTo goes inside the SDK's retry loop, so that every attempt is paid for.
func (p *callLimiter) addTo(stack *middleware.Stack) error {
	attempt := func(ctx context.Context, in middleware.FinalizeInput,
		next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		if unspent, ok := ctx.Value(prepaidKey{}).(*atomic.Bool); !ok || !unspent.Swap(false) {
			if err := p.pay(ctx, strings.HasPrefix(awsmiddleware.GetOperationName(ctx), "Describe")); err != nil {
				return middleware.FinalizeOutput{}, middleware.Metadata{}, fmt.Errorf("wait for the call budget: %w", err)
			}
		}
		ctx, cancel := context.WithTimeout(ctx, p.timeout)
		defer cancel()
		return next.HandleFinalize(ctx, in)
	}
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("Budget", attempt), "Retry", middleware.After)
}
