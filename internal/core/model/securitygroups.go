package model

// SecurityGroups are those of the nodes' instances. Only the leader knows any, and only if IAM allows that.
type SecurityGroups struct {
	// Unread is set until the leader's first attempt has ended.
	Unread bool
	// Of is by instance id.
	Of map[string][]string
}
