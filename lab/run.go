package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const starvedAdvice = "The machine starved the lab, so that run says nothing of offramp. Try again when the machine is less busy."

func runCommand() *cobra.Command {
	var flags stageFlags
	var chaos time.Duration
	var seed int
	cmd := &cobra.Command{
		Use: "run NAME|FILE [flags] [-- COMMAND...]", Short: "Run one scenario under traffic",
		RunE: func(cmd *cobra.Command, args []string) error {
			options, args, err := flags.options(cmd, args)
			switch {
			case err != nil:
				return err
			case len(args) == 0:
				return errors.New(`name a scenario or a file; "go run ./lab list" shows the scenarios`)
			case options.With == stage.WithExternal && len(options.Command) == 0:
				return errors.New("--with external needs a command; give it after --")
			}
			s, err := scenario.Load(args[0])
			if err != nil {
				return err
			}
			if chaos < 0 || chaos > time.Hour {
				return fmt.Errorf("--chaos cannot be %s; write up to 1h", chaos)
			}
			for i := range s.Steps {
				if step := &s.Steps[i]; step.Chaos != 0 {
					step.Chaos, step.Seed = cmp.Or(chaos, step.Chaos), cmp.Or(seed, step.Seed)
				}
			}
			if s.Has(scenario.TagReal) && !options.RealNodes {
				return fmt.Errorf("%s needs offramp's pods; pass --nodes real", s.Name)
			}
			if err := enterSite(cmd.Context(), options, s); err != nil {
				return err
			}
			result, err := runScenario(cmd.Context(), flags.applied(cmd, s), options)
			if err != nil {
				return err
			}
			switch err := printResult(cmd.OutOrStdout(), result, flags.json); {
			case err != nil:
				return err
			case result.Starved != "":
				cmd.PrintErrln(starvedAdvice)
				return errNotMade
			case !result.OK:
				return errFailed
			}
			return nil
		},
	}
	flags.register(cmd)
	cmd.Flags().DurationVar(&chaos, "chaos", 0, "the length of a chaos step, in place of the scenario's")
	cmd.Flags().IntVar(&seed, "seed", 0, "its seed, in place of the scenario's")
	return cmd
}

func runScenario(ctx context.Context, s scenario.Scenario, options stage.Options) (play.Result, error) {
	st, err := stage.Start(ctx, s, options)
	if err != nil {
		return play.Result{}, err
	}
	defer st.Close()
	p, err := play.Begin(ctx, st)
	if err != nil {
		return play.Result{}, err
	}
	return p.Run(ctx)
}

func printResult(w io.Writer, r play.Result, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(w).Encode(r)
	}
	verdict := "ok"
	if r.Starved != "" {
		verdict = "STARVED"
	} else if !r.OK {
		verdict = "FAILED"
	}
	_, err := fmt.Fprintf(w, "%s with %s: %s. Sent %d, dropped %d, reuseClosed %d, outlastedDraining %d, newTarget %d, in %.1f s, with %d AWS calls.\n",
		r.Scenario, r.With, verdict, r.Sent, r.Dropped, r.ReuseClosed, r.OutlastedDraining, r.NewTarget, r.Seconds, r.AWSCalls)
	var drain string
	if r.Release != nil {
		drain = fmt.Sprintf("The drain returned after %g s. Its node's last connection ended after %g s.", r.ReleasedAt, r.LastConnectionEnded)
	}
	var preview string
	if p := r.Preview; p != nil {
		preview = fmt.Sprintf("The preview said %s, in %g s. The step was %s, in %g s.", p.Said, p.SaidSeconds, p.Was, p.WasSeconds)
	}
	for _, sentence := range []string{drain, preview, r.Starved, r.Harm, r.Problem} {
		if err == nil && sentence != "" {
			_, err = fmt.Fprintln(w, sentence)
		}
	}
	if err == nil && r.Logs != "" {
		_, err = fmt.Fprintln(w, "The logs are in", r.Logs)
	}
	return err
}
