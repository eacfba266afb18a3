package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/lab/internal/compare"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

func compareCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "compare NAME|FILE... [flags]", Short: "Run scenarios without and with offramp, and fail where it makes things worse",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New(`name scenarios or files; "go run ./lab list" shows the scenarios`)
			}
			all := make([]scenario.Scenario, len(args))
			for i, name := range args {
				var err error
				if all[i], err = scenario.Load(name); err != nil {
					return err
				}
			}
			say := narrator(cmd.ErrOrStderr())
			if err := prepare(cmd.Context(), "", say); err != nil {
				return err
			}
			var total tally
			for _, s := range all {
				c, err := compare.Run(cmd.Context(), s, func(with stage.With, sentence string) { say(fmt.Sprintf("%-7s  %s", with, sentence)) })
				if err != nil && cmd.Context().Err() != nil {
					return err
				}
				if err := total.report(cmd.OutOrStdout(), outcomeOf(s, c, err), asJSON); err != nil {
					return err
				}
			}
			return total.exit(cmd.ErrOrStderr())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each comparison as one JSON object, on a line")
	return cmd
}

// outcome is a comparison, or why there is none.
type outcome struct {
	compare.Comparison
	Error string `json:"error,omitempty"`
	// File is where explore saved the scenario.
	File string `json:"file,omitempty"`
}

func outcomeOf(s scenario.Scenario, c compare.Comparison, err error) outcome {
	if err != nil {
		return outcome{Comparison: compare.Comparison{Scenario: s.Name}, Error: err.Error()}
	}
	return outcome{Comparison: c}
}

// tally counts outcomes.
type tally struct{ ok, worse, starved, notMade int }

func (t *tally) report(w io.Writer, o outcome, asJSON bool) error {
	counts := fmt.Sprintf("Dropped %d of %d with offramp, and %d of %d without.", o.Offramp.Dropped, o.Offramp.Sent, o.None.Dropped, o.None.Sent)
	var lines []string
	switch {
	case o.Error != "":
		t.notMade++
		lines = []string{"NOT MADE.", o.Error}
	case o.Starved != "":
		t.starved++
		lines = []string{"STARVED.", o.Starved}
	case !o.OK:
		t.worse++
		lines = append([]string{"WORSE. " + counts}, o.Worse...)
		lines = append(lines, fmt.Sprintf("The logs are in %s, and those without offramp in %s", o.Offramp.Logs, o.None.Logs))
	default:
		t.ok++
		lines = []string{"ok. " + counts}
	}
	if asJSON {
		return json.NewEncoder(w).Encode(o)
	}
	if o.File != "" {
		lines = append(lines, "To run it again: go run ./lab compare "+shellWord(o.File))
	}
	_, err := fmt.Fprintf(w, "%s: %s\n", o.Scenario, strings.Join(lines, "\n  "))
	return err
}

// exit puts a finding first, since a run that shows nothing takes nothing from one that does.
func (t *tally) exit(w io.Writer) error {
	_, _ = fmt.Fprintf(w, "%d ok, %d worse with offramp, %d starved, %d not made.\n", t.ok, t.worse, t.starved, t.notMade)
	if t.starved > 0 {
		_, _ = fmt.Fprintln(w, starvedAdvice)
	}
	switch {
	case t.worse > 0:
		return errFailed
	case t.starved+t.notMade > 0:
		return errNotMade
	}
	return nil
}
