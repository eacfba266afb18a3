package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/realnode"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

const countsInterval = 5 * time.Second

func upCommand() *cobra.Command {
	var flags stageFlags
	var limit time.Duration
	cmd := &cobra.Command{
		Use: "up [NAME|FILE] [flags] [-- COMMAND...]", Short: "Set a scenario's cluster up, with traffic, and leave the steps to you",
		RunE: func(cmd *cobra.Command, args []string) error {
			options, args, err := flags.options(cmd, args)
			if err != nil {
				return err
			}
			s, err := playground()
			if len(args) > 0 {
				s, err = scenario.Load(args[0])
			}
			if err != nil {
				return err
			}
			if err := enterSite(cmd.Context(), options, s); err != nil {
				return err
			}
			exports := cmd.OutOrStdout()
			if flags.json {
				exports = cmd.ErrOrStderr()
			}
			result, err := stayUp(cmd.Context(), flags.applied(cmd, s), options, limit, exports)
			if err != nil {
				return err
			}
			return printResult(cmd.OutOrStdout(), result, flags.json)
		},
	}
	flags.register(cmd)
	cmd.Flags().DurationVar(&limit, "for", 4*time.Hour, "how long to stay up")
	return cmd
}

// playground has the binding CRD, so that a user's own bindings can be applied.
func playground() (scenario.Scenario, error) {
	s, err := scenario.Parse([]byte("{nodes: 4, bindings: early, ingress: {balancer: nlb, policy: Local, replicas: 2}}"))
	s.Name = "up"
	return s, err
}

func stayUp(interrupt context.Context, s scenario.Scenario, options stage.Options, limit time.Duration, exports io.Writer) (play.Result, error) {
	// Once the lab is up it outlasts an interrupt, or the requests under way would count as dropped.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(interrupt))
	defer cancel(nil)
	started := context.AfterFunc(interrupt, func() { cancel(context.Cause(interrupt)) })
	st, err := stage.Start(ctx, s, options)
	if err != nil {
		return play.Result{}, err
	}
	defer st.Close()
	p, err := play.Begin(ctx, st)
	if err != nil {
		return play.Result{}, err
	}
	started()
	if err := printExports(ctx, exports, st); err != nil {
		return play.Result{}, err
	}
	st.Tell("The lab is up, with its logs in %s. Ctrl-C ends it.", filepath.Dir(st.Box.LogPath("lab")))

	began := time.Now()
	stopTending := tendOfframp(ctx, st)
	for dropped := 0; st.ClusterErr() == nil && time.Since(began) < limit; {
		if sandbox.Sleep(interrupt, min(countsInterval, limit-time.Since(began))) != nil {
			break
		}
		if now := p.Traffic.Counts().Dropped; now != dropped {
			dropped = now
			tellCounts(st, p.Traffic)
		}
	}
	stopTending()
	result := p.End(time.Since(began), nil)
	tellCounts(st, p.Traffic)
	return result, nil
}

func tellCounts(st *stage.Stage, t *traffic.Traffic) {
	counts := t.ByService()
	for _, service := range slices.Sorted(maps.Keys(counts)) {
		st.Tell("%s: sent %d, dropped %d.", service, counts[service].Sent, counts[service].Dropped)
	}
}

// printExports gives kubectl and helm a folder of their own, so that nothing else on PATH is shadowed.
func printExports(ctx context.Context, w io.Writer, st *stage.Stage) error {
	bin := st.Box.Path("bin")
	if err := os.Mkdir(bin, 0o700); err != nil {
		return err
	}
	helm, err := binaries.Helm(ctx, st.Say)
	if err != nil {
		return err
	}
	enter := ""
	if st.RealNodes {
		// Nothing outside the site can reach it.
		enter = fmt.Sprintf(`nsenter --net="$(cat %s)" `, shellWord(realnode.NetworkFile()))
	}
	for _, program := range []string{st.Programs.Kubectl, helm} {
		script := fmt.Sprintf("#!/bin/sh\nexec %s%s \"$@\"\n", enter, shellWord(program))
		if err := os.WriteFile(filepath.Join(bin, filepath.Base(program)), []byte(script), 0o700); err != nil { //nolint:gosec // it is a program
			return err
		}
	}
	variables := st.Env()
	if st.Offramp != nil {
		variables = append(variables, "OFFRAMP_URL="+st.Offramp.URL())
	}
	var lines strings.Builder
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&lines, "export %s=%s\n", name, shellWord(value))
	}
	_, err = fmt.Fprintf(w, "%sexport PATH=%s:\"$PATH\"\n", lines.String(), shellWord(bin))
	return err
}

func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/:._-"
	if !strings.ContainsFunc(text, func(r rune) bool { return !strings.ContainsRune(plain, r) }) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
