package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the scenarios", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := scenario.All()
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, s := range all {
				_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, strings.Trim(fmt.Sprint(s.Tags), "[]"), s.Description)
			}
			return table.Flush()
		},
	}
}

func binariesCommand() *cobra.Command {
	return &cobra.Command{
		Use: "binaries", Short: "Find, install or build the control plane and helm", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			found, err := binaries.FindControlPlane(cmd.Context(), "", narrator(cmd.ErrOrStderr()))
			if err != nil {
				return err
			}
			cmd.PrintErrf("The control plane is from %s: %s\n", found.Origin, found.APIServer)
			_, err = binaries.Helm(cmd.Context(), narrator(cmd.ErrOrStderr()))
			return err
		},
	}
}

func helmCommand() *cobra.Command {
	return &cobra.Command{
		Use: "helm", Short: "Find, install or build helm, and print its path", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			helm, err := binaries.Helm(cmd.Context(), narrator(cmd.ErrOrStderr()))
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), helm)
			}
			return err
		},
	}
}
