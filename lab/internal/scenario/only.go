package scenario

import (
	"regexp"
	"strings"
)

// Only names the runs that take a step. If it is empty, all do.
type Only string

// OnlyOfframp marks a step that makes no sense without offramp.
const OnlyOfframp Only = "offramp"

// ownObjects matches kubectl's arguments for offramp's namespace, its resources, or a condition that it sets.
var ownObjects = regexp.MustCompile(`(^| )((-n|--namespace)[ =]?offramp|(departure|balancer)s?([./,]\S*)?|--for=condition=offramp\.dev/\S*)( |$)`)

// NeedsOfframp reports whether the step is marked so, or acts on offramp itself.
func (s *Step) NeedsOfframp() bool {
	return s.Only == OnlyOfframp || len(s.Offramp)+len(s.Helm) > 0 || s.Crash != "" || s.Depose || s.SlowAPI != nil ||
		ownObjects.MatchString(strings.Join(s.Kubectl, " "))
}
