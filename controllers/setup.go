// Package controllers wires up offramp's reconcilers, webhooks and stop hook.
package controllers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/offramp-dev/offramp/controllers/internal/balancer"
	"github.com/offramp-dev/offramp/controllers/internal/cause"
	"github.com/offramp-dev/offramp/controllers/internal/claim"
	"github.com/offramp-dev/offramp/controllers/internal/departure"
	"github.com/offramp-dev/offramp/controllers/internal/health"
	"github.com/offramp-dev/offramp/controllers/internal/lifecycle"
	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/controllers/internal/webhook"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/aws/instances"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/kube/certs"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/preview"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/metrics"
	"github.com/offramp-dev/offramp/internal/status/store"
	"github.com/offramp-dev/offramp/lb"
)

// Setup returns a manager that is ready to start. It takes the stop hook's
// listener, and serves it on every replica. ctx ends the calls to AWS, a while after stopping is closed.
func Setup(
	ctx context.Context, stopping <-chan struct{}, kube *rest.Config, cloud aws.Config, stopHook net.Listener,
	s *settings.Settings,
) (manager.Manager, error) {
	var certificates *certs.Keeper
	if s.Webhooks.Enabled && s.Webhooks.CertSecret != "" {
		certificates = &certs.Keeper{Settings: s}
	}
	outages := &snapshot.Outages{}
	kube = rest.CopyConfig(kube)
	kube.Wrap(outages.Wrap)
	mgr, err := newManager(ctx, kube, s, certificates)
	if err != nil {
		return nil, err
	}
	placeholders, err := podCache(ctx, mgr, []string{s.Namespace}, cache.TransformStripManagedFields(), marks.Placeholders)
	if err != nil {
		return nil, err
	}
	writer, err := request.NewWriter(ctx, mgr.GetClient(), mgr.GetAPIReader(), mgr.GetFieldIndexer())
	if err = errors.Join(err, snapshot.Index(ctx, mgr.GetFieldIndexer())); err != nil {
		return nil, fmt.Errorf("index the cache: %w", err)
	}
	state := store.Reader{Kube: mgr.GetCache(), Namespace: s.Namespace, NoLease: !s.LeaderElection.Enabled}
	measures := metrics.New(state)
	cloud.APIOptions = append(slices.Clip(cloud.APIOptions), measures.CountCalls)
	notifier, err := notify.NewWebhook(os.Getenv(notify.URLVariable), s, measures.Notification)
	if notifier != nil {
		err = mgr.Add(notifier)
	}
	if err != nil {
		return nil, err
	}
	var (
		self     = client.ObjectKey{Namespace: s.Namespace, Name: os.Getenv("POD_NAME")}
		observer = &snapshot.Observer{Clock: clock.RealClock{}, Cached: mgr.GetClient(),
			Uncached: mgr.GetAPIReader(), Settings: s, Self: self, Outages: outages}
		events    = notify.Events{Recorder: mgr.GetEventRecorder("offramp")}
		balancers = lb.New(cloud, lb.Budget{
			CallsPerSecond: s.AWS.CallsPerSecond, Burst: s.AWS.Burst, CallTimeout: s.AWS.CallTimeout,
		})
		monitor = balancers.Monitor(ctx)
		ec2     = instances.Client{Config: cloud, CallTimeout: s.AWS.CallTimeout, Called: measures.Called}
		hooks   = autoscaling.NewHooks(cloud, s.ClusterName, autoscaling.HookNames{
			Termination: s.AutoScaling.HookName, Launch: s.Serving.LaunchHook, Unused: !s.EnforcesNodes(),
		}, s.AWS.CallTimeout)
	)
	observer.Versions, err = snapshot.VersionsOf(ctx, mgr.GetCache())
	if err = errors.Join(err, watchPods(mgr, observer), setUpOptions(ctx, mgr, observer, hooks, monitor)); err != nil {
		return nil, err
	}
	poller := &lifecycle.Poller{Observer: observer, Departures: writer, Hooks: hooks, Monitor: monitor, Events: events}
	signals := &cause.Signals{PollHooks: poller.Poll, Observer: observer, Departures: writer, Hooks: hooks,
		Monitor: monitor, Events: events, Metrics: measures}
	if s.Queue.URL != "" {
		// The settings are valid.
		queue, _ := s.Queue.Parse()
		signals.Queue = notice.NewQueue(cloud, s.Queue.URL, queue.Region, s.AWS.CallTimeout)
	}
	anchor, err := placeholder.FindAnchor(ctx, mgr.GetAPIReader(), s)
	if err != nil {
		return nil, err
	}
	departures := &departure.Reconciler{
		Observer: observer, Departures: writer, Monitor: monitor, Hooks: hooks, Events: events, Webhook: notifier,
		Metrics:      measures,
		Placeholders: placeholder.Keeper{Kube: placeholders, Writer: mgr.GetClient(), Settings: s, Anchor: anchor},
	}
	holds := &webhook.Holds{
		Observer: observer, Departures: writer, Events: events, Metrics: measures, Stopping: stopping,
		Preview:      preview.Source{Cluster: mgr.GetCache(), Live: mgr.GetAPIReader(), Cached: true}.OfNode(state.Snapshot),
		Placeholders: placeholder.Keeper{Kube: mgr.GetAPIReader(), Writer: mgr.GetClient(), Settings: s, Anchor: anchor},
	}
	selfCheck := &health.Watchdog{Kube: mgr.GetClient(), Settings: s, Events: events, Metrics: measures}
	auditor := &health.Auditor{Observer: observer, Events: events, Metrics: measures}
	if s.Webhooks.Enabled {
		if err := holds.LearnAccount(ctx); err != nil {
			return nil, err
		}
		holds.Register(mgr.GetWebhookServer())
		downtime := &health.Downtime{Observer: observer, Events: events, Metrics: measures, Started: observer.Clock.Now(),
			LastLed: observer.LastLed(ctx, observer.Uncached)}
		err = errors.Join(mgr.Add(selfCheck), mgr.Add(downtime))
	}
	if certificates != nil {
		certificates.Reader, certificates.Writer = mgr.GetAPIReader(), mgr.GetClient()
		certificates.Rotated = func() { events.CertificateRotated(s.Webhooks.Name) }
		err = errors.Join(err, mgr.Add(certificates))
	}
	return mgr, errors.Join(
		err,
		ctrlmetrics.Registry.Register(measures),
		poller.Setup(mgr),
		signals.Setup(mgr),
		balancer.Setup(mgr, observer, balancers, monitor, hooks, events),
		balancer.SetupSecurityGroups(mgr, observer, ec2),
		balancer.SetupEvidence(mgr, observer, ec2),
		auditor.Setup(mgr),
		mgr.Add(&health.Reporter{
			Observer: observer, Hooks: hooks, Metrics: measures, Placeholders: holds.Placeholders,
			WebhooksUnreachable: selfCheck.Unreachable.Load, Coverage: auditor.Coverage,
		}),
		claim.Setup(mgr, observer, monitor),
		departures.Setup(mgr, placeholders),
		mgr.Add(&manager.Server{Name: "stop hook", Listener: stopHook, Server: &http.Server{
			Handler: holds.StopHandler(), ReadHeaderTimeout: 5 * time.Second, IdleTimeout: 10 * time.Second,
			MaxHeaderBytes: 4 << 10,
		}}),
	)
}

// setUpOptions adds the parts that need further pods in a cache, where they are enabled.
func setUpOptions(
	ctx context.Context, mgr manager.Manager, observer *snapshot.Observer, hooks *autoscaling.Hooks, monitor *lb.Monitor,
) (err error) {
	s := observer.Settings
	if len(s.LongJobs.Namespaces) > 0 {
		if observer.Workers, err = slimCache(ctx, mgr, s.LongJobs.Namespaces, labels.Everything()); err != nil {
			return err
		}
	}
	if s.LongJobs.ProtectInstances {
		if err := lifecycle.SetupProtection(mgr, observer, hooks); err != nil {
			return err
		}
	}
	if !s.Serving.Enabled {
		return nil
	}
	daemons, err := slimCache(ctx, mgr, nil, lifecycle.DaemonPods())
	if err != nil {
		return err
	}
	return lifecycle.SetupServing(mgr, observer, daemons, monitor)
}
