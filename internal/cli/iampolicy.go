package cli

import (
	"cmp"
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/internal/aws/iam"
)

func iamPolicyCommand() *cobra.Command {
	var (
		flags runFlags
		scope iam.Scope
	)
	cmd := &cobra.Command{
		Use:   "iam-policy",
		Short: "Print the least IAM policy for the enabled features",
		Long: "Print the least IAM policy for the enabled features. " +
			"Its writes are limited to resources with the cluster's tags,\nand to the balancers that the settings name.\nIt " +
			"calls neither AWS nor the cluster.",
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := flags.settings("")
			if err != nil {
				return err
			}
			scope.Cluster, scope.Region = s.ClusterName, cmp.Or(scope.Region, s.AWS.Region)
			if scope.Region == "" {
				// This shell's region need not be the cluster's, so it narrows nothing.
				scope.Partition = cmp.Or(
					scope.Partition, iam.PartitionOf(cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))))
			}
			policy, err := iam.New(scope, iam.FeaturesOf(s))
			if err != nil {
				return err
			}
			out := json.NewEncoder(cmd.OutOrStdout())
			out.SetIndent("", "  ")
			return out.Encode(policy)
		},
	}
	set := cmd.Flags()
	flags.set = set
	set.StringVar(&flags.config, "config", "", "settings `file`")
	set.StringVar(&flags.clusterName, "cluster-name", "", "the cluster's `name`, as in its AWS tags")
	flags.registerQueue(set)
	flags.registerMode(set)
	set.StringVar(&scope.Partition, "partition", "",
		"the AWS `partition`, such as aws-cn (default that of the region or of $AWS_REGION, else aws)")
	set.StringVar(
		&scope.Region, "region", "", "allow only this `region` (default aws.region in the settings file, else all)")
	set.StringVar(&scope.Account, "account", "", "allow writes only in the account with this `id`")
	return cmd
}
