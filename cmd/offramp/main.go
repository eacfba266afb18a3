// Command offramp takes nodes and pods out of their AWS load balancers before they stop.
package main

import (
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/offramp-dev/offramp/internal/cli"
)

func main() {
	os.Exit(cli.Main(signals.SetupSignalHandler(), os.Args, os.Stdout, os.Stderr))
}
