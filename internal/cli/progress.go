package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/internal/status/view"
)

const barWidth = 30

// progress prints each new message as a line. A terminal also gets a bar below them.
type progress struct {
	out io.Writer
	// width is 0 unless out is a terminal.
	width int
	last  string
}

func newProgress(out io.Writer) *progress { return &progress{out: out, width: terminalWidth(out)} }

func (p *progress) show(node view.Node, now time.Time) {
	if message := view.Plain(node.Message); message != p.last && message != "" {
		p.end()
		_, _ = fmt.Fprintln(p.out, message)
		p.last = message
	}
	if p.width > 0 && node.Departure != nil {
		p.end()
		_, _ = fmt.Fprintf(p.out, "%.*s", p.width-1, bar(*node.Departure, now))
	}
}

// end takes the bar away.
func (p *progress) end() {
	if p.width > 0 {
		_, _ = io.WriteString(p.out, "\r\x1b[K")
	}
}

// bar goes by the balancers' time where that is known, and else by the deadline.
func bar(d view.Departure, now time.Time) string {
	end, bound := d.ExpectedRelease, ""
	for _, t := range d.Targets {
		if d.ExpectedRelease.IsZero() && t.DueAt.After(now) && t.DueAt.After(end) {
			end, bound = t.DueAt, "at least "
		}
	}
	if end.IsZero() {
		end, bound = d.Deadline, "at most "
	}
	if !end.After(d.StartedAt) {
		return d.Phase
	}
	done := min(barWidth, max(0, int(barWidth*now.Sub(d.StartedAt).Seconds()/end.Sub(d.StartedAt).Seconds())))
	return fmt.Sprintf("[%s%s] %s, %s%s left", strings.Repeat("#", done), strings.Repeat("-", barWidth-done), d.Phase,
		bound, max(0, end.Sub(now)).Round(time.Second))
}
