package cleanup

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// StopController scales offramp's Deployment to zero, and waits for its pods to end.
func (c *Cleanup) StopController(ctx context.Context, name string) error {
	deployment := &appsv1.Deployment{}
	if err := c.Kube.Get(ctx, client.ObjectKey{Namespace: c.Settings.Namespace, Name: name}, deployment); err != nil {
		return client.IgnoreNotFound(err)
	}
	selector, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
	if err != nil {
		return err
	}
	if err := c.Kube.SubResource("scale").Update(ctx, deployment,
		client.WithSubResourceBody(&autoscalingv1.Scale{})); err != nil {
		return fmt.Errorf("scale Deployment %s to zero: %w", name, err)
	}
	if c.did("Scaled", "scale", "Deployment %s to zero.", name); c.dry {
		return nil
	}
	// A pod on a lost node stays for ever, though its process has ended. The lease has the last word.
	return await(ctx, func() (complaint, fault error) {
		var pods corev1.PodList
		fault = c.Kube.List(ctx, &pods, client.InNamespace(deployment.Namespace),
			client.MatchingLabelsSelector{Selector: selector})
		if slices.ContainsFunc(pods.Items, mayRun) {
			complaint = fmt.Errorf("the pods of Deployment %s have not stopped; delete them, and run this again", name)
		}
		return complaint, fault
	})
}

func mayRun(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning &&
		(pod.DeletionTimestamp == nil || time.Now().Before(pod.DeletionTimestamp.Time))
}

// awaitNoLeader refuses to fight a controller, which would redo whatever is undone.
func (c *Cleanup) awaitNoLeader(ctx context.Context) error {
	if c.dry {
		return nil
	}
	// A replica that is stopping needs this long, and one that takes over from it a little longer.
	const patience, vacancy = 30 * time.Second, 3 * time.Second
	patient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return await(patient, func() (complaint, fault error) {
		var leases coordinationv1.LeaseList
		if err := c.Kube.List(ctx, &leases, client.InNamespace(c.Settings.Namespace),
			client.MatchingFields{"metadata.name": v1alpha1.LeaseName}); err != nil {
			return nil, fmt.Errorf("cannot tell whether offramp is running (%w); check the kubeconfig's address and rights", err)
		}
		for _, lease := range leases.Items {
			term := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second + vacancy
			if renewed := lease.Spec.RenewTime; renewed != nil && time.Since(renewed.Time) < term {
				complaint = fmt.Errorf("offramp is running in namespace %s; stop it first, "+
					"with --deployment NAME or by setting its mode to off", lease.Namespace)
			}
		}
		return complaint, nil
	})
}
