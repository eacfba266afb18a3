package stage

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// The namespace is restricted, so that a placeholder which is not would be refused.
const identity = `
apiVersion: v1
kind: Namespace
metadata:
  name: offramp
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: offramp, namespace: offramp}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: offramp}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: offramp}
subjects: [{kind: ServiceAccount, name: offramp, namespace: offramp}]
`

// shortestHeartbeat is the least that AWS allows, so that a long scenario depends on heartbeats.
const shortestHeartbeat = 30 * time.Second

var webhookService = regexp.MustCompile(`service: \{.*path: (\S+)\}`)

// protect also starts the cluster's controllers, which must come after the CRDs.
func (st *Stage) protect(ctx context.Context) error {
	if st.With == WithNone || st.With == WithSleep {
		return st.StartControllers(ctx)
	}
	if err := st.install(ctx); err != nil {
		return err
	}
	if err := st.StartControllers(ctx); err != nil {
		return err
	}
	if st.With == WithExternal {
		return st.startExternal(ctx)
	}
	st.Tell("Starting offramp.")
	if err := st.startOfframp(ctx); err != nil {
		return err
	}
	return st.registerWebhooks(ctx)
}

// install does what an operator would: the checkout's CRDs and role, and the lifecycle hook.
func (st *Stage) install(ctx context.Context) error {
	manifests, err := readConfig("crd/*.yaml", "rbac/*.yaml")
	if err != nil {
		return err
	}
	if err := st.Apply(ctx, manifests+identity); err != nil {
		return err
	}
	if err := st.Group.PutHook(cloud.Hook{Name: HookName, HeartbeatTimeout: shortestHeartbeat, DefaultResult: cloud.Continue}); err != nil {
		return err
	}
	return sandbox.Eventually(ctx, startLimit, func(ctx context.Context) error {
		if err := st.Kube.List(ctx, &v1alpha1.BalancerList{}); err != nil {
			return err
		}
		return st.Kube.List(ctx, &v1alpha1.DepartureList{})
	})
}

func readConfig(patterns ...string) (manifests string, err error) {
	checkout, err := binaries.Checkout()
	if err != nil {
		return "", err
	}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(checkout, "config", pattern))
		for _, path := range paths {
			content, err := os.ReadFile(path) //nolint:gosec // a file of the checkout
			if err != nil {
				return "", err
			}
			manifests += string(content) + "\n---\n"
		}
	}
	return manifests, nil
}

// serviceAccountKubeconfig has the rights of the checkout's ClusterRole and no others.
func (st *Stage) serviceAccountKubeconfig(ctx context.Context) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(48 * 60 * 60))}}
	token, err := st.clientset.CoreV1().ServiceAccounts(Namespace).CreateToken(ctx, "offramp", request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("get a token for offramp: %w", err)
	}
	return st.WriteKubeconfig("offramp", token.Status.Token)
}

// registerWebhooks changes only how they are reached: the API server has no cluster network.
func (st *Stage) registerWebhooks(ctx context.Context) error {
	manifest, err := readConfig("webhook/*.yaml")
	if err != nil {
		return err
	}
	byURL := fmt.Sprintf(`{url: "https://%s$1", caBundle: %s}`, st.Offramp.fronts[webhookPort], base64.StdEncoding.EncodeToString(st.CABundle))
	if err := st.Apply(ctx, webhookService.ReplaceAllString(manifest, byURL)); err != nil {
		return err
	}
	return sandbox.Eventually(ctx, startLimit, st.stopHookIsInjected)
}

func (st *Stage) startExternal(ctx context.Context) (err error) {
	if len(st.Command) == 0 {
		return nil
	}
	cmd := st.Box.Command(ctx, st.Command[0], st.Command[1:]...)
	cmd.Env = append(st.Env(), "PATH="+os.Getenv("PATH"), "HOME="+st.Box.Path())
	st.external, err = st.Box.Start("external", cmd)
	return err
}
