package probe

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Second sums up the requests that began in one second.
type Second struct {
	At      time.Time `json:"at"`
	Sent    int       `json:"sent"`
	Dropped int       `json:"dropped"`
	// SlowestMillis leaves out the dropped requests, and those for the slow path.
	SlowestMillis int64 `json:"slowestMillis"`
}

// Mark is something that happened meanwhile.
type Mark struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// Timeline is safe for concurrent use. It grows with the seconds, and not with the requests.
type Timeline struct {
	start   time.Time
	mu      sync.Mutex
	seconds []Second
}

// NewTimeline takes a time that is before every request.
func NewTimeline(start time.Time) *Timeline { return &Timeline{start: start.Truncate(time.Second)} }

// Add takes a request that has ended.
func (t *Timeline) Add(r Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := max(0, int(r.Began.Sub(t.start)/time.Second))
	for len(t.seconds) <= i {
		t.seconds = append(t.seconds, Second{At: t.start.Add(time.Duration(len(t.seconds)) * time.Second).UTC()})
	}
	second := &t.seconds[i]
	if second.Sent++; r.Failure != "" {
		second.Dropped++
	} else if !r.Slow {
		second.SlowestMillis = max(second.SlowestMillis, r.Took.Milliseconds())
	}
}

// Seconds returns those so far.
func (t *Timeline) Seconds() []Second {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.seconds)
}

// Draw gives each second a column, a minute to a row, and letters the marks.
func Draw(seconds []Second, marks []Mark) string {
	const width, letters = 60, "abcdefghijklmnopqrstuvwxyz"
	var text strings.Builder
	slowest := int64(1)
	for _, s := range seconds {
		slowest = max(slowest, s.SlowestMillis)
	}
	for row := range slices.Chunk(seconds, width) {
		var dropped, latency []rune
		marked := slices.Repeat([]byte{' '}, len(row))
		for _, s := range row {
			dropped, latency = append(dropped, column(int64(s.Dropped), int64(s.Sent))),
				append(latency, column(s.SlowestMillis, slowest))
		}
		for i, m := range slices.Backward(marks) {
			if at := m.At.Sub(row[0].At); at >= 0 && int(at/time.Second) < len(row) {
				marked[at/time.Second] = letters[i%len(letters)]
			}
		}
		fmt.Fprintf(&text, "%s  dropped  %s\n           latency  %s\n",
			row[0].At.Format("15:04:05Z"), string(dropped), string(latency))
		if line := strings.TrimRight(string(marked), " "); line != "" {
			fmt.Fprintf(&text, "%20s%s\n", "", line)
		}
	}
	fmt.Fprintf(&text, "\nA column is a second. A full one is every request dropped, or %d ms.\n", slowest)
	for i, m := range marks {
		fmt.Fprintf(&text, "%c  %s  %s\n", letters[i%len(letters)], m.At.UTC().Format("15:04:05Z"), m.Text)
	}
	return text.String()
}

func column(part, whole int64) rune {
	levels := []rune("·▁▂▃▄▅▆▇█")
	if part <= 0 {
		return levels[0]
	}
	return levels[(part*int64(len(levels)-1)+whole-1)/whole]
}
