package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const lookAround = `
The receipt is offramp's own record: its verdict, and the connections that its agent saw arrive after a stop.

To try it yourself, on a lab that stays up:
  go run ./lab up drain-nlb-cluster
Paste the lines that it prints into another shell, open $OFFRAMP_URL in a browser, and run:
  kubectl drain node-1 --ignore-daemonsets
`

// act is one row of the demo's table.
type act struct {
	title, scenario string
	without, with   play.Result
	receipt         string
}

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Run a drain, a rollout and a scale-in, each without and with offramp", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := prepare(cmd.Context(), "", func(sentence string) { fmt.Println(sentence) }); err != nil {
				return err
			}
			acts := []act{
				{title: "A node is drained, behind an NLB", scenario: "drain-nlb-cluster"},
				{title: "An application rolls out, behind an ALB", scenario: "apps-alb-rollout"},
				{title: "An Auto Scaling group scales in", scenario: "scale-in-hook"},
			}
			fmt.Println("Sending requests through six clusters on this machine. Nothing here reaches AWS.")
			if err := (&show{runs: 2 * len(acts)}).playAll(cmd.Context(), acts); err != nil {
				return err
			}
			if err := printTable(os.Stdout, acts); err != nil {
				return err
			}
			fmt.Print(lookAround)
			return nil
		},
	}
}

func prepare(ctx context.Context, kubernetes binaries.Version, progress binaries.Progress) error {
	if _, err := binaries.FindControlPlane(ctx, kubernetes, progress); err != nil {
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

// show has none of its runs play before the last is up: starting one takes the whole of a small machine.
type show struct {
	runs         int
	starting     sync.WaitGroup
	up, finished atomic.Int32
}

func (s *show) progress() string {
	if up := int(s.up.Load()); up < s.runs {
		return fmt.Sprintf("Starting the clusters: %d of %d are up.", up, s.runs)
	}
	return fmt.Sprintf("Draining, rolling out and scaling in: %d of %d have finished.", s.finished.Load(), s.runs)
}

func (s *show) playAll(ctx context.Context, acts []act) error {
	s.starting.Add(s.runs)
	defer showProgress(ctx, os.Stdout, s.progress)()
	var runs errgroup.Group
	for i := range acts {
		a := &acts[i]
		runs.Go(func() (err error) { a.without, _, err = s.play(ctx, a, stage.WithNone); return err })
		runs.Go(func() (err error) { a.with, a.receipt, err = s.play(ctx, a, stage.WithOfframp); return err })
	}
	return runs.Wait()
}

func (s *show) play(ctx context.Context, a *act, with stage.With) (result play.Result, receipt string, err error) {
	defer s.finished.Add(1)
	st, err := a.start(ctx, with)
	s.up.Add(1)
	if s.starting.Done(); err != nil {
		return result, "", err
	}
	defer st.Close()
	s.starting.Wait()
	p, err := play.Begin(ctx, st)
	if err != nil {
		return result, "", err
	}
	if result, err = p.Run(ctx); err != nil || st.Offramp == nil {
		return result, "", err
	}
	history, err := st.Offramp.Get(ctx, "/v1/history")
	if err != nil {
		return result, "", err
	}
	receipt, err = receiptOf(history)
	return result, receipt, err
}

func (a *act) start(ctx context.Context, with stage.With) (*stage.Stage, error) {
	s, err := scenario.Load(a.scenario)
	if err != nil {
		return nil, err
	}
	s.Offramp.Agent = true
	return stage.Start(ctx, s, stage.Options{With: with, Say: func(string) {}})
}

func receiptOf(history string) (string, error) {
	var answer struct {
		Totals struct {
			Clean, AtRisk    int
			ArrivedAfterStop *int
		}
	}
	err := json.Unmarshal([]byte(history), &answer)
	receipt := "None"
	if answer.Totals.AtRisk > 0 {
		receipt = "AtRisk"
	} else if answer.Totals.Clean > 0 {
		receipt = "Clean"
	}
	if late := answer.Totals.ArrivedAfterStop; late != nil {
		receipt += fmt.Sprintf(", %d after the stop", *late)
	}
	return receipt, err
}

// printTable fails if offramp dropped a request, or if any run went wrong. It shows no figures of a starved lab.
func printTable(w io.Writer, acts []act) error {
	var results []play.Result
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nREQUESTS DROPPED WHEN\tWITHOUT OFFRAMP\tWITH IT\tITS RECEIPT")
	for _, a := range acts {
		results = append(results, a.without, a.with)
		_, _ = fmt.Fprintf(table, "%s\t%d of %d\t%d of %d\t%s\n", a.title, a.without.Dropped, a.without.Sent, a.with.Dropped, a.with.Sent, a.receipt)
	}
	for _, r := range results {
		if r.Starved != "" {
			_, _ = fmt.Fprintf(w, "\n%s with %s: %s.\n%s\n", r.Scenario, r.With, r.Starved, starvedAdvice)
			return errNotMade
		}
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
