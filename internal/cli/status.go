package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
)

func statusCommand() *cobra.Command {
	var o operator
	var watch bool
	cmd := &cobra.Command{
		Use: "status [NODE]", Short: "Show what is being waited for, the balancers, and what is protected",
		Args: takes(0, 1, "at most one node"), ValidArgsFunction: o.completing(o.nodeNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.connect(cmd.Context()); err != nil {
				return err
			}
			// gist leaves out what changes with the clock alone.
			look := func(ctx context.Context) (shown fmt.Stringer, gist string, err error) {
				if len(args) > 0 {
					node, _, err := o.node(ctx, args[0])
					return node, node.String(), err
				}
				s, err := o.snapshot(ctx)
				status, timeless := s.Status(), s.Status()
				timeless.Now = time.Time{}
				return status, timeless.String(), err
			}
			if watch {
				return o.watch(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr(), look)
			}
			shown, _, err := look(cmd.Context())
			if err != nil {
				return err
			}
			return o.print(cmd.OutOrStdout(), shown)
		},
	}
	o.register(cmd)
	o.registerOutput(cmd)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "go on showing it as it changes")
	return cmd
}

// watch redraws a terminal, and otherwise prints at each change. Only the first look's failure ends it.
func (o *operator) watch(
	ctx context.Context, out, errs io.Writer, look func(context.Context) (fmt.Stringer, string, error),
) error {
	redraws := terminalWidth(out) > 0 && !o.forPrograms()
	for last := ""; ; {
		shown, gist, err := look(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil && last == "":
			return err
		case err != nil:
			_, _ = fmt.Fprintf(errs, "offramp: %v; trying again\n", err)
		case redraws || gist != last:
			_, _ = io.WriteString(out, separator(redraws, last != "" && !o.forPrograms()))
			if last = gist; o.print(out, shown) != nil {
				return nil //nolint:nilerr // the reader has gone, as head does
			}
		}
		if !pause(ctx, lookInterval) {
			return nil
		}
	}
}

// separator comes before each new picture: it clears a terminal, or else sets the picture off from the last.
func separator(redraws, follows bool) string {
	switch {
	case redraws:
		return "\x1b[H\x1b[2J"
	case follows:
		return "\n"
	}
	return ""
}
