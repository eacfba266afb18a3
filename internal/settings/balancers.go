package settings

import (
	"fmt"
	"regexp"
	"slices"
)

// Neither admits a wildcard, since both end up in the IAM policy.
var (
	classicName    = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,30}[A-Za-z0-9])?$`)
	targetGroupARN = regexp.MustCompile(
		`^arn:[a-z-]+:elasticloadbalancing:[a-z0-9-]+:[0-9]{12}:targetgroup/[A-Za-z0-9-]+/[A-Za-z0-9]+$`)
)

// Named is the setting balancers, sorted by kind.
type Named struct {
	Classic      []string
	TargetGroups []string
}

// NamedBalancers returns the balancers that the operator has listed, or the first item that names none.
func (s *Settings) NamedBalancers() (named Named, err error) {
	for _, item := range slices.Compact(slices.Sorted(slices.Values(s.Balancers))) {
		switch {
		case classicName.MatchString(item):
			named.Classic = append(named.Classic, item)
		case targetGroupARN.MatchString(item):
			named.TargetGroups = append(named.TargetGroups, item)
		default:
			return Named{}, fmt.Errorf("balancers cannot hold %.120q; write a Classic balancer's name, "+
				"or the ARN of one target group of an NLB or ALB, in each item", item)
		}
	}
	return named, nil
}
