package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/offramp-dev/offramp/lab/internal/stage"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

const redrawInterval = 250 * time.Millisecond

// board shows several runs as they go: a row each on a terminal, and plain lines anywhere else.
type board struct {
	out io.Writer
	// width is 0 unless out is a terminal.
	width int
	began time.Time

	mu   sync.Mutex
	rows []*row
	// drawn counts the lines to go back over.
	drawn int
}

type row struct {
	board    *board
	label    string
	sentence string
	traffic  *traffic.Traffic
}

func newBoard(out *os.File) *board {
	b := &board{out: out, began: time.Now()}
	if width, _, err := term.GetSize(int(out.Fd())); err == nil && os.Getenv("TERM") != "dumb" {
		b.width = width
	}
	return b
}

func (b *board) add(scenario string, with stage.With) *row {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := &row{board: b, label: fmt.Sprintf("%-17s %-7s", scenario, with)}
	b.rows = append(b.rows, r)
	return r
}

// show keeps a terminal up to date until stop is called. It draws nothing once
// ctx has ended, since the requests that a lab's own end cuts would look like drops.
func (b *board) show(ctx context.Context) (stop func()) {
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for open := b.width > 0; open; {
			select {
			case <-done:
				open = false
			case <-time.After(redrawInterval):
			}
			if ctx.Err() == nil {
				b.draw()
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}

func (b *board) draw() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for range b.drawn {
		_, _ = io.WriteString(b.out, "\x1b[A")
	}
	for _, r := range b.rows {
		// A line that wrapped could not be gone back over.
		_, _ = fmt.Fprintf(b.out, "\r%.*s\x1b[K\n", b.width-1, r)
	}
	b.drawn = len(b.rows)
}

func (r *row) String() string {
	if r.traffic == nil {
		return r.label + "  " + r.sentence
	}
	counts := r.traffic.Counts()
	return fmt.Sprintf("%s  sent %4d  dropped %3d  %s", r.label, counts.Sent, counts.Dropped, r.sentence)
}

func (r *row) say(sentence string) {
	b := r.board
	b.mu.Lock()
	defer b.mu.Unlock()
	r.sentence = sentence
	if b.width == 0 {
		_, _ = fmt.Fprintf(b.out, "%6.1fs  %s\n", time.Since(b.began).Seconds(), r)
	}
}

func (r *row) count(t *traffic.Traffic) {
	r.board.mu.Lock()
	defer r.board.mu.Unlock()
	r.traffic = t
}
