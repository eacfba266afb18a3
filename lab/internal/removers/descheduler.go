package removers

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// Deschedule asks for each pod in turn, and takes any answer as final until the next round.
func (r Removers) Deschedule(ctx context.Context, pods []corev1.Pod, round time.Duration) error {
	for {
		left, err := r.notStopping(ctx, pods)
		if err != nil {
			return err
		}
		for _, pod := range slices.DeleteFunc(left, sparedByDescheduler) {
			_ = evict(ctx, r.Kube, pod, nil)
		}
		if err := sandbox.Eventually(ctx, round, r.allStopping(pods)); err == nil || ctx.Err() != nil {
			return err
		}
	}
}

// sparedByDescheduler has the defaults of its evictor.
func sparedByDescheduler(pod corev1.Pod) bool {
	return len(pod.OwnerReferences) == 0 || tier(pod) > 0 ||
		slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil || v.HostPath != nil })
}

// notStopping reads the pods again, and leaves out those that have been told to stop.
func (r Removers) notStopping(ctx context.Context, pods []corev1.Pod) (left []corev1.Pod, err error) {
	for _, pod := range pods {
		var now corev1.Pod
		switch err := r.Kube.Get(ctx, client.ObjectKeyFromObject(&pod), &now); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return nil, err
		case now.UID == pod.UID && now.DeletionTimestamp == nil:
			left = append(left, now)
		}
	}
	return left, nil
}

func (r Removers) allStopping(pods []corev1.Pod) func(context.Context) error {
	return func(ctx context.Context) error {
		left, err := r.notStopping(ctx, pods)
		if len(left) > 0 {
			return fmt.Errorf("pod %s has not been evicted", left[0].Name)
		}
		return err
	}
}

// deschedulerPolicy has it evict every pod with a label, whatever its age.
const deschedulerPolicy = `
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: lab
    pluginConfig:
      - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 0, labelSelector: {matchLabels: {lab/deschedule: "true"}}}}
    plugins: {deschedule: {enabled: [PodLifeTime]}}
`

// Deschedule labels the pods, and runs the descheduler until it has them.
func (o *originals) Deschedule(ctx context.Context, pods []corev1.Pod, round time.Duration) error {
	for _, pod := range pods {
		if err := o.Kube.Patch(ctx, &pod, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"lab/deschedule": "true"}}}`))); err != nil {
			return err
		}
	}
	policy, err := o.Box.Write("descheduler.yaml", []byte(deschedulerPolicy))
	if err != nil {
		return err
	}
	process, err := o.run(ctx, "descheduler", o.descheduler, nil,
		"--kubeconfig="+o.Kubeconfig, "--policy-config-file="+policy, "--descheduling-interval="+round.String(), "--secure-port=0", "--v=3")
	if err != nil {
		return err
	}
	defer process.Kill()
	return process.Await(ctx, longest, o.allStopping(pods))
}
