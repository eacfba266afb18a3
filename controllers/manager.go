package controllers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/certs"
	"github.com/offramp-dev/offramp/internal/kube/podcache"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/settings"
)

const shutdownTimeout = 10 * time.Second

// newManager returns one that caches no pods: see watchPods and podCache.
func newManager(
	ctx context.Context, kube *rest.Config, s *settings.Settings, certificates *certs.Keeper,
) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(admissionv1.AddToScheme, authenticationv1.AddToScheme, authorizationv1.AddToScheme,
		corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme, autoscalingv2.AddToScheme, policyv1.AddToScheme,
		coordinationv1.AddToScheme, networkingv1.AddToScheme,
		discoveryv1.AddToScheme, v1alpha1.AddToScheme)
	host, port, err := settings.SplitAddress(s.Webhooks.Listen)
	if err = errors.Join(err, kinds.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	ours := map[string]cache.Config{s.Namespace: {}}
	serving := webhook.Options{Host: host, Port: port, CertDir: s.Webhooks.CertDir}
	if certificates != nil {
		serving.TLSOpts = []func(*tls.Config){func(c *tls.Config) { c.GetCertificate = certificates.Certificate }}
	}
	lease := s.LeaderElection.LeaseDuration
	mgr, err := manager.New(kube, manager.Options{
		Scheme:   scheme,
		NewCache: newCache,
		Cache: cache.Options{
			ReaderFailOnMissingInformer: true,
			NewInformer:                 newInformer,
			DefaultTransform:            cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Node{}:                  {Transform: snapshot.SlimNode},
				&policyv1.PodDisruptionBudget{}: {Namespaces: inNamespaces(s.IngressNamespaces)},
				&corev1.ConfigMap{}:             {Namespaces: maps.Clone(ours), Transform: onlyOurConfigMaps},
				&coordinationv1.Lease{}: {
					Namespaces: ours, Field: fields.OneTermEqualSelector("metadata.name", v1alpha1.LeaseName),
				},
			},
		},
		// The HTTP API serves the metrics.
		Metrics:          metricsserver.Options{BindAddress: "0"},
		PprofBindAddress: s.ProfileListen,
		WebhookServer:    webhook.NewServer(serving),

		LeaderElection: s.LeaderElection.Enabled, LeaderElectionNamespace: s.Namespace, LeaderElectionID: v1alpha1.LeaseName,
		LeaseDuration: &lease, RenewDeadline: new(lease * 2 / 3),
		// A follower notices a lease that was given up within 2.2 of these.
		RetryPeriod:                   new(lease / 25),
		LeaderElectionReleaseOnCancel: true,
		GracefulShutdownTimeout:       new(shutdownTimeout),
	})
	if err != nil {
		return nil, fmt.Errorf("set up the manager: %w", err)
	}

	// The holds read these on replicas that run no reconciler.
	cached := []client.Object{
		&corev1.Node{}, &policyv1.PodDisruptionBudget{}, &corev1.Namespace{}, &corev1.ConfigMap{}, &v1alpha1.Balancer{},
		&v1alpha1.History{},
	}
	if s.LeaderElection.Enabled {
		cached = append(cached, &coordinationv1.Lease{})
	}
	for _, kind := range cached {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return nil, fmt.Errorf("watch %T: %w", kind, err)
		}
	}
	return mgr, nil
}

// newCache does not share the client's RESTMapper. That is locked while it asks the API server about a kind that
// it does not know, so a slow answer would stall the cached reads of the webhooks.
func newCache(kube *rest.Config, options cache.Options) (cache.Cache, error) {
	options.Mapper = nil
	return cache.New(kube, options)
}

// onlyOurConfigMaps empties the others, in case offramp shares its namespace.
// A pause that kubectl creates has no label to select by.
func onlyOurConfigMaps(object any) (any, error) {
	if c, ok := object.(*corev1.ConfigMap); ok && c.Name != v1alpha1.PauseName && c.Name != v1alpha1.ReportName {
		c.Data, c.BinaryData, c.Annotations, c.ManagedFields = nil, nil, nil, nil
	}
	return object, nil
}

// watchPods gives an observer the pods that may be protected.
func watchPods(mgr manager.Manager, observer *snapshot.Observer) error {
	config := rest.CopyConfig(mgr.GetConfig())
	config.ContentType = runtime.ContentTypeProtobuf
	core, err := corev1client.NewForConfigAndClient(config, mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	observer.Pods = podcache.New(podcache.From(core.RESTClient()))
	return mgr.Add(snapshot.PodFollower{Cache: mgr.GetCache(), Observer: observer})
}

// podCache adds one for a selector, so that memory does not grow with other pods.
func podCache(
	ctx context.Context, mgr manager.Manager, namespaces []string, transform toolscache.TransformFunc,
	selector labels.Selector,
) (cache.Cache, error) {
	pods, err := cluster.New(mgr.GetConfig(), func(o *cluster.Options) {
		o.Scheme, o.HTTPClient = mgr.GetScheme(), mgr.GetHTTPClient()
		o.Cache = cache.Options{
			DefaultNamespaces: inNamespaces(namespaces), DefaultLabelSelector: selector, DefaultTransform: transform,
		}
	})
	if err == nil {
		_, err = pods.GetCache().GetInformer(ctx, &corev1.Pod{})
	}
	if err != nil {
		return nil, fmt.Errorf("watch the pods with %s: %w", selector, err)
	}
	return pods.GetCache(), mgr.Add(pods)
}

// slimCache is for pods of which there may be many.
func slimCache(
	ctx context.Context, mgr manager.Manager, namespaces []string, selector labels.Selector,
) (cache.Cache, error) {
	pods, err := podCache(ctx, mgr, namespaces, snapshot.Slim, selector)
	if err != nil {
		return nil, err
	}
	return pods, snapshot.IndexByNode(ctx, pods)
}

// inNamespaces is nil for all of them.
func inNamespaces(names []string) map[string]cache.Config {
	if len(names) == 0 || slices.Contains(names, settings.EveryNamespace) {
		return nil
	}
	namespaces := map[string]cache.Config{}
	for _, name := range names {
		namespaces[name] = cache.Config{}
	}
	return namespaces
}
