// Package explore draws scenarios at random: a cluster, two or three overlapping events, and perhaps a fault.
package explore

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// holds are short enough for one that runs to its limit to end within a comparison.
const holds = "holds: {eviction: 45s, rollout: 45s, lifecycleHook: 45s}, stopHook: {cap: 45s}"

// dice is one scenario's source of chance.
type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) between(least, most int) int { return least + d.IntN(most-least+1) }

// Name is that of a seed's scenario with the given number.
func Name(seed uint64, number int) string { return fmt.Sprintf("explore-%d-%d", seed, number) }

// Draw returns a scenario file. It depends on nothing but its arguments.
func Draw(seed uint64, number int) []byte {
	d := dice{rand.New(rand.NewPCG(seed, uint64(max(number, 0))))} //nolint:gosec // it must be repeatable
	c := drawCluster(d)
	events := drawEvents(d, c)

	var actions []action
	var story []string
	add := func(at int, e event) {
		story = append(story, e.words)
		for _, a := range e.actions {
			a.at += at
			actions = append(actions, a)
		}
	}
	at := 0
	for i, e := range events {
		if i > 0 {
			at += d.between(0, 4)
		}
		add(at, e)
	}
	if d.IntN(3) == 0 {
		// It may be there from the start, or strike while something is held.
		add(d.between(-1, at+2), drawFault(d))
	}
	slices.SortStableFunc(actions, func(a, b action) int { return cmp.Compare(a.at, b.at) })

	// A budget that a scale-down has used up blocks a remover for good, in whichever half the remover comes second.
	if slices.ContainsFunc(events, func(e event) bool { return e.kind == scales }) {
		c.fields = append(c.fields, "minAvailable: 0")
	}
	var file strings.Builder
	fmt.Fprintf(&file, "description: %q\ntags: [guard, drops]\n", c.words+": "+strings.Join(story, "; ")+".")
	fmt.Fprintf(&file, "nodes: %d\ningress: {%s}\nofframp: {agent: %t, settings: {%s}}\nsteps:\n", c.nodes, strings.Join(c.fields, ", "), d.IntN(2) == 0, holds)
	writeSteps(&file, slices.Concat(c.prelude(actions[0].at), actions))
	return []byte(file.String())
}
