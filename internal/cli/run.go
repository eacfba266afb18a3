package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/offramp-dev/offramp/api"
	"github.com/offramp-dev/offramp/controllers"
	"github.com/offramp-dev/offramp/internal/preview"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/store"
	"github.com/offramp-dev/offramp/internal/status/tokens"
)

// gcPercent trades a little CPU for memory. The heap is mostly caches, which Go's default would double.
const gcPercent = 25

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the controller, its webhooks and the HTTP API",
		Long: "Run the controller, its webhooks and the HTTP API. Every replica serves; " +
			"the leader acts.\nAWS is reached with the SDK's usual AWS_* variables.",
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), &flags, cmd.ErrOrStderr()) },
	}
	flags.register(cmd.Flags())
	return cmd
}

// run checks what it was given from the nearest to the farthest, and logs nothing before the last check.
func run(ctx context.Context, flags *runFlags, logs io.Writer) error {
	kubeconfig := flags.cluster()
	// A bad kubeconfig is reported below, after the settings.
	namespace, _, _ := kubeconfig.Namespace()
	s, err := flags.settings(namespace)
	if err != nil {
		return err
	}
	if s.Mode == settings.ModeOff {
		return runOff(ctx, kubeconfig, s, startLogging(logs, flags.logLevel))
	}
	cloud, err := loadAWS(ctx, s)
	if err != nil {
		return err
	}
	kube, err := connect(ctx, kubeconfig, s)
	if err != nil {
		return err
	}
	passing, err := checkAWS(ctx, cloud, s)
	if err != nil {
		return err
	}
	if err := checkWebhooks(ctx, s.Webhooks); err != nil {
		return err
	}
	apiListener, err := listen(ctx, s.Listen, "--listen")
	if err != nil {
		return err
	}
	stopListener, err := listen(ctx, s.StopHook.Listen, "stopHook.listen")
	if err != nil {
		return err
	}

	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	logger := startLogging(logs, flags.logLevel)
	if passing != nil {
		logger.Error(passing, "AWS does not answer; starting all the same")
	}
	stopping := ctx.Done()
	ctx, cancel := delayed(ctx, s.ShutdownDelay)
	defer cancel()
	mgr, err := controllers.Setup(ctx, stopping, kube, cloud, stopListener, s)
	if err != nil {
		return err
	}
	if err := serveAPI(ctx, mgr, apiListener, s); err != nil {
		return err
	}
	logger.Info("Starting", "version", version(), "cluster", s.ClusterName, "region", cloud.Region, "namespace",
		s.Namespace)
	return mgr.Start(ctx)
}

func startLogging(logs io.Writer, level slog.Level) logr.Logger {
	logger := logr.FromSlogHandler(slog.NewJSONHandler(logs, &slog.HandlerOptions{Level: level}))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	return logger
}

// delayed ends some time after its parent. A Service goes on sending requests to
// a pod that is stopping, and a gate that is not there lets everything pass.
func delayed(parent context.Context, delay time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	context.AfterFunc(parent, func() { time.AfterFunc(delay, cancel) })
	return ctx, cancel
}

func listen(ctx context.Context, address, setting string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; give %s another address", err, setting)
	}
	return listener, nil
}

func serveAPI(ctx context.Context, mgr manager.Manager, listener net.Listener, s *settings.Settings) error {
	from := &clusterSource{
		state:    store.Reader{Kube: mgr.GetCache(), Namespace: s.Namespace, NoLease: !s.LeaderElection.Enabled},
		previews: preview.Source{Cluster: mgr.GetCache(), Live: mgr.GetAPIReader(), Cached: true},
	}
	if s.APIAuth {
		from.reviewer = tokens.NewReviewer(mgr.GetClient())
	}
	if s.Webhooks.Enabled {
		from.webhooksUp = mgr.GetWebhookServer().StartedChecker()
	}
	if err := mgr.Add(from); err != nil {
		return err
	}
	return mgr.Add(&manager.Server{Name: "API", Listener: listener, Server: &http.Server{
		Handler:           api.New(from, metrics.Registry),
		ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10,
		// A request that waits ends with the replica, and does not hold its shutdown up.
		BaseContext: func(net.Listener) context.Context { return ctx },
	}})
}
