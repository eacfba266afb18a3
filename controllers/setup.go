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
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/offramp-dev/offramp/controllers/internal/admit"
	"github.com/offramp-dev/offramp/controllers/internal/audit"
	"github.com/offramp-dev/offramp/controllers/internal/balancer"
	"github.com/offramp-dev/offramp/controllers/internal/cause"
	"github.com/offramp-dev/offramp/controllers/internal/departure"
	"github.com/offramp-dev/offramp/controllers/internal/hold"
	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/controllers/internal/observe"
	"github.com/offramp-dev/offramp/controllers/internal/placeholder"
	"github.com/offramp-dev/offramp/controllers/internal/protect"
	"github.com/offramp-dev/offramp/controllers/internal/report"
	"github.com/offramp-dev/offramp/controllers/internal/serving"
	"github.com/offramp-dev/offramp/controllers/internal/watchdog"
	"github.com/offramp-dev/offramp/internal/certs"
	"github.com/offramp-dev/offramp/internal/fleet"
	"github.com/offramp-dev/offramp/internal/marks"
	"github.com/offramp-dev/offramp/internal/metrics"
	"github.com/offramp-dev/offramp/internal/request"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/state"
	"github.com/offramp-dev/offramp/lb"
)

// Setup returns a manager that is ready to start. It takes the stop hook's
// listener, and serves it on every replica. ctx ends the calls to AWS.
func Setup(ctx context.Context, kube *rest.Config, cloud aws.Config, stopHook net.Listener, s *settings.Settings) (manager.Manager, error) {
	var certificates *certs.Keeper
	if s.Webhooks.Enabled && s.Webhooks.CertSecret != "" {
		certificates = &certs.Keeper{Settings: s}
	}
	outages := &observe.Outages{}
	kube = rest.CopyConfig(kube)
	kube.Wrap(outages.Wrap)
	mgr, err := newManager(ctx, kube, s, certificates)
	if err != nil {
		return nil, err
	}
	ingress, ingressErr := podCaches(ctx, mgr, inNamespaces(s.IngressNamespaces), cache.TransformStripManagedFields(), s.PodSelectors()...)
	ours, err := podCaches(ctx, mgr, inNamespaces([]string{s.Namespace}), cache.TransformStripManagedFields(), marks.Placeholders)
	if err = errors.Join(ingressErr, err); err != nil {
		return nil, err
	}
	placeholders := ours[0]
	desk, err := request.NewDesk(ctx, mgr.GetClient(), mgr.GetAPIReader(), mgr.GetFieldIndexer())
	if err = errors.Join(err, observe.Index(ctx, mgr.GetFieldIndexer())); err != nil {
		return nil, fmt.Errorf("index the cache: %w", err)
	}
	measures := metrics.New(state.Reader{Kube: mgr.GetCache(), Namespace: s.Namespace, NoLease: !s.LeaderElection.Enabled})
	cloud.APIOptions = append(slices.Clip(cloud.APIOptions), measures.CountCalls)
	webhook, err := notify.NewWebhook(os.Getenv(notify.URLVariable), s, measures.Notification)
	if webhook != nil {
		err = mgr.Add(webhook)
	}
	if err != nil {
		return nil, err
	}
	var (
		self      = client.ObjectKey{Namespace: s.Namespace, Name: os.Getenv("POD_NAME")}
		observer  = &observe.Observer{Cached: mgr.GetClient(), Pods: ingress, Uncached: mgr.GetAPIReader(), Settings: s, Self: self, Outages: outages}
		events    = notify.Events{Recorder: mgr.GetEventRecorder("offramp")}
		balancers = lb.New(cloud, lb.Budget{CallsPerSecond: s.AWS.CallsPerSecond, Burst: s.AWS.Burst, CallTimeout: s.AWS.CallTimeout})
		monitor   = balancers.Monitor(ctx)
		hooks     = fleet.NewHooks(cloud, s.ClusterName, fleet.HookNames{Termination: s.AutoScaling.HookName, Launch: s.Serving.LaunchHook, Unused: !s.EnforcesNodes()}, s.AWS.CallTimeout)
	)
	observer.NodesVersion, err = observe.StoreVersion(ctx, mgr.GetCache())
	if err = errors.Join(err, setUpOptions(ctx, mgr, observer, hooks, monitor)); err != nil {
		return nil, err
	}
	signals := &cause.Signals{Observer: observer, Desk: desk, Hooks: hooks, Monitor: monitor, Events: events, Metrics: measures}
	if s.Queue.URL != "" {
		// The settings are valid.
		queue, _ := s.Queue.Parse()
		signals.Queue = fleet.NewQueue(cloud, s.Queue.URL, queue.Region, s.AWS.CallTimeout)
	}
	departures := &departure.Reconciler{
		Observer: observer, Desk: desk, Monitor: monitor, Hooks: hooks, Events: events, Webhook: webhook, Metrics: measures,
		Placeholders: placeholder.Keeper{Kube: placeholders, Writer: mgr.GetClient(), Settings: s},
	}
	holds := &hold.Holds{
		Observer: observer, Desk: desk, Events: events, Metrics: measures,
		Placeholders: placeholder.Keeper{Kube: mgr.GetAPIReader(), Writer: mgr.GetClient(), Settings: s},
	}
	selfCheck := &watchdog.Watchdog{Kube: mgr.GetClient(), Settings: s, Events: events, Metrics: measures}
	auditor := &audit.Auditor{Observer: observer, Events: events, Metrics: measures}
	if s.Webhooks.Enabled {
		holds.Register(mgr.GetWebhookServer())
		downtime := &audit.Downtime{Observer: observer, Events: events, Metrics: measures, Started: time.Now(), LastLed: observer.LastLed(ctx, observer.Uncached)}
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
		signals.Setup(mgr),
		balancer.Setup(mgr, observer, balancers, monitor, hooks, events),
		auditor.Setup(mgr),
		mgr.Add(&report.Reporter{
			Observer: observer, Hooks: hooks, Metrics: measures, Placeholders: holds.Placeholders,
			WebhooksUnreachable: selfCheck.Unreachable.Load, UnhookedPods: auditor.UnhookedPods,
		}),
		admit.Setup(mgr, observer, monitor),
		departures.Setup(mgr, placeholders),
		mgr.Add(&manager.Server{Name: "stop hook", Listener: stopHook, Server: &http.Server{
			Handler: holds.StopHandler(), ReadHeaderTimeout: 5 * time.Second, IdleTimeout: 10 * time.Second, MaxHeaderBytes: 4 << 10,
		}}),
	)
}

// setUpOptions adds the parts that need further pods in a cache, where they are enabled.
func setUpOptions(ctx context.Context, mgr manager.Manager, observer *observe.Observer, hooks *fleet.Hooks, monitor *lb.Monitor) (err error) {
	s := observer.Settings
	if len(s.LongJobs.Namespaces) > 0 {
		if observer.Workers, err = slimCache(ctx, mgr, s.LongJobs.Namespaces, labels.Everything()); err != nil {
			return err
		}
	}
	if s.LongJobs.ProtectInstances {
		if err := protect.Setup(mgr, observer, hooks); err != nil {
			return err
		}
	}
	if !s.Serving.Enabled {
		return nil
	}
	daemons, err := slimCache(ctx, mgr, nil, serving.DaemonPods())
	if err != nil {
		return err
	}
	return serving.Setup(mgr, observer, daemons, monitor)
}
