package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// The exit codes of wait and drain, beside 0 for safe and 1 for a fault.
const (
	exitTimedOut = 2
	exitUnsafe   = 3

	defaultTimeout = 15 * time.Minute
	// releaseAllowance lets a drain see the release that its own deadline brings.
	releaseAllowance = 10 * time.Second
)

func checkTimeoutFlag(timeout time.Duration) error {
	if timeout < time.Second || timeout > 48*time.Hour {
		return fmt.Errorf("--timeout cannot be %s; write a duration from 1s to 48h", timeout)
	}
	return nil
}

func waitCommand() *cobra.Command {
	var o operator
	var timeout time.Duration
	cmd := &cobra.Command{
		Use: "wait NODE", Short: "Wait until a node is safe to terminate",
		Long: "Wait until a node has drained from every load balancer. It starts nothing: " +
			"cordon or drain the node.\nThe exit code is 0 once it is safe, and 2 at the timeout.",
		Args: takes(1, 1, "one node"), ValidArgsFunction: o.completing(o.nodeNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(checkTimeoutFlag(timeout), o.connect(cmd.Context())); err != nil {
				return err
			}
			return o.follow(cmd, args[0], timeout, func(node view.Node) (bool, error) { return node.SafeToTerminate, nil })
		},
	}
	o.register(cmd)
	o.registerOutput(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", defaultTimeout, "how long to wait")
	return cmd
}

func drainCommand() *cobra.Command {
	var o operator
	var timeout time.Duration
	var cancel bool
	cmd := &cobra.Command{
		Use: "drain NODE", Short: "Have offramp take a node out of its load balancers, and move its pods",
		Long: "Have offramp take a node out of its load balancers, and move its pods. The node is tainted, not cordoned, " +
			"and stays out until --cancel.\n" +
			"The exit code is 0 once it is safe to terminate, 2 if offramp does not answer, and 3 if the drain ended otherwise.",
		Args: takes(1, 1, "one node"), ValidArgsFunction: o.completing(o.nodeNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := errors.Join(checkTimeoutFlag(timeout), o.connect(ctx)); err != nil {
				return err
			}
			node, err := o.state.Node(ctx, bareName(args[0]))
			switch {
			case err != nil:
				return fmt.Errorf("read node %s: %w", args[0], err)
			case node == nil:
				return noSuchNode(args[0])
			case node.InstanceID == "":
				return fmt.Errorf("%s is not an EC2 instance, so it is no instance target; use kubectl drain", node.Name)
			case cancel:
				return o.cancelDrain(cmd, *node)
			}
			if err := o.requestDrain(ctx, *node, timeout); err != nil {
				return err
			}
			err = o.follow(cmd, node.Name, timeout+releaseAllowance, drainEnded)
			_, _ = fmt.Fprintf(cmd.ErrOrStderr(), "To put it back: %s %s --cancel\n", cmd.CommandPath(), node.Name)
			return err
		},
	}
	o.register(cmd)
	o.registerOutput(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", defaultTimeout, "the drain's deadline")
	cmd.Flags().BoolVar(&cancel, "cancel", false, "put the node back")
	return cmd
}

func (o *operator) requestDrain(ctx context.Context, node view.NodeIdentity, timeout time.Duration) error {
	s, err := o.snapshot(ctx)
	if err == nil && (s.Leaderless || s.Paused()) {
		err = errors.New(s.Status().Warning)
	}
	if running := s.Report.Settings; err == nil && running != nil && !running.EnforcesNodes() {
		err = errors.New("offramp only observes nodes; turn enforce.nodes on, or use kubectl drain")
	}
	if err == nil {
		_, err = request.NewDirectDesk(o.kube).Add(ctx, request.Node(node.Name, node.UID, node.InstanceID),
			request.OwnDrain(v1alpha1.CauseManual, s.Now, s.Now.Add(timeout)))
	}
	return err
}

// drainEnded tells a drain that is over from one that is done. Its hold can end with the node still in use.
func drainEnded(node view.Node) (bool, error) {
	switch d := node.Departure; {
	case node.SafeToTerminate:
		return true, nil
	case d == nil || len(d.Causes) == 0:
		return true, exitError{exitUnsafe, errors.New("the drain was cancelled")}
	case d.Forced:
		return true, exitError{
			exitUnsafe, fmt.Errorf("%s is not safe to terminate. %s", node.Name, view.Plain(d.Release.Message)),
		}
	}
	return false, nil
}

func (o *operator) cancelDrain(cmd *cobra.Command, node view.NodeIdentity) error {
	writer := request.NewDirectDesk(o.kube)
	for {
		d, err := writer.With(cmd.Context(), node.UID, v1alpha1.CauseManual)
		if err != nil {
			return err
		}
		if d == nil {
			return fmt.Errorf("offramp drain is not keeping %s out; for a cordon, use kubectl uncordon", node.Name)
		}
		if err := writer.Withdraw(cmd.Context(), d, v1alpha1.CauseManual); !apierrors.IsConflict(err) {
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "The drain of %s is cancelled.\n", node.Name)
			}
			return err
		}
	}
}

// follow shows a node's progress until ended says so. A failed look after the first is tried again.
func (o *operator) follow(
	cmd *cobra.Command, name string, timeout time.Duration, ended func(view.Node) (bool, error),
) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	progress := newProgress(out)
	if o.forPrograms() {
		progress = newProgress(cmd.ErrOrStderr())
	}
	node, s, err := o.node(ctx, name)
	if err != nil {
		return err
	}
	for end := time.Now().Add(timeout); ; {
		over, verdict := ended(node)
		if !over && time.Now().After(end) {
			over, verdict = true, exitError{
				exitTimedOut, fmt.Errorf("%s is not safe to terminate after %s. %s", node.Name, timeout, view.Plain(node.Message)),
			}
		}
		if over {
			progress.end()
			return o.conclude(out, node, verdict)
		}
		if progress.show(node, s.Now); !pause(ctx, min(lookInterval, time.Until(end)+time.Millisecond)) {
			progress.end()
			return errors.New("interrupted; offramp goes on")
		}
		if next, nextState, err := o.node(ctx, name); err == nil {
			node, s = next, nextState
		}
	}
}

// conclude prints the end of a wait, and passes its fault on.
func (o *operator) conclude(out io.Writer, node view.Node, verdict error) error {
	if o.forPrograms() {
		return errors.Join(verdict, o.print(out, node))
	}
	if verdict == nil {
		_, verdict = fmt.Fprintf(out, "%s is safe to terminate.\n", node.Name)
	}
	return verdict
}
