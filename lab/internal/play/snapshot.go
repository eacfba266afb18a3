package play

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// snapshot is the cluster, read from the API server.
type snapshot struct {
	nodes      []corev1.Node
	pods       []corev1.Pod
	services   []corev1.Service
	departures []v1alpha1.Departure
}

func (p *Play) look(ctx context.Context) (snapshot, error) {
	var (
		nodes      corev1.NodeList
		pods       corev1.PodList
		services   corev1.ServiceList
		departures v1alpha1.DepartureList
	)
	err := errors.Join(p.Kube.List(ctx, &nodes), p.Kube.List(ctx, &pods), p.Kube.List(ctx, &services))
	if p.HasCRDs() {
		err = errors.Join(err, p.Kube.List(ctx, &departures))
	}
	return snapshot{nodes.Items, pods.Items, services.Items, departures.Items}, err
}

func (s snapshot) podsWith(wanted client.MatchingLabels) []corev1.Pod {
	selector := labels.SelectorFromSet(labels.Set(wanted))
	return slices.DeleteFunc(slices.Clone(s.pods), func(pod corev1.Pod) bool { return !selector.Matches(labels.Set(pod.Labels)) })
}

// ingressPods are the scenario's own, and any others of ingress-nginx.
func (s snapshot) ingressPods() []corev1.Pod {
	nginx := labels.SelectorFromSet(labels.Set(stage.IngressLabels))
	return slices.DeleteFunc(slices.Clone(s.pods), func(pod corev1.Pod) bool {
		own := pod.Namespace == stage.IngressNamespace && pod.Labels[stage.InstanceLabel] != ""
		return !own && !nginx.Matches(labels.Set(pod.Labels))
	})
}

func (s snapshot) placeholders() []corev1.Pod {
	return s.podsWith(client.MatchingLabels{v1alpha1.PlaceholderLabel: "true"})
}

func (s snapshot) cordoned(name string) bool {
	return slices.ContainsFunc(s.nodes, func(n corev1.Node) bool { return n.Name == name && n.Spec.Unschedulable })
}
