// Package cleanup undoes everything that offramp has done, from the marks alone.
// It needs neither the controller nor the CRDs, and is safe to repeat.
package cleanup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/internal/settings"
)

const pollInterval = 500 * time.Millisecond

// Cleanup is one run.
type Cleanup struct {
	Kube client.Client
	// Settings may have no namespace, which means any, and no cluster name.
	Settings *settings.Settings
	// AWS is called only if something is owed or held, so that an install which never worked can be removed.
	AWS func(context.Context) (aws.Config, error)
	// Say is told of each change.
	Say func(sentence string)

	dry bool
}

// DryRun has the cleanup only say what it would do. The API server still checks each write, and so the caller's rights.
func (c *Cleanup) DryRun() { c.Kube, c.dry = client.NewDryRunClient(c.Kube), true }

// Run returns nil once nothing of offramp's is left.
func (c *Cleanup) Run(ctx context.Context) error {
	if err := c.awaitNoLeader(ctx); err != nil {
		return err
	}
	groups := c.leaveGroups(ctx)
	// One failure must not keep the rest from being undone.
	var errs []error
	for _, step := range []func(context.Context) error{
		c.deleteWebhooks, c.deletePlaceholders,
		func(ctx context.Context) error { return c.restoreNodes(ctx, groups) },
		// A ReplicaSet that gets a pod back deletes another, so the targets go in first.
		c.unmarkPods,
		c.undoCorrections,
	} {
		errs = append(errs, again(func() error { return step(ctx) }))
	}
	// A Departure is the other record of what is owed, so it goes last.
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return again(func() error { return c.deleteDepartures(ctx) })
}

func again(step func() error) error {
	return retry.OnError(wait.Backoff{Steps: 20, Duration: 50 * time.Millisecond, Jitter: 1}, apierrors.IsConflict, step)
}

func (c *Cleanup) say(format string, args ...any) { c.Say(fmt.Sprintf(format, args...)) }

// did tells of a change. Its verb is given as in "Deleted" and "delete".
func (c *Cleanup) did(past, plain, format string, args ...any) {
	if c.dry {
		past = "Would " + plain
	}
	c.say(past+" "+format, args...)
}

// inAWS makes a change there, where a call has no dry run of its own.
func (c *Cleanup) inAWS(change func() error) error {
	if c.dry {
		return nil
	}
	return change()
}

// await returns check's last complaint if ctx ends first.
func await(ctx context.Context, check func() (complaint, fault error)) error {
	for {
		complaint, fault := check()
		if complaint == nil || fault != nil {
			return fault
		}
		select {
		case <-ctx.Done():
			return complaint
		case <-time.After(pollInterval):
		}
	}
}
