package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/internal/agent"
	"github.com/offramp-dev/offramp/internal/aws/notice"
)

func agentCommand() *cobra.Command {
	var (
		flags    runFlags
		a        agent.Agent
		endpoint string
	)
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Copy this instance's spot, rebalance and maintenance notices to its Node",
		Long: "Copy this instance's spot, rebalance and maintenance notices from IMDSv2 to one annotation of its " +
			"Node.\nThe controller acts on them. The agent needs no AWS rights.",
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			switch a.Node = cmp.Or(a.Node, os.Getenv("NODE_NAME")); {
			case a.Node == "":
				return errors.New("the agent does not know its node; pass --node or set NODE_NAME")
			case a.Interval < 100*time.Millisecond || a.Interval > time.Minute:
				return fmt.Errorf("--interval cannot be %s; write a duration from 100ms to 1m", a.Interval)
			}
			if a.Kube, err = newClient(flags.cluster()); err != nil {
				return err
			}
			a.Metadata = notice.NewMetadata(cmp.Or(endpoint, os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")))
			a.Log = startLogging(cmd.ErrOrStderr())
			return a.Run(cmd.Context())
		},
	}
	set := cmd.Flags()
	set.StringVar(&flags.kubeconfig, "kubeconfig", "", "kubeconfig `file`, outside a cluster")
	set.StringVar(&a.Node, "node", "", "the Node's `name` (default $NODE_NAME)")
	set.DurationVar(&a.Interval, "interval", 2*time.Second, "how often to read the metadata")
	set.BoolVar(&a.KeepTrying, "keep-trying", false, "wait for a metadata service that does not answer, and do not exit")
	set.StringVar(&endpoint, "metadata-endpoint", "",
		"the metadata service's `URL` (default $AWS_EC2_METADATA_SERVICE_ENDPOINT, then the usual address)")
	return cmd
}
