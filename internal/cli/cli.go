// Package cli has the commands, and wires the parts together.
package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// Main runs one command and returns the exit code. A fault is one line on stderr.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "offramp",
		Short:         "Take nodes and ingress pods out of their AWS load balancers before they stop",
		Args:          noArguments,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; %s --help lists the flags", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(), agentCommand(), cleanupCommand(), explainEventCommand(), iamPolicyCommand(), selfCheckCommand(), versionCommand()) //nolint:contextcheck // cobra hands ctx on
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		_, _ = fmt.Fprintf(stderr, "offramp: %s\n", strings.Join(strings.Fields(err.Error()), " "))
		return 1
	}
	return 0
}

func noArguments(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.HasSubCommands():
		return fmt.Errorf("there is no command %q; %s --help lists them", args[0], cmd.CommandPath())
	}
	return fmt.Errorf("%s takes no argument such as %q; give a switch its value with =, as in --webhooks=false", cmd.CommandPath(), args[0])
}
