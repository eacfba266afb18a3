package main

import (
	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/lab/internal/conformance"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

func conformanceCommand() *cobra.Command {
	flags := stageFlags{with: string(stage.WithNone), sleep: defaultSleep}
	cmd := &cobra.Command{
		Use: "conformance", Short: "Hold one kind of node to what both kinds must do when a pod stops", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			options, _, err := flags.options(cmd, args)
			if err != nil {
				return err
			}
			if err := enterSite(cmd.Context(), options, scenario.Scenario{}); err != nil {
				return err
			}
			s := scenario.Bare()
			s.Nodes = 1
			st, err := stage.Start(cmd.Context(), s, options)
			if err != nil {
				return err
			}
			defer st.Close()
			return conformance.Check(cmd.Context(), st, cmd.OutOrStdout())
		},
	}
	flags.registerNodes(cmd)
	return cmd
}
