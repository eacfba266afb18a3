package fleet

import (
	"regexp"
	"strings"
)

var instanceID = regexp.MustCompile(`^i-[0-9a-z]{1,40}$`)

// InstanceID returns the EC2 instance that a Node's providerID names. It is
// empty for Fargate, hybrid and other nodes, which cannot be instance targets.
func InstanceID(providerID string) string {
	if strings.Contains(providerID, "://") && !strings.HasPrefix(providerID, "aws://") {
		return ""
	}
	if last := providerID[strings.LastIndex(providerID, "/")+1:]; instanceID.MatchString(last) {
		return last
	}
	return ""
}
