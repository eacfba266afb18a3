package settings

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Mode says what offramp run does.
type Mode string

// The modes.
const (
	ModeEnforce Mode = "enforce"
	ModeObserve Mode = "observe"
	ModeOff     Mode = "off"
)

// Enforce has the exceptions to observe mode.
type Enforce struct {
	// In observe mode, a list of the Services whose pods are protected all the same, each as `NAMESPACE/NAME`.
	Services []string `yaml:"services"`
	// In observe mode, protect the nodes all the same.
	Nodes bool `yaml:"nodes"`
}

// EnforcesNodes reports whether nodes are held and taken out.
func (s *Settings) EnforcesNodes() bool { return s.Mode != ModeObserve || s.Enforce.Nodes }

// EnforcesService reports whether the pods of a Service are.
func (s *Settings) EnforcesService(namespace, name string) bool {
	return s.Mode != ModeObserve || slices.Contains(s.Enforce.Services, namespace+"/"+name)
}

// ReadOnly reports whether nothing at all is.
func (s *Settings) ReadOnly() bool { return !s.EnforcesNodes() && len(s.Enforce.Services) == 0 }

// DropEffects turns off the features that other settings leave no room for, so that no other code has to ask.
func (s *Settings) DropEffects() {
	// Nothing would complete the hook.
	s.AutoScaling.CreateHook = s.AutoScaling.CreateHook && s.AutoScaling.Enabled
	if s.ReadOnly() {
		s.Webhooks.Enabled, s.CorrectBalancers = false, false
	}
	if !s.EnforcesNodes() {
		// Reading a queue takes its messages from whoever acts on them.
		s.Queue, s.AutoScaling.CreateHook = Queue{}, false
		s.LongJobs.Namespaces, s.LongJobs.ProtectInstances = nil, false
		s.Serving.Enabled, s.Serving.LaunchHook = false, ""
	}
}

func (s *Settings) validateMode() error {
	if !slices.Contains([]Mode{ModeEnforce, ModeObserve, ModeOff}, s.Mode) {
		return fmt.Errorf("mode cannot be %q; write %s, %s or %s", s.Mode, ModeEnforce, ModeObserve, ModeOff)
	}
	for _, service := range s.Enforce.Services {
		if namespace, name, _ := strings.Cut(service,
			"/"); len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("enforce.services cannot hold %.130q; write one Service in each item, as NAMESPACE/NAME", service)
		}
	}
	return nil
}
