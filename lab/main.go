// Command lab runs offramp in a local cluster, against a stand-in for AWS whose
// balancers carry real TCP. docs/development.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/lab/internal/realnode"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprint("exit code ", int(e)) }

const (
	errFailed exitCode = 1
	// errNotMade is for a run that shows nothing either way.
	errNotMade exitCode = 2
)

func main() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	err := execute()
	if code, said := errors.AsType[exitCode](err); said {
		os.Exit(int(code))
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "lab: %v\n", err)
		os.Exit(int(errNotMade))
	}
}

func execute() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if realnode.Inside() {
		ctx = realnode.WithSite(ctx)
	}
	root := &cobra.Command{
		Use: "lab", Short: "Run offramp in a local cluster, against a stand-in for AWS",
		SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; %s --help lists the flags", err, cmd.CommandPath())
	})
	root.AddCommand(listCommand(), runCommand(), compareCommand(), exploreCommand(), upCommand(), demoCommand(), benchCommand(), conformanceCommand(), binariesCommand(), helmCommand())
	return root.ExecuteContext(withGoRun(ctx))
}

// withGoRun ends the context when "go run" dies, since that passes no signal on.
func withGoRun(ctx context.Context) context.Context {
	if path, _ := os.Executable(); !strings.Contains(path, "go-build") {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for parent := os.Getppid(); os.Getppid() == parent; {
			if sandbox.Sleep(ctx, 200*time.Millisecond) != nil {
				break
			}
		}
		cancel(errors.New("go run has ended"))
	}()
	return ctx
}
