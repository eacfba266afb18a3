package iam

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Scope is where the policy applies. Only Cluster is required.
type Scope struct {
	Cluster string
	// Partition defaults to that of Region.
	Partition string
	// Region and Account default to any.
	Region, Account string
}

const (
	clusterTagPrefix = "kubernetes.io/cluster/"
	// A tag's key has at most 128 characters.
	longestCluster = 128 - len(clusterTagPrefix)

	commercial = "aws"
)

// regionPrefixes has every partition but the commercial one.
var regionPrefixes = map[string]string{
	"aws-cn":     "cn-",
	"aws-eusc":   "eusc-",
	"aws-iso":    "us-iso-",
	"aws-iso-b":  "us-isob-",
	"aws-iso-e":  "eu-isoe-",
	"aws-iso-f":  "us-isof-",
	"aws-us-gov": "us-gov-",
}

// None of these admits a wildcard or a policy variable.
var (
	tagText   = regexp.MustCompile(`^[A-Za-z0-9 _.:/=+@-]+$`)
	region    = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]{1,16}){1,2}-[0-9]{1,2}$`)
	accountID = regexp.MustCompile(`^[0-9]{12}$`)
)

// PartitionOf returns a region's partition, and the commercial one for any other text.
func PartitionOf(region string) string {
	for partition, prefix := range regionPrefixes {
		if strings.HasPrefix(region, prefix) {
			return partition
		}
	}
	return commercial
}

func (s Scope) validate() error {
	partitions := append([]string{commercial}, slices.Sorted(maps.Keys(regionPrefixes))...)
	switch {
	case !tagText.MatchString(s.Cluster) || len(s.Cluster) > longestCluster:
		return fmt.Errorf("clusterName (--cluster-name) cannot be %q in a policy; write it as in the cluster's tags, "+
			"with up to %d letters, digits, spaces or _.:/=+@-", s.Cluster, longestCluster)
	case s.Partition != "" && !slices.Contains(partitions, s.Partition):
		return fmt.Errorf("--partition cannot be %q; write one of %s", s.Partition, strings.Join(partitions, ", "))
	case s.Region != "" && !region.MatchString(s.Region):
		return fmt.Errorf(
			"aws.region (--region) cannot be %q; write one region, such as eu-west-1, or leave it out to allow all", s.Region)
	case s.Region != "" && s.Partition != "" && s.Partition != PartitionOf(s.Region):
		return fmt.Errorf("the region %s is in the partition %s, not %s; leave --partition out, or correct the region",
			s.Region, PartitionOf(s.Region), s.Partition)
	case s.Account != "" && !accountID.MatchString(s.Account):
		return fmt.Errorf("--account cannot be %q; write the account's 12 digits, or leave it out to allow any", s.Account)
	}
	return nil
}
