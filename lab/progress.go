package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// showProgress keeps one line up to date on a terminal, until stop is called. Anywhere else it adds a line now and then.
func showProgress(ctx context.Context, out *os.File, line func() string) (stop func()) {
	format, last, interval := "%3.0fs  %s\n", "", 20*time.Second
	if term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb" {
		format, last, interval = "\r%3.0fs  %s\x1b[K", "\r\x1b[K", 250*time.Millisecond
	}
	ctx, cancel := context.WithCancel(ctx)
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for began := time.Now(); ; {
			select {
			case <-ctx.Done():
				_, _ = fmt.Fprint(out, last)
				return
			case <-time.After(interval):
				_, _ = fmt.Fprintf(out, format, time.Since(began).Seconds(), line())
			}
		}
	})
	return func() {
		cancel()
		drawing.Wait()
	}
}
