package podcache

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
)

// slim keeps what tells whose a pod is, whether it serves, and how it stops. Whoever writes to a pod reads it anew.
func slim(pod *corev1.Pod) *corev1.Pod {
	kept := &corev1.Pod{
		ObjectMeta: pod.ObjectMeta,
		Spec: corev1.PodSpec{
			NodeName: pod.Spec.NodeName, HostNetwork: pod.Spec.HostNetwork, Tolerations: pod.Spec.Tolerations,
			TerminationGracePeriodSeconds: pod.Spec.TerminationGracePeriodSeconds,
		},
		Status: corev1.PodStatus{
			Phase: pod.Status.Phase, StartTime: pod.Status.StartTime, PodIPs: pod.Status.PodIPs,
			InitContainerStatuses: unready(pod.Status.InitContainerStatuses),
			ContainerStatuses:     unready(pod.Status.ContainerStatuses),
		},
	}
	kept.ManagedFields, kept.Annotations = nil, nil
	for key, value := range pod.Annotations {
		if strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") || key == stophook.DefaultContainer {
			metav1.SetMetaDataAnnotation(&kept.ObjectMeta, key, value)
		}
	}
	for _, c := range pod.Spec.Containers {
		kept.Spec.Containers = append(kept.Spec.Containers, corev1.Container{
			Name: c.Name, Image: c.Image, Command: c.Command, Args: c.Args, Ports: c.Ports, Lifecycle: c.Lifecycle,
		})
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady || c.Type == corev1.ContainersReady || c.Type == corev1.DisruptionTarget ||
			c.Type == corev1.PodScheduled && c.Status != corev1.ConditionTrue {
			kept.Status.Conditions = append(kept.Status.Conditions, c)
		}
	}
	return kept
}

func unready(statuses []corev1.ContainerStatus) (kept []corev1.ContainerStatus) {
	for _, s := range statuses {
		if !s.Ready {
			kept = append(kept, corev1.ContainerStatus{
				RestartCount: s.RestartCount, State: corev1.ContainerState{Waiting: s.State.Waiting},
			})
		}
	}
	return kept
}
