// Package kubeconfig finds the way to a cluster, and says what to do where there is none.
package kubeconfig

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const fix = "pass --kubeconfig or set KUBECONFIG"

// At looks in the usual places if the path is empty.
func At(path string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
}

// Unusable is the error for a kubeconfig from which no client can be made.
func Unusable(err error) error {
	return fmt.Errorf("cannot use the kubeconfig (%w); %s to a working one", err, fix)
}

// Load returns the configuration of a client.
func Load(from clientcmd.ClientConfig) (*rest.Config, error) {
	kube, err := from.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; " + fix)
	}
	if err != nil {
		return nil, Unusable(err)
	}
	// The API server's own fairness paces us. A limit here would make webhooks queue behind reconcilers.
	kube.QPS, kube.UserAgent = -1, "offramp"
	return kube, nil
}
