package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/realnode"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const defaultSleep = 15 * time.Second

// stageFlags are the flags that run and up share.
type stageFlags struct {
	with, nodes    string
	sleep          time.Duration
	json, realTime bool
	agent          bool

	cloudController, balancerController, removers stage.ControllerKind
	unverified                                    cloud.Unverified
	kubernetes                                    binaries.Version
}

func (f *stageFlags) register(cmd *cobra.Command) {
	set := cmd.Flags()
	set.StringVar(&f.with, "with", string(stage.WithOfframp), "what protects the traffic: offramp, none, sleep, or external with a command after --")
	f.registerNodes(cmd)
	set.DurationVar(&f.sleep, "sleep", defaultSleep, "the fixed wait of --with sleep")
	set.Var(&f.cloudController, "cloud-controller", "the AWS cloud controller manager: imitated (the default) or real")
	set.Var(&f.balancerController, "balancer-controller", "the AWS Load Balancer Controller: imitated (the default), or real with --nodes real")
	set.Var(&f.removers, "removers", "Karpenter, Argo Rollouts and the descheduler: imitated (the default) or real")
	set.Var(&f.unverified, "unverified", "take the other reading of what AWS does not document, for any of these, between commas:\n"+strings.Join(cloud.Switches(), "\n"))
	set.BoolVar(&f.realTime, "real-time", false, "use AWS's default timings and reported lags, and offramp's default settings")
	set.BoolVar(&f.agent, "agent", false, "run the agent, or with =false do not, whatever the scenario says")
	set.BoolVar(&f.json, "json", false, "print the result as one JSON object")
}

func (f *stageFlags) registerNodes(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.nodes, "nodes", "sim", "the kind of node: sim, or real, which needs root")
	cmd.Flags().Var(&f.kubernetes, "kubernetes", "the version of Kubernetes: 1.30 to 1.34 from conda-forge, or 1.37 from Go modules")
}

// options also returns the arguments before "--".
func (f *stageFlags) options(cmd *cobra.Command, args []string) (stage.Options, []string, error) {
	options := stage.Options{
		With: stage.With(f.with), RealNodes: f.nodes == "real", Say: narrator(cmd.ErrOrStderr()),
		CloudControllerKind: f.cloudController, BalancerControllerKind: f.balancerController, RemoverKind: f.removers,
		Unverified: f.unverified, Kubernetes: f.kubernetes,
	}
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, options.Command = args[:dash], args[dash:]
	}
	if options.With == stage.WithSleep {
		options.Sleep = f.sleep
	}
	var err error
	switch {
	case !slices.Contains([]stage.With{stage.WithOfframp, stage.WithNone, stage.WithSleep, stage.WithExternal}, options.With):
		err = fmt.Errorf("--with cannot be %q; write offramp, none, sleep or external", f.with)
	case f.nodes != "sim" && f.nodes != "real":
		err = fmt.Errorf("--nodes cannot be %q; write sim or real", f.nodes)
	case f.balancerController == stage.Real && !options.RealNodes:
		err = errors.New("the real balancer controller listens on every address, so it needs a network of the lab's own; pass --nodes real")
	case f.removers == stage.Real && options.RealNodes:
		err = errors.New("the real removers run only beside simulated nodes; pass --nodes sim")
	case f.sleep < time.Second || f.sleep > 4*time.Minute:
		err = fmt.Errorf("--sleep cannot be %s; write from 1s to 4m", f.sleep)
	case len(options.Command) > 0 && options.With != stage.WithExternal:
		err = errors.New("a command after -- needs --with external")
	case len(args) > 1:
		err = fmt.Errorf("%s takes one scenario, not %d", cmd.Name(), len(args))
	}
	return options, args, err
}

// applied returns the scenario as the flags change it.
func (f *stageFlags) applied(cmd *cobra.Command, s scenario.Scenario) scenario.Scenario {
	if cmd.Flags().Changed("agent") {
		s.Offramp.Agent = f.agent
	}
	if f.realTime {
		return s.InRealTime()
	}
	return s
}

// enterSite returns nil if this process is to run the lab. For real nodes it
// runs the whole command again in a site, and returns that one's exit code.
func enterSite(ctx context.Context, options stage.Options, s scenario.Scenario) error {
	if !options.RealNodes || realnode.Inside() {
		return nil
	}
	if err := prepare(ctx, options.Kubernetes, options.Say); err != nil {
		return err
	}
	if options.CloudControllerKind == stage.Real {
		if _, err := binaries.CloudController(ctx, options.Say); err != nil {
			return err
		}
	}
	if options.BalancerControllerKind == stage.Real {
		if _, err := binaries.BalancerController(ctx, options.Say); err != nil {
			return err
		}
	}
	needs := realnode.Needs{Kubernetes: options.Kubernetes, Earlier: s.Offramp.From}
	if s.Ingress != nil {
		needs.Proxy = s.Ingress.Proxy
	}
	code, err := realnode.Enter(ctx, needs, options.Say)
	if err != nil {
		return err
	}
	return exitCode(code)
}

// narrator writes each sentence on a line, after the seconds so far.
func narrator(w io.Writer) func(string) {
	var mu sync.Mutex
	began := time.Now()
	return func(sentence string) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = fmt.Fprintf(w, "%6.1fs  %s\n", time.Since(began).Seconds(), sentence)
	}
}
