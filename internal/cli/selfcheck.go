package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/internal/kube/selfcheck"
)

func selfCheckCommand() *cobra.Command {
	var flags runFlags
	var namespace string
	cmd := &cobra.Command{
		Use:   "self-check",
		Short: "Check, with a dry run, that the API server really calls offramp's webhooks",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			kube, err := newClient(flags.cluster())
			if err != nil {
				return err
			}
			if err := selfcheck.Run(cmd.Context(), kube, cmp.Or(namespace, os.Getenv("POD_NAMESPACE"), "offramp")); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "The API server calls offramp's webhooks.")
			return err
		},
	}
	cmd.Flags().StringVar(&flags.kubeconfig, "kubeconfig", "", "kubeconfig `file`, outside a cluster")
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "",
		"offramp's `namespace` (default $POD_NAMESPACE, then offramp)")
	return cmd
}
