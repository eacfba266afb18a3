package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const lookLimit = 10 * time.Minute

var (
	demoScenarios = []string{"drain-clb-cluster", "rollout-nlb-local", "scale-in-hook"}
	sides         = []stage.With{stage.WithNone, stage.WithOfframp}
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Run a drain, a rollout and a scale-in, each without and with offramp", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := prepare(cmd.Context(), narrator(os.Stdout)); err != nil {
				return err
			}
			fmt.Println("Starting six clusters on this machine. Nothing here reaches AWS.")
			return demo(cmd.Context(), os.Stdout)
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
	if _, err := binaries.Agent(ctx, progress); err != nil {
		return err
	}
	_, err := binaries.Offramp(ctx, progress)
	return err
}

func demo(ctx context.Context, out *os.File) error {
	labs := make([]*stage.Stage, len(demoScenarios)*len(sides))
	defer func() {
		for _, st := range labs {
			if st != nil {
				st.Close()
			}
		}
	}()
	results, err := runAll(ctx, newBoard(out), labs)
	if err != nil {
		return err
	}
	if err := printTable(out, results); err != nil {
		return err
	}
	url := labs[len(labs)-1].Offramp.URL()
	_, _ = fmt.Fprintf(out, "\nThe status page of the last run is at %s/ for as long as the demo runs. Or ask:\n  curl -H 'Accept: text/plain' %[1]s/v1/departures\n", url)
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(out.Fd())) {
		for i, st := range labs[:len(labs)-1] {
			st.Close()
			labs[i] = nil
		}
		_, _ = fmt.Fprintf(out, "It stays up for a look, for %s. Enter ends it.\n", lookLimit)
		awaitEnter(ctx)
	}
	return nil
}

func awaitEnter(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	go func() {
		defer cancel()
		_, _ = bufio.NewReader(os.Stdin).ReadString('\n')
	}()
	<-ctx.Done()
}

// runAll fills labs, and leaves them up. None plays before the last is up: starting one takes the whole of a small machine.
func runAll(ctx context.Context, b *board, labs []*stage.Stage) ([]play.Result, error) {
	results := make([]play.Result, len(labs))
	var starting sync.WaitGroup
	starting.Add(len(labs))
	defer b.show(ctx)()
	var runs errgroup.Group
	for i := range labs {
		name, with := demoScenarios[i/len(sides)], sides[i%len(sides)]
		row := b.add(name, with)
		runs.Go(func() (err error) {
			labs[i], err = startNamed(ctx, name, stage.Options{With: with, Say: row.say})
			starting.Done()
			if err != nil {
				return err
			}
			starting.Wait()
			p, err := play.Begin(ctx, labs[i])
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

// printTable fails if offramp dropped a request, or if any run went wrong. It shows no figures of a starved lab.
func printTable(w io.Writer, results []play.Result) error {
	for _, r := range results {
		if r.Starved != "" {
			_, _ = fmt.Fprintf(w, "\n%s with %s: %s.\n%s\n", r.Scenario, r.With, r.Starved, starvedAdvice)
			return errNotMade
		}
	}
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
