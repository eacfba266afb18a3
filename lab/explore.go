package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/offramp-dev/offramp/lab/internal/compare"
	"github.com/offramp-dev/offramp/lab/internal/explore"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const (
	maxDraws, maxParallel = 100_000, 32
	// starvedAttempts bounds the comparisons of one scenario on a machine that starves them.
	starvedAttempts = 2
)

type explorer struct {
	seed            uint64
	count, parallel int
	out             string
	json            bool
}

func exploreCommand() *cobra.Command {
	var e explorer
	cmd := &cobra.Command{
		Use: "explore", Short: "Draw scenarios at random, compare each, and save those that fail", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case e.count < 1 || e.count > maxDraws:
				return fmt.Errorf("--count cannot be %d; write from 1 to %d", e.count, maxDraws)
			case e.parallel < 1 || e.parallel > maxParallel:
				return fmt.Errorf("--parallel cannot be %d; write from 1 to %d", e.parallel, maxParallel)
			}
			return e.run(cmd)
		},
	}
	set := cmd.Flags()
	set.Uint64Var(&e.seed, "seed", 1, "the same seed draws the same scenarios")
	set.IntVar(&e.count, "count", 10, "how many to draw")
	set.IntVar(&e.parallel, "parallel", 5, "how many to compare at a time, each in two clusters")
	set.StringVar(&e.out, "out", "", "the folder for the scenarios that fail (default: a new temporary one)")
	set.BoolVar(&e.json, "json", false, "print each comparison as one JSON object, on a line")
	return cmd
}

func (e *explorer) run(cmd *cobra.Command) (err error) {
	if e.out != "" {
		err = os.MkdirAll(e.out, 0o750)
	} else if e.out, err = os.MkdirTemp("", "offramp-explore-"); err == nil {
		// It goes only if it is empty.
		defer func() { _ = os.Remove(e.out) }()
	}
	if err != nil {
		return fmt.Errorf("%w; give --out a folder that you can write to", err)
	}
	say := narrator(cmd.ErrOrStderr())
	if err := prepare(cmd.Context(), "", say); err != nil {
		return err
	}
	var (
		mu    sync.Mutex
		total tally
	)
	running, ctx := errgroup.WithContext(cmd.Context())
	running.SetLimit(e.parallel)
	for number := 1; number <= e.count && ctx.Err() == nil; number++ {
		running.Go(func() error {
			o, err := e.try(ctx, number, say)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			return total.report(cmd.OutOrStdout(), o, e.json)
		})
	}
	if err := cmp.Or(running.Wait(), context.Cause(cmd.Context())); err != nil {
		return err
	}
	return total.exit(cmd.ErrOrStderr())
}

// try compares one scenario, and saves it unless it passes.
func (e *explorer) try(ctx context.Context, number int, say func(string)) (o outcome, err error) {
	file := explore.Draw(e.seed, number)
	s, err := scenario.Parse(file)
	if s.Name = explore.Name(e.seed, number); err != nil {
		return o, fmt.Errorf("%s: %w", s.Name, err)
	}
	say(s.Name + ": " + s.Description)
	for attempt := 1; ; attempt++ {
		c, err := compare.Run(ctx, s, func(stage.With, string) {})
		if ctx.Err() != nil {
			return o, context.Cause(ctx)
		}
		if o = outcomeOf(s, c, err); o.Starved == "" || attempt == starvedAttempts {
			break
		}
		say(s.Name + " runs again, since " + o.Starved + ".")
	}
	if o.OK {
		return o, nil
	}
	o.File = filepath.Join(e.out, s.Name+".yaml")
	return o, os.WriteFile(o.File, file, 0o600)
}
