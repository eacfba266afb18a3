package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

var demoScenarios = []string{"drain-clb-cluster", "rollout-nlb-local", "scale-in-hook"}

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Run a drain, a rollout and a scale-in, each without and with offramp", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := prepare(cmd.Context(), narrator(os.Stdout)); err != nil {
				return err
			}
			fmt.Println("Starting six clusters on this machine. Nothing here reaches AWS.")
			results, err := demo(cmd.Context(), newBoard(os.Stdout))
			if err != nil {
				return err
			}
			return printTable(os.Stdout, results)
		},
	}
}

func prepare(ctx context.Context, progress binaries.Progress) error {
	if _, err := binaries.FindControlPlane(ctx, progress); err != nil {
		return err
	}
	if _, err := binaries.Helm(ctx, progress); err != nil {
		return err
	}
	progress("Building offramp.")
	_, err := binaries.Offramp(ctx, progress)
	return err
}

// demo runs them all at once, but none before the last cluster is up: starting one takes the whole of a small machine.
func demo(ctx context.Context, b *board) ([]play.Result, error) {
	sides := []stage.With{stage.WithNone, stage.WithOfframp}
	results := make([]play.Result, len(demoScenarios)*len(sides))
	var starting sync.WaitGroup
	starting.Add(len(results))
	defer b.show(ctx)()
	runs, ctx := errgroup.WithContext(ctx)
	for i := range results {
		name, with := demoScenarios[i/len(sides)], sides[i%len(sides)]
		row := b.add(name, with)
		runs.Go(func() (err error) {
			st, err := startNamed(ctx, name, stage.Options{With: with, Say: row.say})
			starting.Done()
			if err != nil {
				return err
			}
			defer st.Close()
			starting.Wait()
			p, err := play.Begin(ctx, st)
			if err != nil {
				return err
			}
			row.count(p.Traffic)
			if results[i], err = p.Run(ctx); err == nil {
				row.say("Finished.")
			}
			return err
		})
	}
	return results, runs.Wait()
}

func startNamed(ctx context.Context, name string, options stage.Options) (*stage.Stage, error) {
	s, err := scenario.Load(name)
	if err != nil {
		return nil, err
	}
	return stage.Start(ctx, s, options)
}

// printTable fails if offramp dropped a request, or if any run went wrong.
func printTable(w io.Writer, results []play.Result) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nSCENARIO\tWITH\tSENT\tDROPPED\tSECONDS")
	for _, r := range results {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%.0f\n", r.Scenario, r.With, r.Sent, r.Dropped, r.Seconds)
	}
	err := table.Flush()
	for _, r := range results {
		if r.Problem != "" || r.With == stage.WithOfframp && r.Dropped > 0 {
			_, _ = fmt.Fprintln(w)
			_ = printResult(w, r, false)
			err = errFailed
		}
	}
	return err
}
