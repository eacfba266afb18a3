package simnode

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// report writes the pod's status, and keeps the conditions that others have set.
func (p *pod) report(ctx context.Context, phase corev1.PodPhase, started metav1.Time) {
	pods := p.node.client.CoreV1().Pods(p.object.Namespace)
	p.retry(ctx, "report", func() error {
		for {
			current, err := pods.Get(ctx, p.object.Name, metav1.GetOptions{})
			if err != nil || current.UID != p.object.UID {
				return err
			}
			p.describe(&current.Status, phase, started)
			if _, err := pods.UpdateStatus(ctx, current, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
				return err
			}
		}
	})
}

func (p *pod) describe(status *corev1.PodStatus, phase corev1.PodPhase, started metav1.Time) {
	running := phase == corev1.PodRunning
	status.Phase, status.StartTime = phase, &started
	status.PodIP, status.PodIPs = p.ips[0], nil
	for _, ip := range p.ips {
		status.PodIPs = append(status.PodIPs, corev1.PodIP{IP: ip})
	}
	status.HostIP = p.node.Address().String()
	status.HostIPs = []corev1.HostIP{{IP: status.HostIP}}

	ready := running
	status.ContainerStatuses = nil
	for _, spec := range p.object.Spec.Containers {
		one := corev1.ContainerStatus{Name: spec.Name, Image: spec.Image, Started: &running}
		switch {
		case running && programOf(&spec) == crashing:
			one.Started, one.RestartCount = new(false), 1
			one.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off 10s restarting failed container=" + spec.Name}
			one.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 2, StartedAt: started, FinishedAt: started}
		case running && !p.container(spec.Name).hasExited():
			one.Ready = p.container(spec.Name).ready.Load()
			one.State.Running = &corev1.ContainerStateRunning{StartedAt: started}
		default:
			one.Started = new(false)
			one.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: started, FinishedAt: metav1.Now()}
		}
		ready = ready && one.Ready
		status.ContainerStatuses = append(status.ContainerStatuses, one)
	}
	setCondition(status, corev1.PodInitialized, true)
	setCondition(status, corev1.ContainersReady, ready)
	setCondition(status, corev1.PodReady, ready)
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, value bool) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if value {
		condition.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	switch {
	case i < 0:
		status.Conditions = append(status.Conditions, condition)
	case status.Conditions[i].Status != condition.Status:
		status.Conditions[i] = condition
	}
}
