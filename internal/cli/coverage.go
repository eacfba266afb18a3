package cli

import "github.com/spf13/cobra"

func coverageCommand() *cobra.Command {
	var o operator
	cmd := &cobra.Command{
		Use: "coverage", Short: "List the workloads behind a balancer, and what each is protected against",
		Long: "List the workloads behind a balancer, and whether each is protected against a rollout, an eviction and a " +
			"plain delete.\nFor each gap it gives the reason, and the command that closes it.",
		Args: takes(0, 0, "no argument"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.connect(cmd.Context()); err != nil {
				return err
			}
			s, err := o.snapshot(cmd.Context())
			if err != nil {
				return err
			}
			return o.print(cmd.OutOrStdout(), s.Coverage())
		},
	}
	o.register(cmd)
	o.registerOutput(cmd)
	return cmd
}
