package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/offramp-dev/offramp/api"
	"github.com/offramp-dev/offramp/internal/cli/cleanup"
	"github.com/offramp-dev/offramp/internal/settings"
)

const (
	safeToRemove = "Nothing of offramp's is left, so it is safe to remove."
	// cleanupTimeout outlasts AWS's default draining time.
	cleanupTimeout = 10 * time.Minute
)

func cleanupCommand() *cobra.Command {
	var flags runFlags
	var namespace, deployment string
	var timeout time.Duration
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Undo everything that offramp has done",
		Long: "Register again whatever offramp took out, and remove its webhooks, labels, taints, " +
			"annotations and placeholders.\n" +
			"It works with the CRDs gone, and is safe to repeat. It refuses to run beside the controller.",
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := flags.given()
			if err != nil {
				return err
			}
			s.Namespace = cmp.Or(namespace, s.Namespace)
			if err := validateForCleanup(*s, deployment, timeout); err != nil {
				return err
			}
			c, err := newCleanup(flags.cluster(), s, func(sentence string) { _, _ = fmt.Fprintln(cmd.OutOrStdout(), sentence) })
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			return cleanUp(ctx, c, deployment, dryRun)
		},
	}
	flags.registerCommon(cmd.Flags())
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "offramp's `namespace` (default: look in all)")
	cmd.Flags().StringVar(&deployment, "deployment", "", "first scale offramp's Deployment of this `name` to zero")
	cmd.Flags().DurationVar(&timeout, "timeout", cleanupTimeout, "how long to keep trying")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only list what would be undone; offramp may go on running")
	return cmd
}

func cleanUp(ctx context.Context, c *cleanup.Cleanup, deployment string, dryRun bool) error {
	last := safeToRemove
	if dryRun {
		c.DryRun()
		last = "This was a dry run, and nothing was changed."
	}
	if deployment != "" {
		if err := c.StopController(ctx, deployment); err != nil {
			return err
		}
	}
	if err := c.Run(ctx); err != nil {
		return err
	}
	c.Say(last)
	return nil
}

// validateForCleanup fills a copy with what only the controller needs.
func validateForCleanup(s settings.Settings, deployment string, timeout time.Duration) error {
	switch {
	case deployment != "" && s.Namespace == "":
		return errors.New("--deployment needs offramp's namespace; pass --namespace")
	case timeout <= 0:
		return fmt.Errorf("--timeout cannot be %s; write a duration such as 10m", timeout)
	}
	s.ClusterName, s.Namespace, s.StopHook.URL = cmp.Or(s.ClusterName, "any"), cmp.Or(s.Namespace, "any"),
		cmp.Or(s.StopHook.URL, "http://any")
	return s.Validate()
}

func newCleanup(kubeconfig clientcmd.ClientConfig, s *settings.Settings, say func(string)) (*cleanup.Cleanup, error) {
	kube, err := newClient(kubeconfig)
	return &cleanup.Cleanup{
		Kube: kube, Settings: s, Say: say, AWS: func(ctx context.Context) (aws.Config, error) { return loadAWS(ctx, s) },
	}, err
}

// runOff is Ready only while it is safe to remove, so that any tool which waits for a Deployment waits for that.
func runOff(ctx context.Context, kubeconfig clientcmd.ClientConfig, s *settings.Settings, logger logr.Logger) error {
	const retryInterval, recheckInterval = 5 * time.Second, time.Minute
	c, err := newCleanup(kubeconfig, s, func(sentence string) { logger.Info(sentence) })
	if err != nil {
		return err
	}
	listener, err := listen(ctx, s.Listen, "--listen")
	if err != nil {
		return err
	}
	var unsafe atomic.Pointer[error]
	unsafe.Store(new(errors.New("the cleanup is under way")))
	server := &http.Server{Handler: offHandler(&unsafe, s.APIAuth), ReadHeaderTimeout: 5 * time.Second}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()

	for {
		runCtx, cancel := context.WithTimeout(ctx, cleanupTimeout)
		err, pause := c.Run(runCtx), recheckInterval
		cancel()
		if before := unsafe.Swap(&err); err != nil {
			logger.Error(err, "It is not yet safe to remove offramp")
			pause = retryInterval
		} else if *before != nil {
			logger.Info(safeToRemove)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func offHandler(unsafe *atomic.Pointer[error], guarded bool) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := *unsafe.Load(); err != nil {
			// What is left can name ARNs.
			if guarded && !api.FromLocalhost(r) {
				err = errors.New("its log says why")
			}
			http.Error(w, fmt.Sprintf("It is not yet safe to remove offramp: %v.", err), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, safeToRemove)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "offramp's mode is off; /readyz says whether it is safe to remove.", http.StatusServiceUnavailable)
	})
	return mux
}
