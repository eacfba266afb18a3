package explore

import (
	"fmt"
	"strings"
)

// action is a step, and the second at which it is taken.
type action struct {
	at int
	// lines are the step's, each "name: value".
	lines []string
	// lasts is set for a step that takes a while, and longer with offramp.
	lasts bool
}

func instant(at int, lines ...string) action { return action{at: at, lines: lines} }

func lasting(lines ...string) action { return action{lines: lines, lasts: true} }

// writeSteps takes actions in the order of their times. Whatever follows one that
// lasts goes into its meanwhile, so that it comes at the same time with and without offramp.
func writeSteps(file *strings.Builder, actions []action) {
	indent := "  "
	var last action
	for i, a := range actions {
		if last.lasts {
			file.WriteString(indent + "  meanwhile:\n")
			indent += "    "
		}
		if i > 0 && a.at > last.at {
			fmt.Fprintf(file, "%s- wait: %ds\n", indent, a.at-last.at)
		}
		fmt.Fprintf(file, "%s- %s\n", indent, strings.Join(a.lines, "\n"+indent+"  "))
		last = a
	}
}
