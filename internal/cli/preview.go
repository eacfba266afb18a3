package cli

import (
	"cmp"
	"errors"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/internal/preview"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// The exit codes of preview, beside 0 for clean and 1 for a fault.
const (
	exitBlocked = 2
	exitAtRisk  = 3
)

func previewCommand() *cobra.Command {
	var o operator
	cmd := &cobra.Command{
		Use: "preview NODE...|WORKLOAD", Short: "Show what would come of a drain or a rollout, and change nothing",
		Long: "Show what would come of draining nodes, or of restarting a workload. It changes nothing.\n" +
			"The exit code is 0 if all is clean, 2 if something would block, and 3 if requests would be at risk.",
		Example: "  offramp preview node-3 node-7\n  offramp preview deployment/cart -n shop",
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := previewRequest(args)
			if err != nil {
				return err
			}
			// It makes much garbage, and is about to exit.
			debug.SetGCPercent(400)
			if err := o.connect(cmd.Context()); err != nil {
				return err
			}
			own, _, _ := o.config().Namespace()
			request.Namespace = cmp.Or(o.overrides.Context.Namespace, own)
			s, err := o.snapshot(cmd.Context())
			if err != nil {
				return err
			}
			answer, err := preview.Source{Cluster: o.kube, Live: o.kube}.Preview(cmd.Context(), s, request)
			if err != nil {
				return err
			}
			return cmp.Or(o.print(cmd.OutOrStdout(), answer), exitOf(answer))
		},
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, begun string) ([]string, cobra.ShellCompDirective) {
			return o.completing(o.nodeNames)(cmd, nil, begun)
		},
	}
	o.registerForWorkloads(cmd, "the workload's namespace (default: the context's)")
	o.registerOutput(cmd)
	return cmd
}

func previewRequest(args []string) (request view.PreviewRequest, err error) {
	for _, arg := range args {
		if kind, name, found := strings.Cut(arg, "/"); !found {
			request.Nodes = append(request.Nodes, arg)
		} else if slices.Contains([]string{"node", "nodes", "no"}, kind) {
			request.Nodes = append(request.Nodes, name)
		} else if request.Workload, err = view.ParseWorkload(arg); err != nil {
			return request, err
		}
	}
	if len(args) == 0 || request.Workload != "" && len(args) > 1 {
		err = errors.New("preview takes nodes, or one workload such as deployment/cart")
	}
	return request, err
}

func exitOf(p view.Preview) (err error) {
	for _, f := range p.Items {
		switch f.Verdict {
		case view.AtRisk:
			return exitError{code: exitAtRisk}
		case view.Blocked:
			err = exitError{code: exitBlocked}
		default:
		}
	}
	return err
}
