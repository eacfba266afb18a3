// Package cli has the commands, and wires the parts together.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/internal/agent"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// exitError is a fault with an exit code of its own. With no err, the command has said all.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

// Main runs one command and returns the exit code. argv begins with the program's name. A fault is one line on stderr.
func Main(ctx context.Context, argv []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "offramp",
		Short:         "Take nodes and pods out of their AWS load balancers before they stop",
		Args:          noArguments,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	args := argv[1:]
	switch strings.TrimSuffix(filepath.Base(argv[0]), ".exe") {
	case "kubectl-offramp":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl offramp"}
	case "kubectl_complete-offramp":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; %s --help lists the flags", err, cmd.CommandPath())
	})
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	//nolint:contextcheck // cobra hands ctx on
	group("Ask, and overrule:", previewCommand(), statusCommand(), historyCommand(), coverageCommand(), waitCommand(),
		drainCommand(), extendCommand(), releaseCommand(), pauseCommand(), resumeCommand())
	//nolint:contextcheck // cobra hands ctx on
	group("Set up, and check:", doctorCommand(), probeCommand(), iamPolicyCommand(), selfCheckCommand(),
		explainEventCommand(), cleanupCommand())
	agentCommand := agent.Command() //nolint:contextcheck // cobra hands ctx on
	agentCommand.Args = noArguments
	//nolint:contextcheck // cobra hands ctx on
	group("Run:", runCommand(), agentCommand)
	root.AddCommand(versionCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	exit, own := errors.AsType[exitError](err)
	if !own || exit.err != nil {
		_, _ = fmt.Fprintf(stderr, "offramp: %s\n", view.Plain(strings.Join(strings.Fields(err.Error()), " ")))
	}
	return max(exit.code, 1)
}

func noArguments(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.HasSubCommands():
		return fmt.Errorf("there is no command %q; %s --help lists them", args[0], cmd.CommandPath())
	}
	return fmt.Errorf("%s takes no argument such as %q; give a switch its value with =, as in --webhooks=false",
		cmd.CommandPath(), args[0])
}
