// Command offramp-agent is offramp agent as a program of its own. It runs on every node, and without the
// controller's libraries it takes much less memory.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/offramp-dev/offramp/internal/agent"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	cmd := agent.Command()
	cmd.Use, cmd.SilenceUsage = "offramp-agent", true
	err := cmd.ExecuteContext(ctx)
	if stop(); err != nil {
		os.Exit(1)
	}
}
