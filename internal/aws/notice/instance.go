package notice

import (
	"strings"
)

// isInstanceID is asked of every node at every decision, for which a regular expression is too slow.
func isInstanceID(text string) bool {
	digits, found := strings.CutPrefix(text, "i-")
	return found && digits != "" && len(digits) <= 40 && !strings.ContainsFunc(digits, func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z')
	})
}

// InstanceID returns the EC2 instance that a Node's providerID names. It is
// empty for Fargate, hybrid and other nodes, which cannot be instance targets.
func InstanceID(providerID string) string {
	if strings.Contains(providerID, "://") && !strings.HasPrefix(providerID, "aws://") {
		return ""
	}
	if last := providerID[strings.LastIndex(providerID, "/")+1:]; isInstanceID(last) {
		return last
	}
	return ""
}
