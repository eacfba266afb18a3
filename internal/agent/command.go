package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/offramp-dev/offramp/internal/agent/kernel"
	"github.com/offramp-dev/offramp/internal/agent/witness"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/kube/kubeconfig"
)

// Command is both offramp agent and the program offramp-agent.
func Command() *cobra.Command {
	var (
		a                Agent
		file, endpoint   string
		notices, watches bool
	)
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Pass on this instance's notices, and watch the traffic of its departing targets",
		Long: "Copy this instance's spot, rebalance and maintenance notices from IMDSv2 to one annotation of its " +
			"Node.\nWith --witness, also report the traffic that its departing targets still get.\n" +
			"The controller acts on both. The agent needs no AWS rights.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch a.Node = cmp.Or(a.Node, os.Getenv("NODE_NAME")); {
			case a.Node == "":
				return errors.New("the agent does not know its node; pass --node or set NODE_NAME")
			case a.Interval < 100*time.Millisecond || a.Interval > time.Minute:
				return fmt.Errorf("--interval cannot be %s; write a duration from 100ms to 1m", a.Interval)
			case !notices && !watches:
				return errors.New("with --notices=false the agent has nothing to do; add --witness")
			}
			config, err := kubeconfig.Load(kubeconfig.At(file))
			if err != nil {
				return err
			}
			if a.Kube, err = metadata.NewForConfig(config); err != nil {
				return kubeconfig.Unusable(err)
			}
			a.Metadata = notice.NewMetadata(cmp.Or(endpoint, os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")))
			a.Log = logr.FromSlogHandler(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
			klog.SetLogger(a.Log)
			both, ctx := errgroup.WithContext(cmd.Context())
			if notices {
				both.Go(func() error { return a.Run(ctx) })
			}
			if watches {
				both.Go(func() error { return runWitness(ctx, config, a.Node, a.Log) })
			}
			return both.Wait()
		},
	}
	set := cmd.Flags()
	set.StringVar(&file, "kubeconfig", "", "kubeconfig `file`, outside a cluster")
	set.StringVar(&a.Node, "node", "", "the Node's `name` (default $NODE_NAME)")
	set.BoolVar(&notices, "notices", true, "pass the instance's notices on")
	set.BoolVar(&watches, "witness", false, "count departing targets' traffic; needs the node's network and NET_ADMIN")
	set.DurationVar(&a.Interval, "interval", 2*time.Second, "how often to read the metadata")
	set.BoolVar(&a.KeepTrying, "keep-trying", false, "wait for a metadata service that does not answer, and do not exit")
	set.StringVar(&endpoint, "metadata-endpoint", "",
		"the metadata service's `URL` (default $AWS_EC2_METADATA_SERVICE_ENDPOINT, then the usual address)")
	return cmd
}

// runWitness goes on without the kernel's tables, so that each departure is told why its timers apply.
func runWitness(ctx context.Context, config *rest.Config, node string, log logr.Logger) error {
	tables := &kernel.Tables{}
	if err := tables.Sweep(); err != nil {
		log.Error(err, "Cannot use the kernel's tables; run the agent as root, with NET_ADMIN")
	}
	return (&witness.Reporter{Config: config, Node: node, Source: tables, Log: log}).Run(ctx)
}
