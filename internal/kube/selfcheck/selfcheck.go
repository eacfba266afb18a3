// Package selfcheck asks whether the API server really calls the gate. The
// webhooks fail open, so a wrong certificate or a closed port shows nowhere else.
package selfcheck

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The gate refuses a dry run of PodName's eviction with Answer. No such pod exists.
const (
	PodName = "offramp-self-check"
	Answer  = "offramp's gate was called"
)

// ErrNotCalled means that the request got past the gate.
var ErrNotCalled = errors.New(
	"the API server does not reach offramp's webhooks; check that the webhook configurations exist, " +
		"that offramp's pods are Ready, and that the control plane may connect to their webhook port")

// Run returns nil if the gate answered. Any error but ErrNotCalled says nothing of the gate.
func Run(ctx context.Context, kube client.Client, namespace string) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: PodName}}
	switch err := kube.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{}, client.DryRunAll); {
	case err == nil, apierrors.IsNotFound(err):
		return ErrNotCalled
	case strings.Contains(err.Error(), Answer):
		return nil
	default:
		return fmt.Errorf("try an eviction in namespace %s: %w", namespace, err)
	}
}
