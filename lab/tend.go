package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const reapInterval = 200 * time.Millisecond

// tendOfframp lets the user of "up" end offramp's processes, and start them again with SIGUSR1.
// Nothing restarts them unasked, since "offramp cleanup" refuses to work beside a leader.
func tendOfframp(ctx context.Context, st *stage.Stage) (stop func()) {
	// On real nodes it runs as pods, which kubectl can end and start.
	if st.Offramp == nil || st.RealNodes {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	restart := make(chan os.Signal, 1)
	signal.Notify(restart, syscall.SIGUSR1)
	tellPIDs := func() { st.Tell("offramp runs as process %s.", strings.Trim(fmt.Sprint(st.Offramp.PIDs()), "[]")) }
	tellPIDs()
	reap := func() {
		for _, end := range st.Offramp.Reap() {
			st.Tell("%v", end)
			st.Tell(`The lab stays up. "kill -USR1 %d" starts offramp again.`, os.Getpid())
		}
	}
	var tending sync.WaitGroup
	tending.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(reapInterval):
				reap()
			case <-restart:
				reap()
				if err := st.Offramp.Restart(ctx); err != nil {
					st.Tell("offramp does not lead again: %v.", err)
				} else {
					tellPIDs()
				}
			}
		}
	})
	return func() {
		cancel()
		tending.Wait()
	}
}
