package removers

import (
	"context"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
)

func (o *originals) startArgo(ctx context.Context) error {
	program, err := binaries.ArgoRollouts(ctx, o.Say)
	if err != nil {
		return err
	}
	if err := o.install(ctx, program); err != nil {
		return err
	}
	o.argo, err = o.run(ctx, "argo-rollouts", program, []string{"POD_NAMESPACE=" + metav1.NamespaceDefault},
		"--kubeconfig="+o.Kubeconfig, "--leader-elect=false", "--metricsPort=0", "--healthzPort=0")
	return err
}

// Argo only waits, since the controller has begun by itself.
func (o *originals) Argo(ctx context.Context, name string) error {
	return o.argo.Await(ctx, longest, func(ctx context.Context) error {
		r, err := read[rollout](ctx, o.Kube, rolloutKind.object(metav1.NamespaceDefault, name))
		if s := r.Status; err == nil && (s.ObservedGeneration != strconv.FormatInt(r.Generation, 10) || s.Phase != "Healthy" || s.Replicas != r.Spec.Replicas) {
			return fmt.Errorf("the Rollout is %s with %d pods: %s", s.Phase, s.Replicas, s.Message)
		}
		return err
	})
}
