package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/session"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/kubeconfig"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/lb"
)

const checkTimeout = 15 * time.Second

func loadAWS(ctx context.Context, s *settings.Settings) (aws.Config, error) {
	cloud, err := session.Load(ctx, s.AWS.Region)
	switch {
	case err != nil:
		return cloud, fmt.Errorf("cannot load the AWS configuration (%w); correct the AWS_* variables or the profile", err)
	case cloud.Region == "":
		return cloud, errors.New("no AWS region is set; set AWS_REGION, or aws.region in the settings file")
	}
	return cloud, nil
}

// checkAWS tells a fault that only a person can fix from one that may pass. An
// outage of AWS must not keep offramp from starting, since it also ends holds.
func checkAWS(ctx context.Context, cloud aws.Config, s *settings.Settings) (passing, lasting error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	const fix = "give offramp an IAM role, or set AWS_PROFILE or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	keys, err := cloud.Credentials.Retrieve(ctx)
	switch {
	case err != nil && session.Outage(cloud, err):
		return fmt.Errorf("cannot get AWS credentials: %w", err), nil
	case err != nil:
		return nil, fmt.Errorf("cannot get AWS credentials (%w); %s", err, fix)
	}
	err = lb.New(cloud, lb.Budget{
		CallsPerSecond: s.AWS.CallsPerSecond, Burst: s.AWS.Burst, CallTimeout: s.AWS.CallTimeout,
	}).Check(ctx)
	switch {
	// Nothing renews credentials that do not say when they expire.
	case errors.Is(err, model.ErrCredentials), errors.Is(err, model.ErrExpired) && !keys.CanExpire:
		return nil, fmt.Errorf("%w; %s", err, fix)
	case errors.Is(err, model.ErrDenied):
		return nil, fmt.Errorf("%w; allow offramp's role what offramp iam-policy prints", err)
	}
	return err, nil
}

// newClient is for a command that runs no controller, and so has no cache.
func newClient(cluster clientcmd.ClientConfig) (client.Client, error) {
	kube, err := kubeconfig.Load(cluster)
	if err != nil {
		return nil, err
	}
	kube.Timeout, kube.WarningHandler = cmp.Or(kube.Timeout, checkTimeout), rest.NoWarnings{}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c, err := client.New(kube, client.Options{Scheme: scheme})
	if err != nil {
		return nil, kubeconfig.Unusable(err)
	}
	return c, nil
}

// connect returns the way to a cluster that has what offramp needs.
func connect(ctx context.Context, cluster clientcmd.ClientConfig, s *settings.Settings) (*rest.Config, error) {
	kube, err := kubeconfig.Load(cluster)
	if err != nil {
		return nil, err
	}
	objects, err := metadata.NewForConfig(kube)
	if err != nil {
		return nil, kubeconfig.Unusable(err)
	}

	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	resources := []string{"departures", "balancers", "histories"}
	if s.Witness {
		resources = append(resources, "witnesses")
	}
	for _, resource := range resources {
		_, err := objects.Resource(v1alpha1.GroupVersion.WithResource(resource)).List(ctx, metav1.ListOptions{Limit: 1})
		switch {
		case apierrors.IsNotFound(err):
			return nil, fmt.Errorf("the cluster has no CRD %s.%s; install the chart, "+
				"or kubectl apply -f charts/offramp/definitions", resource, v1alpha1.GroupVersion.Group)
		case apierrors.IsForbidden(err):
			return nil, fmt.Errorf("%w; give that user the chart's roles", err)
		case err != nil:
			return nil, fmt.Errorf("cannot use the cluster at %s (%w); check the kubeconfig's address and credentials",
				kube.Host, err)
		}
	}
	_, err = objects.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).Get(ctx, s.Namespace,
		metav1.GetOptions{})
	if apierrors.IsNotFound(err) && (s.LeaderElection.Enabled || s.Webhooks.Enabled) {
		return nil, fmt.Errorf("the cluster has no namespace %q for the lease and the placeholders; create it, "+
			"or set namespace in the settings file", s.Namespace)
	}
	return kube, nil
}

func checkWebhooks(ctx context.Context, s settings.Webhooks) error {
	if !s.Enabled {
		return nil
	}
	if _, err := tls.LoadX509KeyPair(filepath.Join(s.CertDir, "tls.crt"),
		filepath.Join(s.CertDir, "tls.key")); err != nil && s.CertSecret == "" {
		return fmt.Errorf("cannot load the webhooks' certificate (%w); "+
			"point --webhook-cert-dir at a folder with tls.crt and tls.key, or pass --webhooks=false", err)
	}
	// The webhook server takes no listener, and would fail only after starting.
	listener, err := listen(ctx, s.Listen, "webhooks.listen")
	if err != nil {
		return err
	}
	return listener.Close()
}
