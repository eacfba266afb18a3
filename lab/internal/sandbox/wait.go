package sandbox

import (
	"context"
	"fmt"
	"time"
)

const pollInterval = 200 * time.Millisecond

// Sleep waits for d, or returns the reason why ctx ended first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Eventually waits until check returns nil. After limit it returns check's last complaint.
func Eventually(ctx context.Context, limit time.Duration, check func(context.Context) error) error {
	deadline := time.Now().Add(limit)
	// A check that hangs must end too, but one that begins in time may finish.
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(30*time.Second))
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s, %w", limit, err)
		}
		if err := Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// Consistently returns the first complaint that check makes during period.
func Consistently(ctx context.Context, period time.Duration, check func(context.Context) error) error {
	for start := time.Now(); time.Since(start) < period; {
		if err := Sleep(ctx, pollInterval); err != nil {
			return err
		}
		if err := check(ctx); err != nil {
			return fmt.Errorf("it held for only %s of %s: %w", time.Since(start).Round(100*time.Millisecond), period, err)
		}
	}
	return nil
}
