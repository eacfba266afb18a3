package departure

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

// podsToMove lists the pods that have to leave a node, and those there that have ended. Only
// the pods behind balancers are cached, so it asks the API server.
func podsToMove(
	ctx context.Context, observer *snapshot.Observer, snap *model.Snapshot, nodeName string,
) (toMove []drain.Pod, ended map[types.UID]v1alpha1.Outcome, err error) {
	var pods corev1.PodList
	if err := observer.Uncached.List(ctx, &pods, client.MatchingFields{"spec.nodeName": nodeName}); err != nil {
		return nil, nil, err
	}
	view := snap.View()
	ended = map[types.UID]v1alpha1.Outcome{}
	var moving []*corev1.Pod
	for _, pod := range pods.Items {
		switch {
		case pod.Status.Phase == corev1.PodSucceeded:
			ended[pod.UID] = v1alpha1.OutcomeFinished
		case pod.Status.Phase == corev1.PodFailed:
			ended[pod.UID] = v1alpha1.OutcomeFailed
		case moves(&pod) || drain.MovesDaemon(view, pod.UID):
			moving = append(moving, &pod)
		}
	}
	reduced, err := observer.Reduce(ctx, moving...)
	for i, known := range reduced {
		pod := moving[i]
		pending := drain.Pod{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Terminating: known.Terminating,
			Grace: snapshot.OwnGracePeriod(pod),
			Self:  client.ObjectKeyFromObject(pod) == observer.Self, Backend: len(known.Behind) > 0,
			LongJob: snapshot.IsLongJob(pod, observer.Settings), Tolerant: marks.Tolerated(pod),
		}
		if known.Terminating {
			pending.ToldAt, pending.Grace = known.TerminatingSince, snapshot.GracePeriod(pod)
		} else if known.Ready {
			pending.Replacements = replacements(pod)
		}
		toMove = append(toMove, pending)
	}
	return toMove, ended, err
}

// moves leaves out the pods that would only come back, as kubectl drain does.
func moves(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	return !static && !snapshot.Stopped(pod) && !placeholder.Is(pod) && (owner == nil || owner.Kind != "DaemonSet")
}

// hashLabels tell the pods of one ReplicaSet: a Deployment's, or an Argo Rollout's.
var hashLabels = []string{appsv1.DefaultDeploymentUniqueLabelKey, "rollouts-pod-template-hash"}

func replacements(pod *corev1.Pod) string {
	if name := pod.Labels[appsv1.StatefulSetPodNameLabel]; name != "" {
		return drain.StatefulReplacement + name
	}
	for _, key := range hashLabels {
		if hash := pod.Labels[key]; hash != "" {
			return key + "=" + hash
		}
	}
	return ""
}

// listReplacements lists the pods that take others' places. A selector that cannot be listed is left out.
func listReplacements(
	ctx context.Context, kube client.Reader, awaited []drain.ReplacementSelector,
) (found map[drain.ReplacementSelector][]drain.Replacement, faults error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	found = map[drain.ReplacementSelector][]drain.Replacement{}
	for _, selected := range awaited {
		var pods corev1.PodList
		selector, err := labels.Parse(selected.Selector)
		if err == nil {
			err = kube.List(ctx, &pods, client.InNamespace(selected.Namespace),
				client.MatchingLabelsSelector{Selector: selector})
		}
		if faults = errors.Join(faults, err); err != nil {
			continue
		}
		found[selected] = nil
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp == nil && !snapshot.Stopped(&pod) {
				found[selected] = append(found[selected], drain.Replacement{
					Created: pod.CreationTimestamp.Time, Ready: snapshot.HasCondition(&pod, corev1.PodReady),
				})
			}
		}
	}
	return found, faults
}
