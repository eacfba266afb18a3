package settings

import "github.com/offramp-dev/offramp/api/v1alpha1"

// Protect says which pods behind a balancer are protected with no preset.
type Protect string

// The choices.
const (
	ProtectLabelled Protect = "labelled"
	ProtectAll      Protect = "all"
)

// systemNamespace has pods that the cluster needs to start, so none of them waits for a webhook unasked.
const systemNamespace = "kube-system"

// ProtectsNamespace reports whether a namespace's pods are protected if they are behind a balancer, and have no label
// that says otherwise. A malformed value is ignored, and returned as a fault. The chart repeats this rule.
func (s *Settings) ProtectsNamespace(name string, labels map[string]string) (protected bool, faults []error) {
	value, faults := protectLabel(labels)
	if value != nil {
		return *value, nil
	}
	return s.Protect == ProtectAll && name != systemNamespace && name != s.Namespace, faults
}

// protectLabel is nil unless the label is set, and well formed.
func protectLabel(labels map[string]string) (*bool, []error) {
	switch value, set := labels[v1alpha1.ProtectLabel]; {
	case value == "true", value == "false":
		return new(value == "true"), nil
	case set:
		return nil, []error{malformed(v1alpha1.ProtectLabel, value, `"true" or "false"`)}
	}
	return nil, nil
}
