package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/lab/internal/bench"
)

func benchCommand() *cobra.Command {
	var asJSON bool
	var profiles string
	var names []string
	for _, part := range bench.Parts {
		names = append(names, part.Name)
	}
	cmd := &cobra.Command{
		Use: "bench [PART...]", Short: "Measure speed and cost: " + strings.Join(names, ", "), ValidArgs: names, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			say := narrator(cmd.ErrOrStderr())
			if err := prepare(cmd.Context(), "", say); err != nil {
				return err
			}
			rows, faults := []bench.Row{}, []error{}
			for _, part := range bench.Parts {
				if (len(args) == 0 || slices.Contains(args, part.Name)) && cmd.Context().Err() == nil {
					say("Measuring " + part.Name + ".")
					measured, err := part.Run(cmd.Context(), say, profiles)
					rows, faults = append(rows, measured...), append(faults, err)
				}
			}
			return errors.Join(append(faults, printRows(cmd.OutOrStdout(), rows, asJSON))...)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON list")
	cmd.Flags().StringVar(&profiles, "profiles", "", "keep Go profiles of the parts apps, scale and memory in this `folder`")
	return cmd
}

// printRows does not fail on a missed target: this is a benchmark, not a test.
func printRows(w io.Writer, rows []bench.Row, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(w).Encode(rows)
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "MEASURE\tVALUE\tTARGET\tMET")
	for _, row := range rows {
		met := map[bool]string{true: "yes", false: "NO"}[row.Met]
		if row.Target == "" {
			met = ""
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", row.Measure, row.Value, row.Target, met)
	}
	return table.Flush()
}
